use std::{fs, path::Path, sync::Arc};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};

/// One CA for the fleet, and one certificate for all that serves on loopback.
pub(crate) struct Pki {
    pub ca_pem: String,
    pub serving: Arc<ServerConfig>,
}

impl Pki {
    /// Writes `serving.crt` and `serving.key` into `directory`.
    pub(crate) fn create(directory: &Path) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "jobferry testbed");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
        fs::write(directory.join("serving.crt"), certificate.pem())?;
        fs::write(directory.join("serving.key"), key.serialize_pem())?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let serving = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let serving = serving.with_safe_default_protocol_versions()?.with_no_client_auth();
        let serving = serving.with_single_cert(vec![certificate.der().clone()], key)?;
        Ok(Self { ca_pem: authority.pem(), serving: Arc::new(serving) })
    }
}
