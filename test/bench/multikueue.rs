//! MultiKueue, as its documentation sets it up, with ample quota and no webhooks.

use anyhow::Result;
use jobferry_testbed::{Fleet, Queue, eventually, real_kueue};
use serde_json::{Value, json};

use crate::load;

const CONTROLLER: &str = "kueue.x-k8s.io/multikueue";

/// With what Kueue's webhook would set.
pub(crate) fn opt_in() -> Value {
    json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": Queue::NAME } }, "spec": { "suspend": true, "managedBy": CONTROLLER } })
}

/// Returns the process of each Kueue, the manager's first.
pub(crate) async fn install(fleet: &Fleet) -> Result<Vec<u32>> {
    let settings = json!({
        "clientConnection": { "qps": 100_000, "burst": 100_000 },
        // As in Kueue's own manifests.
        "controller": { "groupKindConcurrency": { "Job.batch": 5, "Workload.kueue.x-k8s.io": 10, "LocalQueue.kueue.x-k8s.io": 5, "ClusterQueue.kueue.x-k8s.io": 5 } },
    });
    let mut processes = Vec::new();
    for cluster in fleet.clusters() {
        real_kueue::install_crds(cluster).await?;
        cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
        cluster.kubectl(&["create", "namespace", "kueue-system"]).await?;
        processes.extend(real_kueue::start(cluster, &settings)?);

        let quotas = [("cpu", "1M"), ("memory", "1Pi")]
            .map(|(name, quota)| json!({ "name": name, "nominalQuota": quota }));
        let groups = json!([{ "coveredResources": ["cpu", "memory"], "flavors": [{ "name": "any", "resources": quotas }] }]);
        let checks = (cluster.name == fleet.manager.name)
            .then(|| json!({ "admissionChecks": [{ "name": "remote" }] }));
        let api = cluster.admin()?.within(&load::namespace(0));
        api.create(object("ResourceFlavor", "any", json!({}))).await?;
        api.create(object("ClusterQueue", "all", json!({ "namespaceSelector": {}, "resourceGroups": groups, "admissionChecksStrategy": checks }))).await?;
        api.create(object("LocalQueue", Queue::NAME, json!({ "clusterQueue": "all" }))).await?;
    }

    let manager = fleet.manager.admin()?.within("kueue-system");
    let names: Vec<_> = fleet.workers.iter().map(|worker| &worker.name).collect();
    for (worker, name) in fleet.workers.iter().zip(&names) {
        let kubeconfig = std::fs::read_to_string(&worker.kubeconfig)?;
        manager.create(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { "kubeconfig": kubeconfig } })).await?;
        let source = json!({ "kubeConfig": { "locationType": "Secret", "location": name } });
        manager
            .create(object("MultiKueueCluster", name, json!({ "clusterSource": source })))
            .await?;
    }
    manager.create(object("MultiKueueConfig", "remote", json!({ "clusters": names }))).await?;
    let parameters =
        json!({ "apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "remote" });
    manager
        .create(object(
            "AdmissionCheck",
            "remote",
            json!({ "controllerName": CONTROLLER, "parameters": parameters }),
        ))
        .await?;
    let is_active = async || {
        fleet.manager.kubectl(&["wait", "--for=condition=Active", "clusterqueue/all"]).await.ok()
    };
    eventually("MultiKueue to be active", is_active)
        .await
        .map_err(|error| error.context(fleet.manager.log_tail("kueue")))?;
    Ok(processes)
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": { "name": name }, "spec": spec })
}
