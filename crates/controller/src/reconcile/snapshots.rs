//! Builds the snapshot of one origin: from the caches, and on demand from the servers.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use jobferry_api::{Dispatch, keys};
use jobferry_core::{Confirm, Copy, Kind, Object, Origin, Pod, Serving, Snapshot, Target};
use k8s_openapi::api::core::v1 as core;
use kube::{ResourceExt, api::ListParams, core::ApiResource};

use crate::client::{CallError, CallResult};
use crate::informer::{Health, Pack, storable};
use crate::manager::{Manager, handlers};
use crate::workers::Fleet;
use crate::workqueue::WorkQueue;

pub(crate) fn cached(manager: &Manager, fleet: &Fleet, queue: &WorkQueue, uid: &str) -> Snapshot {
    let remotes = fleet.remotes_with(uid);
    let (admission, workloads) = manager.admission(uid);
    let mut snapshot = Snapshot {
        admission,
        workloads,
        dispatch: manager.dispatch(uid),
        dispatches_deleted_until: manager.dispatches_deleted_until(),
        has_node: manager.node.is_some(),
        inventory: manager.dependencies.clone(),
        copies: remotes.iter().flat_map(|remote| remote.copies_of(uid)).collect(),
        pods: remotes.iter().flat_map(|remote| remote.pods.get_all(uid)).collect(),
        ..Snapshot::new(Timestamp::now(), manager.installation.clone(), uid, fleet.workers.clone())
    };
    set_origin(&mut snapshot, manager, manager.origin(uid));
    let node = manager
        .node
        .as_ref()
        .filter(|_| snapshot.origin.as_ref().is_some_and(|it| it.kind.is_pod()));
    if let Some(Health::Failing { message, .. }) = node.map(|node| node.health()) {
        snapshot.node_fault = Some(message);
    }
    if let Some(origin) = snapshot.origin.as_ref().filter(|_| snapshot.needs_namesakes()) {
        let address = storable::address(&origin.target());
        queue.subscriptions.add(uid, &address);
        let remotes = fleet.remotes_with(&address);
        snapshot.set_namesakes(remotes.iter().filter_map(|it| it.copy_at(&address)).collect());
    }
    for key in former_pod_keys(&snapshot) {
        queue.subscriptions.add(uid, &key);
        snapshot
            .pods
            .extend(fleet.remotes_with(&key).iter().flat_map(|remote| remote.pods.get_all(&key)));
    }
    examine_pods(&mut snapshot, fleet);
    snapshot
}

/// A finished job is hardly looked at again. Now its objects are still in the processor's cache.
pub(super) fn pack_if_finished(snapshot: &Snapshot, manager: &Manager, fleet: &Fleet) {
    if snapshot.open_attempt().is_none() && snapshot.copies.iter().any(Copy::has_ended) {
        let uid = &snapshot.origin_uid;
        manager.origins.get_all(uid).iter().for_each(|it| it.pack());
        manager.dispatches.get_all(uid).iter().for_each(|it| it.pack());
        let copies = fleet.remotes_with(uid).into_iter().flat_map(|it| it.stored_copies_of(uid));
        copies.for_each(|it| it.pack());
    }
}

fn former_pod_keys(snapshot: &Snapshot) -> BTreeSet<String> {
    let former_owners = snapshot.former_owners().into_iter();
    let keys =
        former_owners.map(|it| snapshot.installation.pod_key(&it.manager_id, &it.origin_uid));
    keys.filter(|key| *key != snapshot.origin_uid).collect()
}

/// Keeps the origin's own, with what their kubelets have said of them.
fn examine_pods(snapshot: &mut Snapshot, fleet: &Fleet) {
    snapshot.drop_lookalikes();
    let Some(origin) = &snapshot.origin else { return };
    let examine = |pod: Arc<Pod>| match fleet.remotes.get(pod.worker()) {
        Some(remote) => pod.with_warnings(|uid| remote.warnings.of_pod(uid, origin)),
        None => pod,
    };
    snapshot.pods = std::mem::take(&mut snapshot.pods).into_iter().map(examine).collect();
}

pub(crate) enum Reading {
    Whole,
    /// The watches have yet to deliver something that the decision needs.
    Premature,
}

