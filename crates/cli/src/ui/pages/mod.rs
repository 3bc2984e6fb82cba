//! The pages. The templates escape all that they are given, so a cluster's text stays text.

mod advice;
pub(super) mod buttons;
pub(super) mod fleet;
mod frame;
pub(super) mod job;
pub(super) mod jobs;
pub(super) mod links;
pub(super) mod logs;
pub(super) mod teams;
pub(super) mod trial;
pub(super) mod widgets;

pub(super) use frame::not_found;
