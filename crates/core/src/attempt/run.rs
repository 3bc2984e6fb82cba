//! Tending the open attempt.

use jobferry_api::{Attempt, Outcome, Progress, Reason};

use super::{Course, pause, withdraw};
use crate::{
    Copy, Memory, Origin, Purpose, Request, Serving, Snapshot, Step, Worker,
    copy::{State, follow::Edits},
    dispatch::Report,
    json, ownership,
    status::{deadline, progress},
};

pub(super) fn tend(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &Memory,
    attempt: &Attempt,
) -> Course {
    let worker = match snapshot.worker_of(attempt) {
        Some(worker) if worker.link.is_ready() => worker,
        Some(worker) if worker.link.is_connecting() => return Course::default(),
        lost => return Course::saying(unavailable(attempt, lost)),
    };
    match worker.kinds.get(&origin.kind.resource) {
        None => return Course::default(),
        Some(Serving::Unwatchable(cause)) => {
            let message = format!("Waiting for {}, where the controller {cause}", worker.name);
            return Course::saying(Report::new(Reason::WorkerUnavailable, message).once_it_lasts());
        }
        Some(Serving::Yes | Serving::NoCrd) => {}
    }
    let copy = snapshot.copy_of(attempt);
    let last_seen = copy.or(memory.departed.as_ref());
    let has_rival = ownership::rival(snapshot, origin).is_some();
    if !has_rival && last_seen.is_some_and(|copy| copy.ending_for(origin).is_some()) {
        // The result is on its way to the origin.
        return Course::default();
    }
    let Some(copy) = copy.filter(|copy| !copy.is_deleting()) else {
        return withdraw::after_deletion(snapshot, origin, worker, copy, last_seen);
    };

    let edits = Edits::between(origin, copy);
    let cause = match copy.state() {
        State::Stopped(cause) => return withdraw::proceed(snapshot, origin, copy, cause),
        _ if has_rival => return withdraw::proceed(snapshot, origin, copy, Outcome::Contested),
        _ if origin.is_suspended() => Some(Outcome::Suspended),
        _ if edits.need_restart() || copy.is_outgrown_by(origin) => Some(Outcome::Edited),
        _ => None,
    };
    let stops_in_place = copy.was_released() && !origin.kind.is_job();
    match cause {
        Some(cause) if !stops_in_place => return withdraw::proceed(snapshot, origin, copy, cause),
        None if copy.state() != State::Paused => {}
        cause => return pause::proceed(snapshot, origin, attempt, copy, cause),
    }

    let mut changes = edits.patch(snapshot, attempt.number);
    if copy.state() == State::Inert {
        if origin.kind.is_job() {
            if let Some(seed) = seed(snapshot, origin, copy) {
                return Course::doing([seed]);
            }
            changes.extend(deadline::patch(origin, copy, snapshot.now));
        }
        return Course::doing([copy.advance(
            origin,
            Purpose::ReleaseCopy,
            State::Released,
            changes,
        )]);
    }
    let update = (!changes.is_empty())
        .then(|| copy.step(Purpose::UpdateCopy, Request::Patch(copy.guarded(changes))));
    Course { report: Some(state_of(copy)), ..Course::doing(update) }
}

/// Tells an inert copy what is done already, so that the worker's Job controller runs the rest.
fn seed(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> Option<Step> {
    let wanted = progress::total(snapshot, origin, None);
    let known = progress::read(copy.status());
    let lacks = |count: fn(&Progress) -> i32| count(&known) < count(&wanted);
    let seeded = !lacks(|progress| progress.failed)
        && known.failed_indexes == wanted.failed_indexes
        && known.completed_indexes == wanted.completed_indexes
        // An Indexed Job's controller derives `succeeded` from the indexes.
        && (origin.spec()["completionMode"] == "Indexed" || !lacks(|progress| progress.succeeded));
    if seeded {
        return None;
    }
    // The Job controller writes this status too, so a version test would often fail.
    let fields =
        progress::fields(origin, &wanted).into_iter().filter(|(_, value)| !value.is_null());
    let changes = fields.map(|(field, value)| json::add(&json::child("/status", field), value));
    Some(copy.step(Purpose::SeedCopy, Request::PatchStatus(copy.guarded(changes.collect()))))
}

fn state_of(copy: &Copy) -> Report {
    if copy.is_suspended() {
        let message = format!("The copy has been suspended on {}. Resume it there.", copy.worker);
        return Report::new(Reason::SuspendedOnWorker, message);
    }
    running(&copy.worker)
}

pub(super) fn running(worker: &str) -> Report {
    Report::new(Reason::Running, format!("Running on {worker}."))
}

fn unavailable(attempt: &Attempt, worker: Option<&Worker>) -> Report {
    let message = match worker {
        Some(Worker { name, link, .. }) => format!(
            "Waiting for {name}, where the job may still be running. It is not Ready: {}.",
            link.readiness
        ),
        None => format!(
            "The job may still be running on {}, but no WorkerCluster leads there any more. \
             Create it again.",
            attempt.cluster
        ),
    };
    Report::new(Reason::WorkerUnavailable, message).once_it_lasts()
}
