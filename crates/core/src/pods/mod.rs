//! A job's pods: which are its own, which slot each is in, and which have replaced others.

mod owners;
mod refusal;
mod replacements;
mod slots;
pub(crate) mod started;
pub(crate) mod summary;
#[cfg(test)]
mod tests;

pub(crate) use self::owners::Owners;
pub use self::refusal::PodRefusal;
pub(crate) use self::refusal::Refusals;
pub(crate) use self::slots::Layout;
pub(crate) use self::summary::{PodHistory, PodSummary};
