//! The one executor: snapshot, decide, write, until nothing is left to do.

use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use jobferry_core::{
    Confirm, Failure, FailureClass, Memory, Plan, Purpose, Site, Snapshot, Step, decide,
};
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
    shared::Shared,
    tending::{Next, Rounds},
};

pub(crate) struct Reconciler {
    pub shared: Arc<Shared>,
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

impl Rounds for Reconciler {
    /// A standby decides too, which keeps its books, but takes no step.
    async fn round(&self, mailbox: &Mailbox, memory: &mut Memory) -> Next {
        let (mut snapshot, fleet, plan) = self.decide(&mailbox.origin_uid, memory);
        if snapshot.origin_target().is_none() && !memory.awaits_worker() {
            return Next::Forget;
        }
        let leads = self.shared.leadership.holds();
        mailbox.copy_changed_at.lock().take_if(|_| !plan.is_status_behind || !leads);
        if plan.steps.is_empty() || !leads {
            return Next::Sleep(plan.wake_at);
        }
        let _busy = Busy::new(&self.shared.metrics.queue_depth);
        let steps = self.confirm(plan.steps, &mut snapshot, &fleet, mailbox, memory).await;
        let results = join_all(steps.iter().map(|step| self.take(step, &snapshot, &fleet))).await;
        for (step, result) in steps.iter().zip(results) {
            if result.is_ok() {
                self.measure(step, &snapshot, mailbox);
            }
            memory.step_ended(step, result, Timestamp::now());
        }
        Next::Again
    }
}

impl Reconciler {
    /// The snapshot is taken under the scheduler's lock, which whoever wakes the unplaced origins
    /// takes too. So a change is either in the snapshot, or finds this origin among them.
    pub(crate) fn decide(
        &self,
        origin_uid: &str,
        memory: &mut Memory,
    ) -> (Snapshot, Arc<Fleet>, Plan) {
        self.shared.interests.forget(origin_uid);
        self.shared.schedule(|scheduler| {
            let fleet = self.fleet.borrow().clone();
            let snapshot = observe::cached(&self.shared, &self.manager, &fleet, origin_uid);
            let plan = decide(&snapshot, memory, scheduler);
            (snapshot, fleet, plan)
        })
    }

    /// Where a step asks for it, decides again on live data, and returns the steps of that decision.
    async fn confirm(
        &self,
        mut steps: Vec<Step>,
        snapshot: &mut Snapshot,
        fleet: &Fleet,
        mailbox: &Mailbox,
        memory: &mut Memory,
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
        metrics.count(self.manager.pool_label(origin), &step.tally);
        let changed_at =
            mailbox.copy_changed_at.lock().take_if(|_| step.purpose == Purpose::WriteStatus);
        if let Some((changed_at, attempt)) = changed_at.zip(snapshot.open_attempt()) {
            metrics.time_status(&attempt.cluster, changed_at.elapsed());
        }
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
        let result = server.write_through(cache, target, request).await;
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
