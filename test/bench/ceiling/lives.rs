//! The users and the workers' controllers, which answer the controller's writes at once.

use std::collections::HashMap;

use axum::body::Bytes;
use jobferry_testbed::text;
use serde_json::{Value, json};

use super::store::Store;
use crate::load::{self, Load, Work};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Running,
    Ended,
}

pub(super) struct Lives {
    /// The manager's first.
    pub stores: Vec<Store>,
    /// The controller's.
    pub writes: usize,
    /// Counts the Jobs that have got as far as the `goal`.
    pub done: usize,
    goal: Goal,
    load: Load,
    /// Made beforehand, so that it takes no time from the controller.
    coming: std::vec::IntoIter<Work>,
    /// The cluster of each released copy, by name.
    released: HashMap<String, usize>,
}

impl Lives {
    pub(super) fn new(stores: Vec<Store>, load: Load, jobs: usize, goal: Goal) -> Self {
        let opted_in = |number| {
            let mut work = load.work(number);
            work.job["spec"]["managedBy"] = "jobferry.dev/controller".into();
            Work { job: with_defaults(work.job), ..work }
        };
        let coming = Vec::from_iter((0..jobs).map(opted_in)).into_iter();
        Self { stores, writes: 0, done: 0, goal, load, coming, released: HashMap::new() }
    }

    pub(super) fn submit(&mut self) {
        let Some(Work { namespace, job, config_map }) = self.coming.next() else { return };
        config_map.into_iter().for_each(|it| _ = self.stores[0].put("configmaps", &namespace, it));
        self.stores[0].put("jobs", &namespace, job);
    }

    /// Stores a write of the controller's, and gives the answer.
    pub(super) fn write(
        &mut self,
        cluster: usize,
        plural: &str,
        namespace: &str,
        mut object: Value,
    ) -> Bytes {
        self.writes += 1;
        if plural == "jobs" && object["metadata"]["uid"].is_null() {
            object = with_defaults(object);
        }
        let name = text(&object["metadata"]["name"]).to_owned();
        let is_release = plural == "jobs" && cluster > 0 && object["spec"]["suspend"] == false;
        let is_seen_running = plural == "jobs" && cluster == 0 && object["status"]["ready"] == 1;
        let has_ended = plural == "dispatches" && object["status"]["reason"] == "Succeeded";
        let answer = self.stores[cluster].put(plural, namespace, object);
        if is_release && self.released.insert(name.clone(), cluster).is_none() {
            self.run(cluster, namespace, &name, "Running", load::started());
        } else if is_seen_running && let Some(worker) = self.released.remove(&name) {
            match self.goal {
                Goal::Running => self.replace(),
                Goal::Ended => self.run(worker, namespace, &name, "Succeeded", load::finished()),
            }
        } else if has_ended {
            self.replace();
        }
        answer
    }

    fn replace(&mut self) {
        self.done += 1;
        self.submit();
    }

    fn run(&mut self, worker: usize, namespace: &str, name: &str, phase: &str, status: Value) {
        let store = &mut self.stores[worker];
        let mut copy = store.take("jobs", namespace, name).unwrap();
        if self.load == Load::Mixed {
            let mut pod =
                store.take("pods", namespace, name).unwrap_or_else(|| load::pod_of(&copy));
            (pod["spec"]["nodeName"], pod["status"]) = ("node".into(), load::pod_status(phase));
            store.put("pods", namespace, pod);
        }
        json_patch::merge(&mut copy["status"], &status);
        store.put("jobs", namespace, copy);
    }
}

/// What an API server adds to a new Job.
fn with_defaults(mut job: Value) -> Value {
    let name = job["metadata"]["name"].clone();
    let uid = format!("{:0>36}", text(&name));
    let labels = json!({ "controller-uid": uid, "job-name": name, "batch.kubernetes.io/controller-uid": uid, "batch.kubernetes.io/job-name": name });
    let pod = json!({ "dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "securityContext": {}, "terminationGracePeriodSeconds": 30 });
    let spec = json!({
        "backoffLimit": 6, "completionMode": "NonIndexed", "completions": 1, "parallelism": 1, "manualSelector": false,
        "podReplacementPolicy": "TerminatingOrFailed", "selector": { "matchLabels": { "batch.kubernetes.io/controller-uid": uid } },
        "template": { "metadata": { "labels": labels }, "spec": pod },
    });
    json_patch::merge(&mut job, &json!({ "spec": spec, "status": {} }));
    job
}
