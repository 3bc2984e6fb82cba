//! An origin: a job in the manager. It is one until it is deleted, or if it is a bound Pod, until it
//! is gone.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use jobferry_api::{Requirement, keys};
use serde_json::Value;

use super::{references, references::Reference, spec::JobSpec, status::JobStatus};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::kind::Kind;
use crate::util::{Object, json};

/// The name under which API servers record our writes. They take it from the user agent.
const FIELD_MANAGER: &str = "jobferry";
/// What the controller reads in place of a value that it cannot parse.
pub const UNREADABLE: &str = "jobferry.dev/unreadable";

#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Arc<Kind>,
    /// It is parsed once, so a changed object needs a new `Origin`.
    pub object: Arc<Object>,
    /// Who else writes the status. Some operators have no `managedBy`, and some ignore it.
    pub local_operator: Option<String>,
    /// The fields that each writer has set, as in `managedFields`. Only a live read has them.
    pub(crate) written_fields: Vec<Value>,
    pub(crate) target: Arc<Target>,
    pub(crate) spec: Arc<JobSpec>,
    pub(crate) status: Arc<JobStatus>,
    pub(crate) references: Arc<[Reference]>,
    /// `None` if a part of the spec could not be read.
    pub(crate) spec_bytes: Option<usize>,
    pub(crate) unmet_requirement: Option<Box<Requirement>>,
    pub(crate) is_managed_by_multikueue: bool,
    /// A fingerprint of what its copy should record of it, once a decision has needed that. It is
    /// dear to make, so a cache keeps it when it keeps only the object's text.
    pub applied: Arc<OnceLock<u64>>,
}

impl Origin {
    pub fn new(kind: &Arc<Kind>, object: Object) -> Option<Self> {
        Self::if_living(kind, object, None)
    }

    /// Spends no time on a job that is someone else's.
    pub fn if_opted_in(kind: &Arc<Kind>, object: Object) -> Option<Self> {
        opts_in(kind, &object).then(|| Self::new(kind, object))?
    }

    /// Likewise, for a later version. Most differ only in their status, and only that is read again.
    pub fn next_version(&self, object: Object) -> Option<Self> {
        opts_in(&self.kind, &object).then(|| Self::if_living(&self.kind, object, Some(self)))?
    }

    fn if_living(kind: &Arc<Kind>, mut object: Object, earlier: Option<&Self>) -> Option<Self> {
        let writers = object.metadata.managed_fields.take().unwrap_or_default().into_iter();
        let (of_status, of_spec): (Vec<_>, Vec<_>) =
            writers.partition(|writer| writer.subresource.as_deref() == Some("status"));
        // Kueue writes the status of jobs that it does not run.
        let local_operator = (of_status.into_iter().filter_map(|writer| writer.manager))
            .find(|writer| writer != FIELD_MANAGER && !writer.contains("kueue"))
            .filter(|_| !kind.is_job() && !kind.is_pod());
        let written_fields = of_spec.into_iter().filter_map(|w| Some(w.fields_v1?.0)).collect();
        let awaits_our_kubelet = kind.is_pod() && object.data["spec"]["nodeName"] == keys::NODE;
        let is_living = object.metadata.deletion_timestamp.is_none() || awaits_our_kubelet;
        let object: Arc<Object> = is_living.then(|| object.into())?;
        let parsed = match earlier.filter(|it| it.asks_the_same_as(&object)) {
            Some(earlier) => Self {
                status: JobStatus::parse(kind, &object).into(),
                unmet_requirement: unmet_requirement(kind, &object),
                object,
                ..earlier.clone()
            },
            None => Self::parse(kind, object),
        };
        Some(Self { local_operator, written_fields, ..parsed })
    }

    /// Leaves out what `managedFields` tells.
    pub fn parse(kind: &Arc<Kind>, object: Arc<Object>) -> Self {
        let spec_text = json::text(&object.data["spec"]);
        Self {
            kind: kind.clone(),
            local_operator: None,
            written_fields: Vec::new(),
            applied: Arc::default(),
            target: Target::of(&kind.resource, &object.metadata).into(),
            spec: JobSpec::parse(kind, &object).into(),
            status: JobStatus::parse(kind, &object).into(),
            references: references::of(kind, &object.data),
            spec_bytes: (!spec_text.contains(UNREADABLE)).then_some(spec_text.len()),
            unmet_requirement: unmet_requirement(kind, &object),
            is_managed_by_multikueue: managed_by(kind, &object) == Some(keys::MULTIKUEUE),
            object,
        }
    }

