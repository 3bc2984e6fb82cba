//! Finds the kubeconfig of whoever runs the program, as kubectl would.

use std::path::Path;

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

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
    let merged = files
        .iter()
        .try_fold(Kubeconfig::default(), |all, file| all.merge(Kubeconfig::read_from(file)?));
    let options = KubeConfigOptions { context, ..Default::default() };
    let config = async { Config::from_custom_kubeconfig(merged?, &options).await }.await;
    config.map_err(|error| match error {
        // A parse error quotes the file, credentials and all.
        KubeconfigError::Parse(_) => {
            format!("{} is not a kubeconfig", path.unwrap_or(usual.as_ref()).display())
        }
        other => other.to_string(),
    })
}
