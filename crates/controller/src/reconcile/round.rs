//! One round for one origin: decide, wait for a turn, confirm by live reads, write.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobferry_core::{
    Confirm, Failure, FailureClass, Origin, OriginState, Plan, Purpose, Site, Snapshot, Step,
    Target, Urgency, decide,
};
use prometheus::IntGauge;
use tokio::sync::{Semaphore, oneshot};

use super::{Reconciler, snapshots, snapshots::Reading};
use crate::client::{CallError, Server, Turn};
use crate::informer::cache;
use crate::metrics::Busy;
use crate::workers::Fleet;
use crate::workqueue::{Next, Reconcile, WorkItem, until};

/// At once. Turns bound the rest, so writes wait for no permit that another namespace could hold.
pub(super) const WRITES_PER_TURN: usize = 8;
const WAIT_FOR_WATCH: Duration = Duration::from_millis(500);
/// A round that waits for a turn keeps its plan this long, unless there is news.
const PLAN_LIFE: Duration = Duration::from_millis(250);
/// Bounds the memory of those plans.
static WAITING_PLANS: Semaphore = Semaphore::const_new(128);
/// A job that starts has its pods made, bound and counted within moments. One decision takes in all that.
const GATHER_NEWS: Duration = Duration::from_millis(25);
const SHORTEST_RENEWAL_GAP: Duration = Duration::from_secs(1);

/// A decision, and what it was made from.
struct Round<'a> {
    reconciler: &'a Reconciler,
    item: &'a WorkItem,
    fleet: Arc<Fleet>,
    snapshot: Snapshot,
    plan: Plan,
}

impl Reconcile for Reconciler {
    type State = OriginState;

    fn first_decision(&self, item: &WorkItem, state: &mut OriginState) -> Next {
        item.read_into(state);
        let Round { snapshot, plan, .. } = self.decide(item, state);
        if snapshot.origin.is_some() && plan.steps.is_empty() {
            Next::Sleep(plan.wake_at)
        } else {
            Next::Again
        }
    }

    /// A standby decides too, which keeps the scheduler up to date, but takes no step.
    async fn round(&self, item: &WorkItem, state: &mut OriginState, turn: Option<Turn>) -> Next {
        item.read_into(state);
        let mut round = self.decide(item, state);
        let wake_at = round.plan.wake_at;
        let Some(namespace) = round.snapshot.namespace() else {
            return if state.awaits_worker() { Next::Sleep(wake_at) } else { Next::Forget };
        };
        let urgency = round.plan.steps.iter().map(Step::urgency).min();
        match urgency.filter(|_| self.leadership.holds()) {
            None => {
                snapshots::pack_if_finished(&round.snapshot, &self.manager, &round.fleet);
                return Next::Sleep(wake_at);
            }
            Some(Urgency::Lease) => round.renew_lease(state).await,
            Some(urgency) => {
                let (fair_queue, rank) = (&round.server().fair_queue, (urgency, item.number));
                let _turn = match fair_queue.keep_or_enter(turn, &namespace, rank) {
                    Ok(turn) => turn,
                    Err(mut place) => match round.wait_briefly(&mut place).await {
                        Some(turn) => turn,
                        None => return Next::Queue(place, wake_at),
                    },
                };
                if self.leadership.holds() && !self.stop.is_cancelled() {
                    return round.take_steps(state).await;
                }
            }
        }
        Next::Again
    }

    fn depth(&self) -> &IntGauge {
        &self.metrics.queue_depth
    }
}

impl Reconciler {
    /// The snapshot is taken under the scheduler's lock, which whoever wakes the unplaced origins
    /// takes too. So a change is either in the snapshot, or finds this origin among them.
    fn decide<'a>(&'a self, item: &'a WorkItem, state: &mut OriginState) -> Round<'a> {
        let (fleet, plan, snapshot) = self.scheduler.update(|scheduler| {
            self.queue.subscriptions.clear(&item.origin_uid);
            let fleet = self.fleet.borrow().clone();
            let snapshot = snapshots::cached(&self.manager, &fleet, &self.queue, &item.origin_uid);
            (fleet, decide(&snapshot, state, scheduler), snapshot)
        });
        // Noted before the leadership is looked at, so that a new leader misses no origin.
        item.has_steps.store(!plan.steps.is_empty(), Ordering::SeqCst);
        item.copy_changed_at.lock().take_if(|_| !plan.is_status_behind || !self.leadership.holds());
        item.pause(snapshot.pods.len(), plan.renew_at.map(|at| until(at, snapshot.now)));
        Round { reconciler: self, item, fleet, snapshot, plan }
    }
}

