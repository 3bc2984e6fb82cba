//! Builds the snapshot of one origin: from the caches, and on demand from the servers.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Dispatch, keys};
use jobferry_core::{Confirm, Copy, Kind, Object, Origin, Pod, Snapshot, Target};
use k8s_openapi::api::core::v1 as core;
use kube::{api::ListParams, core::ApiResource};

use crate::{
    failure::CallError,
    fleet::Fleet,
    manager::{self, Manager},
    startup::Shared,
};

pub(crate) fn cached(shared: &Shared, manager: &Manager, fleet: &Fleet, uid: &str) -> Snapshot {
    let remotes = || fleet.remotes.values();
    let mut snapshot = Snapshot {
        now: Timestamp::now(),
        installation: shared.installation.clone(),
        origin_uid: uid.into(),
        origin: None,
        dispatch: manager.dispatches.get(uid),
        namespace_labels: None,
        pool: None,
        workers: fleet.workers.clone(),
        copies: remotes().flat_map(|remote| remote.copies.get_all(uid)).collect(),
        pods: remotes().flat_map(|remote| remote.pods.get_all(uid)).collect(),
    };
    set_origin(&mut snapshot, manager, manager.origins.get(uid));
    snapshot
}

/// Replaces what `confirm` covers with what the servers say now.
pub(crate) async fn refresh(
    snapshot: &mut Snapshot,
    manager: &Manager,
    fleet: &Fleet,
    confirm: Confirm,
) -> Result<(), CallError> {
    let Some(target) = snapshot.origin_target() else { return Ok(()) };
    let uid = snapshot.origin_uid.clone();
    let name = jobferry_core::dispatch_name(&target.name, &uid);
    let lock = Target::typed::<Dispatch>(target.namespace.as_deref(), &name);

    // In this order, because an origin gets its result before its Dispatch says so.
    let dispatch = manager.server.get(&lock).await?.map(manager::parse::<Dispatch>);
    let dispatch = dispatch.transpose().map_err(CallError::Unreadable)?;
    snapshot.dispatch = dispatch.filter(|dispatch| dispatch.spec.origin.uid == uid).map(Arc::new);

    let kind = Arc::new(Kind::job());
    let origin = manager.server.get(&target).await?.filter(|origin| has_uid(origin, &uid));
    set_origin(snapshot, manager, origin.and_then(|origin| Origin::claim(&kind, origin)));

    if confirm == Confirm::ManagerAndWorker {
        refresh_attempt(snapshot, fleet, &kind, &target).await?;
    }
    snapshot.now = Timestamp::now();
    Ok(())
}

async fn refresh_attempt(
    snapshot: &mut Snapshot,
    fleet: &Fleet,
    kind: &Arc<Kind>,
    target: &Target,
) -> Result<(), CallError> {
    let Some(attempt) = snapshot.open_attempt().cloned() else { return Ok(()) };
    let worker = snapshot.worker_of(&attempt).map(|worker| worker.name.clone());
    let Some((worker, remote)) = worker.and_then(|name| fleet.remotes.get_key_value(&name)) else {
        return Ok(());
    };
    let object = remote.server.get(target).await?.filter(|copy| has_uid(copy, &attempt.copy_uid));
    snapshot.copies.retain(|copy| copy.uid() != attempt.copy_uid);
    let copy =
        |object| Copy { worker: worker.clone(), kind: kind.clone(), object: Arc::new(object) };
    snapshot.copies.extend(object.map(copy));

    let ours =
        ListParams::default().labels(&format!("{}={}", keys::ORIGIN_UID, snapshot.origin_uid));
    let resource = ApiResource::erase::<core::Pod>(&());
    let pods = remote.server.list(&resource, target.namespace.as_deref(), &ours).await?;
    snapshot.pods.retain(|pod| pod.worker() != worker);
    snapshot.pods.extend(pods.iter().filter_map(|pod| Pod::trim(worker, pod)).map(Arc::new));
    Ok(())
}

fn set_origin(snapshot: &mut Snapshot, manager: &Manager, origin: Option<Origin>) {
    snapshot.namespace_labels = origin.as_ref().and_then(|o| manager.namespaces.get(o.namespace()));
    snapshot.pool = origin.as_ref().and_then(|origin| manager.pools.get(origin.pool()));
    snapshot.origin = origin;
}

fn has_uid(object: &Object, uid: &str) -> bool {
    object.metadata.uid.as_deref() == Some(uid)
}
