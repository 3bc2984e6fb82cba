//! Minimal stand-ins for the operators on a worker. Like the real ones, they leave the making of
//! pods to Kubernetes' own StatefulSet and Job controllers.

mod jobset;
mod leader_worker_set;
mod schemas;

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use kube_runtime::{Controller, controller::Action, reflector::ObjectRef, watcher};
pub use schemas::crd;
pub(crate) use schemas::install_schemas;
use serde_json::{Value, json};

use crate::{Api, items, text};

pub(crate) fn start(api: &Api) {
    tokio::spawn(jobset::run(api.clone()));
    tokio::spawn(leader_worker_set::run(api.clone()));
}

/// A kind, as its group, version and name.
type Kind = [&'static str; 3];

/// Reconciles each object of `kind` when it changes, or a child that has its name in `name_label`.
async fn operate<F: Future<Output = kube::Result<()>> + Send + 'static>(
    api: Api,
    kind: Kind,
    name_label: &'static str,
    children: &[Kind],
    reconcile: fn(Api, Value) -> F,
) {
    let resource = |[group, version, kind]: Kind| {
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
    };
    let all = |kind| kube::Api::<DynamicObject>::all_with(api.client.clone(), &resource(kind));
    let mut controller =
        Controller::new_with(all(kind), watcher::Config::default(), resource(kind));
    for child in children {
        let labelled = watcher::Config::default().labels(name_label);
        controller =
            controller.watches_with(all(*child), resource(*child), labelled, move |child| {
                Some(
                    ObjectRef::new_with(child.labels().get(name_label)?, resource(kind))
                        .within(&child.namespace()?),
                )
            });
    }
    let step = move |object: Arc<DynamicObject>, api: Arc<Api>| async move {
        let (api, kind) = (api.within(&object.namespace().unwrap_or_default()), resource(kind));
        let live =
            api.get(&format!("{}/{}", kind.api_version, kind.plural), &object.name_any()).await?;
        if let Some(live) = live.filter(|live| !is_deleting(live)) {
            reconcile(api, live).await?;
        }
        Ok(Action::await_change())
    };
    let retry = |_, _: &kube::Error, _| Action::requeue(Duration::from_millis(200));
    controller.run(step, retry, Arc::new(api)).for_each(async |_| {}).await;
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub(crate) fn holds(object: &Value, condition: &str) -> bool {
    items(&object["status"]["conditions"])
        .iter()
        .any(|c| c["type"] == condition && c["status"] == "True")
}

pub(crate) fn owned_by(api_version: &str, kind: &str, owner: &Value) -> Value {
    let (name, uid) = (name(owner), &owner["metadata"]["uid"]);
    json!([{ "apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true }])
}

fn labelled(template: &Value, labels: &Value) -> Value {
    let mut template = template.clone();
    json_patch::merge(&mut template, &json!({ "metadata": { "labels": labels } }));
    template
}

/// A condition with the time at which `object` first had it.
pub(crate) fn condition(object: &Value, kind: &str, holds: bool, reason: &str) -> Value {
    let status = if holds { "True" } else { "False" };
    let known = items(&object["status"]["conditions"])
        .iter()
        .find(|c| c["type"] == kind && c["status"] == status);
    let since = known.map_or_else(crate::kubelet::now, |known| known["lastTransitionTime"].clone());
    json!({ "type": kind, "status": status, "reason": reason, "message": reason, "lastTransitionTime": since })
}

pub(crate) async fn set_status(
    api: &Api,
    resource: &str,
    object: &Value,
    status: Value,
) -> kube::Result<()> {
    let patch = json!({ "metadata": { "resourceVersion": object["metadata"]["resourceVersion"] }, "status": status });
    api.patch(resource, &format!("{}/status", name(object)), patch).await.map(drop)
}
