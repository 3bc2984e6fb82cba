//! A kind of job is a description: where its fields are, and what its status means.

mod check;
mod jobset;
mod pod_sets;
#[cfg(test)]
mod tests;

pub use check::check_kind;
use jobferry_api::{JobKindSpec, Sign};
use kube::core::{ApiResource, GroupVersionKind};
pub(crate) use pod_sets::PodSet;
use serde_json::Value;

use crate::json;

#[derive(Debug, PartialEq)]
pub struct Kind {
    pub resource: ApiResource,
    pub(crate) spec: JobKindSpec,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
}

impl Kind {
    pub fn new(spec: JobKindSpec) -> Self {
        let kind = GroupVersionKind::gvk(&spec.group, &spec.version, &spec.kind);
        Self { resource: ApiResource::from_gvk_with_plural(&kind, &spec.resource), spec }
    }

    pub fn builtin() -> Result<Vec<Self>, String> {
        let specs: Vec<_> =
            serde_saphyr::from_str(include_str!("builtin.yaml")).map_err(|e| e.to_string())?;
        Ok(specs.into_iter().map(Self::new).collect())
    }

    /// Only a Job's progress can move with it. The other kinds are suspended in place.
    pub fn is_job(&self) -> bool {
        self.resource.group == "batch"
    }

    /// The field that lets a copy run or keeps it from running, and the value for either.
    pub(crate) fn gate(&self, origin: &Value, open: bool) -> (&str, Value) {
        match (&self.spec.suspend, self.spec.replicas.as_deref().unwrap_or_default()) {
            (Some(suspend), _) => (suspend, (!open).into()),
            (None, replicas) if open => {
                (replicas, origin.pointer(replicas).cloned().unwrap_or(1.into()))
            }
            (None, replicas) => (replicas, 0.into()),
        }
    }

    pub(crate) fn is_shut(&self, object: &Value) -> bool {
        let (path, shut) = self.gate(object, false);
        object.pointer(path) == Some(&shut)
    }

    pub(crate) fn is_suspended(&self, object: &Value) -> bool {
        self.spec.suspend.is_some() && self.is_shut(object)
    }

    pub(crate) fn shows_suspended(&self, object: &Value) -> bool {
        shows(&self.spec.suspended, object)
    }

    pub(crate) fn can_end(&self) -> bool {
        !self.spec.succeeded.is_empty()
    }

    pub(crate) fn ending(&self, object: &Value) -> Option<Ending> {
        let failed = shows(&self.spec.failed, object).then_some(Ending::Failed);
        failed.or(shows(&self.spec.succeeded, object).then_some(Ending::Succeeded))
    }

    /// What to change in an origin that cannot be run as it is.
    pub(crate) fn unmet_requirement(&self, origin: &Value) -> Option<String> {
        let unmet = self.spec.requirements.iter().find(|r| text_at(origin, &r.path) != r.value)?;
        let (field, because) = (unmet.path[1..].replace('/', "."), &unmet.because);
        Some(match &unmet.value {
            Some(value) => format!("Set {field} to {value}: {because}."),
            None => format!("Remove {field}: {because}."),
        })
    }
}

fn shows(signs: &[Sign], object: &Value) -> bool {
    signs.iter().any(|sign| match (&sign.condition, &sign.path) {
        (Some(condition), _) => json::condition(&object["status"], condition).is_some(),
        (None, Some(path)) => sign.value.is_some() && text_at(object, path) == sign.value,
        (None, None) => false,
    })
}

fn text_at(object: &Value, path: &str) -> Option<String> {
    match object.pointer(path)? {
        Value::Null => None,
        Value::Object(fields) if fields.is_empty() => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
