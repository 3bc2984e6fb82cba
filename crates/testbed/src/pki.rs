//! A cluster's certificates and keys.

use std::{fs, path::Path, sync::Arc};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};

/// The name under which an API server calls an aggregated API.
pub(crate) const AGGREGATOR: &str = "aggregator";

/// The name under which it calls a kubelet.
pub(crate) const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";

/// One CA for the fleet, and one certificate for all that serves.
pub(crate) struct Pki {
    pub ca_pem: String,
    pub serving: Arc<ServerConfig>,
}

impl Pki {
    /// Writes a `.crt` and a `.key` into `directory` for the `ca`, for `serving`, for the API server's
    /// two clients, and for a `bystander` who has the same CA.
    pub(crate) fn create(directory: &Path, hosts: &[String]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "jobferry testbed");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        fs::write(directory.join("ca.crt"), authority.pem())?;
        fs::write(directory.join("ca.key"), authority.key().serialize_pem())?;

        let issue = |name: &str| {
            let (key, mut subject) = (KeyPair::generate()?, CertificateParams::new(hosts)?);
            subject.distinguished_name.push(DnType::CommonName, name);
            if name == KUBELET_CLIENT {
                subject.distinguished_name.push(DnType::OrganizationName, "system:masters");
            }
            let certificate = subject.signed_by(&key, &authority)?;
            fs::write(directory.join(format!("{name}.crt")), certificate.pem())?;
            fs::write(directory.join(format!("{name}.key")), key.serialize_pem())?;
            anyhow::Ok((certificate, key))
        };
        issue(AGGREGATOR)?;
        issue(KUBELET_CLIENT)?;
        issue("bystander")?;
        let (certificate, key) = issue("serving")?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let serving = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let serving = serving.with_safe_default_protocol_versions()?.with_no_client_auth();
        let serving = serving.with_single_cert(vec![certificate.der().clone()], key)?;
        Ok(Self { ca_pem: authority.pem(), serving: Arc::new(serving) })
    }
}
