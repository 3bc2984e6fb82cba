//! Finds the control plane's programs, or installs them into a cache.

mod releases;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const DEFAULT_VERSION: &str = "1.34.3";
const KUBERNETES: [&str; 4] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];

/// The directory that holds etcd and the programs of Kubernetes.
pub(crate) fn find() -> Result<PathBuf> {
    if let Some(directory) = env::var_os("KUBEBUILDER_ASSETS").filter(|path| !path.is_empty()) {
        return complete(directory.into())
            .context("KUBEBUILDER_ASSETS is set; add the program, or unset it");
    }
    let version = env::var("KUBERNETES_VERSION").ok().filter(|version| !version.is_empty());
    let version = version.as_deref().unwrap_or(DEFAULT_VERSION).trim_start_matches('v');
    let cache = (env::var_os("XDG_CACHE_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no cache directory; set XDG_CACHE_HOME")?;

    cached(&cache.join("jobferry").join(format!("kubernetes-{version}")), |prefix| {
        eprintln!("Installing Kubernetes {version} into {}", prefix.display());
        if Command::new("micromamba").arg("--version").output().is_ok() {
            from_conda_forge(version, prefix)
        } else {
            releases::install(&releases::Sources::official(), version, &prefix.join("bin"))
        }
    })
    .with_context(|| format!("cannot install Kubernetes {version}"))
}

/// Installs once, even when several processes ask, and never trusts an interrupted install.
fn cached(prefix: &Path, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    fs::create_dir_all(prefix.parent().unwrap_or(prefix))?;
    let lock = fs::File::create(prefix.with_added_extension("lock"))?;
    lock.lock()?;
    let done = prefix.join("installed");
    if !done.exists() {
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        install(prefix)?;
        fs::write(done, "")?;
    }
    complete(prefix.join("bin"))
}

fn complete(directory: PathBuf) -> Result<PathBuf> {
    for program in KUBERNETES.iter().chain(&["etcd"]) {
        ensure!(directory.join(program).is_file(), "{} has no {program}", directory.display());
    }
    Ok(std::path::absolute(directory)?)
}

fn from_conda_forge(version: &str, prefix: &Path) -> Result<()> {
    let output = Command::new("micromamba")
        .args([
            "create",
            "--quiet",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args(["server", "client"].map(|part| format!("kubernetes-{part}={version}")))
        .arg("etcd=3.4.16")
        .output()?;
    ensure!(output.status.success(), "micromamba: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
