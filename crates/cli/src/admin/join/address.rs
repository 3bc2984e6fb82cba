//! Where the manager finds a worker, and how it recognises it. Of the administrator's own
//! kubeconfig, this is all that is stored.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use kube::Config;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub(super) struct Address {
    /// The worker's API server as the manager reaches it [default: as before, or as in the worker's kubeconfig]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<http::Uri>,
    /// The name in that server's certificate, if it is not the URL's
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// The CA of that server's certificate, in PEM [default: as before, or as in the worker's kubeconfig]
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<PathBuf>,
}

fn https_url(text: &str) -> Result<http::Uri, &'static str> {
    let url = text.parse().ok().filter(|url: &http::Uri| url.scheme_str() == Some("https"));
    url.ok_or("it must be a URL such as https://10.0.0.1:6443")
}

impl Address {
    /// A kubeconfig's `cluster`. Joining again keeps the address that is `stored`, unless another is given.
    pub(super) fn resolve(&self, own: &Config, stored: Option<&Config>) -> Result<Value> {
        let stored = stored.filter(|_| self.server.is_none());
        let server = self.server.as_ref().unwrap_or(&stored.unwrap_or(own).cluster_url);
        ensure!(
            server.scheme_str() == Some("https"),
            "the worker's server is not https; name one with --server"
        );
        let name = [
            self.tls_server_name.as_ref(),
            stored.and_then(|it| it.tls_server_name.as_ref()),
            own.tls_server_name.as_ref(),
        ];

        let mut authorities = match &self.certificate_authority {
            Some(file) => {
                certificates(file).with_context(|| format!("cannot read {}", file.display()))?
            }
            // Another address may have another CA, or the worker's, which may have been rotated since.
            None => {
                let elsewhere = stored.filter(|stored| {
                    stored.cluster_url != own.cluster_url || own.accept_invalid_certs
                });
                elsewhere
                    .into_iter()
                    .chain([own])
                    .flat_map(|it| it.root_cert.iter().flatten().cloned())
                    .collect()
            }
        };
        authorities.sort();
        authorities.dedup();
        let authorities: String = authorities
            .into_iter()
            .map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der)))
            .collect();

        let has_given_ca = self.certificate_authority.is_some()
            || stored.is_some_and(|it| !it.accept_invalid_certs && it.root_cert.is_some());
        let mut cluster = json!({});
        json_patch::merge(
            &mut cluster,
            &json!({
                "server": server.to_string().trim_end_matches('/'),
                "certificate-authority-data": (!authorities.is_empty()).then(|| ByteString(authorities.into())),
                "tls-server-name": name.into_iter().flatten().next(),
                "insecure-skip-tls-verify": (own.accept_invalid_certs && !has_given_ca).then_some(true),
            }),
        );
        Ok(cluster)
    }
}

/// A key that the file has beside them stays out of the manager.
fn certificates(file: &Path) -> Result<Vec<Vec<u8>>> {
    let blocks = pem::parse_many(encoding_rs::UTF_8.decode(&std::fs::read(file)?).0.as_bytes())?;
    let certificates = Vec::from_iter(
        blocks.into_iter().filter(|it| it.tag() == "CERTIFICATE").map(pem::Pem::into_contents),
    );
    ensure!(!certificates.is_empty(), "it has no certificate in PEM");
    Ok(certificates)
}
