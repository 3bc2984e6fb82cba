//! What a copy takes from its origin, and what stays in the manager.

use std::collections::HashSet;

use jobferry_api::{Addition, keys};
use serde_json::{Value, json};

use super::{
    State, address, annotation_path,
    applied::{Applied, AppliedSpec},
    overrides, trainjob,
};
use crate::{
    Origin, Snapshot, Worker, json,
    kueue::{ADMISSION_GATE, INERT_QUEUE, QUEUE_LABEL},
};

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
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

/// The labels that an API server generates for a Job's selector.
const GENERATED_LABELS: &[&str] = &[
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// The origin without what belongs to the manager. The same on every worker, in every attempt.
pub(crate) fn portable(origin: &Origin) -> Value {
    let (kind, metadata) = (&origin.kind, &origin.object.metadata);
    let mut copy = json!({
        "apiVersion": kind.resource.api_version,
        "kind": kind.resource.kind,
        "metadata": {
            "name": origin.name(),
            "namespace": origin.namespace(),
            "labels": metadata.labels.clone().unwrap_or_default(),
            "annotations": metadata.annotations.clone().unwrap_or_default(),
        },
        "spec": origin.spec(),
    });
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
    let generated = kind.is_job() && origin.spec()["manualSelector"] != true;
    if generated {
        json::unset(&mut copy, "/spec/selector");
    }
    let stays = |key: &str| is_manager_only(key) || (generated && GENERATED_LABELS.contains(&key));

    drop_keys(&mut copy, |key| stays(key) || key == TRACKING_LABEL);
    kind.edit_templates(&mut copy, |template, _| {
        drop_keys(template, stays);
        drop_kueue_gates(template);
    });
    copy
}

/// The copy for the origin's next attempt, made so that it cannot run.
pub(crate) fn inert(snapshot: &Snapshot, origin: &Origin, worker: &Worker) -> Value {
    let mut copy = portable(origin);
    let annotations = [
        (keys::APPLIED, Applied::of(&origin.kind, &copy).encode()),
        (keys::STATE, State::Inert.encode()),
        (keys::MANAGER_UID, snapshot.installation.cluster_uid.clone()),
        (keys::ORIGIN, address(&origin.object)),
        (ADMISSION_GATE, keys::CONTROLLER.into()),
    ];
    let spec = AppliedSpec::of(origin, &copy).map(|spec| (keys::APPLIED_SPEC, spec.encode()));
    for (key, value) in annotations.into_iter().chain(spec) {
        json::set(&mut copy, &annotation_path(key), value.into());
    }
    let (gate, shut) = origin.kind.gate(&origin.object.data, false);
    json::set(&mut copy, gate, shut);
    if worker.spec.kueue.is_some() {
        json::set(&mut copy, &json::child("/metadata/labels", QUEUE_LABEL), INERT_QUEUE.into());
    }
    adapt(&mut copy, snapshot, origin, worker, snapshot.next_attempt_number());
    copy
}

/// Adds the worker's overrides to a portable copy, and then our labels, which nothing overrides.
pub(crate) fn adapt(
    copy: &mut Value,
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    attempt: u32,
) {
    let untolerant = trainjob::patch_each_job(snapshot, origin, worker, copy);
    overrides::apply(&worker.spec.overrides, &origin.kind, copy);
    untolerant.iter().for_each(|path| json::unset(copy, path));
    let label = |holder: &mut Value, key, value: &str| {
        json::set(holder, &json::child("/metadata/labels", key), value.into());
    };
    let marks = marks(snapshot, attempt);
    marks.iter().for_each(|(key, value)| label(copy, key, value));
    origin.kind.edit_templates(copy, |template, id| {
        marks.iter().for_each(|(key, value)| label(template, key, value));
        label(template, keys::POD_SET, &id);
    });
}

/// The labels by which a copy and its pods are found.
pub(crate) fn marks(snapshot: &Snapshot, attempt: u32) -> [(&'static str, String); 3] {
    [
        (keys::MANAGER_ID, snapshot.installation.manager_id.clone()),
        (keys::ORIGIN_UID, snapshot.origin_uid.clone()),
        (keys::ATTEMPT, attempt.to_string()),
    ]
}

/// A template as a pod that is valid by itself, to ask a worker about in a dry run.
pub(crate) fn standalone(template: &Value) -> Value {
    let mut template = json!({ "metadata": template["metadata"], "spec": template["spec"] });
    drop_keys(&mut template, |key| is_manager_only(key) || GENERATED_LABELS.contains(&key));
    drop_kueue_gates(&mut template);
    // Operators add volumes for their claims.
    let volumes = json::items(&template["spec"]["volumes"]).iter();
    let volumes: HashSet<_> = volumes.map(|volume| volume["name"].clone()).collect();
    for list in ["/spec/initContainers", "/spec/containers"] {
        let containers = template.pointer_mut(list).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            if let Some(mounts) = container.get_mut("volumeMounts").and_then(Value::as_array_mut) {
                mounts.retain(|mount| volumes.contains(&mount["name"]));
            }
        }
    }
    template
}

fn is_manager_only(key: &str) -> bool {
    MANAGER_ONLY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Leaves an empty map where there was none, so that a key that comes and goes changes no digest.
fn drop_keys(holder: &mut Value, stays: impl Fn(&str) -> bool) {
    for path in ["/metadata/labels", "/metadata/annotations"] {
        let mut map = holder.pointer(path).and_then(Value::as_object).cloned().unwrap_or_default();
        map.retain(|key, _| !stays(key));
        json::set(holder, path, map.into());
    }
    // Older API servers write it as null and newer ones leave it out: an upgrade is not an edit.
    json::unset(holder, "/metadata/creationTimestamp");
}

/// No plain worker would ever lift them.
fn drop_kueue_gates(template: &mut Value) {
    const GATES: &str = "/spec/schedulingGates";
    if let Some(gates) = template.pointer_mut(GATES).and_then(Value::as_array_mut) {
        gates.retain(|gate| !gate["name"].as_str().is_some_and(is_manager_only));
        if gates.is_empty() {
            json::unset(template, GATES);
        }
    }
}
