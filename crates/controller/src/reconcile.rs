//! The one executor: snapshot, decide, write, until nothing is left to do.

use std::{
    convert::Infallible,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobferry_core::{
    Confirm, Failure, FailureClass, OriginState, Plan, Purpose, Site, Snapshot, Step, Urgency,
    decide,
};
use prometheus::IntGauge;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    events,
    failure::CallError,
    fleet::Fleet,
    manager::Manager,
    metrics::Busy,
    observe::{self, Reading},
    queue::Mailbox,
    server::Server,
    shared::Shared,
    tending::{Next, Rounds},
    turnstile::Turn,
};

/// At once. Turns bound the rest, so writes wait for no permit that another namespace could hold.
const WRITES_PER_TURN: usize = 8;
const SHORTEST_RENEWAL_GAP: Duration = Duration::from_secs(1);

pub(crate) struct Reconciler {
    pub shared: Arc<Shared>,
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

impl Rounds for Reconciler {
    /// A standby decides too, which keeps its books, but takes no step.
    async fn round(&self, mailbox: &Mailbox, memory: &mut OriginState, turn: Option<Turn>) -> Next {
        let (mut snapshot, fleet, plan) = self.decide(mailbox, memory);
        let Some(namespace) = snapshot.origin_target().and_then(|target| target.namespace) else {
            return if memory.awaits_worker() { Next::Sleep(plan.wake_at) } else { Next::Forget };
        };
        let Some(urgency) =
            plan.steps.iter().map(Step::urgency).min().filter(|_| self.shared.leadership.holds())
        else {
            return Next::Sleep(plan.wake_at);
        };
        if urgency == Urgency::Lease {
            self.renew(plan.steps, snapshot, &fleet, mailbox, memory).await;
            return Next::Again;
        }
        let turnstile = &self.server_for(&plan.steps, &snapshot, &fleet).turnstile;
        let turn = turn.filter(|turn| turn.is_at(turnstile));
        let _turn =
            match turn.map_or_else(|| turnstile.enter(&namespace, (urgency, mailbox.number)), Ok) {
                Ok(turn) => turn,
                Err(place) => return Next::Queue(place, plan.wake_at),
            };
        let _busy = Busy::new(self.depth());
        let steps = self.confirm(plan.steps, &mut snapshot, &fleet, mailbox, memory).await;
        let results = tokio::select! {
            results = self.take_all(&steps, &snapshot, &fleet) => results,
            never = Box::pin(self.keep_renewing(plan.renew_at, mailbox, memory)) => match never {},
        };
        self.note(&steps, results, &snapshot, mailbox, memory);
        Next::Again
    }

    fn depth(&self) -> &IntGauge {
        &self.shared.metrics.queue_depth
    }
}

impl Reconciler {
    /// The first decision about an origin that was there at the start. Most need no second one.
    pub(crate) fn take_stock(&self, mailbox: &Mailbox) -> (Box<OriginState>, Next) {
        let mut memory = Box::default();
        mailbox.read_into(&mut memory);
        let decision = catch_unwind(AssertUnwindSafe(|| self.decide(mailbox, &mut memory)));
        match decision {
            Ok((Snapshot { origin: Some(_), .. }, _, plan)) if plan.steps.is_empty() => {
                (memory, Next::Sleep(plan.wake_at))
            }
            _ => (memory, Next::Again),
        }
    }

    /// The snapshot is taken under the scheduler's lock, which whoever wakes the unplaced origins
    /// takes too. So a change is either in the snapshot, or finds this origin among them.
    fn decide(&self, mailbox: &Mailbox, memory: &mut OriginState) -> (Snapshot, Arc<Fleet>, Plan) {
        self.shared.interests.forget(&mailbox.origin_uid);
        let (snapshot, fleet, plan) = self.shared.schedule(|scheduler| {
            let fleet = self.fleet.borrow().clone();
            let snapshot =
                observe::cached(&self.shared, &self.manager, &fleet, &mailbox.origin_uid);
            let plan = decide(&snapshot, memory, scheduler);
            (snapshot, fleet, plan)
        });
        // Noted before the leadership is looked at, so that a new leader misses no origin.
        mailbox.has_steps.store(!plan.steps.is_empty(), Ordering::SeqCst);
        mailbox
            .copy_changed_at
            .lock()
            .take_if(|_| !plan.is_status_behind || !self.shared.leadership.holds());
        (snapshot, fleet, plan)
    }

    /// Takes the steps that keep a lease. They wait neither for a turn nor for any other step.
    async fn renew(
        &self,
        mut steps: Vec<Step>,
        mut snapshot: Snapshot,
        fleet: &Fleet,
        mailbox: &Mailbox,
        memory: &mut OriginState,
    ) {
        steps.retain(is_for_lease);
        let mut steps = self.confirm(steps, &mut snapshot, fleet, mailbox, memory).await;
        steps.retain(is_for_lease);
        let results = self.take_all(&steps, &snapshot, fleet).await;
        self.note(&steps, results, &snapshot, mailbox, memory);
    }

    /// Runs beside the origin's other writes, which a webhook may hold for longer than its lease.
    async fn keep_renewing(
        &self,
        mut due: Option<Timestamp>,
        mailbox: &Mailbox,
        memory: &mut OriginState,
    ) -> Infallible {
        while let Some(at) = due {
            let left = at.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
            tokio::time::sleep(left.max(SHORTEST_RENEWAL_GAP)).await;
            let (snapshot, fleet, plan) = self.decide(mailbox, memory);
            due = plan.renew_at.filter(|_| self.shared.leadership.holds());
            if due.is_some() {
                self.renew(plan.steps, snapshot, &fleet, mailbox, memory).await;
            }
        }
        std::future::pending().await
    }

