//! Why this worker: the filters, then the room, in the order in which the jobs wait.

mod admission;
mod choose;
mod demand;
mod filter;
pub(crate) mod group;

pub(crate) mod reservation;
mod shortlist;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub(crate) use self::choose::Placement;
use crate::action::Backoff;
use crate::model::{Cause, DroppedFields, Job, Manager};
use crate::restore::predecessor;
use crate::rules::{failover_mode, group as group_rules, limits, ownership};

/// What one origin's choice of a worker rests on.
pub(crate) struct Placer<'a> {
    pub job: Job<'a>,
    pub manager: Manager<'a>,
    /// These two tell which workers have not taken the copy.
    pub backoff: &'a Backoff,
    pub dropped: &'a [(String, DroppedFields)],
    /// When this controller first looked for a worker for it, if it has been looking since.
    pub seeking_since: Option<Timestamp>,
}

impl Placer<'_> {
    /// Why no worker is asked at all.
    pub(crate) fn refusal(&self) -> Option<Cause> {
        let Self { job: job @ Job { origin, record, .. }, manager, .. } = self;
        ownership::other_owner(manager, origin, *record)
            .or_else(|| limits::refusal(origin))
            .or_else(|| ownership::unadmitted(manager, origin))
            .or_else(|| failover_mode::requested(origin).err())
            .or_else(|| group_rules::size(origin).err())
            .or_else(|| predecessor::find(job, manager.installation))
    }
}
