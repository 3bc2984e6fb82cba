//! One round for one origin's mirror pods. They have tasks and turns of their own, so that a manager
//! that is slow to take pods delays no job.

use std::sync::{Arc, atomic::Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobferry_core::{Failure, MirrorState, Plan, Pod, Step, decide_mirrors};
use prometheus::IntGauge;

use super::{Reconciler, round, snapshots};
use crate::client::{FairQueue, Turn};
use crate::informer::{Health, cache};
use crate::manager::NodeWatches;
use crate::metrics::Busy;
use crate::workqueue::{Next, Reconcile, WorkItem};

const WAIT_FOR_WATCHES: Duration = Duration::from_secs(1);

pub(crate) struct MirrorReconciler {
    pub origins: Arc<Reconciler>,
    pub node: Arc<NodeWatches>,
    pub fair_queue: Arc<FairQueue>,
}

impl Reconcile for MirrorReconciler {
    type State = MirrorState;

    fn first_decision(&self, item: &WorkItem, state: &mut MirrorState) -> Next {
        match self.decide(item, state) {
            Some(plan) if plan.steps.is_empty() => Next::Sleep(plan.wake_at),
            _ => Next::Again,
        }
    }

    async fn round(&self, item: &WorkItem, state: &mut MirrorState, turn: Option<Turn>) -> Next {
        let Some(Plan { steps, wake_at, .. }) = self.decide(item, state) else {
            return Next::Forget;
        };
        let first = steps.iter().min_by_key(|step| step.urgency());
        let Some(first) = first.filter(|_| self.origins.leadership.holds()) else {
            return Next::Sleep(wake_at);
        };
        if self.node.health() != Health::Live {
            return Next::Sleep(Timestamp::now().checked_add(WAIT_FOR_WATCHES).ok());
        }
        let namespace = first.target.namespace.as_deref().unwrap_or_default();
        let _turn =
            match self.fair_queue.keep_or_enter(turn, namespace, (first.urgency(), item.number)) {
                Ok(turn) => turn,
                Err(place) => return Next::Queue(place, wake_at),
            };
        let _busy = Busy::new(self.depth());
        let writes: Vec<_> = steps.iter().map(|step| self.write(step, item)).collect();
        let results: Vec<_> = stream::iter(writes).buffered(round::WRITES_PER_TURN).collect().await;
        for (step, result) in steps.iter().zip(results) {
            state.step_ended(step, result, Timestamp::now());
        }
        Next::Later
    }

    fn depth(&self) -> &IntGauge {
        &self.origins.metrics.mirror_queue_depth
    }
}

impl MirrorReconciler {
    /// `None` if there is neither an origin nor a mirror.
    fn decide(&self, item: &WorkItem, state: &mut MirrorState) -> Option<Plan> {
        let (Reconciler { manager, fleet, queue, .. }, uid) = (&*self.origins, &*item.origin_uid);
        item.mark_read();
        let (fleet, mirrors) = (fleet.borrow().clone(), self.node.pods.get_all(uid));
        let snapshot = snapshots::cached(manager, &fleet, queue, uid);
        let events = |pod: &Pod| match (fleet.remotes.get(pod.worker()), &snapshot.origin) {
            (Some(remote), Some(origin)) => remote.warnings.for_mirror(pod.uid(), origin),
            _ => Vec::new(),
        };
        let plan = decide_mirrors(&snapshot, &mirrors, events, state);
        item.pause(snapshot.pods.len(), None);
        item.has_steps.store(!plan.steps.is_empty(), Ordering::SeqCst);
        (snapshot.origin.is_some() || !mirrors.is_empty()).then_some(plan)
    }

    async fn write(&self, step: &Step, item: &WorkItem) -> Result<(), Failure> {
        let (server, cache) =
            (self.origins.manager.server().unqueued(), self.node.pods.if_for(&step.target));
        let result = cache::write_through(&server, cache, &step.target, &step.request).await;
        let result = result.map_err(|error| error.into_failure(step.purpose));
        round::log(step, &item.origin_uid, &result);
        result
    }
}
