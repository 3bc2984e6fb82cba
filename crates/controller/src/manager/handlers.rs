//! What is kept of each of the manager's objects, and who hears when it changes.

use std::sync::Arc;

use jobferry_api::{ClusterPool, Dispatch};
use jobferry_core::{Admission, Kind, Labels, Object, Origin, Quota};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::Time};
use kube::{ResourceExt, core::ObjectMeta};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::informer::{Cache, StoredDispatch, StoredOrigin, storable};
use crate::workqueue::{Notification, SchedulerLock, WorkQueue};

pub(super) fn origins(kind: Arc<Kind>, queue: Arc<WorkQueue>) -> Cache<StoredOrigin> {
    let trim = move |object, known: Option<&StoredOrigin>| {
        let origin = match known.and_then(|it| it.if_parsed()) {
            Some(known) => known.next_version(object)?,
            None => Origin::if_opted_in(&kind, object)?,
        };
        Some((origin.uid().into(), storable::origin(origin)))
    };
    Cache::reusing(trim, move |uid, old, new| {
        let [old, new] = [old, new].map(|stored| stored?.if_parsed());
        match new.zip(old).is_some_and(|(new, old)| new.has_only_progressed_since(&old)) {
            true => queue.post_routine(uid, None),
            false => queue.wake(uid),
        }
    })
}

pub(super) fn workloads(queue: Arc<WorkQueue>) -> Cache<Admission> {
    Cache::on_change(|object| Admission::of_workload(&object), move |uid, _, _| queue.wake(uid))
}

pub(super) fn dispatches(
    queue: Arc<WorkQueue>,
    youngest_deleted: Arc<Mutex<Option<Time>>>,
) -> Cache<StoredDispatch> {
    let trim = |object| {
        let dispatch = dispatch(object)
            .inspect_err(|error| tracing::warn!(%error, "cannot read a Dispatch"))
            .ok()?;
        let origin = &dispatch.spec.origin;
        // Only the Dispatch that holds the origin's lock is its record.
        let is_lock =
            dispatch.name_any() == jobferry_core::dispatch_name(&origin.name, &origin.uid);
        is_lock.then_some(origin.uid.clone()).map(|uid| (uid, storable::dispatch(dispatch)))
    };
    let told = queue.clone();
    let cache = Cache::new(trim, move |uid, old, new| {
        let departed = old.filter(|_| new.is_none()).and_then(|old| old.load());
        if let Some(dispatch) = &departed {
            let mut youngest = youngest_deleted.lock();
            *youngest = youngest.take().max(dispatch.creation_timestamp());
        }
        let [old, new] = [old, new].map(|stored| stored?.if_parsed());
        match new.zip(old).is_some_and(|(new, old)| has_only_reported(&old, &new)) {
            true => queue.post_routine(uid, None),
            false => queue.post(uid, departed.map(Notification::DispatchDeparted)),
        }
    });
    cache.on_delete(move |uid, last| told.post(uid, last.load().map(Notification::DispatchDeleted)))
}

/// Whether no more has changed than what it says of the pods and the job's state.
fn has_only_reported(old: &Dispatch, new: &Dispatch) -> bool {
    let [old, new] = [old, new].map(|Dispatch { metadata, status, .. }| {
        (&metadata.deletion_timestamp, status.as_ref().map(|it| (&it.attempts, &it.preempting)))
    });
    old == new
}

/// Moves the metadata, which [`parse`] would take apart and put together again.
fn dispatch(Object { metadata, mut data, .. }: Object) -> serde_json::Result<Dispatch> {
    let (spec, status) = (data["spec"].take(), data["status"].take());
    let metadata = ObjectMeta { managed_fields: None, ..metadata };
    Ok(Dispatch {
        metadata,
        spec: serde_json::from_value(spec)?,
        status: serde_json::from_value(status)?,
    })
}

