//! What a copy takes from its origin, and what stays in the manager.

use std::collections::HashSet;

use jobferry_api::{Addition, keys};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use serde_json::{Value, json};

use super::{Destination, applied::Applied, applied::AppliedSpec, overrides, pod, trainjob};
use crate::action::Target;
use crate::model::{ADMISSION_GATE, CopyState, INERT_QUEUE, Origin, Presence, QUEUE_LABEL, Worker};
use crate::util::json;

/// Labels and annotations that mean something only in the manager. On a worker, the tracking keys
/// would have its GitOps tool prune the copy.
const MANAGER_ONLY_PREFIXES: &[&str] = &[
    keys::PREFIX,
    "kueue.x-k8s.io/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "helm.sh/hook",
    "kapp.k14s.io/",
    "config.k8s.io/",
    "configmanagement.gke.io/",
    "configsync.gke.io/",
    "objectset.rio.cattle.io/",
    "applyset.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// Argo CD's default tracking label. It is harmless on pods, where Services may select by it.
pub(super) const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

/// The labels that an API server generates for a Job's selector.
pub(super) const GENERATED_LABELS: &[&str] = &[
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// The origin without what belongs to the manager. The same on every worker, in every attempt.
pub(super) fn portable(origin: &Origin) -> Value {
    let (kind, metadata) = (&origin.kind, &origin.object.metadata);
    let mut copy = json!({
        "apiVersion": kind.resource.api_version,
        "kind": kind.resource.kind,
        "metadata": {
            "name": origin.name(),
            "namespace": origin.namespace(),
            "labels": metadata.labels,
            "annotations": metadata.annotations,
        },
    });
    copy["spec"] = origin.object.data["spec"].clone();
    // With a TTL, the worker could delete a result before it is read.
    let paths = [&kind.spec.managed_by, &kind.spec.ttl_seconds_after_finished, &kind.spec.suspend];
    for path in paths.into_iter().flatten() {
        json::unset(&mut copy, path);
    }
    for Addition { path, item } in &kind.spec.additions {
        let mut list = copy.pointer(path).map(json::items).unwrap_or_default().to_vec();
        list.push(item.clone().into());
        json::set(&mut copy, path, list.into());
    }
    if kind.is_pod() {
        pod::make_portable(origin, &mut copy);
    }
    let generated = kind.is_job() && copy["spec"]["manualSelector"] != true;
    if generated {
        json::unset(&mut copy, "/spec/selector");
    }
    let stays = |key: &str| is_manager_only(key) || (generated && GENERATED_LABELS.contains(&key));

    drop_keys(&mut copy, |key| stays(key) || (key == TRACKING_LABEL && !kind.is_pod()));
    kind.edit_templates(&mut copy, |template, _| {
        drop_keys(template, stays);
        drop_kueue_gates(template);
    });
    copy
}

/// A new copy, made so that it cannot run.
pub(crate) fn inert(origin: &Origin, to: Destination) -> Value {
    let mut copy = portable(origin);
    let annotations = [
        (keys::APPLIED, Applied::encoded(origin, &copy)),
        (keys::STATE, CopyState::Inert.encode()),
        (keys::MANAGER_UID, to.installation.cluster_uid.clone()),
        (keys::ORIGIN, json::address(&origin.object)),
        (ADMISSION_GATE, keys::CONTROLLER.into()),
    ];
    let spec = AppliedSpec::of(origin, &copy).map(|spec| (keys::APPLIED_SPEC, spec.encode()));
    for (key, value) in annotations.into_iter().chain(spec) {
        json::set(&mut copy, &json::annotation_path(key), value.into());
    }
    let (gate, shut) = origin.kind.gate(None, false);
    json::set(&mut copy, gate, shut);
    if to.worker.spec.kueue.is_some() {
        json::set(&mut copy, &json::label_path(QUEUE_LABEL), INERT_QUEUE.into());
    }
    adapt(&mut copy, origin, to);
    copy
}

/// Adds the worker's overrides to a portable copy, and then our labels, which nothing overrides.
pub(super) fn adapt(copy: &mut Value, origin: &Origin, to: Destination) {
    let untolerant = trainjob::patch_each_job(origin, to.worker, copy);
    overrides::apply(&to.worker.spec.overrides, &origin.kind, copy);
    untolerant.iter().for_each(|path| json::unset(copy, path));
    let labels = our_labels(origin, to).map(|(key, value)| (json::label_path(key), value));
    let label = |holder: &mut Value| {
        labels.iter().for_each(|(path, value)| json::set(holder, path, value.as_str().into()));
    };
    label(copy);
    origin.kind.edit_templates(copy, |template, id| {
        label(template);
        json::set(template, &json::label_path(keys::POD_SET), id.into());
        // No scheduler on a worker answers to our name.
        if template["spec"]["schedulerName"] == keys::SCHEDULER {
            json::unset(template, "/spec/schedulerName");
        }
        drop_unknown_priority_class(template, origin, to.worker);
    });
}

/// The worker would refuse its pods. Only a shared pool sends a job to a worker that lacks it.
fn drop_unknown_priority_class(template: &mut Value, origin: &Origin, worker: &Worker) {
    let find = |name| worker.find(&Target::typed::<PriorityClass>(None, name), origin);
    if template["spec"]["priorityClassName"].as_str().map(find) == Some(Presence::Absent) {
        json::unset(template, "/spec/priorityClassName");
    }
}

/// The labels by which a copy and its pods are found.
pub(super) fn our_labels(origin: &Origin, to: Destination) -> [(&'static str, String); 3] {
    [
        (keys::MANAGER_ID, to.installation.manager_id.clone()),
        (keys::ORIGIN_UID, origin.uid().into()),
        (keys::ATTEMPT, to.attempt.to_string()),
    ]
}

/// A pod of the origin's template at `path`, for a dry run on `worker`.
pub(crate) fn trial_pod(origin: &Origin, path: &str, worker: &Worker) -> Value {
    let mut pod = standalone(json::at(&portable(origin), path).unwrap_or(&Value::Null));
    ["/metadata/name", "/metadata/namespace"].iter().for_each(|path| json::unset(&mut pod, path));
    overrides::apply_to_template(&worker.spec.overrides, &mut pod);
    drop_unknown_priority_class(&mut pod, origin, worker);
    json::set(&mut pod, "/metadata/generateName", "jobferry-".into());
    pod
}

/// A template as a pod that is valid by itself, to ask a worker about in a dry run.
pub(super) fn standalone(template: &Value) -> Value {
    let mut template = json!({ "metadata": template["metadata"], "spec": template["spec"] });
    drop_keys(&mut template, |key| is_manager_only(key) || GENERATED_LABELS.contains(&key));
    drop_kueue_gates(&mut template);
    // Operators add volumes for their claims.
    let volumes = json::items(&template["spec"]["volumes"]).iter();
    let volumes: HashSet<_> = volumes.map(|volume| volume["name"].clone()).collect();
    for list in ["/spec/initContainers", "/spec/containers"] {
        let containers = json::at_mut(&mut template, list).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            if let Some(mounts) = container.get_mut("volumeMounts").and_then(Value::as_array_mut) {
                mounts.retain(|mount| volumes.contains(&mount["name"]));
            }
        }
    }
    template
}

pub(super) fn is_manager_only(key: &str) -> bool {
    MANAGER_ONLY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Leaves an empty map where there was none, so that a key that comes and goes changes no digest.
pub(super) fn drop_keys(holder: &mut Value, stays: impl Fn(&str) -> bool) {
    for path in ["/metadata/labels", "/metadata/annotations"] {
        match json::at_mut(holder, path).and_then(Value::as_object_mut) {
            Some(map) => map.retain(|key, _| !stays(key)),
            None => json::set(holder, path, json!({})),
        }
    }
    // Older API servers write it as null and newer ones leave it out: an upgrade is not an edit.
    json::unset(holder, "/metadata/creationTimestamp");
}

/// No plain worker would ever lift them.
fn drop_kueue_gates(template: &mut Value) {
    const GATES: &str = "/spec/schedulingGates";
    if let Some(gates) = json::at_mut(template, GATES).and_then(Value::as_array_mut) {
        gates.retain(|gate| !gate["name"].as_str().is_some_and(is_manager_only));
        if gates.is_empty() {
            json::unset(template, GATES);
        }
    }
}
