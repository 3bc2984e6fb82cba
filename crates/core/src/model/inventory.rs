//! What decisions may ask about objects other than the origin's own.

use std::{fmt::Debug, sync::Arc};

use kube::core::ApiResource;
use serde_json::Value;

use crate::action::Target;
use crate::util::Object;

/// Answers from a cluster's caches, and never waits for a server. The origin that asks is woken
/// when the answer changes.
pub trait Inventory: Debug + Send + Sync {
    /// Of most objects, this gives only the metadata.
    fn find(&self, target: &Target, origin_uid: &str) -> Presence;

    fn serves(&self, _resource: &ApiResource, _origin_uid: &str) -> bool {
        false
    }

    /// Gives the whole object.
    fn read(&self, target: &Target, origin_uid: &str) -> Presence {
        self.find(target, origin_uid)
    }

    /// The metadata of the object with this UID, as it was when it was first asked for.
    fn find_owner(&self, _target: &Target, _uid: &str, _origin_uid: &str) -> Presence {
        Presence::Unknown
    }

    /// The objects that the one with the UID `owner` owns. `None` until they are listed.
    fn dependents(&self, _: &ApiResource, _owner: &str, _origin: &str) -> Option<Vec<Arc<Object>>> {
        Some(Vec::new())
    }

    /// What the server would make of a new object. Questions with the same `key` share one answer.
    /// Without a `question`, this only looks for the answer to an earlier one.
    fn dry_run(&self, _key: u64, _question: Option<(Target, Value)>, _origin_uid: &str) -> DryRun {
        DryRun::Unasked
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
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

#[derive(Clone, Debug, PartialEq)]
pub enum DryRun {
    Unasked,
    Pending,
    Admitted(Arc<Object>),
    /// It passed admission and validation, and only its name is taken.
    Exists,
    Refused,
}

/// Gives one answer to everything, in place of a cluster's caches.
#[derive(Debug)]
pub(crate) struct Always(pub Presence);

impl Inventory for Always {
    fn find(&self, _: &Target, _: &str) -> Presence {
        self.0.clone()
    }
}
