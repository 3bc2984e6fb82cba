//! The copy: how it is made from its origin, and the states that it goes through.

mod applied;
pub(crate) mod build;
mod defaults;
pub(crate) mod dropped;
pub(crate) mod follow;
pub(crate) mod overrides;
pub(crate) mod trainjob;

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Outcome, keys};
use json_patch::PatchOperation;
use kube::ResourceExt;
use serde_json::Value;

use crate::{
    Installation, Kind, Object, Origin, Purpose, Request, Site, Snapshot, Step, Target,
    attempt::lease, json, kind::Ending,
};

/// A job on a worker that a jobferry has made.
#[derive(Clone, Debug)]
pub struct Copy {
    pub worker: String,
    pub kind: Arc<Kind>,
    pub object: Arc<Object>,
}

/// A copy's state only moves forward, and every patch tests it. So a release that arrives after
/// the stop, from a slow network or an ex-leader, is refused by the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Inert,
    Released,
    /// Suspended in place. It alone leads back, to `Released`.
    Paused,
    Stopped(Outcome),
}

impl State {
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
    pub fn new(worker: &str, kind: &Arc<Kind>, mut object: Object) -> Option<Self> {
        object.metadata.managed_fields = None;
        let is_child = object.owner_references().iter().any(|owner| owner.controller == Some(true));
        (!is_child).then(|| Self {
            worker: worker.into(),
            kind: kind.clone(),
            object: Arc::new(object),
        })
    }

    pub fn uid(&self) -> &str {
        json::uid(&self.object)
    }

    pub fn origin_uid(&self) -> Option<&str> {
        json::label(&self.object, keys::ORIGIN_UID)
    }

    /// False for another manager's, and for one from before this manager was restored.
    pub fn is_of(&self, installation: &Installation) -> bool {
        json::label(&self.object, keys::MANAGER_ID) == Some(&installation.manager_id)
            && json::annotation(&self.object, keys::MANAGER_UID)
                .is_none_or(|uid| uid == installation.cluster_uid)
    }

    /// False for a job that only has a copy's labels, and for a clone of a copy.
    pub fn is_genuine(&self) -> bool {
        match json::annotation(&self.object, keys::ORIGIN) {
            Some(made_under) => made_under == address(&self.object),
            // Copies that an earlier release made have no address.
            None => json::annotation(&self.object, keys::STATE).is_some(),
        }
    }

    pub fn target(&self) -> Target {
        Target::of(&self.kind.resource, &self.object.metadata)
    }

    pub(crate) fn attempt_number(&self) -> Option<u32> {
        json::label(&self.object, keys::ATTEMPT)?.parse().ok()
    }

    pub(crate) fn state(&self) -> State {
        State::decode(json::annotation(&self.object, keys::STATE).unwrap_or_default())
    }

    pub(crate) fn was_released(&self) -> bool {
        self.state() != State::Inert
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.kind.is_suspended(&self.object.data)
    }

    /// Whether its spec lets no pod run.
    pub(crate) fn is_shut(&self) -> bool {
        self.kind.is_shut(&self.object.data)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn status(&self) -> &Value {
        &self.object.data["status"]
    }

    pub(crate) fn condition_time(&self, kind: &str) -> Option<Timestamp> {
        json::condition(self.status(), kind)?["lastTransitionTime"].as_str()?.parse().ok()
    }

    /// Deleting a copy kills its pods, as does a lapsed lease. Failures from then on say nothing
    /// about the job.
    pub(crate) fn failures_count(&self, snapshot: &Snapshot) -> bool {
        let deleted = self.object.metadata.deletion_timestamp.as_ref();
        deleted.is_none_or(|deleted| self.condition_time("Failed").is_some_and(|at| at < deleted.0))
            && !lease::has_lapsed(snapshot, self)
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.kind.ending(&self.object.data).filter(|_| self.was_released())
    }

    /// The copy's ending, if it can be believed and answers what the origin now asks.
    pub(crate) fn result(&self, snapshot: &Snapshot) -> Option<Ending> {
        self.ending().filter(|ending| match ending {
            Ending::Succeeded => {
                !snapshot.origin.as_ref().is_some_and(|origin| self.is_outgrown_by(origin))
            }
            Ending::Failed => self.failures_count(snapshot),
        })
    }

    /// Whether the copy is completing an elastic Job that has since been scaled up.
    pub(crate) fn is_outgrown_by(&self, origin: &Origin) -> bool {
        let success = |status| json::condition(status, "SuccessCriteriaMet");
        success(self.status()).is_some_and(|success| success["reason"] != "SuccessPolicy")
            && success(origin.status()).is_none()
            && self.object.data["spec"]["completions"].as_u64()
                < origin.spec()["completions"].as_u64()
    }

    pub(crate) fn step(&self, purpose: Purpose, request: Request) -> Step {
        let step = Step::new(purpose, Site::Worker(self.worker.clone()), self.target(), request);
        Step { basis: json::version(&self.object).into(), ..step }
    }

    /// Prefixes `changes` with the test that this is still the same copy, in the same state.
    pub(crate) fn guarded(&self, changes: Vec<PatchOperation>) -> Vec<PatchOperation> {
        let mut patch = vec![json::test("/metadata/uid", self.uid())];
        match json::annotation(&self.object, keys::STATE) {
            Some(state) => patch.push(json::test(&annotation_path(keys::STATE), state)),
            None if self.object.metadata.annotations.is_none() => {
                patch.push(json::add("/metadata/annotations", serde_json::Map::new()));
            }
            None => {}
        }
        patch.extend(changes);
        patch
    }

    /// Moves the copy to `state`, making `changes` in the same write.
    pub(crate) fn advance(
        &self,
        purpose: Purpose,
        state: State,
        mut changes: Vec<PatchOperation>,
    ) -> Step {
        changes.push(json::add(&annotation_path(keys::STATE), state.encode()));
        self.step(purpose, Request::Patch(self.guarded(changes)))
    }
}

fn address(job: &Object) -> String {
    format!("{}/{}", job.namespace().unwrap_or_default(), job.name_any())
}

pub(crate) fn annotation_path(key: &str) -> String {
    json::child("/metadata/annotations", key)
}
