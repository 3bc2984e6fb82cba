//! One origin's share of a worker: its copy and pods, the garbage collector and the kubelet.

use std::sync::Arc;

use jobferry_core::Occupant;
use serde_json::{Value, json};

use crate::{clock::time, store::Store, validation::is_finished};

#[derive(Clone, Copy)]
pub(crate) struct WorkerTraits {
    pub name: &'static str,
    /// How far its clock is ahead, in seconds.
    pub skew: i64,
    /// What a webhook makes of every pod's termination grace.
    pub grace: i64,
}

pub(crate) struct Worker {
    pub traits: WorkerTraits,
    pub copy: Store,
    pub pods: Vec<Pod>,
    pub pod_history: Vec<Vec<SeenPod>>,
    /// The pods that have failed by the job's own doing.
    pub own_failures: u64,
    pub started_at: i64,
    /// For a Pod origin.
    pub pods_started: usize,
    /// The copy's and the pods' versions that its operator has acted on.
    synced: (usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Running,
    Succeeded,
    Failed,
}

pub(crate) struct Pod {
    pub index: u64,
    pub attempt: u64,
    /// What its copy had counted when it was made.
    pub failures_before: u64,
    pub phase: Phase,
    pub deleted_at: Option<i64>,
    pub is_counted: bool,
    pub copy_uid: Value,
    object: Value,
    published: Option<(PodState, SeenPod)>,
}

/// Its phase, when it was deleted, and whether it has been counted.
type PodState = (Phase, Option<i64>, bool);

/// A pod as the controller's two watches keep it.
pub(crate) type SeenPod = Arc<(Arc<jobferry_core::Pod>, Option<Occupant>)>;

impl Worker {
    pub(crate) fn new(traits: WorkerTraits, origin: &str) -> Self {
        Self {
            traits,
            copy: Store::new(&format!("{origin}-{}", traits.name)),
            pods: Vec::new(),
            pod_history: vec![Vec::new()],
            own_failures: 0,
            started_at: 0,
            pods_started: 0,
            synced: (0, 0),
        }
    }

    /// What happens in time, however slow all else is: deadlines and grace periods.
    pub(crate) fn tick(&mut self, now: i64) {
        if self.is_past_deadline(now) && !is_finished(&self.copy.current["status"]) {
            self.synced = (0, 0);
            self.sync(now);
        }
        self.pods.retain(|pod| pod.deleted_at.is_none_or(|at| now < at + self.traits.grace));
        self.publish();
    }

    /// A running pod ends in `phase`, or a deleted one ends early. Returns the index that succeeded.
    pub(crate) fn end_pod(&mut self, choice: usize, phase: Phase) -> Option<u64> {
        let running: Vec<_> =
            (0..self.pods.len()).filter(|n| self.pods[*n].phase == Phase::Running).collect();
        let position = running[choice.checked_rem(running.len())?];
        let pod = &mut self.pods[position];
        let ended = pod.deleted_at.is_none().then_some(pod.index);
        pod.phase = phase;
        match ended {
            Some(_) => self.own_failures += u64::from(phase == Phase::Failed),
            None => drop(self.pods.remove(position)),
        }
        self.publish();
        ended.filter(|_| phase == Phase::Succeeded)
    }

    pub(crate) fn sync(&mut self, now: i64) {
        let versions = (self.copy.latest(), self.pod_history.len());
        if std::mem::replace(&mut self.synced, versions) == versions {
            return;
        }
        let copy = self.copy.current.clone();
        let is_deleting = copy["metadata"]["deletionTimestamp"].is_string();
        for pod in &mut self.pods {
            if is_deleting || pod.copy_uid != copy["metadata"]["uid"] {
                pod.deleted_at.get_or_insert(now);
            }
        }
        self.pods.retain(|pod| pod.deleted_at.is_none() || pod.phase == Phase::Running);
        if copy["kind"] == "Pod" {
            self.sync_pod(now);
        } else if is_deleting && self.pods.is_empty() {
            self.copy.put(Value::Null);
        } else if !is_deleting && !copy.is_null() && !is_finished(&copy["status"]) {
            let status = self.operate(&copy, now);
            let mut copy = copy;
            json_patch::merge(&mut copy["status"], &status);
            self.copy.put(copy);
        }
        self.publish();
    }

    pub(crate) fn create_pod(
        &mut self,
        copy: &Value,
        template: &Value,
        index: u64,
        failures_before: u64,
    ) {
        let (metadata, mut object) = (&copy["metadata"], template.clone());
        let uid =
            format!("{}-{index}-{}", metadata["uid"].as_str().unwrap(), self.pod_history.len());
        let owner = json!({ "apiVersion": copy["apiVersion"], "kind": copy["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true });
        let made = json!({
            "metadata": { "name": uid, "uid": uid, "namespace": metadata["namespace"], "ownerReferences": [owner], "annotations": null },
            "spec": { "nodeName": "node", "terminationGracePeriodSeconds": self.traits.grace },
        });
        json_patch::merge(&mut object, &made);
        self.pods.push(Pod {
            index,
            attempt: object["metadata"]["labels"]["jobferry.dev/attempt"]
                .as_str()
                .unwrap()
                .parse()
                .unwrap(),
            failures_before,
            phase: Phase::Running,
            deleted_at: None,
            is_counted: false,
            copy_uid: metadata["uid"].clone(),
            object,
            published: None,
        });
    }

    pub(crate) fn is_past_deadline(&self, now: i64) -> bool {
        let copy = &self.copy.current;
        let deadline = copy["spec"]["activeDeadlineSeconds"].as_i64();
        deadline.is_some_and(|seconds| now >= self.started_at + seconds)
            && copy["spec"]["suspend"] == false
            && copy["status"]["startTime"].is_string()
    }

    fn publish(&mut self) {
        let is_current =
            |pod: &Pod| pod.published.as_ref().is_some_and(|(state, _)| *state == pod.state());
        if !self.pods.iter().all(is_current)
            || self.pod_history.last().map(Vec::len) != Some(self.pods.len())
        {
            self.pod_history
                .push(self.pods.iter_mut().map(|pod| pod.as_seen(self.traits.name)).collect());
        }
    }
}

impl Pod {
    fn state(&self) -> PodState {
        (self.phase, self.deleted_at, self.is_counted)
    }

    fn as_seen(&mut self, worker: &str) -> SeenPod {
        if let Some((_, seen)) = self.published.as_ref().filter(|(state, _)| *state == self.state())
        {
            return seen.clone();
        }
        let (mut object, is_tracked) =
            (self.object.clone(), !self.is_counted && self.deleted_at.is_none());
        object["metadata"]["deletionTimestamp"] = self.deleted_at.map(time).into();
        object["metadata"]["finalizers"] =
            json!(is_tracked.then_some(["batch.kubernetes.io/job-tracking"]));
        object["status"] = json!({ "phase": format!("{:?}", self.phase) });
        let object = serde_json::from_value(object).unwrap();
        let occupant = (self.phase == Phase::Running).then(|| Occupant::trim(&object, "manager"));
        let seen = Arc::new((
            Arc::new(jobferry_core::Pod::trim(worker, &object).unwrap()),
            occupant.flatten(),
        ));
        self.published.insert((self.state(), seen)).1.clone()
    }
}
