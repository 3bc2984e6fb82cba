//! The life of an attempt: create inert, record, release; then finish or withdraw.

mod edit;
pub(crate) mod failover;
mod gate;
pub(crate) mod launch;
pub(crate) mod lease;
mod pause;
pub(crate) mod pin;
pub(crate) mod recover;
mod run;
mod seed;
pub(crate) mod start;
#[cfg(test)]
mod tests;
pub(crate) mod withdraw;

use jiff::Timestamp;
use jobferry_api::{Attempt, DispatchStatus, Lease, Outcome, Progress, Reason};

use crate::{
    Confirm, Copy, Origin, OriginState, Scheduler, Snapshot, Step, json, kind::Ending,
    report::Report,
};

/// What should happen next to an origin's attempts.
#[derive(Default)]
pub(crate) struct Decision {
    pub steps: Vec<Step>,
    /// What the Dispatch should say. Without one, it keeps what it says.
    pub report: Option<Report>,
    pub change: Option<Change>,
    /// What the write to the Dispatch rests on.
    pub confirm: Confirm,
    /// Whether the origin keeps its place in the scheduler's queue, or the room that it was granted.
    pub seeks_worker: bool,
    /// Whether it waits for something that a change in the fleet or in its namespace could allow.
    pub is_restrained: bool,
    /// A worker, and the fields that it has dropped from the inert copy.
    pub dropped: Option<(String, Vec<String>)>,
    pub wake_at: Option<Timestamp>,
    /// When the lease is next due.
    pub renew_at: Option<Timestamp>,
}

/// A change to the record of attempts.
pub(crate) enum Change {
    /// With what its Event should add.
    Open(Box<Attempt>, String),
    /// Writes a deleted record again.
    Restore(Box<DispatchStatus>),
    Lease(Lease),
    Close {
        outcome: Outcome,
        progress: Option<Progress>,
    },
}

impl Decision {
    fn saying(report: Report) -> Self {
        Self { report: Some(report), ..Self::default() }
    }

    fn waking_at(self, time: Option<Timestamp>) -> Self {
        Self { wake_at: self.wake_at.into_iter().chain(time).min(), ..self }
    }

    fn confirmed(mut self, confirm: Confirm) -> Self {
        self.steps.iter_mut().for_each(|step| step.confirm = step.confirm.max(confirm));
        Self { confirm: self.confirm.max(confirm), ..self }
    }

    fn doing(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }
}

pub(crate) fn advance(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
) -> Decision {
    match (origin.ending(), snapshot.open_attempt()) {
        (Some(ending), open) => conclude(snapshot, origin, memory, ending, open),
        (None, Some(attempt)) => run::tend(snapshot, origin, memory, scheduler, attempt),
        (None, None) => launch::next(snapshot, origin, memory, scheduler),
    }
}

/// The attempt is closed only after the origin has its result, so no crash can come between them
/// and lose it.
fn conclude(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    ending: Ending,
    open: Option<&Attempt>,
) -> Decision {
    if snapshot.dispatch.is_none() {
        return Decision::default();
    }
    let (reason, outcome) = match ending {
        Ending::Succeeded => (Reason::Succeeded, Outcome::Succeeded),
        Ending::Failed => (Reason::Failed, Outcome::Failed),
    };
    let report = Report::new(reason, epitaph(origin, ending));
    let Some(attempt) = open else { return Decision::saying(report) };

    let has_the_result = |copy: &Copy| copy.result(snapshot) == Some(ending);
    let worker = snapshot.worker_of(attempt);
    let (outcome, confirm) = match snapshot.copy_of(attempt).or(memory.departed.as_ref()) {
        Some(copy) if has_the_result(copy) => (outcome, Confirm::No),
        Some(_) => (Outcome::Superseded, Confirm::ManagerAndWorker),
        None if snapshot.copies.iter().any(has_the_result) => {
            (Outcome::Superseded, Confirm::Manager)
        }
        None if worker.is_some_and(|worker| worker.shows(&origin.target())) => {
            (outcome, Confirm::ManagerAndWorker)
        }
        // The result may be another copy's, while this one runs on.
        None if worker.is_some_and(|worker| !worker.spec.abandoned) => {
            return Decision::saying(report);
        }
        None => (Outcome::WorkerLost, Confirm::Manager),
    };
    let change = Change::Close { outcome, progress: None };
    Decision { change: Some(change), confirm, ..Decision::saying(report) }
}

fn epitaph(origin: &Origin, ending: Ending) -> String {
    let kind = &origin.kind.resource.kind;
    let failure = json::condition(origin.status(), "Failed").unwrap_or(origin.status());
    let why = failure["message"].as_str();
    match (ending, why) {
        (Ending::Succeeded, _) => format!("The {kind} has succeeded."),
        (Ending::Failed, Some(why)) => format!("The {kind} has failed: {why}"),
        (Ending::Failed, None) => format!("The {kind} has failed."),
    }
}
