//! What decisions may ask about objects other than the origin's own.

use std::{fmt::Debug, sync::Arc};

use crate::{Object, Target};

/// Looks up a cluster's objects in its caches. It never calls a server.
pub trait Inventory: Debug + Send + Sync {
    /// The origin that asks is woken when the answer changes.
    fn find(&self, target: &Target, origin_uid: &str) -> Presence;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// Of most of a worker's objects, only the metadata is kept.
    Present(Arc<Object>),
    Absent,
    /// The cache is being filled.
    Pending,
    /// The cache has not been filled in the time that others can be asked to wait for it.
    Late,
    /// The cluster has no such resource.
    Unserved,
    /// The credentials may not list such objects.
    Unknown,
}
