//! When status is copied to an origin, and from which copy.

mod batch_job;
mod fields;
mod other_kinds;
mod pod;
pub(crate) mod seed;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::action::{Confirm, Purpose, Request, Step};
use crate::kind::Ending;
use crate::model::{Copy, CopyState, Job, Manager};
use crate::restore::predecessor;
use crate::rules::{lost_record, ownership};
use crate::util::Object;

/// What the workers have to say about an origin.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// No attempt is open.
    Nothing,
    /// The open attempt's copy cannot be seen. What was last known stands.
    Unknown,
    Running(&'a Copy),
    /// The last state of the open attempt's copy, which someone has deleted.
    Deleted(&'a Copy),
    Finished(&'a Copy, Ending),
}

impl<'a> Source<'a> {
    fn find(job: &Job<'a>) -> Self {
        let (is_open, late) = (job.record.open().is_some(), job.undelivered_success());
        // A finished origin starts no pod, so the result waits for the newer copy to stop.
        if late.is_some() && could_start_pods(job) {
            return Self::Unknown;
        }
        // The status may be all that is left to show that the job runs.
        let lost =
            || if is_open { lost_record::later_than_open(job) } else { lost_record::find(job) };
        if late.is_none() && lost().is_some() {
            return Self::Unknown;
        }
        let finished = |copy| Some(Self::Finished(copy, job.result_of(copy)?));
        let finished = [late, job.last_seen_copy()].into_iter().flatten().find_map(finished);
        finished.unwrap_or(match (job.copy(), job.deleted_copy) {
            _ if !is_open => Self::Nothing,
            (Some(copy), _) if copy.was_released() => Self::Running(copy),
            (None, Some(deleted)) => Self::Deleted(deleted),
            _ => Self::Unknown,
        })
    }

    fn copy(self) -> Option<&'a Copy> {
        match self {
            Self::Running(copy) | Self::Deleted(copy) | Self::Finished(copy, _) => Some(copy),
            Self::Nothing | Self::Unknown => None,
        }
    }
}

/// The write that makes the origin's status true, if it is not.
pub(crate) fn sync(job: &Job, manager: &Manager) -> Option<Step> {
    let origin = job.origin;
    if origin.has_ended()
        || ownership::other_owner(manager, origin, job.record).is_some()
        || predecessor::find(job, manager.installation).is_some()
    {
        return None;
    }
    let source = Source::find(job);
    let status = match &origin.kind {
        kind if kind.is_job() => batch_job::next(job, source),
        kind if kind.is_pod() => pod::next(job, source),
        _ => other_kinds::next(job, source),
    };
    let stays_empty = origin.status.is_empty && status.as_object().is_none_or(Map::is_empty);
    if status == *raw(&origin.object) || stays_empty {
        return None;
    }
    let is_final = |status| origin.kind.ending(&json!({ "status": status })).is_some();
    let confirm = match source {
        // A result that no copy gave rests on there being no attempt.
        Source::Nothing if is_final(&status) => Confirm::Manager,
        // A copy that has only lost its labels has left the watch too.
        Source::Deleted(_) if is_final(&status) => Confirm::ManagerAndWorker,
        _ => Confirm::No,
    };
    let delay = match source {
        // The worker's next write is milliseconds away.
        Source::Running(it) if it.status.has_uncounted_pods => Duration::from_secs(1),
        _ if origin.kind.is_pod() => pod::delay(origin, &status),
        _ => Duration::ZERO,
    };
    // This write fails if the origin has been suspended since it was seen, which closes the race.
    let request = Request::set_status(&origin.object.metadata, status);
    Some(Step { delay, confirm, ..origin.step(Purpose::WriteStatus, request) })
}

/// Whether the open attempt's copy is within reach, and has neither ended nor been withdrawn.
fn could_start_pods(job: &Job) -> bool {
    let worker = job.record.open().and_then(|attempt| job.fleet.worker_of(attempt));
    job.copy().filter(|_| worker.is_some_and(|worker| worker.link.is_ready())).is_some_and(|copy| {
        let is_withdrawn =
            matches!(copy.state, CopyState::Stopped(_)) && job.fleet.has_stopped(copy);
        job.result_of(copy).is_none() && !is_withdrawn
    })
}

/// A status with all its fields, since those that we do not know are copied too.
fn raw(job: &Object) -> &Value {
    &job.data["status"]
}
