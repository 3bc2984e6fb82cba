//! The writes to a WorkerCluster itself: its status, and the finalizer that makes deleting it safe.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::WorkerCluster;
use jobferry_core::{Connection, Link, Request, Target, Worker};
use serde_json::json;

use super::remote::Remote;
use crate::manager::Manager;
use crate::workqueue::SchedulerLock;

pub(super) struct Observed<'a> {
    pub cluster: &'a WorkerCluster,
    pub connection: Connection,
    /// As it is before the cluster's identity is on record.
    pub link: Link,
    pub worker: Worker,
    /// Only while the worker is Ready.
    pub remote: Option<Arc<Remote>>,
}

/// Tells whether all that was due has been written.
pub(super) async fn write(manager: &Manager, scheduler: &SchedulerLock, of: &Observed<'_>) -> bool {
    let Observed { cluster, connection, link, worker, remote } = of;
    let dispatches = if worker.is_emptying() { manager.dispatches.values() } else { Vec::new() };
    let remaining = jobferry_core::remaining(worker, dispatches.iter().map(|it| &it.header));
    // Deleting such a copy would delete its data, so it stays behind.
    let is_kept =
        |uid: &Arc<str>| manager.dispatches.get(uid).is_some_and(|it| it.header.copy_kept);
    let is_empty = remaining.as_ref().is_some_and(|remaining| remaining.jobs == 0)
        && !link.is_connecting()
        && scheduler.read(|scheduler| scheduler.is_idle(&worker.name))
        && remote.iter().all(|remote| remote.origin_uids().iter().all(is_kept));
    let status =
        jobferry_core::worker_status(cluster, connection, link, remaining, Timestamp::now());
    let request = status.map(|status| Request::set_status(&cluster.metadata, json!(status)));
    match request.or_else(|| jobferry_core::finalizer_change(cluster, worker, is_empty)) {
        Some(it) => {
            manager.write_own(&Target::typed::<WorkerCluster>(None, &worker.name), &it).await
        }
        None => true,
    }
}
