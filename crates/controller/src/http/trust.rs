//! Makes the manager's API server and the aggregated API trust each other, with no cert-manager.
//!
//! The replicas share a self-signed certificate in a Secret, and put it into the APIService. The API
//! server's own client certificate is described in a ConfigMap that it publishes.

use std::{sync::Arc, time::Duration};

use jobferry_api::view::API_SERVICE;
use jobferry_core::{Request, Target};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use tower::BoxError;

use super::tls::{Trust, Watched};
use crate::informer::{Health, Watcher};
use crate::manager::Manager;

const SECRET: &str = "jobferry-tls";
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(5);

struct Certificates {
    watcher: Watcher,
    secret: Watched,
    api_service: Watched,
    authentication: Watched,
}

pub(super) async fn keep(manager: Arc<Manager>, trust: watch::Sender<Option<Arc<Trust>>>) {
    let (watcher, namespace) =
        (Watcher::new(manager.server().clone()), &manager.installation.namespace);
    let watch = |target| Watched::start(&watcher, target);
    let certificates = Certificates {
        secret: watch(Target::typed::<Secret>(Some(namespace), SECRET)),
        api_service: watch(Target::typed::<APIService>(None, API_SERVICE)),
        authentication: Watched::authentication(&watcher),
        watcher,
    };
    let mut has_failed = false;
    loop {
        tokio::select! {
            () = certificates.watcher.changed.notified() => {}
            () = tokio::time::sleep(TRY_AGAIN_AFTER), if has_failed => {}
        }
        let all = [&certificates.secret, &certificates.api_service, &certificates.authentication];
        if all.iter().all(|watched| watched.watch.health() != Health::Starting) {
            let result = certificates.update(&trust).await;
            has_failed = result
                .inspect_err(|error| tracing::warn!(%error, "cannot set up the aggregated API"))
                .is_err();
        }
    }
}

impl Certificates {
    async fn update(&self, trust: &watch::Sender<Option<Arc<Trust>>>) -> Result<(), BoxError> {
        let Some(secret) = self.secret.watch.get("") else {
            return self.create_certificate().await;
        };
        let [certificate, key] =
            ["tls.crt", "tls.key"].map(|key| ByteString::deserialize(&secret.data["data"][key]));
        let unusable = |_| {
            format!("the Secret {SECRET} has no tls.crt and tls.key; delete it to get new ones")
        };
        let (certificate, key) = (certificate.map_err(unusable)?, key.map_err(unusable)?);
        trust.send_replace(Some(Arc::new(self.trust(&certificate.0, &key.0)?)));

        if self.api_service.get()?.data["spec"]["caBundle"] != json!(certificate) {
            let patch = json!([{ "op": "add", "path": "/spec/caBundle", "value": certificate }]);
            let patch = Request::Patch(serde_json::from_value(patch)?);
            self.watcher.server.write(&self.api_service.target, &patch).await?;
        }
        Ok(())
    }

    async fn create_certificate(&self) -> Result<(), BoxError> {
        let target = &self.secret.target;
        let host = format!("jobferry.{}.svc", target.namespace.as_deref().unwrap_or_default());
        let made = rcgen::generate_simple_self_signed([host])?;
        let secret = json!({
            "metadata": { "name": SECRET },
            "type": "kubernetes.io/tls",
            "stringData": { "tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem() },
        });
        match self.watcher.server.write(target, &Request::Create(secret)).await {
            Err(error) if error.code() != Some(409) => Err(error.about(target).into()),
            _ => Ok(()),
        }
    }

    fn trust(&self, certificate: &[u8], key: &[u8]) -> Result<Trust, BoxError> {
        let published = self.authentication.get()?;
        let entry = |key: &str| published.data["data"][key].as_str();
        let authorities =
            entry("requestheader-client-ca-file").ok_or("the manager has no aggregation layer")?;
        // The same CA may also sign users' certificates.
        let names = serde_json::from_str(entry("requestheader-allowed-names").unwrap_or("[]"))?;
        Trust::new((certificate, key), authorities, Option::unwrap_or_default(names))
    }
}
