//! The certificate of the virtual Node's port, and whose certificates it accepts.

use std::{sync::Arc, time::Duration};

use jobferry_api::keys::NODE;
use jobferry_core::{Request, Target};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::ResourceExt;
use rcgen::{CertificateParams, DnType, KeyPair};
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::watch, time::Instant};
use tower::BoxError;

use super::tls::{Trust, Watched};
use crate::client::Server;
use crate::informer::{Health, Watcher};

const TRY_AGAIN_AFTER: Duration = Duration::from_secs(60);
/// How often, and how long, to wait for a signer.
const WAIT_FOR_SIGNER: (u32, Duration) = (60, Duration::from_millis(500));

pub(crate) struct Certificate {
    /// The IP address or name that the API server calls.
    pub host: String,
    /// For an API server that verifies kubelets. Without one, the certificate is self-signed.
    pub signer: Option<String>,
}

/// A certificate and its key, as PEM.
struct Issued {
    pem: (Vec<u8>, String),
    renew_at: Option<Instant>,
}

pub(super) async fn keep(
    server: &Server,
    wanted: Certificate,
    trust: watch::Sender<Option<Arc<Trust>>>,
) {
    let watcher = Watcher::new(server.clone());
    let authentication = Watched::authentication(&watcher);
    let (mut issued, mut wake_at) = (None, Some(Instant::now()));
    loop {
        if wake_at.is_some_and(|at| at <= Instant::now()) {
            match wanted.issue(server).await {
                Ok(new) => (wake_at, issued) = (new.renew_at, Some(new)),
                Err(error) => {
                    tracing::warn!(%error, "cannot get the virtual Node's certificate");
                    wake_at = Some(Instant::now() + TRY_AGAIN_AFTER);
                }
            }
        }
        if let Some(issued) =
            issued.as_ref().filter(|_| authentication.watch.health() != Health::Starting)
        {
            match trusting(issued, &authentication) {
                Ok(new) => _ = trust.send_replace(Some(Arc::new(new))),
                Err(error) => tracing::warn!(%error, "cannot serve the virtual Node's port"),
            }
        }
        tokio::select! {
            () = watcher.changed.notified() => {}
            () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
        }
    }
}

fn trusting(
    Issued { pem: (certificate, key), .. }: &Issued,
    authentication: &Watched,
) -> Result<Trust, BoxError> {
    let published = authentication.get()?;
    let authorities = published.data["data"]["client-ca-file"].as_str();
    let authorities = authorities.ok_or("the manager's API server has no --client-ca-file")?;
    Trust::new((certificate, key.as_bytes()), authorities, Vec::new())
}

impl Certificate {
    async fn issue(&self, server: &Server) -> Result<Issued, BoxError> {
        let (key, mut subject) =
            (KeyPair::generate()?, CertificateParams::new([self.host.clone()])?);
        subject.distinguished_name.push(DnType::OrganizationName, "system:nodes");
        subject.distinguished_name.push(DnType::CommonName, format!("system:node:{NODE}"));
        let Some(signer) = &self.signer else {
            let pem = (subject.self_signed(&key)?.pem().into(), key.serialize_pem());
            return Ok(Issued { pem, renew_at: None });
        };
        let certificate = signed(server, signer, subject.serialize_request(&key)?.pem()?).await?;
        let (_, block) = x509_parser::pem::parse_x509_pem(&certificate)?;
        let left = block.parse_x509()?.validity().time_to_expiration().map(|it| it.unsigned_abs());
        let renew_at = Instant::now() + (left.unwrap_or_default() / 2).max(TRY_AGAIN_AFTER);
        Ok(Issued { pem: (certificate, key.serialize_pem()), renew_at: Some(renew_at) })
    }
}

/// Kubernetes approves no kubelet's serving certificate by itself, so the controller approves its own.
async fn signed(server: &Server, signer: &str, request: String) -> Result<Vec<u8>, BoxError> {
    let at = |name: &str| Target::typed::<CertificateSigningRequest>(None, name);
    let request = json!({
        "metadata": { "generateName": format!("{NODE}-") },
        "spec": { "signerName": signer, "request": ByteString(request.into()), "usages": ["digital signature", "server auth"] },
    });
    let mut request = server.write(&at(""), &Request::Create(request)).await?.ok_or("no answer")?;
    let name = request.name_any();
    request.metadata.managed_fields = None;
    request.data["status"] = json!({ "conditions": [{ "type": "Approved", "status": "True", "reason": "VirtualNode" }] });
    server.write(&at(&format!("{name}/approval")), &Request::Replace(json!(request))).await?;
    for _ in 0..WAIT_FOR_SIGNER.0 {
        let request = server.get(&at(&name)).await?.ok_or("the request has been deleted")?;
        if let Some(certificate) =
            Option::<ByteString>::deserialize(&request.data["status"]["certificate"])?
        {
            return Ok(certificate.0);
        }
        tokio::time::sleep(WAIT_FOR_SIGNER.1).await;
    }
    Err(format!("{signer} has not signed the CertificateSigningRequest {name}").into())
}
