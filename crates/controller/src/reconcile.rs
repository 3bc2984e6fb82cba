//! The one executor: snapshot, decide, write, until nothing is left to do.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use jiff::Timestamp;
use jobferry_core::{Confirm, Failure, FailureClass, Memory, Plan, Site, Snapshot, Step, decide};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    events,
    failure::CallError,
    fleet::Fleet,
    manager::Manager,
    observe::{self, Reading},
    queue::Mailbox,
    shared::Shared,
};

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(10);

pub(crate) struct Reconciler {
    pub shared: Arc<Shared>,
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
}

enum Next {
    Again,
    Sleep(Option<Timestamp>),
    /// Nothing is left of the origin anywhere.
    Forget,
}

impl Reconciler {
    /// Looks after one origin for as long as there is any trace of it.
    pub(crate) async fn tend(self: Arc<Self>, mailbox: Arc<Mailbox>) {
        let mut memory = Memory::default();
        while !self.stop.is_cancelled() {
            // Boxed, so that a sleeping task is small.
            let round =
                Box::pin(AssertUnwindSafe(self.round(&mailbox, &mut memory)).catch_unwind());
            let wake_at = match round.await {
                Ok(Next::Again) => continue,
                Ok(Next::Forget) if self.shared.queue.try_close(&mailbox) => return,
                Ok(Next::Forget) => continue,
                Ok(Next::Sleep(wake_at)) => wake_at,
                Err(_) => {
                    tracing::error!(origin_uid = &*mailbox.origin_uid, "reconcile panicked");
                    memory = Memory::default();
                    Timestamp::now().checked_add(PAUSE_AFTER_PANIC).ok()
                }
            };
            let nap = wake_at
                .map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            tokio::select! {
                () = mailbox.bell.notified() => {}
                () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                () = self.stop.cancelled() => {}
            }
        }
    }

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

    async fn round(&self, mailbox: &Mailbox, memory: &mut Memory) -> Next {
        mailbox.read_into(memory);
        let (mut snapshot, fleet, plan) = self.decide(&mailbox.origin_uid, memory);
        if plan.steps.is_empty() {
            return snapshot.origin_target().map_or(Next::Forget, |_| Next::Sleep(plan.wake_at));
        }
        let steps = self.confirm(plan.steps, &mut snapshot, &fleet, mailbox, memory).await;
        let results = join_all(steps.iter().map(|step| self.take(step, &snapshot, &fleet))).await;
        for (step, result) in steps.iter().zip(results) {
            memory.step_ended(step, result, Timestamp::now());
        }
        Next::Again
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

    async fn take(&self, step: &Step, snapshot: &Snapshot, fleet: &Fleet) -> Result<(), Failure> {
        let Step { purpose, site, target, request, .. } = step;
        let (server, cache) = match site {
            Site::Manager => (self.manager.server(), self.manager.cache_of(&target.resource)),
            Site::Worker(name) => {
                let remote = fleet.remotes.get(name);
                let remote =
                    remote.ok_or_else(|| CallError::Disconnected.into_failure(*purpose))?;
                (&remote.watcher.server, remote.cache_of(&target.resource))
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
