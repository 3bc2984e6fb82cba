//! Clusters that each have a real kubelet and containerd, and nothing of jobferry installed.

use std::{
    net::{Ipv4Addr, SocketAddrV4},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use crate::{Cluster, eventually, fleet::Ground, processes::free_ports};

/// Each node is given the `images`, which are archives, and takes `sandbox` for its pause image.
pub async fn start_with_real_nodes(
    names: &[&str],
    sandbox: &str,
    images: &[PathBuf],
) -> Result<Vec<Cluster>> {
    ensure!(
        std::env::var_os("JOBFERRY_IN_NAMESPACES").is_some(),
        "real nodes change the network and the mounts, so start this through test/e2e/isolate.sh"
    );
    let hosts: Vec<_> = (96..).take(names.len()).map(|n| Ipv4Addr::new(10, n, 0, 1)).collect();
    let names_in_certificate: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    let ports = free_ports(2)?;
    let ground = Ground::lay(&names_in_certificate, [ports[0], ports[1]])?;
    try_join_all(names.iter().zip(hosts).map(async |(name, host)| {
        let address = format!("{host}/32");
        let added = Command::new("ip").args(["address", "add", &address, "dev", "lo"]).status();
        ensure!(added.context("cannot run ip")?.success(), "cannot add the address {host}");
        let cluster =
            Cluster::start_api_server(&ground, name, SocketAddrV4::new(host, 443)).await?;
        cluster.start_controllers().await?;
        start_node(&cluster, sandbox, images).await.with_context(|| cluster.log_tail("node"))?;
        Ok(cluster)
    }))
    .await
}

async fn start_node(cluster: &Cluster, sandbox: &str, images: &[PathBuf]) -> Result<()> {
    let log = cluster.write_file("node.log", "")?;
    let mut node = Command::new("unshare");
    node.arg("--mount").arg(crate::repository().join("crates/testbed/node.sh"));
    node.args([&cluster.name, &cluster.host.to_string(), sandbox]).args(images);
    node.current_dir(log.with_file_name(""));
    let mut node = cluster.ground.processes.spawn(&mut node, &log)?;

    let api = cluster.admin()?;
    let is_ready = eventually("a node to be Ready", async || {
        if !matches!(node.try_wait(), Ok(None)) {
            return Some(false);
        }
        crate::operators::holds(&api.get("v1/nodes", &cluster.name).await.ok()??, "Ready")
            .then_some(true)
    });
    ensure!(is_ready.await?, "{}'s node has ended", cluster.name);
    Ok(())
}
