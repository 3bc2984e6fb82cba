//! What the pages show, kept current for as long as a page asks for it.

mod ansi;
mod feeds;
mod health;
mod job;
mod jobs;
mod log;
mod log_buffer;
mod permissions;
pub(super) mod slots;
mod views;

use std::sync::Arc;

pub(super) use self::feeds::{Latest, Trouble};
pub(super) use self::health::Health;
pub(super) use self::job::{Job, JobId};
pub(super) use self::jobs::{Listing, Row};
pub(super) use self::log_buffer::{Line, LogBuffer, Window};
use crate::cluster::Cluster;

#[derive(Clone)]
pub(super) struct Manager {
    pub cluster: Arc<Cluster>,
    feeds: feeds::Feeds,
}

/// A namespace, or with `None`, all of them.
pub(super) type Scope = Option<String>;

impl Manager {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self { cluster: cluster.into(), feeds: feeds::Feeds::default() }
    }
}
