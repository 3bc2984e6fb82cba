//! A manager that is restored from a backup gives every origin a new UID. Its running work must
//! then be neither deleted as stray nor started a second time.

use jobferry_api::{Reason, keys};

use super::edits;
use crate::model::{Cause, Copy, Installation, Job, Origin, Record};

/// Why a new origin must not start: the same job is on a worker already, for another origin.
pub(crate) fn find(job: &Job, installation: &Installation) -> Option<Cause> {
    let mut namesakes = job.fleet.namesakes.iter();
    let copy = namesakes.find(|copy| precedes(copy, job.origin, job.record, installation))?;
    Some(Cause::PredecessorFound { worker: copy.worker.clone() })
}

pub(crate) fn precedes(copy: &Copy, origin: &Origin, record: Record, ours: &Installation) -> bool {
    // Our own finished copy is a deleted origin's, unless it was found while it still ran.
    let was_found = record.reason() == Some(Reason::PredecessorFound);
    record.last().is_none()
        && copy.origin_uid() != Some(origin.uid())
        && copy.was_released()
        && !copy.is_deleting()
        && (copy.ending().is_none() || was_found || !copy.is_of(ours))
        && origin.annotation(keys::IGNORE_PREDECESSOR) != Some("true")
        && edits::has_same_templates(origin, copy)
}
