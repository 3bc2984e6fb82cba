//! etcd, and its snapshots.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::processes::Processes;

/// Starts an etcd that is empty, or has what `snapshot` has. Gives its URL.
pub(crate) fn start(
    assets: &Path,
    processes: &Processes,
    ports: [u16; 2],
    snapshot: Option<&Path>,
) -> Result<String> {
    let [url, peer_url] = ports.map(|port| format!("http://127.0.0.1:{port}"));
    let member = [
        format!("--data-dir={}", processes.directory.join(format!("etcd-{}", ports[0])).display()),
        format!("--initial-advertise-peer-urls={peer_url}"),
        format!("--initial-cluster=default={peer_url}"),
    ];
    if let Some(snapshot) = snapshot {
        // etcd 3.6 has moved the command.
        let program = if assets.join("etcdutl").exists() { "etcdutl" } else { "etcdctl" };
        run(Command::new(assets.join(program))
            .args(["snapshot", "restore"])
            .arg(snapshot)
            .args(&member))?;
    }
    let mut etcd = Command::new(assets.join("etcd"));
    etcd.args(&member)
        .args([
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
            "--listen-peer-urls",
            &peer_url,
        ])
        .args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
    processes.spawn(&mut etcd, &processes.directory.join("etcd.log"))?;
    Ok(url)
}

pub(crate) fn save(assets: &Path, url: &str, snapshot: &Path) -> Result<()> {
    run(Command::new(assets.join("etcdctl"))
        .args(["--endpoints", url, "snapshot", "save"])
        .arg(snapshot))
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
