//! `activeDeadlineSeconds` runs from the origin's `startTime`, across attempts.

use jiff::{SignedDuration, Timestamp};
use jobferry_api::Attempt;
use json_patch::PatchOperation;
use serde_json::Value;

use crate::{Copy, Origin, Snapshot, json};

pub(crate) const PATH: &str = "/spec/activeDeadlineSeconds";

pub(crate) fn start_time(status: &Value) -> Option<Timestamp> {
    status["startTime"].as_str()?.parse().ok()
}

/// When the origin's time began to run, by our clock. Its `startTime` is a worker's, so it is not
/// believed to be earlier than the first attempt since the origin was last resumed.
fn began(snapshot: &Snapshot, origin: &Origin) -> Option<Timestamp> {
    let started = start_time(origin.status()).filter(|_| !origin.is_suspended())?;
    let placed = first_since_resumed(snapshot.attempts(), origin).map(|first| first.placed_at.0);
    Some(placed.or(origin.resumed_at()).map_or(started, |floor| floor.max(started)))
}

pub(crate) fn first_since_resumed<'a>(
    attempts: &'a [Attempt],
    origin: &Origin,
) -> Option<&'a Attempt> {
    let resumed = origin.resumed_at();
    attempts.iter().find(|attempt| Some(attempt.placed_at.0) >= resumed)
}

/// When the origin's time runs out, if its clock is running.
pub(crate) fn expiry(snapshot: &Snapshot, origin: &Origin) -> Option<Timestamp> {
    let seconds = origin.object.data.pointer(PATH)?.as_i64()?;
    began(snapshot, origin)?.checked_add(SignedDuration::from_secs(seconds)).ok()
}

pub(crate) fn of(copy: &Copy) -> Option<i64> {
    copy.object.data.pointer(PATH)?.as_i64()
}

/// The time that earlier attempts have left to the last one.
pub(crate) fn left(snapshot: &Snapshot, origin: &Origin) -> Option<i64> {
    let allowed = origin.object.data.pointer(PATH)?.as_i64()?;
    let span = began(snapshot, origin).zip(snapshot.attempts().last());
    let used = span
        .map_or(0, |(began, attempt)| attempt.placed_at.0.duration_since(began).as_secs().max(0));
    Some(allowed.saturating_sub(used).max(0))
}

pub(crate) fn patch(snapshot: &Snapshot, origin: &Origin) -> Option<PatchOperation> {
    Some(json::add(PATH, left(snapshot, origin)?))
}
