//! One decision about one origin.

use jiff::Timestamp;
use jobferry_api::Reason;

use crate::{
    FailureClass, Memory, Origin, Purpose, Scheduler, Site, Snapshot, Step, attempt, cleanup,
    dispatch::{self, Report},
    retire, slots, status,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// The writes that are due. Once they are made, there may be more to decide.
    pub steps: Vec<Step>,
    /// When to decide again, if nothing changes before.
    pub wake_at: Option<Timestamp>,
}

pub fn decide(snapshot: &Snapshot, memory: &mut Memory, scheduler: &mut Scheduler) -> Plan {
    memory.observe(snapshot);
    account(snapshot, scheduler);

    let (steps, wake_at) = match &snapshot.origin {
        Some(origin) => tend(snapshot, origin, memory, scheduler),
        None => {
            let (deletions, _) = cleanup::sweep(snapshot, None);
            (deletions.into_iter().chain(retire::let_go(snapshot)).collect(), None)
        }
    };
    let (steps, due_at) = memory.pacer.admit(steps, snapshot.now);
    Plan { steps, wake_at: wake_at.into_iter().chain(due_at).min() }
}

/// All the steps that a living origin calls for, due or not.
fn tend(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &mut Memory,
    scheduler: &mut Scheduler,
) -> (Vec<Step>, Option<Timestamp>) {
    let mut course = attempt::advance(snapshot, origin, memory, scheduler);
    let (deletions, copy_expiry) = cleanup::sweep(snapshot, scheduler.assignment(origin.uid()));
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

/// Tells the scheduler what an origin holds. At start-up this comes first, for every origin, so
/// that the first placement already sees the whole load.
pub fn account(snapshot: &Snapshot, scheduler: &mut Scheduler) {
    let uid = &snapshot.origin_uid;
    let unfinished = snapshot.origin.as_ref().filter(|origin| origin.ending().is_none());
    match (unfinished, snapshot.open_attempt()) {
        (Some(_), Some(attempt)) => match snapshot.worker_of(attempt) {
            Some(worker) => scheduler.assign(uid, &worker.name),
            None => scheduler.wait(uid),
        },
        (Some(origin), None) if !origin.is_suspended() => scheduler.wait(uid),
        _ => scheduler.forget(uid),
    }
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
