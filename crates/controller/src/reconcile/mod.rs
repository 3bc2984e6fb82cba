//! Takes a snapshot of an origin, has `jobferry-core` decide, and makes the writes.

mod events;
mod mirrors;
mod round;
pub(crate) mod snapshots;

use std::{sync::Arc, sync::atomic::Ordering};

use jobferry_core::Scheduler;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::events::Publisher;
pub(crate) use self::mirrors::MirrorReconciler;
use crate::manager::{Leadership, Manager};
use crate::metrics::Metrics;
use crate::workers::Fleet;
use crate::workqueue::{SchedulerLock, WorkQueue};

pub(crate) struct Reconciler {
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub leadership: Arc<Leadership>,
    pub queue: Arc<WorkQueue>,
    pub scheduler: Arc<SchedulerLock>,
    pub metrics: Arc<Metrics>,
    pub events: Publisher,
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

impl Reconciler {
    /// Starts or stops placing, and has the origins take the steps that a standby has left.
    pub(crate) fn announce(&self, leads: bool) {
        self.scheduler.update(if leads { Scheduler::open } else { Scheduler::close });
        self.metrics.leader.set(leads.into());
        self.manager.workers_changed.notify_one();
        self.scheduler.wake_unplaced();
        self.queue.wake_each(|item| item.has_steps.load(Ordering::SeqCst));
    }
}
