//! One decision about one origin.

use jiff::Timestamp;
use jobferry_api::Reason;

use crate::{
    FailureClass, Memory, Purpose, Scheduler, Site, Snapshot, Step, attempt, cleanup,
    dispatch::{self, Report},
    status,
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

    let mut steps = Vec::new();
    let mut wake_at = None;
    if let Some(origin) = &snapshot.origin {
        let mut course = attempt::advance(snapshot, origin, memory, scheduler);
        wake_at = course.wake_at;
        steps.extend(status::sync(snapshot, origin, memory));
        steps.append(&mut course.steps);
        course.report = obstacle(&steps, memory).or(course.report);
        steps.extend(dispatch::write(snapshot, origin, memory, course));
    } else if let Some(dispatch) = &snapshot.dispatch {
        steps.extend(dispatch::discard(dispatch));
    }
    let (deletions, expiry) = cleanup::sweep(snapshot, scheduler.assignment(&snapshot.origin_uid));
    steps.extend(deletions);

    let (steps, due_at) = memory.pacer.admit(steps, snapshot.now);
    Plan { steps, wake_at: [wake_at, expiry, due_at].into_iter().flatten().min() }
}

/// Tells the scheduler what an origin holds. At start-up this comes first, for every origin, so
/// that the first placement already sees the whole load.
pub fn account(snapshot: &Snapshot, scheduler: &mut Scheduler) {
    let uid = &snapshot.origin_uid;
    let unfinished = snapshot.origin.as_ref().filter(|origin| origin.ending().is_none());
    match (unfinished, snapshot.open_attempt()) {
        (Some(_), Some(attempt)) => {
            let worker = snapshot.worker_of(attempt).map_or(&attempt.cluster, |w| &w.name);
            scheduler.assign(uid, worker);
        }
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
