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
    let file = path.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let is_implied = path.is_none() && context.is_none();
    let config = match file {
        Ok(file) => {
            Config::from_custom_kubeconfig(
                file,
                &KubeConfigOptions { context, ..Default::default() },
            )
            .await
        }
        Err(error) => Config::incluster().ok().filter(|_| is_implied).ok_or(error),
    };
    config.map_err(|error| match error {
        // A parse error quotes the file, credentials and all.
        KubeconfigError::Parse(_) => {
            format!(
                "{} is not a kubeconfig",
                path.unwrap_or("$KUBECONFIG or ~/.kube/config".as_ref()).display()
            )
        }
        other => other.to_string(),
    })
}
