//! A living origin together with its record and its copies, and which of their results count.

use jiff::Timestamp;
use jobferry_api::{Attempt, DispatchStatus, Outcome};

use super::{copy::Copy, copy::CopyState, deadline, fleet::Fleet, origin::Origin, record::Record};
use crate::kind::Ending;
use crate::util::time;

/// Times are whole seconds, and a renewal that lands during the kill would disguise it.
const LEASE_SECONDS_IN_DOUBT: i64 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub now: Timestamp,
    pub origin: &'a Origin,
    pub record: Record<'a>,
    pub fleet: Fleet<'a>,
    /// The last state of a deleted copy, which may hold progress or a result not yet delivered.
    pub deleted_copy: Option<&'a Copy>,
    /// The last state of a Dispatch that someone has deleted.
    pub deleted_record: Option<&'a DispatchStatus>,
}

impl<'a> Job<'a> {
    /// The open attempt's copy.
    pub(crate) fn copy(&self) -> Option<&'a Copy> {
        self.fleet.copy_of(self.record.open()?)
    }

    /// The pool that the job counts in.
    pub(crate) fn pool(&self) -> &'a str {
        self.record.open().and_then(|open| open.pool.as_deref()).unwrap_or(self.origin.pool())
    }

    pub(crate) fn last_seen_copy(&self) -> Option<&'a Copy> {
        self.deleted_copy
            .filter(|copy| copy.is_finished_pod())
            .or(self.copy())
            .or(self.deleted_copy)
    }

    /// The copy's ending, if it can be believed and answers what the origin now asks.
    pub(crate) fn result_of(&self, copy: &Copy) -> Option<Ending> {
        copy.ending().filter(|ending| match ending {
            _ if copy.kind.is_pod() => copy.is_finished_pod() || self.origin.is_deleting(),
            Ending::Succeeded => !copy.is_outgrown_by(self.origin),
            Ending::Failed => self.counts_failures_of(copy),
        })
    }

    /// Deleting a copy kills its pods, as does a lapsed lease. Failures from then on say nothing
    /// about the job.
    pub(crate) fn counts_failures_of(&self, copy: &Copy) -> bool {
        let failed_at = copy.status.conditions.true_since("Failed");
        copy.deleted_at().is_none_or(|deleted| failed_at.is_some_and(|at| at < deleted))
            && !self.has_lease_lapsed(copy)
    }

    /// A success counts from any released copy, whatever has become of its record, as long as the
    /// origin is undecided.
    pub(crate) fn awaits_success_of(&self, copy: &Copy) -> bool {
        self.result_of(copy) == Some(Ending::Succeeded)
            && !self.origin.has_ended()
            && self.origin.status.announced != Some(Ending::Failed)
    }

    pub(crate) fn undelivered_success(&self) -> Option<&'a Copy> {
        self.fleet.copies.iter().find(|copy| self.awaits_success_of(copy))
    }

    /// Whether the lease may have run out. Time tells, since the reason on the copy may be any.
    pub(crate) fn has_lease_lapsed(&self, copy: &Copy) -> bool {
        let mut attempts = self.record.attempts().iter();
        let leased = attempts.find(|it| it.copy_uid == copy.uid() && it.lease.is_some());
        let is_late = |(attempt, seconds): (&Attempt, i64)| {
            let is_the_jobs_own =
                deadline::left(self.origin, self.record).is_some_and(|own| own <= seconds);
            let safe = seconds.saturating_sub(LEASE_SECONDS_IN_DOUBT);
            // Both of these times are the worker's.
            let since = |condition| copy.status.conditions.true_since(condition);
            let failure = since("FailureTarget").or(since("Failed")).zip(copy.status.start_time);
            let failed_in_time = failure.is_some_and(|(at, start)| at < time::plus(start, safe));
            !is_the_jobs_own && !failed_in_time && self.now >= time::plus(attempt.placed_at.0, safe)
        };
        copy.state == CopyState::Stopped(Outcome::LeaseLapsed)
            || leased.zip(copy.spec.active_deadline_seconds).is_some_and(is_late)
    }

    pub(crate) fn is_past_deadline(&self) -> bool {
        deadline::expiry(self.origin, self.record).is_some_and(|expiry| expiry <= self.now)
    }

    /// Time spent suspended or running is not time spent waiting for a worker.
    pub(crate) fn waiting_since(&self) -> Timestamp {
        let last = self.record.last().map(|it| it.ended_at.as_ref().unwrap_or(&it.placed_at).0);
        let created = self.origin.created_at().unwrap_or(self.now);
        [self.origin.resumed_at(), last].into_iter().flatten().fold(created, Timestamp::max)
    }
}