/// Replaces what `confirm` covers with what the servers say now.
pub(crate) async fn refresh(
    snapshot: &mut Snapshot,
    manager: &Manager,
    fleet: &Fleet,
    confirm: Confirm,
) -> CallResult<Reading> {
    let Some(target) = snapshot.origin_target() else { return Ok(Reading::Whole) };
    let uid = snapshot.origin_uid.clone();
    let name = jobferry_core::dispatch_name(&target.name, &uid);
    let lock = Target::typed::<Dispatch>(target.namespace.as_deref(), &name);

    // In this order, because an origin gets its result before its Dispatch says so.
    let dispatch = manager.server().get(&lock).await?.map(handlers::parse::<Dispatch>);
    let dispatch = dispatch.transpose().map_err(CallError::Unreadable)?;
    snapshot.dispatch = dispatch.filter(|dispatch| dispatch.spec.origin.uid == uid).map(Arc::new);
    if snapshot.dispatch.is_none() && snapshot.origin.is_some() && manager.dispatch(&uid).is_some()
    {
        // Someone has deleted it, and its last state is on its way.
        return Ok(Reading::Premature);
    }

    // A kind may only have changed its version. The garbage collector knows if its CRD is gone.
    let is_collected =
        snapshot.dispatch.as_ref().is_none_or(|d| d.metadata.deletion_timestamp.is_some());
    let object = match manager.server().get_as::<Object>(&target).await {
        Err(error) if error.code() == Some(404) && is_collected => None,
        object => object?,
    };
    snapshot.is_terminating = object.as_ref().is_some_and(|object| {
        has_uid(object, &uid) && object.finalizers().iter().any(|name| name == "foregroundDeletion")
    });
    let mut kinds = manager.origins.healths().into_iter().map(|(kind, _)| kind);
    let kind = kinds.find(|kind| kind.resource == target.resource);
    let origin = match (object, &kind) {
        (Some(object), Some(kind)) => Origin::new(kind, object),
        (Some(object), None) if has_uid(&object, &uid) => return Ok(Reading::Premature),
        _ => None,
    };
    let successor = origin.clone().filter(|origin| origin.uid() != uid && origin.opts_in());
    snapshot.successor = successor.map(|origin| (origin.clone(), manager.dispatch(origin.uid())));
    let origin = origin.filter(|origin| origin.uid() == uid);
    snapshot.opted_out = origin.clone().filter(|origin| !origin.opts_in());
    set_origin(snapshot, manager, origin.filter(Origin::opts_in));

    if snapshot.origin.is_none() && !snapshot.copies.is_empty() && !snapshot.shows_deletion() {
        snapshot.checkpoints = Some(manager.checkpoints.read().await?);
    }

    let reading = match (confirm, &kind) {
        (Confirm::ManagerAndWorker, Some(kind)) => {
            refresh_worker(snapshot, fleet, kind, &target).await?
        }
        _ => Reading::Whole,
    };
    examine_pods(snapshot, fleet);
    snapshot.now = Timestamp::now();
    Ok(reading)
}

async fn refresh_worker(
    snapshot: &mut Snapshot,
    fleet: &Fleet,
    kind: &Arc<Kind>,
    at: &Target,
) -> CallResult<Reading> {
    let Some(attempt) = snapshot.open_attempt().cloned() else {
        return Ok(Reading::Whole);
    };
    let worker = snapshot.worker_of(&attempt);
    let serving = worker.and_then(|worker| worker.kinds.get(&at.resource));
    let is_known_unserved = serving == Some(&Serving::NoCrd);
    let Some((worker, remote)) = worker.and_then(|it| fleet.remotes.get_key_value(&it.name)) else {
        return Ok(Reading::Whole);
    };
    let server = &remote.watcher.server;
    let object = match server.get(at).await {
        // The version is no longer served, which the decision must know before it misses the copy.
        Err(error) if error.code() == Some(404) => match is_known_unserved {
            true => None,
            false => return Ok(Reading::Premature),
        },
        object => object?.filter(|copy| has_uid(copy, &attempt.copy_uid)),
    };
    let is_recorded = |copy: &Copy| copy.uid() == attempt.copy_uid;
    if object.is_none() && remote.copies_of(&snapshot.origin_uid).iter().any(is_recorded) {
        // The copy's last state, which may be its result, is on its way.
        return Ok(Reading::Premature);
    }
    let copy = object.map(|object| Copy::parse(worker, kind, object.into()));
    snapshot.copies.retain(|copy| !is_recorded(copy));
    snapshot.copies.extend(copy);
    if kind.is_pod() || snapshot.origin.is_none() {
        return Ok(Reading::Whole);
    }

    let former = attempt.adopted_from.iter().map(|it| &*it.origin_uid);
    let uids = Vec::from_iter(former.chain([&*snapshot.origin_uid])).join(",");
    let ours = ListParams::default().labels(&format!("{} in ({uids})", keys::ORIGIN_UID));
    let resource = ApiResource::erase::<core::Pod>(&());
    let pods = server.list(&resource, at.namespace.as_deref(), &ours).await?;
    snapshot.pods.retain(|pod| pod.worker() != worker);
    snapshot.kept_pods.retain(|pod| pod.worker() != worker);
    snapshot.pods.extend(pods.iter().filter_map(|pod| Pod::trim(worker, pod)).map(Arc::new));
    Ok(Reading::Whole)
}

pub(crate) fn set_origin(snapshot: &mut Snapshot, manager: &Manager, origin: Option<Origin>) {
    snapshot.namespace_labels = origin.as_ref().and_then(|o| manager.namespaces.get(o.namespace()));
    snapshot.pool = origin.as_ref().and_then(|origin| manager.pools.get(origin.pool()));
    snapshot.origin = origin;
}

fn has_uid(object: &Object, uid: &str) -> bool {
    object.metadata.uid.as_deref() == Some(uid)
}
