//! One decision about one origin.

use jiff::Timestamp;
use jobferry_api::Reason;

use crate::{
    FailureClass, Memory, Origin, Purpose, Scheduler, Site, Snapshot, Step, attempt, cleanup,
    copy::State, dispatch, fit::Demand, report::Report, retire, slots, status,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// The writes that are due. Once they are made, there may be more to decide.
    pub steps: Vec<Step>,
    /// When to decide again, if nothing changes before.
    pub wake_at: Option<Timestamp>,
    /// Whether the origin's status needs a write, now or later.
    pub is_status_behind: bool,
}

pub fn decide(snapshot: &Snapshot, memory: &mut Memory, scheduler: &mut Scheduler) -> Plan {
    memory.observe(snapshot);
    account(snapshot, scheduler);

    let (steps, wake_at) = match &snapshot.origin {
        Some(origin) => tend(snapshot, origin, memory, scheduler),
        None => {
            scheduler.cancel(&snapshot.origin_uid);
            scheduler.set_unplaced(&snapshot.origin_uid, memory.awaits_worker());
            let (deletions, _) = cleanup::sweep(snapshot, memory, None);
            (deletions.into_iter().chain(retire::let_go(snapshot)).collect(), None)
        }
    };
    let is_status_behind = steps.iter().any(|step| step.purpose == Purpose::WriteStatus);
    let (steps, due_at) = memory.pacer.admit(steps, snapshot.now);
    Plan { steps, wake_at: wake_at.into_iter().chain(due_at).min(), is_status_behind }
}

/// All the steps that a living origin calls for, due or not.
fn tend(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &mut Memory,
    scheduler: &mut Scheduler,
) -> (Vec<Step>, Option<Timestamp>) {
    let mut course = attempt::advance(snapshot, origin, memory, scheduler);
    if !course.seeks_worker {
        scheduler.cancel(origin.uid());
    }
    memory.seeking_since =
        course.seeks_worker.then(|| memory.seeking_since.unwrap_or(snapshot.now));
    let has_lost_worker = snapshot.open_attempt().is_some_and(|attempt| {
        snapshot.worker_of(attempt).is_none_or(|worker| !worker.link.is_ready())
    });
    scheduler.set_unplaced(origin.uid(), course.seeks_worker || has_lost_worker);

    let (deletions, copy_expiry) = cleanup::sweep(snapshot, memory, scheduler.grant(origin.uid()));
    let (expired, origin_expiry) = retire::expire(snapshot, origin);
    let wake_at = [course.wake_at, copy_expiry, origin_expiry].into_iter().flatten().min();

    let mut steps = Vec::from_iter(status::sync(snapshot, origin, memory));
    steps.append(&mut course.steps);
    steps.extend(deletions);

    let mut roster = slots::roster(snapshot, &mut memory.pods);
    let is_running = course.report.as_ref().is_some_and(|report| report.reason == Reason::Running);
    let pod_trouble =
        roster.as_mut().and_then(|roster| roster.trouble.take()).filter(|_| is_running);
    let obstacle = obstacle(&steps, memory).filter(|_| origin.ending().is_none());
    course.report = obstacle.or(pod_trouble).or(course.report);
    steps.extend(dispatch::write(snapshot, origin, memory, course, roster));
    steps.extend(expired);
    (steps, wake_at)
}

/// Tells the scheduler what an origin holds: a place on its worker, and room for its pods.
fn account(snapshot: &Snapshot, scheduler: &mut Scheduler) {
    let origin = snapshot.origin.as_ref().filter(|origin| origin.ending().is_none());
    let attempt = snapshot.open_attempt();
    let (Some(origin), Some(worker)) =
        (origin, attempt.and_then(|attempt| snapshot.worker_of(attempt)))
    else {
        return scheduler.vacate(&snapshot.origin_uid);
    };
    let copy =
        attempt.and_then(|attempt| snapshot.copy_of(attempt)).filter(|copy| copy.was_released());
    let is_stopped = copy.is_some_and(|copy| copy.state() != State::Released);
    if origin.is_suspended() && is_stopped && !snapshot.has_live_pods(&worker.name) {
        return scheduler.occupy(origin.uid(), &worker.name, None);
    }
    let demand = (worker.spec.capacity_check && !is_stopped)
        .then(|| Demand::of(snapshot, origin, worker, copy));
    scheduler.occupy(
        origin.uid(),
        &worker.name,
        Some(demand.as_ref().map_or(&[], Demand::current)),
    );
}

/// A step that keeps failing is what the job really waits for.
fn obstacle(steps: &[Step], memory: &Memory) -> Option<Report> {
    steps.iter().find_map(|step| {
        let setback = memory.pacer.setback(step).filter(|setback| setback.is_worth_reporting())?;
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
