//! What is left on a worker that is being emptied, and when its WorkerCluster may go.

use std::collections::BTreeSet;

use jobferry_api::{Reason, Remaining, WorkerCluster, keys};
use kube::ResourceExt;

use super::summary::Summary;
use crate::action::Request;
use crate::model::Worker;
use crate::util::json;

/// `None` unless the worker is being emptied.
pub fn remaining<'a>(worker: &Worker, all: impl Iterator<Item = &'a Summary>) -> Option<Remaining> {
    worker.is_emptying().then(|| {
        let is_here = |job: &&Summary| {
            job.open_on.is_some() && job.open_on.as_deref() == worker.cluster_uid.as_deref()
        };
        let mut left = Remaining::default();
        for &Summary { reason, .. } in all.filter(is_here) {
            left.jobs += 1;
            left.pinned_by_data += u32::from(reason == Some(Reason::PinnedByData));
            left.no_room += u32::from(reason == Some(Reason::AwaitingMove));
            left.suspended += u32::from(reason == Some(Reason::Suspended));
            left.finishing += u32::from(reason == Some(Reason::AwaitingFinish));
        }
        left
    })
}

/// The namespaces that have been taken out of `spec.namespaces`, and may still have copies there.
pub fn former_namespaces<'a>(
    cluster: &WorkerCluster,
    dispatches: impl Iterator<Item = &'a Summary>,
) -> Vec<String> {
    let open = &cluster.spec.namespaces;
    let was_here = |job: &&Summary| job.has_been_on(cluster.cluster_uid());
    let used: BTreeSet<_> =
        dispatches.filter(was_here).map(|job| job.namespace.to_string()).collect();
    used.into_iter().filter(|name| !open.is_empty() && !open.contains(name)).collect()
}

/// Adds the finalizer to a worker that can be given jobs, and removes it from a deleted one that
/// is `empty`.
pub fn finalizer_change(cluster: &WorkerCluster, worker: &Worker, empty: bool) -> Option<Request> {
    let mut finalizers = cluster.finalizers().to_vec();
    let has_ours = finalizers.iter().any(|name| name == keys::WORKER_FINALIZER);
    match (has_ours, worker.is_leaving) {
        (false, false) if worker.cluster_uid.is_some() => {
            finalizers.push(keys::WORKER_FINALIZER.into())
        }
        (true, true) if empty => finalizers.retain(|name| name != keys::WORKER_FINALIZER),
        _ => return None,
    }
    let version = json::unchanged_since(&cluster.metadata);
    Some(Request::Patch(vec![version, json::add("/metadata/finalizers", finalizers)]))
}
