//! The kubeconfig that the manager gets for a worker: its token is issued, and then tried.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jobferry_api::roles::{SYSTEM_NAMESPACE, WORKER_ACCOUNT};
use jobferry_controller::{read_kubeconfig, token_expiry};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{Namespace, Secret, ServiceAccount};
use kube::{Config, ResourceExt, api::PostParams};
use kube_runtime::wait::await_condition;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::apply::apply;
use crate::cluster::{Cluster, PATIENCE};
use crate::failure::{self, Exit};
use crate::{admin::manifests, output};

/// The controller renews it half-way, so it may be away for the other half.
const TOKEN_SECONDS: i64 = 30 * 24 * 3600;
const LONG_LIVED_SECRET: &str = "jobferry-worker-token";
/// The manager's address for a worker may lead nowhere from here.
const TRIAL_PATIENCE: Duration = Duration::from_secs(5);

/// What an earlier `join` has stored. It refuses to overwrite a Secret that `join` did not make.
pub(super) async fn stored(
    manager: &Cluster,
    namespace: &str,
    worker: &str,
) -> Result<Option<Config>> {
    let name = manifests::secret_name(worker);
    let secret = manager
        .within::<Secret>(namespace)
        .get_opt(&name)
        .await
        .context("cannot read the worker's Secret")?;
    ensure!(
        secret.as_ref().is_none_or(|secret| secret.labels().contains_key(manifests::JOINED_LABEL)),
        "the Secret {namespace}/{name} was not made by jobferry; delete it, or choose another name"
    );
    let kubeconfig =
        secret.and_then(|secret| read_kubeconfig(&secret.data?.get("kubeconfig")?.0).ok());
    // An imported one may name files, which are not on this machine.
    Ok(kubeconfig.and_then(|mut kubeconfig| {
        kubeconfig
            .clusters
            .iter_mut()
            .flat_map(|it| &mut it.cluster)
            .for_each(|it| it.certificate_authority = None);
        kubeconfig.try_into().ok()
    }))
}

/// Whether `stored` has the token that `long_lived_token` gives.
pub(super) async fn is_long_lived(worker: &Cluster, stored: &Config) -> Result<bool> {
    let Some(token) =
        stored.auth_info.token.as_ref().filter(|it| token_expiry(it.expose_secret()).is_none())
    else {
        return Ok(false);
    };
    let secret = worker.within(SYSTEM_NAMESPACE).get_opt(LONG_LIVED_SECRET).await?;
    Ok(secret.as_ref().and_then(token_in).as_deref() == Some(token.expose_secret()))
}

pub(super) async fn expiring_token(worker: &Cluster) -> Result<String> {
    let request: TokenRequest = serde_json::from_value(
        json!({ "spec": { "audiences": [], "expirationSeconds": TOKEN_SECONDS } }),
    )?;
    let accounts = worker.within::<ServiceAccount>(SYSTEM_NAMESPACE);
    let issued =
        accounts.create_token_request(WORKER_ACCOUNT, &PostParams::default(), &request).await?;
    let token = issued.status.context("the worker gave no token")?.token;
    if let Some(end) = token_expiry(&token) {
        output::progress(format!("The token is valid until {end:.0}, and is renewed half-way."));
        let hours = (end.duration_since(Timestamp::now()).as_secs() + 1800) / 3600;
        if hours < TOKEN_SECONDS / 3600 / 2 {
            output::progress(format!(
                "warning: The worker gives tokens for only {hours} h, so a controller that is away for over {} h \
                 can be locked out. --long-lived-token gives one that does not expire.",
                hours / 2
            ));
        }
    }
    Ok(token)
}

/// The worker's controller manager puts it into a Secret, and it is valid for as long as that exists.
pub(super) async fn long_lived_token(worker: &Cluster) -> Result<String> {
    let annotations = json!({ "kubernetes.io/service-account.name": WORKER_ACCOUNT });
    let metadata = json!({ "name": LONG_LIVED_SECRET, "namespace": SYSTEM_NAMESPACE, "annotations": annotations });
    apply(worker, json!({ "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata })).await?;
    let has_token = |secret: Option<&Secret>| secret.and_then(token_in).is_some();
    let secret = timeout(
        PATIENCE,
        await_condition(worker.within(SYSTEM_NAMESPACE), LONG_LIVED_SECRET, has_token),
    )
    .await;
    let secret = secret.map_err(|_| {
        Exit::Unavailable
            .because(format!("the worker has put none into the Secret {LONG_LIVED_SECRET}"))
    })??;
    output::progress(format!(
        "The token does not expire. Deleting the worker's Secret {SYSTEM_NAMESPACE}/{LONG_LIVED_SECRET} revokes it."
    ));
    secret.as_ref().and_then(token_in).context("its Secret is gone")
}

fn token_in(secret: &Secret) -> Option<String> {
    String::from_utf8(secret.data.as_ref()?.get("token")?.0.clone()).ok()
}

pub(super) fn kubeconfig(name: &str, cluster: &Value, token: &str) -> String {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": { "token": token } }],
    });
    format!("{kubeconfig:#}\n")
}

/// Uses the kubeconfig as the controller would, so that one that cannot work replaces none that does.
pub(super) async fn try_out(kubeconfig: &str) -> Result<()> {
    let config =
        Config::try_from(read_kubeconfig(kubeconfig.as_bytes()).map_err(anyhow::Error::msg)?)?;
    let (server, namespaces) =
        (config.cluster_url.to_string(), Cluster::new(config)?.all::<Namespace>());
    let error = match timeout(TRIAL_PATIENCE, namespaces.get_metadata("kube-system")).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(error)) => anyhow::Error::from(error),
        Err(silence) => silence.into(),
    };
    // rustls reports each failure of a handshake so.
    let is_of_tls = error.chain().filter_map(|it| it.downcast_ref::<std::io::Error>()).any(|it| {
        let inner = it.get_ref().and_then(|inner| inner.downcast_ref::<std::io::Error>());
        inner.unwrap_or(it).kind() == std::io::ErrorKind::InvalidData
    });
    let (cause, way_out) =
        (failure::describe(&error), "Nothing is stored; --skip-token-trial stores it regardless");
    match failure::status(&error).map(|status| status.code) {
        // The role may take a moment to come into force.
        Some(403) if cause.contains(WORKER_ACCOUNT) => {}
        Some(401 | 403) => bail!(
            "{server} does not accept the worker's own token: {cause}. If that is a proxy, such as Rancher's, \
             name the cluster's own API server with --server and --certificate-authority. {way_out}"
        ),
        None if is_of_tls => bail!(
            "the certificate of {server} is not trusted: {cause}. Give its CA with --certificate-authority, \
             or its name with --tls-server-name. {way_out}"
        ),
        _ => output::progress(format!(
            "The token cannot be tried from here ({cause}). The controller will try it."
        )),
    }
    Ok(())
}
