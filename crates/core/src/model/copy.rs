//! A copy: a job on a worker that a jobferry has made.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{FormerOwner, Outcome, keys};
use serde_json::Map;

use super::checkpoints::Stamp;
use super::{manager::Installation, origin::Origin, pod::Owner, spec::JobSpec, status::JobStatus};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::kind::{Ending, Kind};
use crate::util::{Object, Patch, json};

#[derive(Clone, Debug)]
pub struct Copy {
    pub worker: String,
    pub kind: Arc<Kind>,
    /// It is parsed once, so a changed object needs a new `Copy`.
    pub object: Arc<Object>,
    pub(crate) state: CopyState,
    pub(crate) attempt_number: Option<u32>,
    deleted_at: Option<Timestamp>,
    pub(crate) spec: Arc<JobSpec>,
    pub(crate) status: Arc<JobStatus>,
}

/// A copy's state only moves forward, and every patch tests it. So a release that arrives after
/// the stop, from a slow network or an ex-leader, is refused by the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyState {
    Inert,
    Released,
    /// Suspended in place. It alone leads back, to `Released`.
    Paused,
    Stopped(Outcome),
}

impl CopyState {
    pub(crate) fn encode(self) -> String {
        match self {
            Self::Inert => "Inert".into(),
            Self::Released => "Released".into(),
            Self::Paused => "Paused".into(),
            Self::Stopped(cause) => format!("Stopped/{cause}"),
        }
    }

    /// A copy whose annotation was tampered with must be assumed to run.
    fn decode(text: &str) -> Self {
        match text.strip_prefix("Stopped/") {
            Some(cause) => Self::Stopped(Outcome::parse(cause).unwrap_or(Outcome::Edited)),
            None if text == "Inert" => Self::Inert,
            None if text == "Paused" => Self::Paused,
            None => Self::Released,
        }
    }
}

impl Copy {
    /// `None` for an object that an operator made for a copy, and gave the copy's labels.
    pub fn new(worker: &str, kind: &Arc<Kind>, object: Object) -> Option<Self> {
        Some(Self::parse(worker, kind, unless_operators(kind, object)?))
    }

    /// Likewise, for a later version. Most have the same spec, which is not read again.
    pub fn next_version(&self, object: Object) -> Option<Self> {
        let Self { worker, kind, .. } = self;
        let object = unless_operators(kind, object)?;
        Some(match object.data["spec"] == self.object.data["spec"] {
            true => Self::with_spec(worker, kind, self.spec.clone(), object),
            false => Self::parse(worker, kind, object),
        })
    }

    /// For an object that is known to be a copy.
    pub fn parse(worker: &str, kind: &Arc<Kind>, object: Arc<Object>) -> Self {
        Self::with_spec(worker, kind, JobSpec::parse(kind, &object).into(), object)
    }

    fn with_spec(worker: &str, kind: &Arc<Kind>, spec: Arc<JobSpec>, object: Arc<Object>) -> Self {
        Self {
            worker: worker.into(),
            kind: kind.clone(),
            state: CopyState::decode(json::annotation(&object, keys::STATE).unwrap_or_default()),
            attempt_number: json::label(&object, keys::ATTEMPT).and_then(|text| text.parse().ok()),
            deleted_at: object.metadata.deletion_timestamp.as_ref().map(|time| time.0),
            spec,
            status: JobStatus::parse(kind, &object).into(),
            object,
        }
    }

    pub fn uid(&self) -> &str {
        json::uid(&self.object)
    }

    pub fn origin_uid(&self) -> Option<&str> {
        json::label(&self.object, keys::ORIGIN_UID)
    }

    /// False for another manager's, and for one from before this manager was restored.
    pub fn is_of(&self, installation: &Installation) -> bool {
        installation.has_marked(&self.object)
            && json::annotation(&self.object, keys::MANAGER_UID)
                .is_none_or(|uid| uid == installation.cluster_uid)
    }

    /// Whether its marks name another manager or origin. One that has only lost them is still ours.
    pub(crate) fn is_marked_for_other(
        &self,
        installation: &Installation,
        origin_uid: &str,
    ) -> bool {
        let differs =
            |mark: Option<&str>, ours: &str| mark.is_some_and(|it| !it.is_empty() && it != ours);
        differs(json::label(&self.object, keys::MANAGER_ID), &installation.manager_id)
            || differs(json::annotation(&self.object, keys::MANAGER_UID), &installation.cluster_uid)
            || differs(self.origin_uid(), origin_uid) && !self.former_owners().is_empty()
    }

    /// As its marks have it.
    pub fn owner(&self) -> FormerOwner {
        let text = |mark: Option<&str>| mark.unwrap_or_default().into();
        FormerOwner {
            manager_id: text(json::label(&self.object, keys::MANAGER_ID)),
            manager_uid: text(json::annotation(&self.object, keys::MANAGER_UID)),
            origin_uid: text(self.origin_uid()),
        }
    }

