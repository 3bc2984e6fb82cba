//! Small jobs of the other kinds. Their pods run until a test ends them.

use serde_json::{Value, json};

use super::objects::*;

pub(crate) const JOBSETS: &str = "jobset.x-k8s.io/v1alpha2/jobsets";
pub(crate) const LEADER_WORKER_SETS: &str = "leaderworkerset.x-k8s.io/v1/leaderworkersets";

pub(crate) fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub(crate) fn pod_template() -> Value {
    json!({ "spec": { "containers": [container("sleep infinity")] } })
}

pub(crate) fn leader_worker_set(name: &str, groups: u32, size: u32, restart_policy: &str) -> Value {
    let group =
        json!({ "size": size, "restartPolicy": restart_policy, "workerTemplate": pod_template() });
    object(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        name,
        json!({ "replicas": groups, "leaderWorkerTemplate": group }),
    )
}

/// `replicas` Jobs of `size` pods each.
pub(crate) fn replicated_job(name: &str, replicas: u32, size: u32) -> Value {
    let template = indexed_job("", size, size).with_spec(json!({ "backoffLimit": 0 }));
    json!({ "name": name, "replicas": replicas, "template": { "spec": template["spec"] } })
}

pub(crate) fn jobset(name: &str, replicated_jobs: &[Value]) -> Value {
    object("jobset.x-k8s.io/v1alpha2", "JobSet", name, json!({ "replicatedJobs": replicated_jobs }))
}

/// The Workload that Kueue would make for `job`.
pub(crate) fn workload_for(job: &Value) -> Value {
    let owner = json!({ "apiVersion": job["apiVersion"], "kind": job["kind"], "name": name(job), "uid": uid(job) });
    let spec = json!({ "podSets": [{ "name": "main", "count": 1, "template": pod_template() }] });
    object("kueue.x-k8s.io/v1beta2", "Workload", name(job), spec)
        .with(json!({ "metadata": { "ownerReferences": [owner] } }))
}
