//! The life of an attempt: create inert, record, release; then finish or withdraw.
//!
//! `phase` says where an attempt is, `event` what has happened to it, and `transitions` what follows.

mod conclude;
mod decision;
mod event;
mod failover;
mod gate;
mod launch;
mod lease;
mod phase;
mod placed;
mod pod;
mod preempted;
mod recover;
mod relocate;
#[cfg(test)]
mod tests;
pub(crate) mod transitions;
mod withdraw;

use jiff::Timestamp;
use jobferry_api::Ground;

pub(crate) use self::decision::{Change, Decision};
use crate::copy::Destination;
use crate::model::{Excess, Headcount, Job, Manager, Worker};
use crate::placement::Placer;

/// What the decisions about one origin's attempts rest on.
pub(crate) struct Context<'a> {
    pub job: Job<'a>,
    pub manager: Manager<'a>,
    pub placer: Placer<'a>,
    pub has_refused_pods: bool,
    /// Who is missing before the copy may be released.
    pub awaited_members: Option<Headcount>,
    /// Why the open attempt is to make room for another job, if it is.
    pub preempted_for: Option<Ground>,
    /// The limit that keeps the copy from growing.
    pub excess: Option<Excess>,
    pub mass_outage_ended: Option<Timestamp>,
    /// An origin that was created by then may have had a Dispatch before this one.
    pub dispatches_deleted_until: Timestamp,
}

impl<'a> Context<'a> {
    fn destination(&self, worker: &'a Worker, attempt: u32) -> Destination<'a> {
        Destination { installation: self.manager.installation, worker, attempt }
    }
}
