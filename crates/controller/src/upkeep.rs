//! The writes to a WorkerCluster itself: its status, and the finalizer that makes deleting it safe.

use jiff::Timestamp;
use jobferry_api::WorkerCluster;
use jobferry_core::{Connection, Link, Request, Target, Worker};
use serde_json::json;

use crate::{manager::Manager, shared::Shared, worker::Remote};

pub(crate) struct Upkeep<'a> {
    pub cluster: &'a WorkerCluster,
    pub connection: Connection,
    /// As it is before the cluster's identity is on record.
    pub link: Link,
}

impl Upkeep<'_> {
    /// Tells whether all that was due has been written.
    pub(crate) async fn write(
        &self,
        manager: &Manager,
        shared: &Shared,
        worker: &Worker,
        remote: Option<&Remote>,
    ) -> bool {
        let dispatches = if worker.is_emptying() { manager.summaries() } else { Vec::new() };
        // Deleting such a copy would delete its data, so it stays behind.
        let is_kept = |uid: &str| manager.dispatches.get(uid).is_some_and(|d| d.summary.copy_kept);
        let remaining =
            jobferry_core::remaining(worker, dispatches.iter().map(|dispatch| &dispatch.summary));
        let is_empty = remaining.as_ref().is_some_and(|remaining| remaining.jobs == 0)
            && !self.link.is_connecting()
            && shared.scheduler.lock().is_idle(&worker.name)
            && remote.is_none_or(|remote| remote.origin_uids().iter().all(|uid| is_kept(uid)));

        let status = jobferry_core::worker_status(
            self.cluster,
            &self.connection,
            &self.link,
            remaining,
            Timestamp::now(),
        );
        let request = (status
            .map(|status| Request::set_status(&self.cluster.metadata, json!(status))))
        .or_else(|| jobferry_core::finalizer_change(self.cluster, worker, is_empty));
        match request {
            Some(request) => {
                manager
                    .write_own(&Target::typed::<WorkerCluster>(None, &worker.name), &request)
                    .await
            }
            None => true,
        }
    }
}