    pub(crate) fn former_owners(&self) -> Vec<FormerOwner> {
        let text = json::annotation(&self.object, keys::ADOPTED_FROM);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// `None` on a copy that an earlier release made.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        Stamp::on(&self.object)
    }

    /// Whether it was released for edits that the origin does not have, as after a restore.
    pub(crate) fn is_ahead_of(&self, origin: &Origin) -> bool {
        let released_for = json::annotation(&self.object, keys::GENERATION);
        released_for.and_then(|text| text.parse().ok())
            > Some(origin.object.metadata.generation.unwrap_or(0))
    }

    /// False for a job that only has a copy's labels, and for a clone of a copy.
    pub fn is_genuine(&self) -> bool {
        match json::annotation(&self.object, keys::ORIGIN) {
            Some(made_under) => made_under == json::address(&self.object),
            // Copies that an earlier release made have no address.
            None => json::annotation(&self.object, keys::STATE).is_some(),
        }
    }

    pub fn target(&self) -> Target {
        Target::of(&self.kind.resource, &self.object.metadata)
    }

    /// In any version of its kind.
    pub(crate) fn is_at(&self, Target { resource, namespace, name }: &Target) -> bool {
        (&self.kind.resource.kind, &self.object.metadata.namespace, json::name(&self.object))
            == (&resource.kind, namespace, name)
    }

    pub(crate) fn was_released(&self) -> bool {
        self.state != CopyState::Inert
    }

    pub(crate) fn deleted_at(&self) -> Option<Timestamp> {
        self.deleted_at
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.deleted_at().is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.ending().is_some()
    }

    /// Whether it has been released, and has neither ended nor been stopped for good.
    pub(crate) fn is_live(&self) -> bool {
        matches!(self.state, CopyState::Released | CopyState::Paused) && self.ending().is_none()
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.status.ending.filter(|_| self.was_released())
    }

    /// Whether it is a Pod's, and has ended by itself. One that is told to stop may exit with 0 too.
    pub fn is_finished_pod(&self) -> bool {
        self.kind.is_pod() && self.ending().is_some() && !self.is_deleting()
    }

    /// Deletes a Pod's copy with this grace period or else its own, unless it has no more left.
    pub(crate) fn terminate(&self, grace_seconds: Option<i64>) -> Option<Step> {
        let grace_seconds = grace_seconds.unwrap_or(self.spec.grace_seconds());
        let given = self.object.metadata.deletion_grace_period_seconds;
        let request = Request::DeletePod { uid: self.uid().into(), grace_seconds };
        given
            .is_none_or(|given| given > grace_seconds)
            .then(|| self.step(Purpose::StopCopy, request))
    }

    /// Whether the copy is completing an elastic Job that has since been scaled up.
    pub(crate) fn is_outgrown_by(&self, origin: &Origin) -> bool {
        let success = self.status.conditions.when_true("SuccessCriteriaMet");
        success.is_some_and(|success| success.reason.as_deref() != Some("SuccessPolicy"))
            && origin.status.announced != Some(Ending::Succeeded)
            && self.spec.completions < origin.spec.completions
    }

    /// A write to the copy.
    pub(crate) fn step(&self, purpose: Purpose, request: Request) -> Step {
        let step = Step::new(purpose, Site::Worker(self.worker.clone()), self.target(), request);
        Step { basis: json::version(&self.object).into(), ..step }
    }

    /// Prefixes `changes` with the test that this is still the same copy, in the same state, and
    /// that no one has adopted it.
    pub(crate) fn guarded(&self, changes: Patch) -> Patch {
        let mut patch = vec![json::test("/metadata/uid", self.uid())];
        match json::annotation(&self.object, keys::STATE) {
            Some(state) => patch.push(json::test(&json::annotation_path(keys::STATE), state)),
            None if self.object.metadata.annotations.is_none() => {
                patch.push(json::add("/metadata/annotations", Map::new()));
            }
            None => {}
        }
        let marks = [
            (json::label_path(keys::MANAGER_ID), json::label(&self.object, keys::MANAGER_ID)),
            (json::label_path(keys::ORIGIN_UID), self.origin_uid()),
        ];
        patch.extend(marks.iter().filter_map(|(path, mark)| Some(json::test(path, (*mark)?))));
        patch.extend(changes);
        patch
    }

    /// Moves the copy to `state`, making `changes` in the same write.
    pub(crate) fn advance(&self, state: CopyState, mut changes: Patch) -> Step {
        let is_release = state == CopyState::Released;
        let purpose = if is_release { Purpose::ReleaseCopy } else { Purpose::StopCopy };
        changes.push(json::add(&json::annotation_path(keys::STATE), state.encode()));
        self.step(purpose, Request::Patch(self.guarded(changes)))
    }
}

fn unless_operators(kind: &Kind, mut object: Object) -> Option<Arc<Object>> {
    object.metadata.managed_fields = None;
    // A controller on the worker may adopt a Pod's copy by its labels.
    (kind.is_pod() || Owner::of(&object).is_none()).then(|| object.into())
}