pub(super) fn pools(
    queue: Arc<WorkQueue>,
    scheduler: Arc<SchedulerLock>,
) -> Cache<Result<Arc<ClusterPool>, String>> {
    let trim = |mut object: Object| {
        if object.data["spec"].is_null() {
            object.data = json!({ "spec": {} });
        }
        Some((object.name_any(), parse(object).map_err(|error| error.to_string())))
    };
    Cache::new(trim, move |name, _, new| {
        scheduler.update(|it| it.set_pool(name, new.and_then(|pool| pool.as_ref().ok())));
        queue.wake_each(|_| true);
    })
}

pub(super) fn namespaces(
    scheduler: Arc<SchedulerLock>,
    changed: watch::Sender<()>,
) -> Cache<Arc<Labels>> {
    let trim = |it: Object| Some((it.name_any(), Arc::new(it.metadata.labels.unwrap_or_default())));
    Cache::on_change(trim, move |name, _, labels| {
        scheduler.update(|it| it.set_namespace(name, labels));
        scheduler.wake_unplaced();
        changed.send_replace(());
    })
}

pub(super) fn quotas(scheduler: Arc<SchedulerLock>) -> Cache<Quota> {
    Cache::on_change(
        |object| Some((object.namespace()?, Quota::parse(&object)?)),
        move |namespace, old, new| scheduler.update(|it| it.change_quota(namespace, old, new)),
    )
}

pub(super) fn secret(mut object: Object) -> Option<(String, Arc<Secret>)> {
    // Helm keeps each release there, whole.
    (object.data["type"] != "helm.sh/release.v1").then(|| {
        let data = serde_json::from_value(object.data["data"].take()).ok();
        let metadata =
            ObjectMeta { resource_version: object.resource_version(), ..Default::default() };
        (object.name_any(), Arc::new(Secret { metadata, data, ..Secret::default() }))
    })
}

pub(super) fn cluster_profile(mut object: Object) -> Option<(String, Arc<Value>)> {
    let status = object.data.get_mut("status").map(Value::take).unwrap_or_default();
    Some((format!("{}/{}", object.namespace()?, object.name_any()), Arc::new(status)))
}

pub(super) fn by_name<K: DeserializeOwned>(object: Object) -> Option<(String, Arc<K>)> {
    Some((object.name_any(), parse(object).ok()?))
}

/// Objects are parsed one by one, so that a bad one cannot block a list.
pub(crate) fn parse<K: DeserializeOwned>(mut object: Object) -> Result<K, serde_json::Error> {
    object.metadata.managed_fields = None;
    let (namespace, name) = (object.namespace(), object.name_any());
    let kind = object.types.as_ref().map(|types| types.kind.clone());
    let parsed = serde_json::to_value(object).and_then(serde_json::from_value);
    parsed.inspect_err(|error| tracing::warn!(kind, namespace, name, %error, "cannot read object"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispatch_is_news_if_its_attempts_its_preemption_or_its_deletion_change() {
        let time = "2027-01-01T00:00:00Z";
        let origin = json!({ "apiVersion": "", "kind": "", "resource": "", "name": "", "uid": "" });
        let with = |metadata: Value, status: Value| -> Dispatch {
            let object =
                json!({ "metadata": metadata, "spec": { "origin": origin }, "status": status });
            serde_json::from_value(object).unwrap()
        };
        let attempt = json!({ "number": 1, "cluster": "", "clusterUID": "", "copyUID": "", "placedAt": time });
        let changes = [
            with(json!({}), json!({ "reason": "Running", "pods": [{ "name": "pod" }] })),
            with(json!({}), json!({ "attempts": [attempt] })),
            with(json!({}), json!({ "preempting": { "cluster": "east" } })),
            with(json!({ "deletionTimestamp": time }), json!({})),
        ];
        let is_routine = changes.map(|it| has_only_reported(&with(json!({}), json!({})), &it));
        assert_eq!(is_routine, [true, false, false, false]);
    }
}
