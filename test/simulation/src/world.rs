//! All that a controller can see, or be cut off from.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::ClusterPool;
use jobferry_core::{Checkpoints, Installation, Stamp, Step, Worker};

use crate::{clock::timestamp, job::Job};

pub(crate) struct World {
    pub now: i64,
    pub pool: Arc<ClusterPool>,
    pub is_draining: [bool; 2],
    pub jobs: Vec<Job>,
    pub installation: Arc<Installation>,
    /// Here each stamp is stored at once.
    pub checkpoints: Checkpoints,
    /// Controllers start anew with each.
    pub restores: u32,
    /// As the WorkerClusters have it.
    pub ready_since: [Option<Timestamp>; 2],
    /// Counts the stamps and the changes of readiness, to order those of one second.
    moments: i64,
}

impl World {
    pub(crate) fn new(pool: Arc<ClusterPool>, jobs: Vec<Job>) -> Self {
        let (installation, checkpoints) = (installation("manager"), Checkpoints::default());
        let ready_since = [Some(timestamp(0)); 2];
        Self {
            now: 0,
            pool,
            is_draining: [false; 2],
            jobs,
            installation,
            checkpoints,
            restores: 0,
            ready_since,
            moments: 0,
        }
    }

    pub(crate) fn stamp(&mut self, step: &mut Step) {
        let stamp = Stamp { process: self.restores.to_string(), at: self.moment() };
        stamp.apply(&mut step.request);
        self.checkpoints.advance(&stamp);
    }

    /// A controller writes what it knows of the workers.
    pub(crate) fn report(&mut self, workers: &[Worker]) {
        for (n, worker) in workers.iter().enumerate() {
            let since = self.ready_since[n].unwrap_or_else(|| self.moment());
            self.ready_since[n] = worker.link.is_ready().then_some(since);
        }
    }

    fn moment(&mut self) -> Timestamp {
        self.moments += 1;
        timestamp(self.now) + jiff::SignedDuration::from_nanos(self.moments)
    }
}

pub(crate) fn installation(cluster_uid: &str) -> Arc<Installation> {
    let [manager_id, cluster_uid, namespace] = ["manager", cluster_uid, "ferry"].map(Into::into);
    Arc::new(Installation { manager_id, cluster_uid, namespace })
}