impl Round<'_> {
    /// Whether the steps let a job run or tell how it is getting on, and nothing has to follow them.
    fn awaits_progress(&self) -> bool {
        use Purpose::{ReleaseCopy, WriteDispatch, WriteStatus};
        let is_last =
            |step: &Step| matches!(step.purpose, ReleaseCopy | WriteStatus | WriteDispatch);
        self.plan.steps.iter().all(is_last)
            && self.snapshot.copies.iter().all(|copy| !copy.has_ended())
    }

    /// `None` if the plan has to be made again when the turn comes.
    async fn wait_briefly(&self, place: &mut oneshot::Receiver<Turn>) -> Option<Turn> {
        let (_kept, _busy) =
            (WAITING_PLANS.try_acquire().ok()?, Busy::new(self.reconciler.depth()));
        let until_due = self.plan.wake_at.map(|at| until(at, self.snapshot.now));
        tokio::select! {
            biased;
            () = self.item.has_changed() => None,
            () = tokio::time::sleep(until_due.map_or(PLAN_LIFE, |it| it.min(PLAN_LIFE))) => None,
            turn = place => turn.ok(),
        }
    }

    async fn take_steps(&mut self, state: &mut OriginState) -> Next {
        let _busy = Busy::new(self.reconciler.depth());
        let renew_at = self.plan.renew_at;
        self.confirm(state).await;
        let results = tokio::select! {
            results = self.write_all() => results,
            never = Box::pin(self.renew_during(renew_at, state)) => match never {},
        };
        let awaits_watch = results == [Ok(())] && self.plan.steps.iter().all(Step::awaits_watch);
        self.note(results, state);
        match () {
            // A decision before then would only want the same write again.
            () if awaits_watch => Next::Sleep(Timestamp::now().checked_add(WAIT_FOR_WATCH).ok()),
            () if self.awaits_progress() => {
                self.item.pause_at_least(GATHER_NEWS);
                Next::Later
            }
            () => Next::Again,
        }
    }

    /// Takes the steps that keep a lease. They wait neither for a turn nor for any other step.
    async fn renew_lease(&mut self, state: &mut OriginState) {
        self.plan.steps.retain(|step| step.urgency() == Urgency::Lease);
        self.confirm(state).await;
        self.plan.steps.retain(|step| step.urgency() == Urgency::Lease);
        self.note(self.write_all().await, state);
    }

    /// Runs beside the origin's other writes, which a webhook may hold for longer than its lease.
    async fn renew_during(
        &self,
        mut due: Option<Timestamp>,
        state: &mut OriginState,
    ) -> Infallible {
        while let Some(at) = due {
            tokio::time::sleep(until(at, Timestamp::now()).max(SHORTEST_RENEWAL_GAP)).await;
            let mut round = self.reconciler.decide(self.item, state);
            due = round.plan.renew_at.filter(|_| self.reconciler.leadership.holds());
            if due.is_some() {
                round.renew_lease(state).await;
            }
        }
        std::future::pending().await
    }

    /// A round that calls a worker takes its turn there, so that a hung one holds none of the manager's.
    fn server(&self) -> &Server {
        let Self { snapshot, fleet, .. } = self;
        let remote = self.plan.steps.iter().find_map(|step| match &step.site {
            Site::Worker(name) => fleet.remotes.get(name),
            Site::Manager if step.confirm == Confirm::ManagerAndWorker => {
                fleet.remotes.get(&snapshot.worker_of(snapshot.open_attempt()?)?.name)
            }
            Site::Manager => None,
        });
        remote.map_or(self.reconciler.manager.server(), |remote| &remote.watcher.server)
    }

    /// Where a step asks for it, decides again on live data, and keeps the steps of that decision.
    async fn confirm(&mut self, state: &mut OriginState) {
        let Self { reconciler, item, fleet, snapshot, plan: Plan { steps, .. } } = self;
        let confirm = steps.iter().map(|step| step.confirm).max().unwrap_or_default();
        if confirm == Confirm::No {
            return;
        }
        let doubted: Vec<_> = steps.extract_if(.., |step| step.confirm != Confirm::No).collect();
        let (mut class, mut message) = (FailureClass::Stale, "the cache was behind".to_owned());
        match snapshots::refresh(snapshot, &reconciler.manager, fleet, confirm).await {
            Ok(Reading::Whole) => {
                item.read_into(state);
                *steps = reconciler.scheduler.update(|it| decide(snapshot, state, it)).steps;
                steps.retain(|step| step.confirm <= confirm);
            }
            Ok(Reading::Premature) => {}
            Err(error) => {
                tracing::warn!(origin_uid = snapshot.origin_uid, %error, "cannot confirm by a live read");
                (class, message) = (FailureClass::Passing, error.to_string());
            }
        }
        let is_taken =
            |it: &Step| steps.iter().any(|s| s.purpose == it.purpose && s.site == it.site);
        for step in doubted.iter().filter(|step| !is_taken(step)) {
            let failure = Failure { class, message: message.clone() };
            state.step_ended(step, Err(failure), Timestamp::now());
        }
    }

    async fn write_all(&self) -> Vec<Result<(), Failure>> {
        let writes: Vec<_> = self.plan.steps.iter().map(|step| self.write(step)).collect();
        stream::iter(writes).buffered(WRITES_PER_TURN).collect().await
    }

    async fn write(&self, step: &Step) -> Result<(), Failure> {
        let (Reconciler { manager, tasks, .. }, Step { purpose, target, .. }) =
            (self.reconciler, step);
        let (server, cache) = match &step.site {
            Site::Manager => (manager.server(), manager.cache_of(target)),
            Site::Worker(name) => match self.fleet.remotes.get(name) {
                Some(remote) => (&remote.watcher.server, remote.cache_for_answer(step)),
                None => return Err(CallError::Disconnected.into_failure(*purpose)),
            },
        };
        let cache = cache.filter(|_| !step.awaits_watch());
        let mut request = Cow::Borrowed(&step.request);
        if purpose.needs_stamp() {
            manager.checkpoints.stamp(request.to_mut());
        }
        let result = cache::write_through(&server.unqueued(), cache, target, &request).await;
        let result = result.map_err(|error| error.about(target).into_failure(*purpose));
        log(step, &self.snapshot.origin_uid, &result);
        if let (Ok(()), Some(notice), Some(origin)) = (&result, &step.notice, &self.snapshot.origin)
        {
            let event = self.reconciler.events.publish(origin, notice);
            tasks.spawn_on(event, &manager.server().runtime);
        }
        result
    }

    fn note(&self, results: Vec<Result<(), Failure>>, state: &mut OriginState) {
        for (step, result) in self.plan.steps.iter().zip(results) {
            if let (Ok(()), Some(origin)) = (&result, &self.snapshot.origin) {
                self.measure(step, origin);
            }
            state.step_ended(step, result, Timestamp::now());
        }
    }

    fn measure(&self, step: &Step, origin: &Origin) {
        let Reconciler { metrics, manager, .. } = self.reconciler;
        metrics.count(manager.pool_label(origin.pool()), &step.tally);
        let is_status = step.purpose == Purpose::WriteStatus;
        let changed_at = self.item.copy_changed_at.lock().take_if(|_| is_status);
        if let Some((changed_at, attempt)) = changed_at.zip(self.snapshot.open_attempt()) {
            metrics.time_status(&attempt.cluster, changed_at.elapsed());
        }
    }
}

pub(super) fn log(step: &Step, origin_uid: &str, result: &Result<(), Failure>) {
    if result.is_ok() && !tracing::enabled!(tracing::Level::DEBUG) {
        return;
    }
    let Step { site, target: Target { namespace, name, .. }, .. } = step;
    let _span = tracing::warn_span!("step", origin_uid, namespace, name, %site).entered();
    let verb = step.purpose.verb();
    match result {
        Ok(()) => tracing::debug!("did {verb}"),
        Err(Failure { class: FailureClass::Stale, message }) => {
            tracing::debug!(cause = message, "did not {verb}");
        }
        Err(Failure { class, message }) => tracing::warn!(?class, cause = message, "cannot {verb}"),
    }
}
