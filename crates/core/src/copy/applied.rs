//! What a copy remembers of its origin as that was last sent: digests, and no values.

use std::collections::{BTreeMap, BTreeSet};

use jobferry_api::keys;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kind::Kind;
use crate::model::{Copy, Origin};
use crate::util::json;

pub(super) const TEMPLATES: &str = "templates";

/// An object's annotations may take 256 KiB, and most of that is the user's.
const MOST_BYTES: usize = 32_000;

/// A digest of each label, annotation and top-level field of `spec`, by path, and one of all the
/// pod templates.
#[derive(Debug, PartialEq)]
pub(super) struct Applied(pub BTreeMap<String, String>);

impl Applied {
    pub(super) fn of<'a>(kind: &Kind, portable: &'a Value) -> Self {
        let read = |template: &'a Value| if kind.is_pod() { &template["spec"] } else { template };
        let templates = kind.pod_sets(portable, read).into_iter().map(|set| set.template);
        let mut digests =
            BTreeMap::from([(TEMPLATES.into(), json::digest(&Vec::from_iter(templates)))]);
        for parent in ["/spec", "/metadata/labels", "/metadata/annotations"] {
            let fields = json::at(portable, parent).and_then(Value::as_object);
            for (key, value) in fields.into_iter().flatten() {
                digests.insert(json::child(parent, key), json::digest(value));
            }
        }
        Self(digests)
    }

    /// The annotation that a copy has if it is up to date.
    pub(super) fn encoded(origin: &Origin, portable: &Value) -> String {
        let encoded = Self::of(&origin.kind, portable).encode();
        origin.applied.get_or_init(|| json::fingerprint(&encoded));
        encoded
    }

    /// Whether `copy` has that annotation.
    pub(super) fn is_current<'a>(
        origin: &Origin,
        copy: &Copy,
        portable: impl FnOnce() -> &'a Value,
    ) -> bool {
        let of_origin = || json::fingerprint(&Self::of(&origin.kind, portable()).encode());
        json::annotation(&copy.object, keys::APPLIED).is_some_and(|recorded| {
            json::fingerprint(&recorded) == *origin.applied.get_or_init(of_origin)
        })
    }

    pub(super) fn on(copy: &Copy) -> Option<Self> {
        serde_json::from_str(json::annotation(&copy.object, keys::APPLIED)?).ok().map(Self)
    }

    pub(super) fn encode(&self) -> String {
        serde_json::to_string(&self.0).unwrap_or_default()
    }

    pub(super) fn differences(&self, other: &Self) -> BTreeSet<String> {
        let paths = self.0.keys().chain(other.0.keys());
        paths.filter(|path| self.0.get(*path) != other.0.get(*path)).cloned().collect()
    }
}

/// For the kinds whose pod templates are edited in place, where one value must be told from the next.
#[derive(Deserialize, Serialize)]
pub(super) struct AppliedSpec {
    pub generation: Option<i64>,
    /// The spec's tree, with a digest for each value. In a large spec, one stands for a whole branch.
    pub digests: Value,
}

impl AppliedSpec {
    pub(super) fn of(origin: &Origin, portable: &Value) -> Option<Self> {
        let depths = [32, 11, 9, 7, 5, 3, 0].into_iter().filter(|_| !origin.kind.is_job());
        let mut trees = depths.map(|depth| digests(&portable["spec"], depth));
        let digests = trees.find(|tree| tree.to_string().len() <= MOST_BYTES)?;
        Some(Self { generation: origin.object.metadata.generation, digests })
    }

    pub(super) fn on(copy: &Copy) -> Option<Self> {
        serde_json::from_str(json::annotation(&copy.object, keys::APPLIED_SPEC)?).ok()
    }

    pub(super) fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

fn digests(value: &Value, depth: u32) -> Value {
    match value {
        Value::Object(fields) if depth > 0 => {
            fields.iter().map(|(key, field)| (key, digests(field, depth - 1))).collect()
        }
        Value::Array(items) if depth > 0 && items.iter().all(Value::is_object) => {
            items.iter().map(|item| digests(item, depth - 1)).collect()
        }
        other => json::digest(other).into(),
    }
}

/// Whether `value` is what `digests` was made from.
pub(super) fn is_unchanged(digests: &Value, value: &Value) -> bool {
    match (digests, value) {
        (Value::Object(known), Value::Object(fields)) => {
            known.len() == fields.len()
                && known.iter().all(|(key, known)| {
                    fields.get(key).is_some_and(|field| is_unchanged(known, field))
                })
        }
        (Value::Array(known), Value::Array(items)) => {
            known.len() == items.len()
                && known.iter().zip(items).all(|(k, item)| is_unchanged(k, item))
        }
        _ => digests.as_str() == Some(&json::digest(value)),
    }
}
