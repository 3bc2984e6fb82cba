//! Finds the kubeconfig of whoever runs the program, as kubectl would.

use std::path::Path;

use kube::Config;

use super::kubeconfig;

pub async fn load_kubeconfig(
    file: Option<&Path>,
    context: Option<String>,
) -> Result<Config, String> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let usual = listed
        .or_else(|| Some(std::env::home_dir()?.join(".kube/config").into()))
        .unwrap_or_default();
    let files: Vec<_> = match file {
        Some(file) => vec![file.into()],
        None => std::env::split_paths(&usual).filter(|each| each.exists()).collect(),
    };
    if files.is_empty() {
        return Config::incluster().map_err(|_| format!("there is no each {}", usual.display()));
    }
    let mut documents = Vec::new();
    for each in &files {
        let bytes = std::fs::read(each)
            .map_err(|error| format!("cannot read {}: {error}", each.display()))?;
        let parsed = kubeconfig::parse(&bytes, each.parent());
        documents.extend(
            parsed.map_err(|fault| format!("{} is not a kubeconfig: {fault}", each.display()))?,
        );
    }
    let config = kubeconfig::select(&documents, context.as_deref())
        .and_then(|selected| Config::try_from(selected).map_err(|error| error.to_string()));
    let mut config = config.map_err(|fault| {
        format!("{} cannot be used: {fault}", file.unwrap_or(usual.as_ref()).display())
    })?;
    kubeconfig::trim_token_file(&mut config);
    Ok(config)
}
