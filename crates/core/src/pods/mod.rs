//! A job's pods: which are its own, which slot each is in, and which have replaced others.

pub(crate) mod kept;
mod owners;
pub(crate) mod recorded;
mod refusal;
mod replacements;
mod slots;
pub(crate) mod started;
pub(crate) mod summary;
#[cfg(test)]
mod tests;

pub(crate) use self::owners::Owners;
pub(crate) use self::recorded::RecordedPod;
pub use self::refusal::PodRefusal;
pub(crate) use self::refusal::Refusals;
pub(crate) use self::slots::Position;
pub(crate) use self::summary::{PodHistory, PodSummary};
