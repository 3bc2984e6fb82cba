//! Which waiting job goes first: by priority, and then by age. `shares` orders the teams.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;

/// A job's place among all that wait, or in a shared pool among its team's. The least goes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub priority: Reverse<i32>,
    pub created: Timestamp,
    /// Orders the jobs that were created in the same second.
    pub version: u64,
    pub origin_uid: String,
}

/// A waiting job, as far as it matters for whom room is kept.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Contender {
    pub rank: Rank,
    /// In a shared pool.
    pub team: Option<TeamId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TeamId {
    pub pool: Arc<str>,
    pub name: Arc<str>,
}

impl Contender {
    /// Whether room that is kept for this job is closed to `other`. Another team's priorities count
    /// for nothing.
    pub(super) fn keeps_out(&self, other: &Self) -> bool {
        (self.team.is_some() && self.team != other.team) || self.rank < other.rank
    }
}
