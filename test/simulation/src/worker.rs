//! A worker: its Job controller, garbage collector and kubelet. Its pods never fail by themselves.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    store::Store,
    validation::{count, holds, indexes, is_finished},
    world::{COMPLETIONS, GRACE, time},
};

pub(crate) struct Worker {
    pub name: &'static str,
    /// How far its clock is ahead, in seconds.
    pub skew: i64,
    pub is_draining: bool,
    pub job: Store,
    pub pods: Vec<Pod>,
    pub pod_history: Vec<Vec<Arc<jobferry_core::Pod>>>,
    published: Vec<Pod>,
    started_at: i64,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Pod {
    pub index: u64,
    pub attempt: u64,
    pub has_succeeded: bool,
    pub deleted_at: Option<i64>,
    uid: String,
    job_uid: Value,
    labels: Value,
    is_counted: bool,
}

impl Worker {
    pub(crate) fn new(name: &'static str, skew: i64) -> Self {
        let (job, pod_history) = (Store::new(name), vec![Vec::new()]);
        Self {
            name,
            skew,
            is_draining: false,
            job,
            pods: Vec::new(),
            pod_history,
            published: Vec::new(),
            started_at: 0,
        }
    }

    /// What happens in time, however slow all else is: deadlines and grace periods.
    pub(crate) fn tick(&mut self, now: i64) {
        if self.is_past_deadline(now) {
            self.sync(now);
        }
        self.pods.retain(|pod| pod.deleted_at.is_none_or(|at| now < at + GRACE));
        self.publish();
    }

    /// A running pod succeeds, or a deleted one ends early. Returns the index that succeeded.
    pub(crate) fn end_pod(&mut self, choice: usize) -> Option<u64> {
        let position = choice.checked_rem(self.pods.len())?;
        let pod = &mut self.pods[position];
        let succeeded = pod.deleted_at.is_none().then_some(pod.index);
        pod.has_succeeded = true;
        if succeeded.is_none() {
            self.pods.remove(position);
        }
        self.publish();
        succeeded
    }

    pub(crate) fn sync(&mut self, now: i64) {
        let job = self.job.current.clone();
        let is_deleting = job["metadata"]["deletionTimestamp"].is_string();
        for pod in
            self.pods.iter_mut().filter(|pod| is_deleting || pod.job_uid != job["metadata"]["uid"])
        {
            pod.deleted_at.get_or_insert(now);
        }
        if is_deleting && self.pods.is_empty() {
            self.job.put(Value::Null);
        } else if !is_deleting && !job.is_null() && !is_finished(&job["status"]) {
            let status = self.run(&job, now);
            self.job.merge(&json!({ "status": status }));
        }
        self.publish();
    }

    fn run(&mut self, job: &Value, now: i64) -> Value {
        let (spec, old, uid) = (&job["spec"], &job["status"], &job["metadata"]["uid"]);
        let clock = time(now + self.skew);
        let mut done = indexes(&old["completedIndexes"]).unwrap();
        for pod in self.pods.iter_mut().filter(|pod| pod.job_uid == *uid && pod.has_succeeded) {
            pod.is_counted = true;
            done.insert(pod.index);
        }
        let mut status = json!({ "succeeded": done.len(), "completedIndexes": Vec::from_iter(done.iter().map(u64::to_string)).join(",") });
        let is_failing =
            holds(old, "FailureTarget") || (self.is_past_deadline(now) && done.len() < COMPLETIONS);
        let is_mine = |pod: &&mut Pod| pod.job_uid == *uid && !pod.has_succeeded;

        let mut kinds = Vec::new();
        if is_failing || spec["suspend"] == true {
            let killed = self
                .pods
                .iter_mut()
                .filter(is_mine)
                .filter_map(|pod| pod.deleted_at.is_none().then(|| pod.deleted_at = Some(now)));
            let killed = killed.count() as u64;
            status["failed"] = (count(old, "failed") + if is_failing { killed } else { 0 }).into();
            kinds.push(if is_failing { "FailureTarget" } else { "Suspended" });
        } else {
            if old["startTime"].is_null() {
                (status["startTime"], self.started_at) = (clock.clone(), now);
            }
            for index in (0..COMPLETIONS as u64).filter(|index| !done.contains(index)) {
                let running: Vec<_> =
                    self.pods.iter_mut().filter(is_mine).map(|pod| pod.index).collect();
                if (running.len() as u64) < count(spec, "parallelism") && !running.contains(&index)
                {
                    let labels = spec["template"]["metadata"]["labels"].clone();
                    let attempt = labels["jobferry.dev/attempt"].as_str().unwrap().parse().unwrap();
                    let (uid, job_uid) = (format!("{uid}-{index}-{now}"), uid.clone());
                    self.pods.push(Pod {
                        index,
                        attempt,
                        has_succeeded: false,
                        deleted_at: None,
                        uid,
                        job_uid,
                        labels,
                        is_counted: false,
                    });
                }
            }
        }

        let left: Vec<_> =
            self.pods.iter_mut().filter(is_mine).map(|pod| pod.deleted_at.is_some()).collect();
        let terminating = left.iter().filter(|is_deleted| **is_deleted).count();
        for (field, pods) in [
            ("active", left.len() - terminating),
            ("ready", left.len() - terminating),
            ("terminating", terminating),
        ] {
            status[field] = pods.into();
        }
        if is_failing && left.is_empty() {
            kinds.push("Failed");
        } else if !is_failing && done.len() == COMPLETIONS {
            kinds.extend(["SuccessCriteriaMet", "Complete"]);
            status["completionTime"] = clock.clone();
        }
        let conditions = kinds.iter().map(|kind| {
            let known = old["conditions"].as_array().and_then(|all| all.iter().find(|c| c["type"] == *kind));
            // The reason does not give a lapse away.
            known.cloned().unwrap_or_else(|| json!({ "type": kind, "status": "True", "reason": "Any", "lastTransitionTime": clock }))
        });
        status["conditions"] = conditions.collect();
        status
    }

    fn is_past_deadline(&self, now: i64) -> bool {
        let job = &self.job.current;
        let deadline = job["spec"]["activeDeadlineSeconds"].as_i64();
        job["spec"]["suspend"] == false
            && job["status"]["startTime"].is_string()
            && deadline.is_some_and(|seconds| now >= self.started_at + seconds)
    }

    fn publish(&mut self) {
        if self.pods == self.published {
            return;
        }
        self.published.clone_from(&self.pods);
        let trimmed = self.pods.iter().map(|pod| {
            let is_tracked = !pod.is_counted && pod.deleted_at.is_none();
            let metadata = json!({
                "name": pod.uid,
                "uid": pod.uid,
                "labels": pod.labels,
                "deletionTimestamp": pod.deleted_at.map(time),
                "finalizers": is_tracked.then_some(["batch.kubernetes.io/job-tracking"]),
            });
            let object = json!({ "metadata": metadata, "status": { "phase": if pod.has_succeeded { "Succeeded" } else { "Running" } } });
            Arc::new(jobferry_core::Pod::trim(self.name, &serde_json::from_value(object).unwrap()).unwrap())
        });
        self.pod_history.push(trimmed.collect());
    }
}
