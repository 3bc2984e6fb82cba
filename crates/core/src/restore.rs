//! A manager that is restored from a backup gives every origin a new UID. Its running work must
//! then be neither deleted as stray nor started a second time.

use jobferry_api::{Dispatch, Reason, keys};

use crate::{Copy, Origin, OriginState, Snapshot, copy::follow, json, report::Report};

/// Why a new origin must not start: the same job is on a worker already, for another origin.
pub(crate) fn brake(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    let copy = snapshot
        .namesakes
        .iter()
        .find(|copy| is_predecessor(snapshot, copy, origin, snapshot.dispatch.as_deref()))?;
    let message = format!(
        "{} has this job already, for an origin with another UID, so the manager may have been restored. \
         Delete that copy to run the job again, or annotate the job {}=true.",
        copy.worker,
        keys::IGNORE_PREDECESSOR
    );
    // The copy of an origin that was only deleted and created again is gone in a moment.
    Some(Report::new(Reason::PredecessorFound, message).once_it_lasts())
}

/// Whether to spare a copy whose origin is gone. A deleted origin leaves its Dispatch behind until
/// we have seen it, and a restored one does not.
pub(crate) fn spares(snapshot: &Snapshot, memory: &OriginState, copy: &Copy) -> bool {
    let successor = snapshot.successor.as_ref().filter(|_| !memory.has_seen_dispatch);
    successor.is_some_and(|(origin, dispatch)| {
        is_predecessor(snapshot, copy, origin, dispatch.as_deref())
    })
}

fn is_predecessor(
    snapshot: &Snapshot,
    copy: &Copy,
    origin: &Origin,
    dispatch: Option<&Dispatch>,
) -> bool {
    // Our own finished copy is a deleted origin's, unless the brake was on while it still ran.
    let status = dispatch.and_then(|dispatch| dispatch.status.as_ref());
    let is_braked = status.is_some_and(|status| status.reason == Reason::PredecessorFound.as_str());
    status.is_none_or(|status| status.attempts.is_empty())
        && copy.origin_uid() != Some(origin.uid())
        && copy.was_released()
        && !copy.is_deleting()
        && (copy.ending().is_none() || is_braked || !copy.is_of(&snapshot.installation))
        && json::annotation(&origin.object, keys::IGNORE_PREDECESSOR) != Some("true")
        && follow::has_same_templates(origin, copy)
}
