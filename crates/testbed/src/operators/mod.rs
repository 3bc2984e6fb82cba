//! The operators on a worker: the real ones where they are given, and otherwise minimal stand-ins.
//! Both leave the making of pods to Kubernetes' own StatefulSet and Job controllers.

mod admission;
pub(crate) mod jobset;
pub(crate) mod leader_worker_set;
pub(crate) mod real;
mod schemas;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use kube_runtime::{Controller, controller::Action, reflector::ObjectRef, watcher};
pub use schemas::crd;
pub(crate) use schemas::install_schemas;
use serde_json::{Value, json};

use crate::{Api, Cluster, Hook, Webhook, items, text};

pub(crate) async fn start(worker: &Cluster) -> anyhow::Result<()> {
    let hook = |name: &str, resource, operations| Hook {
        name: name.into(),
        resource,
        operations,
        settings: json!({}),
    };
    let always = &["CREATE", "UPDATE"][..];
    let (api, nothing) = (worker.admin()?, json!({}));

    if let Some(real) =
        real::JOBSET.binary().map(|_| real::JOBSET.start(worker, &nothing)).transpose()?.flatten()
    {
        real.register(worker, jobset::WEBHOOK_PATH, hook("jobset", jobset::SETS, &["CREATE"][..]))
            .await?;
    } else {
        let webhook =
            Webhook::start(worker, hook("jobset", jobset::SETS, always), admission::jobset).await?;
        tokio::spawn(jobset::run(api.clone()).map(move |()| drop(webhook)));
    }

    let hook = hook("lws", leader_worker_set::SETS, always);
    if let Some(real) =
        real::LWS.binary().map(|_| real::LWS.start(worker, &nothing)).transpose()?.flatten()
    {
        real.register(worker, leader_worker_set::WEBHOOK_PATH, hook).await?;
        real.register_for_pods(worker, leader_worker_set::NAME, nothing).await?;
    } else {
        let webhook = Webhook::start(worker, hook, admission::leader_worker_set).await?;
        tokio::spawn(leader_worker_set::run(api).map(move |()| drop(webhook)));
    }
    Ok(())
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
