//! `activeDeadlineSeconds` runs from the origin's `startTime`, across attempts.

use jiff::{SignedDuration, Timestamp};
use json_patch::PatchOperation;
use serde_json::Value;

use crate::{Copy, Origin, json};

pub(crate) const PATH: &str = "/spec/activeDeadlineSeconds";

pub(crate) fn start_time(status: &Value) -> Option<Timestamp> {
    status["startTime"].as_str()?.parse().ok()
}

/// When the origin's time runs out, if its clock is running.
pub(crate) fn expiry(origin: &Origin) -> Option<Timestamp> {
    let seconds = origin.object.data.pointer(PATH)?.as_i64()?;
    let started = start_time(origin.status()).filter(|_| !origin.is_suspended())?;
    started.checked_add(SignedDuration::from_secs(seconds)).ok()
}

pub(crate) fn of(copy: &Copy) -> Option<i64> {
    copy.object.data.pointer(PATH)?.as_i64()
}

/// The time that earlier attempts have left to the copy.
pub(crate) fn left_for(origin: &Origin, copy: &Copy, now: Timestamp) -> Option<i64> {
    let allowed = origin.object.data.pointer(PATH)?.as_i64()?;
    let copy_started = start_time(copy.status()).unwrap_or(now);
    let used = start_time(origin.status())
        .map_or(0, |started| copy_started.duration_since(started).as_secs().max(0));
    Some(allowed.saturating_sub(used).max(0))
}

pub(crate) fn patch(origin: &Origin, copy: &Copy, now: Timestamp) -> Option<PatchOperation> {
    Some(json::add(PATH, left_for(origin, copy, now)?))
}
