//! A new origin that does what an earlier one did.

use jobferry_api::keys;
use serde_json::{Value, json};

use super::build::{GENERATED_LABELS, TRACKING_LABEL, drop_keys, is_manager_only};
use super::pod;
use crate::model::{Origin, QUEUE_LABEL};
use crate::util::json;

/// What the controller writes on a Pod origin, a word that was given for one job, and the size of a
/// group whose other members would never come. Every other key of ours stays.
const OF_ONE_RUN: [&str; 5] = [
    keys::COPY_UID,
    keys::TIMED_TOLERATIONS,
    keys::WORKER,
    keys::IGNORE_PREDECESSOR,
    keys::GROUP_SIZE,
];

/// The manifest of a job like `origin`, with a generated name, no owner, and nothing by which a
/// GitOps tool would prune it. `None` for a Pod whose controller would take the new one for its own.
pub fn rerun(origin: &Origin) -> Option<Value> {
    let (kind, metadata) = (&origin.kind, &origin.object.metadata);
    if kind.is_pod() && origin.controller_uid().is_some() {
        return None;
    }
    let stem = metadata.generate_name.clone().unwrap_or_else(|| format!("{}-", origin.name()));
    let mut job = json!({
        "apiVersion": kind.resource.api_version,
        "kind": kind.resource.kind,
        "metadata": {
            "generateName": stem,
            "namespace": origin.namespace(),
            "labels": metadata.labels,
            "annotations": metadata.annotations,
        },
        "spec": origin.object.data["spec"],
    });
    let is_generated = |key: &str| {
        kind.is_job()
            && origin.object.data["spec"]["manualSelector"] != true
            && GENERATED_LABELS.contains(&key)
    };
    if is_generated("job-name") {
        json::unset(&mut job, "/spec/selector");
        kind.edit_templates(&mut job, |template, _| drop_keys(template, is_generated));
    }
    drop_keys(&mut job, |key| {
        let is_chosen = key.starts_with(keys::PREFIX) && !OF_ONE_RUN.contains(&key)
            || [QUEUE_LABEL, "kueue.x-k8s.io/priority-class"].contains(&key);
        is_generated(key) || key == TRACKING_LABEL || is_manager_only(key) && !is_chosen
    });
    kind.spec.suspend.iter().for_each(|path| json::unset(&mut job, path));
    if kind.is_pod() {
        pod::make_portable(origin, &mut job);
    }
    Some(job)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn again(world: World) -> Option<Value> {
        rerun(world.snapshot.origin.as_ref().unwrap())
    }

    #[test]
    fn a_job_keeps_its_users_choices_and_loses_what_was_made_for_it() {
        let generated = json!({ "batch.kubernetes.io/controller-uid": "origin", "app": "a" });
        let labels = merged(
            generated.clone(),
            json!({ keys::POOL: "gpu", "argocd.argoproj.io/instance": "x" }),
        );
        let spec = json!({ "suspend": true, "selector": {}, "template": { "metadata": { "labels": generated } } });
        let job =
            again(World::job().origin(json!({ "metadata": { "labels": labels }, "spec": spec })))
                .unwrap();
        assert_eq!(job["metadata"]["generateName"], "train-");
        assert_eq!(job["metadata"]["labels"], json!({ "app": "a", keys::POOL: "gpu" }));
        assert_eq!(job["spec"]["template"]["metadata"]["labels"], json!({ "app": "a" }));
        assert_eq!(
            Vec::from_iter(job["spec"].as_object().unwrap().keys()),
            ["managedBy", "template"]
        );
    }

    #[test]
    fn a_pod_is_unbound_again_unless_it_has_a_controller() {
        let pod = |metadata| {
            let spec =
                json!({ "schedulerName": "jobferry", "nodeName": "jobferry", "priority": 0 });
            again(World::of("Pod", spec).origin(json!({ "metadata": metadata })))
        };
        let new =
            pod(json!({ "annotations": { keys::COPY_UID: "copy", keys::CLUSTER_SELECTOR: "a" } }))
                .unwrap();
        assert_eq!(new["metadata"]["annotations"], json!({ keys::CLUSTER_SELECTOR: "a" }));
        assert_eq!(new["spec"], json!({ "schedulerName": "jobferry", "tolerations": [] }));
        let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "a", "controller": true });
        assert_eq!(pod(json!({ "ownerReferences": [owner] })), None);
    }
}
