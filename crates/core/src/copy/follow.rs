//! How edits to an origin reach its copy.
//!
//! A worker's webhooks may rewrite a copy, so a copy is never compared with its origin. The origin
//! is compared with digests of what was last sent, and only what has changed since is sent again.

use std::collections::{BTreeMap, BTreeSet};

use jobferry_api::keys;
use json_patch::PatchOperation;
use serde_json::Value;

use super::{Copy, annotation_path, build};
use crate::{Origin, Snapshot, json, status::deadline};

/// A digest of each label, annotation and top-level field of `spec`, by path.
#[derive(Debug, PartialEq)]
pub(crate) struct Applied(BTreeMap<String, String>);

impl Applied {
    pub(crate) fn of(portable: &Value) -> Self {
        let mut digests = BTreeMap::new();
        for parent in ["/spec", "/metadata/labels", "/metadata/annotations"] {
            for (key, value) in
                portable.pointer(parent).and_then(Value::as_object).into_iter().flatten()
            {
                digests.insert(json::child(parent, key), json::digest(value));
            }
        }
        Self(digests)
    }

    pub(crate) fn encode(&self) -> String {
        serde_json::to_string(&self.0).unwrap_or_default()
    }

    fn on(copy: &Copy) -> Option<Self> {
        serde_json::from_str(json::annotation(&copy.object, keys::APPLIED)?).ok().map(Self)
    }
}

/// What has changed in an origin since it was last sent to a copy.
pub(crate) struct Edits<'a> {
    origin: &'a Origin,
    copy: &'a Copy,
    portable: Value,
    current: Applied,
    changed: BTreeSet<String>,
}

impl<'a> Edits<'a> {
    pub(crate) fn between(origin: &'a Origin, copy: &'a Copy) -> Self {
        let portable = build::portable(origin);
        let current = Applied::of(&portable);
        // If the digests were removed there is no telling. Assume no edit rather than restart.
        let changed = Applied::on(copy).map_or_else(BTreeSet::new, |sent| {
            let paths = sent.0.keys().chain(current.0.keys());
            paths.filter(|path| sent.0.get(*path) != current.0.get(*path)).cloned().collect()
        });
        Self { origin, copy, portable, current, changed }
    }

    /// Whether an edit touches a field that the copy cannot change.
    pub(crate) fn need_new_copy(&self) -> bool {
        self.origin.kind.frozen.iter().any(|path| self.changed.contains(*path))
    }

    /// The patch that brings the copy up to date, and restores any of our labels that it has lost.
    pub(crate) fn patch(&self, snapshot: &Snapshot, attempt: u32) -> Vec<PatchOperation> {
        let mut patch = Vec::new();
        if self.copy.object.metadata.labels.is_none() {
            patch.push(json::add("/metadata/labels", serde_json::Map::new()));
        }
        for (key, value) in build::marks(snapshot, attempt) {
            if json::label(&self.copy.object, key) != Some(&value) {
                patch.push(json::add(&json::child("/metadata/labels", key), value));
            }
        }
        for path in &self.changed {
            match self.portable.pointer(path) {
                Some(_) if path == deadline::PATH => {
                    patch.extend(deadline::patch(self.origin, self.copy, snapshot.now));
                }
                Some(value) => patch.push(json::add(path, value.clone())),
                // Removing a field that is not there is an error, and a webhook may have dropped it.
                None => patch.extend([json::add(path, ""), json::remove(path)]),
            }
        }
        if Applied::on(self.copy).as_ref() != Some(&self.current) {
            patch.push(json::add(&annotation_path(keys::APPLIED), self.current.encode()));
        }
        patch
    }
}
