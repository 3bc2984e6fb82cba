//! An Indexed Job for each replica of each replicated job. They are suspended together, and all
//! made anew when one fails.

use serde_json::{Value, json};

use super::*;

pub(crate) const SETS: &str = "jobset.x-k8s.io/v1alpha2/jobsets";
pub(crate) const WEBHOOK_PATH: &str = "jobset-x-k8s-io-v1alpha2-jobset";
const JOBS: &str = "batch/v1/jobs";
const NAME: &str = "jobset.sigs.k8s.io/jobset-name";
const ROLE: &str = "jobset.sigs.k8s.io/replicatedjob-name";
const RESTART: &str = "jobset.sigs.k8s.io/restart-attempt";

pub(super) async fn run(api: Api) {
    operate(
        api,
        ["jobset.x-k8s.io", "v1alpha2", "JobSet"],
        NAME,
        &[["batch", "v1", "Job"]],
        reconcile,
    )
    .await;
}

async fn reconcile(api: Api, set: Value) -> kube::Result<()> {
    if set["spec"]["managedBy"].is_string() || set["status"]["terminalState"].is_string() {
        return Ok(());
    }
    let restarts = set["status"]["restarts"].as_u64().unwrap_or(0);
    let mut jobs = api.list(JOBS, &format!("{NAME}={}", name(&set))).await?;
    let outdated: Vec<_> = jobs
        .extract_if(.., |job| job["metadata"]["labels"][RESTART] != *restarts.to_string())
        .collect();
    for job in &outdated {
        api.delete(JOBS, name(job)).await?;
    }

    create_claims(&api, &set).await?;
    let roles = items(&set["spec"]["replicatedJobs"]);
    let mut statuses = Vec::new();
    for role in roles {
        let is_done = |wanted: &Value| {
            statuses.iter().any(|(s, done): &(Value, bool)| s["name"] == wanted["name"] && *done)
        };
        let may_start = items(&role["dependsOn"]).iter().all(is_done);
        let replicas = role["replicas"].as_u64().unwrap_or(1);
        for index in (0..replicas).filter(|_| may_start) {
            let wanted = job(&set, role, index, restarts);
            match jobs.iter().find(|job| name(job) == name(&wanted)) {
                Some(job) => follow_suspension(&api, job, &wanted).await?,
                None => drop(api.create(wanted).await?),
            }
        }
        let own = || jobs.iter().filter(|job| job["metadata"]["labels"][ROLE] == role["name"]);
        let having =
            |field: &str| own().filter(|job| job["status"][field].as_u64() > Some(0)).count();
        let succeeded = own().filter(|job| holds(job, "Complete")).count() as u64;
        let status = json!({ "name": role["name"], "active": having("active"), "ready": having("ready"), "succeeded": succeeded, "failed": having("failed"), "suspended": 0 });
        statuses.push((status, succeeded == replicas));
    }

    let has_failed = jobs.iter().any(|job| holds(job, "Failed"));
    let may_restart = restarts < set["spec"]["failurePolicy"]["maxRestarts"].as_u64().unwrap_or(0);
    let ending = match has_failed {
        true => Some("Failed").filter(|_| !may_restart),
        false => Some("Completed").filter(|_| statuses.iter().all(|(_, done)| *done)),
    };
    let mut conditions =
        vec![condition(&set, "Suspended", set["spec"]["suspend"] == true, "SuspendedJobs")];
    conditions.extend(ending.map(|ending| condition(&set, ending, true, &format!("Jobs{ending}"))));
    let status = json!({
        "conditions": conditions,
        "terminalState": ending,
        "restarts": restarts + u64::from(has_failed && may_restart),
        "replicatedJobsStatus": Value::from_iter(statuses.into_iter().map(|(status, _)| status)),
    });
    set_status(&api, SETS, &set, status).await
}

/// A Job takes edits to its template as it resumes, once it has no `startTime`.
async fn follow_suspension(api: &Api, job: &Value, wanted: &Value) -> kube::Result<()> {
    let suspend = &wanted["spec"]["suspend"];
    if job["spec"]["suspend"] == *suspend || holds(job, "Complete") || holds(job, "Failed") {
        return Ok(());
    }
    let mut patch = json!({ "spec": { "suspend": suspend } });
    if suspend == false {
        set_status(api, JOBS, job, json!({ "startTime": null })).await?;
        patch["spec"]["template"]["spec"]["nodeSelector"] =
            wanted["spec"]["template"]["spec"]["nodeSelector"].clone();
    }
    api.patch(JOBS, name(job), patch).await.map(drop)
}

fn claim_templates(set: &Value) -> impl Iterator<Item = (&Value, String)> {
    let policies = items(&set["spec"]["volumeClaimPolicies"]).iter();
    let templates = policies.flat_map(|policy| items(&policy["templates"]));
    templates.map(move |template| (template, format!("{}-{}", name(template), name(set))))
}

async fn create_claims(api: &Api, set: &Value) -> kube::Result<()> {
    for (template, name) in claim_templates(set) {
        if api.get("v1/persistentvolumeclaims", &name).await?.is_none() {
            let metadata = json!({ "name": name, "ownerReferences": owned_by("jobset.x-k8s.io/v1alpha2", "JobSet", set) });
            api.create(json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"] })).await?;
        }
    }
    Ok(())
}

fn add_claimed_volumes(set: &Value, pod: &mut Value) {
    let claimed = claim_templates(set)
        .map(|(template, claim)| json!({ "name": name(template), "persistentVolumeClaim": { "claimName": claim } }));
    pod["volumes"] = items(&pod["volumes"]).iter().cloned().chain(claimed).collect();
}

fn job(set: &Value, role: &Value, index: u64, restarts: u64) -> Value {
    let labels = json!({
        NAME: name(set),
        ROLE: role["name"],
        RESTART: restarts.to_string(),
        "jobset.sigs.k8s.io/job-index": index.to_string(),
    });
    let mut spec = json!({ "completions": 1 });
    json_patch::merge(&mut spec, &role["template"]["spec"]);
    spec["template"] = labelled(&spec["template"], &labels);
    add_claimed_volumes(set, &mut spec["template"]["spec"]);
    spec["suspend"] = (set["spec"]["suspend"] == true).into();
    let metadata = json!({
        "name": format!("{}-{}-{index}", name(set), text(&role["name"])),
        "labels": labels,
        "ownerReferences": owned_by("jobset.x-k8s.io/v1alpha2", "JobSet", set),
    });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec })
}