    /// Whether it is the [next version](Self::next_version) of `earlier`, and all that has changed is
    /// how far it has got.
    pub fn has_only_progressed_since(&self, earlier: &Self) -> bool {
        let [now, then] =
            [self, earlier].map(|it| (it.has_ended(), it.is_deleting(), &it.local_operator));
        now == then && Arc::ptr_eq(&self.spec, &earlier.spec)
    }

    fn asks_the_same_as(&self, other: &Object) -> bool {
        let [own, other] = [&*self.object, other]
            .map(|it| (&it.metadata.labels, &it.metadata.annotations, &it.data["spec"]));
        own == other
    }

    pub fn opts_in(&self) -> bool {
        opts_in(&self.kind, &self.object)
    }

    pub fn uid(&self) -> &str {
        json::uid(&self.object)
    }

    pub fn name(&self) -> &str {
        json::name(&self.object)
    }

    pub fn namespace(&self) -> &str {
        json::namespace(&self.object)
    }

    pub fn pool(&self) -> &str {
        json::label(&self.object, keys::POOL).unwrap_or(keys::DEFAULT_POOL)
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.is_suspended
    }

    /// The origin's address in the manager, which is also its copy's address on a worker.
    pub fn target(&self) -> Target {
        Target::clone(&self.target)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        json::annotation(&self.object, key)
    }

    pub(crate) fn created_at(&self) -> Option<Timestamp> {
        self.object.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    /// When we last saw it suspended or resumed.
    pub(crate) fn resumed_at(&self) -> Option<Timestamp> {
        self.status.conditions.0.iter().find(|c| c.r#type == "Suspended")?.last_transition_time
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.status.ending.is_some()
    }

    /// Whether it is a Pod on the virtual Node. It may have run, so it gets no further attempt.
    pub(crate) fn is_bound(&self) -> bool {
        self.spec.node.is_some()
    }

    /// A pod is bound only once, which makes its binding a lock that nothing can undo.
    pub(crate) fn is_bound_for(&self, copy_uid: &str) -> bool {
        self.is_bound() && self.annotation(keys::COPY_UID) == Some(copy_uid)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    /// The grace period of its deletion, unless that was forced.
    pub(crate) fn deletion_grace(&self) -> Option<i64> {
        self.object.metadata.deletion_grace_period_seconds.filter(|seconds| *seconds > 0)
    }

    pub(crate) fn controller_uid(&self) -> Option<&str> {
        let mut owners = self.object.metadata.owner_references.iter().flatten();
        Some(&owners.find(|owner| owner.controller == Some(true))?.uid)
    }

    /// A write to the origin.
    pub(crate) fn step(&self, purpose: Purpose, request: Request) -> Step {
        Step::new(purpose, Site::Manager, self.target(), request)
    }
}

fn opts_in(kind: &Kind, job: &Object) -> bool {
    let names_pool = json::label(job, keys::POOL).is_some();
    match managed_by(kind, job) {
        // On any other node, a kubelet runs it.
        scheduler if kind.is_pod() => {
            let node = job.data["spec"]["nodeName"].as_str();
            scheduler == Some(keys::SCHEDULER) && node.is_none_or(|node| node == keys::NODE)
        }
        Some(keys::CONTROLLER) => true,
        Some(keys::MULTIKUEUE) => names_pool,
        _ => names_pool && kind.spec.managed_by.is_none(),
    }
}

fn unmet_requirement(kind: &Kind, job: &Object) -> Option<Box<Requirement>> {
    kind.unmet_requirement(&job.data).cloned().map(Box::new)
}

fn managed_by<'a>(kind: &Kind, job: &'a Object) -> Option<&'a str> {
    json::at(&job.data, kind.spec.managed_by.as_ref()?)?.as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::*;

    #[test]
    fn new_counts_are_only_progress_and_an_edit_or_a_result_is_more() {
        let origin = |patch| {
            let opted_in = json!({ "spec": { "managedBy": keys::CONTROLLER } });
            World::job().origin(merged(opted_in, patch)).snapshot.origin.unwrap()
        };
        let earlier = origin(json!({}));
        for (change, is_progress) in [
            (json!({ "status": { "active": 2 } }), true),
            (json!({ "status": { "conditions": conditions(&["Complete"]) } }), false),
            (json!({ "spec": { "suspend": true } }), false),
            (json!({ "metadata": { "labels": { "new": "label" } } }), false),
        ] {
            let parsed_anew = origin(change);
            let next = earlier.next_version(Object::clone(&parsed_anew.object)).unwrap();
            assert_eq!(format!("{next:?}"), format!("{parsed_anew:?}"));
            assert_eq!(next.has_only_progressed_since(&earlier), is_progress);
        }
    }
}
