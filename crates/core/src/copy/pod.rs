//! What is particular to a Pod's copy: the manager's admission has been at the origin, and a pod
//! takes some edits only through a subresource.

use jobferry_api::keys;
use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::overrides;
use crate::action::{Purpose, Request, Step};
use crate::model::{Copy, Origin, Worker, tolerations};
use crate::util::{Patch, json};

const TOKEN_VOLUME: &str = "kube-api-access-";
const EPHEMERAL: &str = "/spec/ephemeralContainers";
/// The worker's admission fills in the first three, and refuses a pod that has other values. The
/// manager's readiness gates are applied to the origin's status.
const MANAGER_ONLY: [&str; 6] = [
    "/spec/priority",
    "/spec/preemptionPolicy",
    "/spec/overhead",
    "/spec/readinessGates",
    "/spec/nodeName",
    EPHEMERAL,
];

/// Takes from `copy`, which has the origin's spec, what belongs to the manager.
pub(super) fn make_portable(origin: &Origin, copy: &mut Value) {
    MANAGER_ONLY.iter().for_each(|path| json::unset(copy, path));
    json::set(copy, tolerations::PATH, tolerations::for_copy(&origin.object).into());
    drop_token(copy, "/spec/volumes");
    for list in ["/spec/initContainers", "/spec/containers"] {
        let containers = json::at_mut(copy, list).and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|it| drop_token(it, "/volumeMounts"));
    }
}

fn drop_token(holder: &mut Value, list: &str) {
    if let Some(items) = json::at_mut(holder, list).and_then(Value::as_array_mut) {
        items.retain(|it| !it["name"].as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME)));
    }
}

/// The copy's tolerations, with the `wanted` ones added or brought up to date. None can be removed.
pub(super) fn merged_tolerations(copy: &Copy, wanted: &Value) -> Vec<Value> {
    let mut all = json::items(&copy.object.data["spec"]["tolerations"]).to_vec();
    for toleration in json::items(wanted) {
        let untimed = tolerations::without_limit(toleration);
        match all.iter_mut().find(|held| tolerations::without_limit(held) == untimed) {
            Some(held) => held.clone_from(toleration),
            None => all.push(toleration.clone()),
        }
    }
    all
}

/// Takes a resize out of `changes`, and gives the write that it still needs. Until that is made, the
/// rest does not record that all has been sent.
pub(crate) fn take_resize(copy: &Copy, changes: &mut Patch) -> Option<Step> {
    let is_resize = |change: &mut PatchOperation| {
        let keys: Vec<_> = change.path().as_str().split('/').collect();
        copy.kind.is_pod()
            && matches!(
                keys[..],
                ["", "spec", _, _, "resources" | "resizePolicy", ..]
                    | ["", "spec", "resources", ..]
            )
    };
    let mut resize: Patch = changes.extract_if(.., is_resize).collect();
    resize.retain(|change| match (change, json::at(&copy.object.data, change.path().as_str())) {
        (PatchOperation::Add(add), held) => held != Some(&add.value),
        (_, held) => held.is_some(),
    });
    (!resize.is_empty()).then(|| {
        let records = [keys::APPLIED, keys::APPLIED_SPEC].map(json::annotation_path);
        changes.retain(|change| records.iter().all(|path| path != change.path().as_str()));
        copy.step(Purpose::ResizeCopy, Request::PatchSubresource("resize", copy.guarded(resize)))
    })
}

/// Adds the ephemeral containers that the origin has gained, as by `kubectl debug`.
pub(crate) fn add_ephemeral_containers(
    origin: &Origin,
    worker: &Worker,
    copy: &Copy,
) -> Option<Step> {
    let [own, held] = [&origin.object, &copy.object]
        .map(|pod| json::at(&pod.data, EPHEMERAL).map(json::items).unwrap_or_default());
    let is_new =
        |it: &&Value| origin.kind.is_pod() && held.iter().all(|held| held["name"] != it["name"]);
    let mut new: Vec<_> = own.iter().filter(is_new).cloned().collect();
    for container in &mut new {
        drop_token(container, "/volumeMounts");
        overrides::relocate_image(&worker.spec.overrides, container, "/image");
    }
    (!new.is_empty()).then(|| {
        let patch = copy.guarded(vec![json::add(EPHEMERAL, json!([held, &new].concat()))]);
        copy.step(
            Purpose::AddEphemeralContainer,
            Request::PatchSubresource("ephemeralcontainers", patch),
        )
    })
}
