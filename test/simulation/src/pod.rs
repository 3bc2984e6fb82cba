//! A Pod origin: what users do to it, its worker's kubelet, and what must hold of it.

use fastrand::Rng;
use jobferry_core::Request;
use serde_json::{Value, json};

use crate::{
    job::Job,
    validation::{holds, is_finished},
    worker::{Phase, Worker},
};

pub(crate) fn spec(container: &Value, is_gated: bool) -> Value {
    let gates = Value::from_iter(is_gated.then(|| json!({ "name": "example.com/quota" })));
    json!({ "schedulerName": "jobferry", "containers": [container], "schedulingGates": gates })
}

pub(crate) fn is_deleting(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub(crate) fn is_gated(pod: &Value) -> bool {
    pod["spec"]["schedulingGates"][0].is_object()
}

impl Worker {
    /// Starts the copy, and reports on its container.
    pub(crate) fn sync_pod(&mut self, now: i64) {
        let copy = self.copy.current.clone();
        let own = self.pods.iter().find(|pod| pod.copy_uid == copy["metadata"]["uid"]);
        let phase = match own.map(|pod| pod.phase) {
            _ if copy.is_null() || is_gated(&copy) => return,
            _ if is_finished(&copy["status"]) && is_deleting(&copy) => {
                return self.copy.put(Value::Null);
            }
            Some(phase) => phase,
            // It was told to stop. Some programs then exit with 0.
            None if copy["status"]["phase"] == "Running" => {
                [Phase::Succeeded, Phase::Failed][now as usize % 2]
            }
            None => {
                let template = json!({ "metadata": { "labels": copy["metadata"]["labels"] }, "spec": copy["spec"] });
                self.create_pod(&copy, &template, 0, 0);
                self.pods_started += 1;
                Phase::Running
            }
        };
        self.copy.merge(
            &json!({ "spec": { "nodeName": "node" }, "status": { "phase": format!("{phase:?}") } }),
        );
    }
}

impl Job {
    /// Something that a user does in the manager, or on the worker `w`.
    pub(crate) fn meddle_with_pod(&mut self, w: usize, random: &mut Rng, now: i64) -> Value {
        let choice = random.u32(..16);
        let (place, grace_seconds) = match choice {
            0..3 => (&mut self.origin, if choice == 0 { 0 } else { 30 }),
            3..8 => (&mut self.workers[w].copy, if choice == 3 { 0 } else { 30 }),
            _ => {
                let edit = json!({ "metadata": { "labels": { "edit": choice.to_string() } }, "spec": { "schedulingGates": [] } });
                self.origin.merge(&edit);
                return edit;
            }
        };
        let uid = place.current["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        if let Ok(left) =
            place.outcome(&Request::DeletePod { uid: uid.clone(), grace_seconds }, now)
        {
            place.put(left);
            self.is_disturbed = true;
        }
        json!({ "deleted": uid, "grace": grace_seconds })
    }

    /// `new` is what jobferry is about to make of the origin.
    pub(crate) fn check_pod_origin(&mut self, new: &Value) {
        let (old, status) = (&self.origin.current, &new["status"]);
        let is_given_up = self.sights.contains("WorkerLost");
        if new.is_null() {
            let is_running = self.live_pods().any(|pod| {
                self.workers.iter().any(|it| it.copy.current["metadata"]["uid"] == pod.copy_uid)
            });
            let was_released_late = old["status"]["reason"].is_string();
            assert!(
                !is_running || was_released_late,
                "the origin went before its containers had stopped"
            );
            self.sights.insert("a pod deleted in grace".into());
        } else if is_finished(&old["status"]) {
            assert_eq!(old["status"], *status, "promise 2: a finished origin's status was changed");
        } else if is_deleting(new) {
            self.sights.extend((!is_deleting(old)).then(|| "a pod evicted".into()));
        } else if status["phase"] == "Succeeded" {
            assert!(
                !self.succeeded.is_empty(),
                "promise 2: a pod that was stopped is said to have succeeded"
            );
        } else if status["phase"] == "Failed" && self.workers.iter().all(|it| it.own_failures == 0)
        {
            assert!(
                holds(status, "DisruptionTarget"),
                "promise 4: a lost pod seems to have failed by itself"
            );
            let has_run = self.times_run() > 0;
            assert!(
                self.is_disturbed || is_given_up || !has_run,
                "promise 11: a pod was failed for no cause"
            );
            self.sights.insert("a pod lost".into());
        }
    }

    pub(crate) fn check_pod_runs(&self) {
        assert!(self.times_run() <= 1, "promise 1: a pod has run twice");
        let spec = &self.origin.current["spec"];
        let is_safe = spec["nodeName"] == "jobferry"
            && spec["tolerations"]
                .as_array()
                .is_some_and(|all| all.iter().all(|it| it["tolerationSeconds"].is_null()));
        assert!(
            self.times_run() == 0 || spec.is_null() || is_safe || self.was_restored,
            "promise 11: its origin could be evicted"
        );
    }

    fn times_run(&self) -> usize {
        self.workers.iter().map(|worker| worker.pods_started).sum()
    }
}
