//! Runs a Kueue binary against a cluster. Its webhooks are not registered.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{Queue, flavor_labels};
use crate::{Api, Cluster, processes::free_ports};

const METRICS_CERTS: &str = "/etc/kueue/metrics/certs";

fn binary() -> Option<PathBuf> {
    env::var_os("KUEUE_BINARY").map(Into::into)
}

pub(crate) async fn install_real_crds(cluster: &Cluster) -> Result<()> {
    if binary().is_some() {
        let crds = env::var("KUEUE_CRDS")
            .context("KUEUE_BINARY needs KUEUE_CRDS, the directory of its CRDs")?;
        ensure!(
            Path::new(METRICS_CERTS).join("tls.key").exists(),
            "Kueue does not start without a tls.crt and tls.key in {METRICS_CERTS}; any pair will do"
        );
        cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", &crds]).await?;
    }
    Ok(())
}

/// Starts it unless it runs already. False if there is no binary.
pub(super) fn start(cluster: &Cluster) -> Result<bool> {
    let Some(binary) = binary() else { return Ok(false) };
    let directory = cluster.kubeconfig.with_file_name("kueue");
    if fs::create_dir(&directory).is_err() {
        return Ok(true);
    }
    for (ours, theirs) in [("serving.crt", "tls.crt"), ("serving.key", "tls.key")] {
        fs::copy(cluster.ground.processes.directory.join(ours), directory.join(theirs))?;
    }
    let config = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": { "healthProbeBindAddress": "0" },
        "metrics": { "bindAddress": "0" },
        "webhook": { "host": "127.0.0.1", "port": free_ports(1)?[0], "certDir": directory },
        "leaderElection": { "leaderElect": false },
        "internalCertManagement": { "enable": false },
        "integrations": { "frameworks": ["batch/job"] },
        "featureGates": { "VisibilityOnDemand": false },
    });
    let mut kueue = Command::new(binary);
    kueue.arg("--config").arg(cluster.write_file("kueue/config.json", &config.to_string())?);
    cluster
        .ground
        .processes
        .spawn(kueue.env("KUBECONFIG", &cluster.kubeconfig), &directory.with_extension("log"))?;
    Ok(true)
}

pub(super) async fn create_queue(api: &Api, namespace: &str, slots: usize) -> Result<()> {
    let flavor =
        json!({ "name": namespace, "resources": [{ "name": "cpu", "nominalQuota": slots }] });
    let groups = json!([{ "coveredResources": ["cpu"], "flavors": [flavor] }]);
    for (kind, name, spec) in [
        ("ResourceFlavor", namespace, json!({ "nodeLabels": flavor_labels() })),
        ("ClusterQueue", namespace, json!({ "namespaceSelector": {}, "resourceGroups": groups })),
        ("LocalQueue", Queue::NAME, json!({ "clusterQueue": namespace })),
    ] {
        api.create(json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": { "name": name }, "spec": spec })).await?;
    }
    Ok(())
}
