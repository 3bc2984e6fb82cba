//! How edits to an origin reach its copy.
//!
//! A worker's webhooks may rewrite a copy, so a copy is never compared with its origin. The origin
//! is compared with digests of what was last sent, and only what has changed since is sent again.

use std::collections::{BTreeMap, BTreeSet};

use jobferry_api::keys;
use json_patch::PatchOperation;
use serde_json::Value;

use super::{Copy, annotation_path, build};
use crate::{Kind, Origin, Snapshot, Worker, attempt::lease, json, status::deadline};

const TEMPLATES: &str = "templates";

/// A digest of each label, annotation and top-level field of `spec`, by path, and one of all the
/// pod templates.
#[derive(Debug, PartialEq)]
pub(crate) struct Applied(BTreeMap<String, String>);

impl Applied {
    pub(crate) fn of(kind: &Kind, portable: &Value) -> Self {
        let templates = kind.pod_sets(portable).into_iter().map(|set| set.template.clone());
        let mut digests = BTreeMap::from([(TEMPLATES.into(), json::digest(&templates.collect()))]);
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
        let current = Applied::of(&origin.kind, &portable);
        // If the digests were removed there is no telling. Assume no edit rather than restart.
        let changed = Applied::on(copy).map_or_else(BTreeSet::new, |sent| {
            let paths = sent.0.keys().chain(current.0.keys());
            paths.filter(|path| sent.0.get(*path) != current.0.get(*path)).cloned().collect()
        });
        Self { origin, copy, portable, current, changed }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    pub(crate) fn has_same_templates(&self) -> bool {
        Applied::on(self.copy).is_some() && !self.changed.contains(TEMPLATES)
    }

    /// Whether a pod template has changed, and the copy's operator would not roll that out.
    pub(crate) fn need_restart(&self) -> bool {
        self.changed.contains(TEMPLATES) && !self.origin.kind.spec.follows_template_edits
    }

    /// The patch that brings the copy up to date, and restores any of our labels that it has lost.
    pub(crate) fn patch(
        &self,
        snapshot: &Snapshot,
        worker: &Worker,
        attempt: u32,
    ) -> Vec<PatchOperation> {
        let mut patch = Vec::new();
        if self.copy.object.metadata.labels.is_none() {
            patch.push(json::add("/metadata/labels", serde_json::Map::new()));
        }
        for (key, value) in build::marks(snapshot, attempt) {
            if json::label(&self.copy.object, key) != Some(&value) {
                patch.push(json::add(&json::child("/metadata/labels", key), value));
            }
        }
        if Applied::on(self.copy).as_ref() == Some(&self.current) {
            return patch;
        }
        let mut wanted = self.portable.clone();
        build::adapt(&mut wanted, snapshot, self.origin, worker, attempt);
        // The field that suspends the copy may lie inside one that has changed.
        if let Some(suspend) = &self.origin.kind.spec.suspend {
            json::set(&mut wanted, suspend, self.copy.is_suspended().into());
        }
        let is_leased =
            snapshot.open_attempt().is_some_and(|attempt| lease::applies(attempt, self.copy));
        let follows =
            |path: &&String| *path != TEMPLATES && !(is_leased && *path == deadline::PATH);
        for path in self.changed.iter().filter(follows) {
            match wanted.pointer(path) {
                Some(_) if path == deadline::PATH && self.origin.kind.is_job() => {
                    patch.extend(deadline::patch(snapshot, self.origin));
                }
                Some(value) => patch.push(json::add(path, value.clone())),
                // Removing a field that is not there is an error, and a webhook may have dropped it.
                None => patch.extend([json::add(path, ""), json::remove(path)]),
            }
        }
        patch.push(json::add(&annotation_path(keys::APPLIED), self.current.encode()));
        patch
    }
}
