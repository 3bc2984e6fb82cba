//! The kubeconfig that the manager gets for a worker. Of the administrator's own, it takes only
//! where the worker is and how to recognise it.

use anyhow::{Context, Result, ensure};
use jobferry_api::roles;
use k8s_openapi::{
    ByteString,
    api::{
        authentication::v1::TokenRequest,
        core::v1::{Secret, ServiceAccount},
    },
};
use kube::{ResourceExt, api::PostParams};
use serde_json::json;

use crate::{admin::manifests, cluster::Cluster};

/// The controller renews it half-way, so it may be away for the other half.
const TOKEN_SECONDS: u32 = 30 * 24 * 3600;

#[derive(Clone, clap::Args)]
pub(super) struct Address {
    /// The worker's API server as the manager reaches it [default: as before, or as in the worker's kubeconfig]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<http::Uri>,
    /// The name in that server's certificate, if it is not the URL's
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
}

impl Address {
    /// Joining again keeps the address that works, unless another is given. It also refuses to
    /// overwrite a Secret that `join` did not make.
    pub(super) async fn or_as_stored(
        &self,
        manager: &Cluster,
        namespace: &str,
        worker: &str,
        is_known: bool,
    ) -> Result<Self> {
        let name = manifests::secret_name(worker);
        let stored = manager
            .within::<Secret>(namespace)
            .get_opt(&name)
            .await
            .context("cannot read the worker's Secret")?;
        let is_ours = stored
            .as_ref()
            .is_none_or(|secret| secret.labels().contains_key(manifests::JOINED_LABEL));
        ensure!(
            is_ours,
            "the Secret {namespace}/{name} was not made by jobferry; delete it, or choose another name"
        );

        let kubeconfig = stored.filter(|_| is_known && self.server.is_none()).and_then(|secret| {
            jobferry_controller::read_kubeconfig(&secret.data?.get("kubeconfig")?.0).ok()
        });
        let Some(stored) = kubeconfig.and_then(|mut kubeconfig| kubeconfig.clusters.pop()?.cluster)
        else {
            return Ok(self.clone());
        };
        Ok(Self {
            server: stored.server.and_then(|server| server.parse().ok()),
            tls_server_name: self.tls_server_name.clone().or(stored.tls_server_name),
        })
    }
}

fn https_url(text: &str) -> Result<http::Uri, &'static str> {
    let url = text.parse().ok().filter(|url: &http::Uri| url.scheme_str() == Some("https"));
    url.ok_or("it must be a URL such as https://10.0.0.1:6443")
}

pub(super) async fn issue(worker: &Cluster, name: &str, address: &Address) -> Result<String> {
    let config = &worker.config;
    let server = address.server.as_ref().unwrap_or(&config.cluster_url);
    ensure!(
        server.scheme_str() == Some("https"),
        "the worker's server is not https; name one with --server"
    );
    let authorities = config
        .root_cert
        .iter()
        .flatten()
        .map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der.clone())));
    let authorities = Some(authorities.collect::<String>()).filter(|pem| !pem.is_empty());

    let request: TokenRequest = serde_json::from_value(
        json!({ "spec": { "audiences": [], "expirationSeconds": TOKEN_SECONDS } }),
    )?;
    let accounts = worker.within::<ServiceAccount>(roles::SYSTEM_NAMESPACE);
    let issued = accounts
        .create_token_request(roles::WORKER_ACCOUNT, &PostParams::default(), &request)
        .await;
    let token = issued
        .context("cannot get a token for the account")?
        .status
        .context("the worker gave no token")?
        .token;

    let mut cluster = json!({});
    json_patch::merge(
        &mut cluster,
        &json!({
            "server": server.to_string().trim_end_matches('/'),
            "certificate-authority-data": authorities.map(|pem| ByteString(pem.into())),
            "tls-server-name": address.tls_server_name.as_ref().or(config.tls_server_name.as_ref()),
            "insecure-skip-tls-verify": config.accept_invalid_certs.then_some(true),
        }),
    );
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": { "token": token } }],
    });
    Ok(format!("{kubeconfig:#}\n"))
}
