//! Runs a Kueue binary against a cluster.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::flavor_labels;
use crate::{
    Api, Cluster, Hook, eventually,
    operators::{
        holds, jobset, leader_worker_set,
        real::{JOBSET, KUEUE, LWS, Process},
    },
};

const METRICS_CERTS: &str = "/etc/kueue/metrics/certs";
/// On the namespaces that Kueue looks after. The other tests' are left alone.
const LABEL: &str = "testbed.jobferry.dev/kueue";

pub fn binary() -> Option<PathBuf> {
    KUEUE.binary()
}

pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    KUEUE.install_crds(cluster).await
}

/// Gives its process id, unless it runs already. `settings` are merged into its configuration.
/// Its webhooks are not registered.
pub fn start(cluster: &Cluster, settings: &Value) -> Result<Option<u32>> {
    Ok(spawn(cluster, settings)?.map(|kueue| kueue.id))
}

fn spawn(cluster: &Cluster, settings: &Value) -> Result<Option<Process>> {
    ensure!(
        Path::new(METRICS_CERTS).join("tls.key").exists(),
        "Kueue does not start without a tls.crt and tls.key in {METRICS_CERTS}; any pair will do"
    );
    let mut config = json!({
        "integrations": { "frameworks": ["batch/job"] },
        "featureGates": { "VisibilityOnDemand": false },
    });
    json_patch::merge(&mut config, settings);
    KUEUE.start(cluster, &config)
}

/// With its webhooks, and for the kinds whose real CRDs are installed.
pub(super) async fn look_after(cluster: &Cluster, namespace: &str) -> Result<()> {
    let mut kinds = vec![("batch/job", "batch/v1/jobs", "batch-v1-job", &["CREATE"][..])];
    kinds.extend(
        JOBSET.binary().map(|_| {
            ("jobset.x-k8s.io/jobset", jobset::SETS, jobset::WEBHOOK_PATH, &["CREATE"][..])
        }),
    );
    kinds.extend(LWS.binary().map(|_| {
        use leader_worker_set::{SETS, WEBHOOK_PATH};
        ("leaderworkerset.x-k8s.io/leaderworkerset", SETS, WEBHOOK_PATH, &["CREATE", "UPDATE"][..])
    }));
    let selector = json!({ "matchLabels": { LABEL: "true" } });
    let frameworks: Vec<_> = kinds.iter().map(|kind| kind.0).collect();
    let settings = json!({ "integrations": { "frameworks": frameworks }, "managedJobsNamespaceSelector": selector });
    let api = cluster.admin()?;
    let done = json!({ "metadata": { "labels": { LABEL: "started" } } });
    if let Some(kueue) = spawn(cluster, &settings)? {
        let settings = json!({ "namespaceSelector": selector });
        for (_, resource, path, operations) in kinds {
            let hook = Hook {
                name: format!("kueue-{path}"),
                resource,
                operations,
                settings: settings.clone(),
            };
            kueue.register(cluster, path, hook).await?;
        }
        if LWS.binary().is_some() {
            kueue.register_for_pods(cluster, leader_worker_set::NAME, settings).await?;
        }
        api.patch("v1/namespaces", "default", done).await?;
    }
    // Another test may be the one that starts it.
    eventually("Kueue's webhooks", async || {
        api.list("v1/namespaces", &format!("{LABEL}=started")).await.ok()?.pop()
    })
    .await?;
    api.patch("v1/namespaces", namespace, json!({ "metadata": { "labels": { LABEL: "true" } } }))
        .await?;
    Ok(())
}

pub(super) async fn create_queue(
    api: &Api,
    namespace: &str,
    name: &str,
    slots: usize,
) -> Result<()> {
    let (local, namespace) = (name, &*format!("{namespace}-{name}"));
    let flavor =
        json!({ "name": namespace, "resources": [{ "name": "cpu", "nominalQuota": slots }] });
    let groups = json!([{ "coveredResources": ["cpu"], "flavors": [flavor] }]);
    for (kind, name, spec) in [
        ("ResourceFlavor", namespace, json!({ "nodeLabels": flavor_labels() })),
        ("ClusterQueue", namespace, json!({ "namespaceSelector": {}, "resourceGroups": groups })),
        ("LocalQueue", local, json!({ "clusterQueue": namespace })),
    ] {
        api.create(json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": { "name": name }, "spec": spec })).await?;
    }
    eventually("the queue to be active", async || {
        let queue = api.get("kueue.x-k8s.io/v1beta2/localqueues", local).await.ok()??;
        holds(&queue, "Active").then_some(())
    })
    .await
}
