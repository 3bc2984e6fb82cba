//! Building a copy, and following edits. This works on raw JSON, so that unknown fields survive.

mod applied;
pub(crate) mod build;
mod defaults;
pub(crate) mod dropped;
pub(crate) mod edits;
mod field_patch;
mod overrides;
pub(crate) mod pod;
pub(crate) mod rerun;
pub(crate) mod trainjob;

pub(crate) use self::edits::Edits;
use crate::model::{Installation, Worker};

/// Where a copy is, or will be.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub installation: &'a Installation,
    pub worker: &'a Worker,
    pub attempt: u32,
}
