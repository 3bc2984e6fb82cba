//! TLS for a port that the manager's API server calls with a client certificate.

use std::sync::Arc;

use jobferry_core::{Object, Target};
use k8s_openapi::api::core::v1::ConfigMap;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use tower::BoxError;

use super::permissions::User;
use crate::informer::{Cache, Health, Scope, Watch, Watcher};

pub(super) struct Trust {
    pub tls: Arc<ServerConfig>,
    /// As in Kubernetes, none means that any certificate from the CAs will do.
    names: Vec<String>,
}

impl Trust {
    /// `certificate` and `key` are the port's own. They and the callers' `authorities` are PEM.
    pub(super) fn new(
        (certificate, key): (&[u8], &[u8]),
        authorities: &str,
        names: Vec<String>,
    ) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten(),
        );

        let provider = Arc::new(aws_lc_rs::default_provider());
        // A caller with no certificate gets as far as an answer that says why it is refused.
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .allow_unauthenticated();
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "tls.key is not a private key")?;
        let chain = CertificateDer::pem_slice_iter(certificate).flatten().collect();
        let tls = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(chain, key)?;
        Ok(Self { tls: Arc::new(tls), names })
    }

    /// Who Kubernetes would take the holder of a certificate for, once TLS has verified it.
    pub(super) fn caller(&self, certificate: &CertificateDer) -> Option<User> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let subject = certificate.subject();
        let name = subject.iter_common_name().last().and_then(|name| name.as_str().ok());
        let name = name.unwrap_or_default().to_owned();
        let groups = subject.iter_organization().filter_map(|group| group.as_str().ok());
        let groups = groups.chain(["system:authenticated"]).map(Into::into).collect();
        (self.names.is_empty() || self.names.contains(&name)).then(|| User {
            name,
            groups,
            extra: Default::default(),
        })
    }
}

/// One object of the manager.
pub(super) struct Watched {
    pub target: Target,
    pub watch: Watch<Arc<Object>>,
}

impl Watched {
    /// The ConfigMap in which the API server publishes the CAs of its clients.
    pub(super) fn authentication(watcher: &Watcher) -> Self {
        let name = "extension-apiserver-authentication";
        Self::start(watcher, Target::typed::<ConfigMap>(Some("kube-system"), name))
    }

    pub(super) fn start(watcher: &Watcher, target: Target) -> Self {
        let fields = Some(format!("metadata.name={}", target.name));
        let namespace = target.namespace.clone();
        let scope = Scope { namespace, fields, ..Scope::all(target.resource.clone()) };
        let cache = Cache::notifying(|it| Some((String::new(), Arc::new(it))), &watcher.changed);
        Self { watch: watcher.start(scope, cache), target }
    }

    pub(super) fn get(&self) -> Result<Arc<Object>, BoxError> {
        self.watch.get("").ok_or_else(|| match self.watch.health() {
            Health::Failing { message, .. } => message.into(),
            _ => format!("there is no {} {}", self.target.resource.kind, self.target.name).into(),
        })
    }
}
