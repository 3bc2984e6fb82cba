//! A kind of job is a description: where its fields are, and what its status means.

mod appwrapper;
pub(crate) mod check;
mod jobset;
mod pod_names;
mod pod_sets;
#[cfg(test)]
mod tests;

use jobferry_api::{JobKindSpec, Requirement, Sign, keys};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

pub(crate) use self::pod_names::PodIdentity;
pub(crate) use self::pod_sets::PodSet;
use crate::util::json;

#[derive(Debug, PartialEq)]
pub struct Kind {
    pub resource: ApiResource,
    pub(crate) spec: JobKindSpec,
    is_builtin: bool,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
}

impl Ending {
    /// A Job's condition that announces the ending, and the one that makes it final.
    pub(crate) fn conditions(self) -> (&'static str, &'static str) {
        match self {
            Self::Succeeded => ("SuccessCriteriaMet", "Complete"),
            Self::Failed => ("FailureTarget", "Failed"),
        }
    }

    /// The ending that a Job's status has announced. It can never be taken back.
    pub(crate) fn announced_in(status: &Value) -> Option<Self> {
        let endings = [Self::Succeeded, Self::Failed];
        endings.into_iter().find(|ending| json::condition(status, ending.conditions().0).is_some())
    }
}

impl Kind {
    pub fn new(spec: JobKindSpec) -> Self {
        let kind = GroupVersionKind::gvk(&spec.group, &spec.version, &spec.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &spec.resource);
        Self { resource, spec, is_builtin: false }
    }

    pub fn builtin() -> Result<Vec<Self>, String> {
        let specs: Vec<_> =
            serde_saphyr::from_str(include_str!("builtin.yaml")).map_err(|e| e.to_string())?;
        Ok(specs.into_iter().map(|spec| Self { is_builtin: true, ..Self::new(spec) }).collect())
    }

    /// Only a Job's progress can move with it. The other kinds are suspended in place.
    pub fn is_job(&self) -> bool {
        self.resource.group == "batch"
    }

    /// A Pod runs once, in one place. It is its own pod template, and its copy is its only pod.
    pub fn is_pod(&self) -> bool {
        self.resource.group.is_empty()
    }

    /// The field selector that finds all its origins, where there is one.
    pub fn origin_fields(&self) -> Option<String> {
        self.is_pod().then(|| format!("spec.schedulerName={}", keys::SCHEDULER))
    }

    /// The label selector that finds every manager's copies.
    pub fn copy_labels(&self) -> String {
        let of_pods =
            format!("{},{}={}", keys::MANAGER_ID, keys::POD_SET, pod_sets::pod_set_id(""));
        if self.is_pod() { of_pods } else { keys::MANAGER_ID.into() }
    }

    /// The label selector that finds the pods that every manager's copies have made.
    pub fn made_pod_labels() -> String {
        format!("{},{}!={}", keys::MANAGER_ID, keys::POD_SET, pod_sets::pod_set_id(""))
    }

    pub(crate) fn wraps_other_kinds(&self) -> bool {
        self.resource.kind == "AppWrapper"
    }

    /// Whether the shipped role can read all that stands between such a job and its pods.
    pub(crate) fn has_readable_owners(&self) -> bool {
        self.is_builtin && !self.wraps_other_kinds()
    }

    /// Whether a worker may have a CRD that is too old to have the field that keeps a copy inert.
    pub(crate) fn may_lack_suspend(&self) -> bool {
        self.resource.kind == "RayService"
    }

    /// The field that lets a copy run or keeps it from running, and the value for either.
    pub(crate) fn gate(&self, replicas: Option<u64>, open: bool) -> (&str, Value) {
        match (&self.spec.suspend, self.spec.replicas.as_deref().unwrap_or_default()) {
            (Some(gates), _) if self.is_pod() => {
                (gates, Value::from_iter((!open).then(|| json!({ "name": keys::INERT_GATE }))))
            }
            (Some(suspend), _) => (suspend, (!open).into()),
            (None, path) => (path, if open { replicas.unwrap_or(1) } else { 0 }.into()),
        }
    }

    /// The merge patch that suspends or resumes such a job, if the kind has a field for that.
    pub fn suspension(&self, is_suspended: bool) -> Option<Value> {
        let (mut patch, path) = (json!({}), self.spec.suspend.as_ref().filter(|_| !self.is_pod())?);
        json::set(&mut patch, path, is_suspended.into());
        Some(patch)
    }

    pub(crate) fn shows_suspended(&self, object: &Value) -> bool {
        let is_denied = |sign: &Sign| {
            let mut conditions = json::items(&object["status"]["conditions"]).iter();
            conditions
                .any(|c| c["type"].as_str() == sign.condition.as_deref() && c["status"] == "False")
        };
        let signs = &self.spec.suspended;
        shows(&signs[..signs.iter().position(is_denied).unwrap_or(signs.len())], object)
    }

    /// Removes the fields that still say "suspended" in a job that no longer is.
    pub(crate) fn drop_signs_of_suspension(&self, object: &mut Value) {
        for sign in &self.spec.suspended {
            if let Some(path) =
                sign.path.as_ref().filter(|path| text_at(object, path) == sign.value)
            {
                json::unset(object, path);
            }
        }
    }

    /// Whether its pod templates are in a runtime on the worker, and the job only patches them.
    pub(crate) fn has_runtime(&self) -> bool {
        self.resource.kind == "TrainJob"
    }

    pub(crate) fn can_end(&self) -> bool {
        !self.spec.succeeded.is_empty()
    }

    pub(crate) fn ending(&self, object: &Value) -> Option<Ending> {
        let failed = shows(&self.spec.failed, object).then_some(Ending::Failed);
        failed.or(shows(&self.spec.succeeded, object).then_some(Ending::Succeeded))
    }

    /// The first requirement that keeps an origin from being run as it is.
    pub(crate) fn unmet_requirement(&self, origin: &Value) -> Option<&Requirement> {
        self.spec.requirements.iter().find(|Requirement { path, value, not, .. }| match not {
            Some(_) => text_at(origin, path) == *not,
            None => text_at(origin, path) != *value,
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
    match json::at(object, path)? {
        Value::Null => None,
        Value::Object(fields) if fields.is_empty() => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
