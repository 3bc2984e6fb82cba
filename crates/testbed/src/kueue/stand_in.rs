//! What Kueue 0.19 was seen to do to a Job: it owns `suspend`, edits the template on admission,
//! erases `startTime` on eviction, and frees quota only when no pod is active.

use std::time::Duration;

use serde_json::{Value, json};

use super::{QUEUE_LABEL, flavor_labels};
use crate::{
    Api,
    operators::{condition, holds, name, owned_by, set_status},
};

const JOBS: &str = "batch/v1/jobs";
const WORKLOADS: &str = "kueue.x-k8s.io/v1beta2/workloads";

pub(super) async fn default_queue(request: Value) -> Result<Value, String> {
    let mut job = request["object"].clone();
    if job["metadata"]["labels"][QUEUE_LABEL].is_null() {
        job["metadata"]["labels"][QUEUE_LABEL] = "default".into();
    }
    job["spec"]["suspend"] = true.into();
    Ok(job)
}

pub(super) async fn run(api: Api, queue: &str, slots: usize) {
    let mut rounds = tokio::time::interval(Duration::from_millis(100));
    loop {
        rounds.tick().await;
        // A conflict is put right in the next round.
        let _ = round(&api, queue, slots).await;
    }
}

async fn round(api: &Api, queue: &str, slots: usize) -> kube::Result<()> {
    let mut jobs = api.list(JOBS, &format!("{QUEUE_LABEL}={queue}")).await?;
    jobs.retain(|job| !holds(job, "Complete") && !holds(job, "Failed"));
    let workloads = api.list(WORKLOADS, "").await?;
    let workload_of = |job: &Value| {
        workloads
            .iter()
            .find(|w| w["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"])
    };
    let mut used =
        jobs.iter().filter_map(workload_of).filter(|workload| holds(workload, "Admitted")).count();

    for job in &jobs {
        let Some(workload) = workload_of(job) else {
            let metadata = json!({ "generateName": format!("job-{}-", name(job)), "ownerReferences": owned_by("batch/v1", "Job", job) });
            api.create(json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": metadata, "spec": { "queueName": queue } })).await?;
            continue;
        };
        let is_gated =
            job["metadata"]["annotations"]["kueue.x-k8s.io/admission-gated-by"].is_string();
        let may_run = workload["spec"]["active"] != false && !is_gated;
        match (holds(workload, "Admitted"), may_run, job["spec"]["suspend"] == true) {
            (true, true, false) => {}
            (true, true, true) => {
                edit(api, job, false, job["status"]["startTime"].is_null().then_some(true)).await?
            }
            (_, _, false) => edit(api, job, true, None).await?,
            (true, false, true) if job["status"]["startTime"].is_string() => {
                set_status(api, JOBS, job, json!({ "startTime": null })).await?;
            }
            (true, false, true) if job["status"]["active"].is_null() => {
                edit(api, job, true, Some(false)).await?;
                admit(api, workload, false, "evicted").await?;
            }
            (true, false, true) => {}
            (false, true, true) if used < slots => {
                admit(api, workload, true, "admitted").await?;
                used += 1;
            }
            (false, false, true) => admit(api, workload, false, "gated or inactive").await?,
            (false, true, true) => admit(api, workload, false, "insufficient unused quota").await?,
        }
    }
    Ok(())
}

/// `flavored` adds Kueue's changes to the template, or takes them out again.
async fn edit(api: &Api, job: &Value, suspend: bool, flavored: Option<bool>) -> kube::Result<()> {
    let mut patch = json!({ "metadata": { "resourceVersion": job["metadata"]["resourceVersion"] }, "spec": { "suspend": suspend } });
    if let Some(flavored) = flavored {
        let metadata = json!({
            "labels": { "kueue.x-k8s.io/podset": flavored.then_some("main") },
            "annotations": { "kueue.x-k8s.io/workload": flavored.then_some("any") },
        });
        patch["spec"]["template"] = json!({ "metadata": metadata, "spec": { "nodeSelector": flavored.then(flavor_labels) } });
    }
    api.patch(JOBS, name(job), patch).await.map(drop)
}

async fn admit(api: &Api, workload: &Value, admitted: bool, why: &str) -> kube::Result<()> {
    let conditions =
        ["QuotaReserved", "Admitted"].map(|kind| condition(workload, kind, admitted, why));
    set_status(api, WORKLOADS, workload, json!({ "conditions": conditions })).await
}
