//! `activeDeadlineSeconds` runs from the origin's `startTime`, across attempts.

use jiff::{SignedDuration, Timestamp};
use jobferry_api::Attempt;

use super::{origin::Origin, record::Record};

pub(crate) const PATH: &str = "/spec/activeDeadlineSeconds";

/// When the origin's time began to run, by our clock. Its `startTime` is a worker's, so it is not
/// believed to be earlier than the first attempt since the origin was last resumed.
fn began(origin: &Origin, record: Record) -> Option<Timestamp> {
    let started = origin.status.start_time.filter(|_| !origin.spec.is_suspended)?;
    let placed = first_since_resumed(origin, record.attempts()).map(|first| first.placed_at.0);
    Some(placed.or(origin.resumed_at()).map_or(started, |floor| floor.max(started)))
}

pub(crate) fn first_since_resumed<'a>(origin: &Origin, all: &'a [Attempt]) -> Option<&'a Attempt> {
    all.iter().find(|attempt| Some(attempt.placed_at.0) >= origin.resumed_at())
}

/// When the origin's time runs out, if its clock is running.
pub(crate) fn expiry(origin: &Origin, record: Record) -> Option<Timestamp> {
    let allowed = SignedDuration::from_secs(origin.spec.active_deadline_seconds?);
    began(origin, record)?.checked_add(allowed).ok()
}

/// The seconds that earlier attempts have left to the last one.
pub(crate) fn left(origin: &Origin, record: Record) -> Option<i64> {
    let allowed = origin.spec.active_deadline_seconds?;
    let span = began(origin, record).zip(record.last());
    let used = span.map_or(0, |(began, last)| last.placed_at.0.duration_since(began).as_secs());
    Some(allowed.saturating_sub(used.max(0)).max(0))
}
