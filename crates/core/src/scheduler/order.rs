//! Which waiting job goes first: by priority, and then by age.

use std::cmp::Reverse;

use jiff::Timestamp;

/// A job's place among all that wait. The least goes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub priority: Reverse<i32>,
    pub created: Timestamp,
    /// Orders the jobs that were created in the same second.
    pub version: u64,
    pub origin_uid: String,
}
