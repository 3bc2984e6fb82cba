//! What an origin's Dispatch has on record.

use jobferry_api::{
    Attempt, Dispatch, DispatchStatus, Ground, Outcome, Preemption, Progress, Reason, keys,
};
use kube::ResourceExt;

use super::copy::Copy;
use crate::util::time;

/// From the decision to open an attempt until its Dispatch exists, with a little for the two clocks.
const SECONDS_TO_CREATE: i64 = 10;

/// With no Dispatch, nothing is on record.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(pub Option<&'a Dispatch>);

impl<'a> Record<'a> {
    pub(crate) fn status(self) -> Option<&'a DispatchStatus> {
        self.0?.status.as_ref()
    }

    pub(crate) fn reason(self) -> Option<Reason> {
        Reason::parse(&self.status()?.reason)
    }

    pub(crate) fn attempts(self) -> &'a [Attempt] {
        self.0.map_or(&[], Dispatch::attempts)
    }

    pub(crate) fn last(self) -> Option<&'a Attempt> {
        self.attempts().last()
    }

    pub(crate) fn last_outcome(self) -> Option<Outcome> {
        Outcome::parse(self.last()?.outcome.as_ref()?)
    }

    pub(crate) fn open(self) -> Option<&'a Attempt> {
        self.0?.open_attempt()
    }

    /// Why the latest attempt is or was preempted, if so.
    pub(crate) fn preempted_for(self) -> Option<Ground> {
        Ground::parse(self.last()?.preempted_for.as_ref()?)
    }

    pub(crate) fn preempting(self) -> Option<&'a Preemption> {
        self.status()?.preempting.as_ref()
    }

    pub(crate) fn next_number(self) -> u32 {
        self.last().map_or(1, |last| last.number.saturating_add(1))
    }

    pub(crate) fn start_timeouts(self) -> impl Iterator<Item = &'a Attempt> {
        self.attempts().iter().filter(|attempt| attempt.ended_as(Outcome::StartTimeout))
    }

    /// What the ended attempts have done.
    pub(crate) fn progress(self) -> Option<&'a Progress> {
        self.status()?.progress.as_ref()
    }

    /// Whether `copy` has been released for a later attempt than any on record.
    pub(crate) fn lacks(self, copy: &Copy) -> bool {
        copy.was_released() && copy.attempt_number >= Some(self.next_number())
    }

    /// Whether it has attempts, and has not come from a backup. Without its origin, it then shows
    /// that the origin was deleted.
    pub(crate) fn is_original(self) -> bool {
        let Some((dispatch, last)) = self.0.zip(self.last()) else { return false };
        match dispatch.annotations().get(keys::OWN_UID) {
            None => {
                let latest = time::plus(last.placed_at.0, SECONDS_TO_CREATE);
                dispatch.creation_timestamp().is_none_or(|created| created.0 <= latest)
            }
            written_as => written_as == dispatch.metadata.uid.as_ref(),
        }
    }

    pub(crate) fn has(self, copy: &Copy) -> bool {
        self.attempts().iter().any(|attempt| attempt.copy_uid == copy.uid())
    }

    /// A Dispatch that is being deleted cannot gain the finalizer that an attempt needs.
    pub(crate) fn can_hold_attempt(self) -> bool {
        self.0.is_none_or(|dispatch| {
            dispatch.metadata.deletion_timestamp.is_none()
                || dispatch.finalizers().iter().any(|name| name == keys::ATTEMPT_FINALIZER)
        })
    }
}
