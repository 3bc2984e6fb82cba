//! Admission webhooks: those that run in this process, and the registration of any.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::{Cluster, eventually};

/// Which requests a webhook gets.
#[derive(Clone)]
pub struct Hook {
    pub name: String,
    /// As in `batch/v1/jobs`.
    pub resource: &'static str,
    pub operations: &'static [&'static str],
    /// Merged into the webhook's entry, for its selectors.
    pub settings: Value,
}

/// A mutating webhook. Once it is dropped, requests pass without it.
pub struct Webhook {
    _server: AbortOnDropHandle<()>,
}

impl Webhook {
    /// `admit` is given an admission request. It answers with the object to store, or a refusal.
    pub async fn start<F: Future<Output = Result<Value, String>> + Send + 'static>(
        cluster: &Cluster,
        hook: Hook,
        admit: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let (tls, admit) = (TlsAcceptor::from(cluster.ground.pki.serving.clone()), Arc::new(admit));
        let server = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, admit) = (tls.clone(), admit.clone());
                tokio::spawn(async move {
                    stream.set_nodelay(true)?;
                    let stream = TokioIo::new(tls.accept(stream).await?);
                    let service = service_fn(|request| review(request, admit.clone()));
                    anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
                });
            }
        });
        let mut hook = hook;
        hook.settings["failurePolicy"] = "Ignore".into();
        hook.register(cluster, "Mutating", port, "").await?;
        Ok(Self { _server: AbortOnDropHandle::new(server) })
    }
}

async fn review<F: Future<Output = Result<Value, String>>>(
    request: http::Request<Incoming>,
    admit: Arc<impl Fn(Value) -> F>,
) -> Result<http::Response<Full<Bytes>>> {
    let mut review: Value = serde_json::from_slice(&request.collect().await?.to_bytes())?;
    let request = review["request"].take();
    review["response"] = match admit(request.clone()).await {
        Ok(object) => {
            let patch = BASE64_STANDARD
                .encode(json!(json_patch::diff(&request["object"], &object)).to_string());
            json!({ "allowed": true, "patchType": "JSONPatch", "patch": patch })
        }
        Err(message) => {
            json!({ "allowed": false, "status": { "code": 422, "reason": "Invalid", "message": message } })
        }
    };
    review["response"]["uid"] = request["uid"].clone();
    Ok(http::Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string().into())?)
}

impl Hook {
    pub fn in_namespace(
        namespace: &str,
        resource: &'static str,
        operations: &'static [&'static str],
    ) -> Self {
        let selector = json!({ "matchLabels": { "kubernetes.io/metadata.name": namespace } });
        let name = format!("{namespace}-{}", resource.replace(['/', '.'], "-"));
        Self { name, resource, operations, settings: json!({ "namespaceSelector": selector }) }
    }

    /// Returns once the API server uses it. `sort` is `Mutating` or `Validating`.
    pub(crate) async fn register(
        &self,
        cluster: &Cluster,
        sort: &str,
        port: u16,
        path: &str,
    ) -> Result<()> {
        let (api_version, plural) = self.resource.rsplit_once('/').unwrap_or_default();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let rule = json!({ "apiGroups": [group], "apiVersions": [version], "resources": [plural], "operations": self.operations });
        let client = json!({
            "url": format!("https://127.0.0.1:{port}/{path}"),
            "caBundle": BASE64_STANDARD.encode(&cluster.ground.pki.ca_pem),
        });
        let mut entry = json!({
            "name": format!("{}.testbed.jobferry.dev", self.name), "clientConfig": client, "rules": [rule],
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
        });
        json_patch::merge(&mut entry, &self.settings);

        // A second entry, which nothing answers, refuses one label. That shows when both are in force.
        let marker = fastrand::u64(..).to_string();
        let sentinel = json!({
            "name": "sentinel.testbed.jobferry.dev", "clientConfig": { "url": "https://127.0.0.1:1/" },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"], "operations": ["CREATE"] }],
            "objectSelector": { "matchLabels": { "probe": marker } },
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        let probe = json!({
            "apiVersion": "v1", "kind": "PodTemplate",
            "metadata": { "name": "probe", "labels": sentinel["objectSelector"]["matchLabels"] },
            "template": { "spec": { "containers": [{ "name": "main", "image": "none" }] } },
        });
        let api = cluster.admin()?;
        api.create(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{sort}WebhookConfiguration"),
            "metadata": { "name": self.name }, "webhooks": [entry, sentinel],
        }))
        .await?;
        eventually("a webhook to be in force", async || {
            api.dry_run(&probe)
                .await
                .err()
                .filter(|error| error.to_string().contains("sentinel"))
                .map(drop)
        })
        .await
    }
}
