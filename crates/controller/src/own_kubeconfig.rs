//! Finds the kubeconfig of whoever runs the program, as kubectl would.

use std::path::Path;

use kube::Config;

use crate::kubeconfig;

pub async fn load_kubeconfig(
    path: Option<&Path>,
    context: Option<String>,
) -> Result<Config, String> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let usual = listed
        .or_else(|| Some(std::env::home_dir()?.join(".kube/config").into()))
        .unwrap_or_default();
    let files: Vec<_> = match path {
        Some(path) => vec![path.into()],
        None => std::env::split_paths(&usual).filter(|file| file.exists()).collect(),
    };
    if files.is_empty() {
        return Config::incluster().map_err(|_| format!("there is no file {}", usual.display()));
    }
    let mut documents = Vec::new();
    for file in &files {
        let bytes = std::fs::read(file)
            .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        let parsed = kubeconfig::parse(&bytes, file.parent());
        documents.extend(
            parsed.map_err(|fault| format!("{} is not a kubeconfig: {fault}", file.display()))?,
        );
    }
    let config = kubeconfig::select(&documents, context.as_deref())
        .and_then(|selected| Config::try_from(selected).map_err(|error| error.to_string()));
    let mut config = config.map_err(|fault| {
        format!("{} cannot be used: {fault}", path.unwrap_or(usual.as_ref()).display())
    })?;
    kubeconfig::trim_token_file(&mut config);
    Ok(config)
}
