//! Keeps a worker's replica of one object current, and owned by the copies that use it. The
//! worker's garbage collector then removes it with the last of them.

use jobferry_api::keys;
use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::needs::{Need, Sort};
use crate::{Copy, Object, Purpose, Request, Site, Snapshot, Step, copy::annotation_path, json};

/// The write that `replica` needs to be `source`'s, for `copy`. `replica` is `None` if there is none yet.
pub(super) fn step(
    snapshot: &Snapshot,
    copy: &Copy,
    need: &Need,
    source: &Object,
    replica: Option<&Object>,
) -> Option<Step> {
    // Not a digest, which would tell something of a Secret to those who only see its metadata.
    let version = format!("{}/{}", json::uid(source), json::version(source));
    let kind = &copy.kind.resource;
    let owner = json!({ "apiVersion": kind.api_version, "kind": kind.kind, "name": copy.object.name_any(), "uid": copy.uid() });

    let request = match replica {
        None => {
            let mut object = content(snapshot, need.sort, source);
            let metadata = json!({
                "name": need.target.name,
                "labels": { keys::MANAGER_ID: snapshot.installation.manager_id },
                "annotations": { keys::SOURCE: version },
                "ownerReferences": [owner],
            });
            let kind = &need.target.resource;
            object.extend(
                [
                    ("apiVersion", json!(kind.api_version)),
                    ("kind", json!(kind.kind)),
                    ("metadata", metadata),
                ]
                .map(|(k, v)| (k.into(), v)),
            );
            Request::Create(object.into())
        }
        Some(replica) => {
            let mut patch = Vec::new();
            let sent = json::annotation(replica, keys::SOURCE);
            if sent != Some(&version) || differs(snapshot, need.sort, source, replica) {
                // A source that was created again may differ in fields that cannot be changed.
                let is_recreated = sent.is_none_or(|sent| !sent.starts_with(json::uid(source)));
                if is_recreated || replica.data["immutable"] == true {
                    return Some(delete(copy, need, replica));
                }
                patch.push(json::add(&annotation_path(keys::SOURCE), version));
                let fields = content(snapshot, need.sort, source).into_iter();
                patch.extend(
                    fields.map(|(field, value)| json::add(&json::child("", &field), value)),
                );
            }
            match replica.owner_references() {
                [] => patch.push(json::add("/metadata/ownerReferences", [owner].to_vec())),
                owners if owners.iter().any(|owner| owner.uid == copy.uid()) => {}
                _ => patch.push(json::add("/metadata/ownerReferences/-", owner)),
            }
            if patch.is_empty() {
                return None;
            }
            patch.insert(0, json::test("/metadata/uid", json::uid(replica)));
            Request::Patch(patch)
        }
    };
    Some(on_worker(copy, need, replica, request))
}

/// Whether a pod would find something else in `replica` than in `source`.
pub(super) fn differs(snapshot: &Snapshot, sort: Sort, source: &Object, replica: &Object) -> bool {
    let is_headless = sort != Sort::Service || replica.data["spec"]["clusterIP"] == "None";
    // A template cannot be edited, and each version of Kubernetes fills in its own defaults.
    let is_as_sent =
        sort == Sort::ResourceClaimTemplate && json::annotation(replica, keys::SOURCE).is_some();
    !is_as_sent
        && (!is_headless || content(snapshot, sort, source) != content(snapshot, sort, replica))
}

pub(super) fn delete(copy: &Copy, need: &Need, replica: &Object) -> Step {
    on_worker(
        copy,
        need,
        Some(replica),
        Request::Delete { uid: json::uid(replica).into(), foreground: false },
    )
}

fn on_worker(copy: &Copy, need: &Need, replica: Option<&Object>, request: Request) -> Step {
    let step = Step::new(
        Purpose::Propagate,
        Site::Worker(copy.worker.clone()),
        need.target.clone(),
        request,
    );
    Step { basis: replica.map(json::version).unwrap_or_default().into(), ..step }
}

/// The top-level fields that travel. `immutable` does not, or the replica could not be kept current.
fn content(snapshot: &Snapshot, sort: Sort, source: &Object) -> Map<String, Value> {
    let fields: &[_] = match sort {
        Sort::ConfigMap => &["data", "binaryData"],
        Sort::Secret => &["data", "type"],
        Sort::Service => {
            return Map::from_iter([(
                "spec".into(),
                headless_service(snapshot, &source.data["spec"]),
            )]);
        }
        _ => &["spec"],
    };
    fields.iter().map(|field| ((*field).into(), source.data[field].clone())).collect()
}

fn headless_service(snapshot: &Snapshot, spec: &Value) -> Value {
    let mut selector = spec["selector"].as_object().cloned().unwrap_or_default();
    // The copy's pods have another controller-uid.
    if selector.values().any(|value| *value == *snapshot.origin_uid) {
        selector.retain(|_, value| *value != *snapshot.origin_uid);
        selector.insert(keys::ORIGIN_UID.into(), snapshot.origin_uid.as_str().into());
    }
    json!({ "clusterIP": "None", "selector": selector, "ports": spec["ports"], "publishNotReadyAddresses": spec["publishNotReadyAddresses"] })
}