    fn note(
        &self,
        steps: &[Step],
        results: Vec<Result<(), Failure>>,
        snapshot: &Snapshot,
        mailbox: &Mailbox,
        memory: &mut OriginState,
    ) {
        for (step, result) in steps.iter().zip(results) {
            if result.is_ok() {
                self.measure(step, snapshot, mailbox);
            }
            memory.step_ended(step, result, Timestamp::now());
        }
    }

    /// A round that calls a worker takes its turn there, so that a hung one holds none of the manager's.
    fn server_for<'a>(
        &'a self,
        steps: &[Step],
        snapshot: &Snapshot,
        fleet: &'a Fleet,
    ) -> &'a Server {
        let remote = steps.iter().find_map(|step| match &step.site {
            Site::Worker(name) => fleet.remotes.get(name),
            Site::Manager if step.confirm == Confirm::ManagerAndWorker => {
                fleet.remotes.get(&snapshot.worker_of(snapshot.open_attempt()?)?.name)
            }
            Site::Manager => None,
        });
        remote.map_or(self.manager.server(), |remote| &remote.watcher.server)
    }

    /// Where a step asks for it, decides again on live data, and returns the steps of that decision.
    async fn confirm(
        &self,
        mut steps: Vec<Step>,
        snapshot: &mut Snapshot,
        fleet: &Fleet,
        mailbox: &Mailbox,
        memory: &mut OriginState,
    ) -> Vec<Step> {
        let confirm = steps.iter().map(|step| step.confirm).max().unwrap_or_default();
        if confirm == Confirm::No {
            return steps;
        }
        let doubted: Vec<_> = steps.extract_if(.., |step| step.confirm != Confirm::No).collect();
        let mut failure =
            Failure { class: FailureClass::Stale, message: "the cache was behind".into() };
        match observe::refresh(snapshot, &self.manager, fleet, confirm).await {
            Ok(Reading::Whole) => {
                mailbox.read_into(memory);
                steps = self.shared.schedule(|scheduler| decide(snapshot, memory, scheduler)).steps;
                steps.retain(|step| step.confirm <= confirm);
            }
            Ok(Reading::Premature) => {}
            Err(error) => {
                tracing::warn!(origin_uid = snapshot.origin_uid, %error, "cannot confirm by a live read");
                failure = Failure { class: FailureClass::Passing, message: error.to_string() };
            }
        }
        let is_taken =
            |step: &&Step| steps.iter().any(|s| (s.purpose, &s.site) == (step.purpose, &step.site));
        for step in doubted.iter().filter(|step| !is_taken(step)) {
            memory.step_ended(step, Err(failure.clone()), Timestamp::now());
        }
        steps
    }

    fn measure(&self, step: &Step, snapshot: &Snapshot, mailbox: &Mailbox) {
        let (metrics, Some(origin)) = (&self.shared.metrics, &snapshot.origin) else { return };
        metrics.count(self.manager.pool_label(origin.pool()), &step.tally);
        let changed_at =
            mailbox.copy_changed_at.lock().take_if(|_| step.purpose == Purpose::WriteStatus);
        if let Some((changed_at, attempt)) = changed_at.zip(snapshot.open_attempt()) {
            metrics.time_status(&attempt.cluster, changed_at.elapsed());
        }
    }

    async fn take_all(
        &self,
        steps: &[Step],
        snapshot: &Snapshot,
        fleet: &Fleet,
    ) -> Vec<Result<(), Failure>> {
        let writes: Vec<_> = steps.iter().map(|step| self.take(step, snapshot, fleet)).collect();
        stream::iter(writes).buffered(WRITES_PER_TURN).collect().await
    }

    async fn take(&self, step: &Step, snapshot: &Snapshot, fleet: &Fleet) -> Result<(), Failure> {
        let Step { purpose, site, target, request, .. } = step;
        let (server, cache) = match site {
            Site::Manager => (self.manager.server(), self.manager.cache_of(target)),
            Site::Worker(name) => {
                let remote = fleet.remotes.get(name);
                let remote =
                    remote.ok_or_else(|| CallError::Disconnected.into_failure(*purpose))?;
                (&remote.watcher.server, remote.cache_of(target))
            }
        };
        let cache = cache.filter(|_| !step.awaits_watch());
        let result = server.unqueued().write_through(cache, target, request).await;
        let result = result.map_err(|error| error.about(target).into_failure(*purpose));
        log(step, snapshot, &result);

        if let (Ok(()), Some(notice), Some(origin)) = (&result, &step.notice, &snapshot.origin) {
            self.tasks.spawn(events::publish(
                self.manager.server().clone(),
                origin.clone(),
                notice.clone(),
            ));
        }
        result
    }
}

fn is_for_lease(step: &Step) -> bool {
    step.urgency() == Urgency::Lease
}

fn log(step: &Step, snapshot: &Snapshot, result: &Result<(), Failure>) {
    let _span = tracing::warn_span!(
        "step",
        origin_uid = snapshot.origin_uid,
        namespace = step.target.namespace,
        name = step.target.name,
        site = %step.site,
    )
    .entered();
    let verb = step.purpose.verb();
    match result {
        Ok(()) => tracing::debug!("did {verb}"),
        Err(Failure { class: FailureClass::Stale, message }) => {
            tracing::debug!(cause = message, "did not {verb}");
        }
        Err(Failure { class, message }) => tracing::warn!(?class, cause = message, "cannot {verb}"),
    }
}
