//! One decision about one origin.

use jiff::Timestamp;
use jobferry_api::Reason;

use crate::{
    FailureClass, Origin, OriginState, Purpose, Scheduler, Site, Snapshot, Step, attempt, cleanup,
    dispatch, memory::Dropped, pacing::LONGEST_BACKOFF, report::Report, reservation, retire, slots,
    status, time::after,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// The writes that are due. Once they are made, there may be more to decide.
    pub steps: Vec<Step>,
    /// When to decide again, if nothing changes before.
    pub wake_at: Option<Timestamp>,
    /// When to decide again even if the steps have not ended, because a lease is due.
    pub renew_at: Option<Timestamp>,
    /// Whether the origin's status needs a write, now or later.
    pub is_status_behind: bool,
}

pub fn decide(snapshot: &Snapshot, memory: &mut OriginState, scheduler: &mut Scheduler) -> Plan {
    memory.observe(snapshot);
    reservation::update(snapshot, &mut memory.pods.refusals, scheduler);

    let plan = match &snapshot.origin {
        Some(origin) => tend(snapshot, origin, memory, scheduler),
        None => {
            scheduler.cancel(&snapshot.origin_uid);
            scheduler.set_unplaced(&snapshot.origin_uid, memory.awaits_worker());
            let mut steps = cleanup::sweep(snapshot, memory, None).deletions;
            steps.extend(retire::let_go(snapshot, memory));
            Plan { steps, ..Plan::default() }
        }
    };
    let is_status_behind = plan.steps.iter().any(|step| step.purpose == Purpose::WriteStatus);
    let (steps, due_at) = memory.backoff.admit(plan.steps, snapshot.now);
    Plan { steps, wake_at: plan.wake_at.into_iter().chain(due_at).min(), is_status_behind, ..plan }
}

/// All the steps that a living origin calls for, due or not.
fn tend(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &mut OriginState,
    scheduler: &mut Scheduler,
) -> Plan {
    let mut decision = attempt::advance(snapshot, origin, memory, scheduler);
    if !decision.seeks_worker {
        scheduler.cancel(origin.uid());
    }
    memory.seeking_since =
        decision.seeks_worker.then(|| memory.seeking_since.unwrap_or(snapshot.now));
    if let Some((worker, fields)) = decision.dropped.take() {
        memory.dropped.push(Dropped {
            worker,
            fields,
            retry_at: after(snapshot.now, LONGEST_BACKOFF),
        });
    }
    let has_lost_worker = snapshot.open_attempt().is_some_and(|attempt| {
        snapshot.worker_of(attempt).is_none_or(|worker| !worker.shows(&origin.target()))
    });
    scheduler.set_unplaced(
        origin.uid(),
        decision.seeks_worker || decision.is_restrained || has_lost_worker,
    );

    let sweep = cleanup::sweep(snapshot, memory, scheduler.grant(origin.uid()));
    let (expired, origin_expiry) = retire::expire(snapshot, origin);
    let wake_at = [decision.wake_at, sweep.wake_at, origin_expiry].into_iter().flatten().min();
    let renew_at = decision.renew_at;

    let mut steps = Vec::from_iter(status::sync(snapshot, origin, memory));
    steps.append(&mut decision.steps);
    steps.extend(sweep.deletions);

    let mut summary = slots::summary(snapshot, &mut memory.pods);
    let is_running =
        decision.report.as_ref().is_some_and(|report| report.reason == Reason::Running);
    let pod_trouble =
        summary.as_mut().and_then(|summary| summary.trouble.take()).filter(|_| is_running);
    let obstacle = obstacle(&steps, memory).filter(|_| origin.ending().is_none());
    decision.report = obstacle.or(pod_trouble).or(decision.report);
    steps.extend(dispatch::write(snapshot, origin, memory, decision, summary, sweep.keeps_copy));
    steps.extend(expired);
    Plan { steps, wake_at, renew_at, is_status_behind: false }
}

/// A step that keeps failing is what the job really waits for.
fn obstacle(steps: &[Step], memory: &OriginState) -> Option<Report> {
    steps.iter().find_map(|step| {
        let setback =
            memory.backoff.setback(step).filter(|setback| setback.is_worth_reporting())?;
        let reason = match (step.purpose, &step.site, setback.failure.class) {
            // Placement reports these, beside the other workers' verdicts.
            (Purpose::CreateNamespace | Purpose::CreateCopy, ..) => return None,
            (_, Site::Manager, _) => Reason::StatusRefused,
            (_, _, FailureClass::Passing) => Reason::WorkerError,
            _ => Reason::CopyRefused,
        };
        let (verb, cause) = (step.purpose.verb(), &setback.failure.message);
        Some(Report::new(reason, format!("Could not {verb} on {}: {cause}", step.site)))
    })
}
