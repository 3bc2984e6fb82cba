//! Runs a Kueue binary against a cluster. Its webhooks are not registered.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Queue, flavor_labels};
use crate::{Api, Cluster, processes::free_ports};

const METRICS_CERTS: &str = "/etc/kueue/metrics/certs";

pub fn binary() -> Option<PathBuf> {
    env::var_os("KUEUE_BINARY").map(Into::into)
}

pub async fn install_crds(cluster: &Cluster) -> Result<()> {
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

/// Gives its process id, unless it runs already. `settings` are merged into its configuration.
pub fn start(cluster: &Cluster, settings: &Value) -> Result<Option<u32>> {
    let binary = binary().context("KUEUE_BINARY is not set")?;
    let directory = cluster.kubeconfig.with_file_name("kueue");
    if fs::create_dir(&directory).is_err() {
        return Ok(None);
    }
    for (ours, theirs) in [("serving.crt", "tls.crt"), ("serving.key", "tls.key")] {
        fs::copy(cluster.ground.processes.directory.join(ours), directory.join(theirs))?;
    }
    let mut config = json!({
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
    json_patch::merge(&mut config, settings);
    let mut kueue = Command::new(binary);
    kueue.arg("--config").arg(cluster.write_file("kueue/config.json", &config.to_string())?);
    let kueue = cluster
        .ground
        .processes
        .spawn(kueue.env("KUBECONFIG", &cluster.kubeconfig), &directory.with_extension("log"))?;
    Ok(Some(kueue.id()))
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
