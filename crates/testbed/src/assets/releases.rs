//! Downloads Kubernetes and etcd from their projects' releases, and checks the published sums.

use std::{env::consts, fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::KUBERNETES;

const ETCD_VERSION: &str = "v3.6.5";

pub(super) struct Sources {
    kubernetes: String,
    etcd: String,
}

impl Sources {
    pub(super) fn official() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
        }
    }
}

pub(super) fn install(sources: &Sources, version: &str, bin: &Path) -> Result<()> {
    let arch = arch()?;
    fs::create_dir_all(bin)?;
    for program in KUBERNETES {
        let url = format!("{}/v{version}/bin/linux/{arch}/{program}", sources.kubernetes);
        let sum = String::from_utf8(download(&format!("{url}.sha256"))?)?;
        fs::write(bin.join(program), verified(&url, &sum)?)?;
        fs::set_permissions(bin.join(program), fs::Permissions::from_mode(0o755))?;
    }

    let release = format!("{}/{ETCD_VERSION}", sources.etcd);
    let name = format!("etcd-{ETCD_VERSION}-linux-{arch}.tar.gz");
    let sums = String::from_utf8(download(&format!("{release}/SHA256SUMS"))?)?;
    let sum = sums.lines().find(|line| line.ends_with(&name));
    let sum = sum.with_context(|| format!("no checksum is published for {name}"))?;
    let archive = verified(&format!("{release}/{name}"), sum)?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(&*archive)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(program) = ["etcd", "etcdctl", "etcdutl"].iter().find(|it| path.ends_with(it)) {
            entry.unpack(bin.join(program))?;
        }
    }
    Ok(())
}

fn arch() -> Result<&'static str> {
    match (consts::OS, consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (os, arch) => {
            bail!("there are no server releases for {os} on {arch}; set KUBEBUILDER_ASSETS")
        }
    }
}

fn verified(url: &str, sum_line: &str) -> Result<Vec<u8>> {
    let bytes = download(url)?;
    let (actual, expected) =
        (format!("{:x}", Sha256::digest(&bytes)), sum_line.split_whitespace().next());
    ensure!(Some(actual.as_str()) == expected, "{url} does not match its published checksum");
    Ok(bytes)
}

fn download(url: &str) -> Result<Vec<u8>> {
    let request = ureq::get(url).config().timeout_global(Some(Duration::from_mins(10))).build();
    let body =
        request.call().and_then(|mut response| response.body_mut().with_config().read_to_vec());
    body.with_context(|| format!("cannot download {url}"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use axum::http::{StatusCode, Uri};

    use super::{super::cached, *};

    /// Releases laid out as the official ones, in which each program holds its own name.
    fn published() -> HashMap<String, Vec<u8>> {
        let (arch, sum) = (arch().unwrap(), |bytes: &[u8]| format!("{:x}", Sha256::digest(bytes)));
        let mut files = HashMap::new();
        for program in KUBERNETES {
            let path = format!("/k/v1.34.3/bin/linux/{arch}/{program}");
            files.insert(format!("{path}.sha256"), sum(program.as_bytes()).into());
            files.insert(path, program.into());
        }
        let name = format!("etcd-{ETCD_VERSION}-linux-{arch}");
        let mut tar =
            tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for program in ["etcd", "etcdctl"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(program.len() as u64);
            header.set_mode(0o755);
            tar.append_data(&mut header, format!("{name}/{program}"), program.as_bytes()).unwrap();
        }
        let archive = tar.into_inner().unwrap().finish().unwrap();
        let sums = format!("00  other.zip\n{}  {name}.tar.gz\n", sum(&archive));
        files.insert(format!("/e/{ETCD_VERSION}/SHA256SUMS"), sums.into());
        files.insert(format!("/e/{ETCD_VERSION}/{name}.tar.gz"), archive);
        files
    }

    fn install_from(files: HashMap<String, Vec<u8>>, prefix: &Path) -> Result<std::path::PathBuf> {
        let runtime = tokio::runtime::Runtime::new()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);
        let serve =
            async move |uri: Uri| files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND);
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        let sources = Sources { kubernetes: format!("{url}/k"), etcd: format!("{url}/e") };
        cached(prefix, |prefix| install(&sources, "1.34.3", &prefix.join("bin")))
    }

    #[test]
    fn releases_are_installed_once_and_executable() {
        let cache = tempfile::tempdir().unwrap();
        let bin = install_from(published(), &cache.path().join("k")).unwrap();
        for program in KUBERNETES.iter().chain(&["etcd"]) {
            assert_eq!(fs::read_to_string(bin.join(program)).unwrap(), *program);
            assert_ne!(fs::metadata(bin.join(program)).unwrap().permissions().mode() & 0o100, 0);
        }
        assert_eq!(install_from(HashMap::new(), &cache.path().join("k")).unwrap(), bin);
    }

    #[test]
    fn a_damaged_download_is_refused_and_not_cached() {
        for victim in ["/kubectl", ".tar.gz"] {
            let cache = tempfile::tempdir().unwrap();
            let mut files = published();
            files.iter_mut().find(|(path, _)| path.ends_with(victim)).unwrap().1.push(0);
            let error = install_from(files, &cache.path().join("k")).unwrap_err().to_string();
            assert!(error.contains(victim) && error.contains("checksum"), "{error}");
            install_from(published(), &cache.path().join("k")).unwrap();
        }
    }
}
