//! The truth about one origin: its objects in the manager and on both workers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use jobferry_api::Dispatch;
use jobferry_core::{FailureClass, Kind, Purpose, Site, Step};
use serde_json::{Value, json};

use crate::{
    clock::time,
    pod,
    store::Store,
    worker::{Worker, WorkerTraits},
};

pub(crate) const COMPLETIONS: usize = 3;
pub(crate) const BACKOFF_LIMIT: u64 = 1;

pub(crate) static KINDS: LazyLock<[Arc<Kind>; 3]> = LazyLock::new(|| {
    let named = |name| {
        Kind::builtin().unwrap().into_iter().find(|kind| kind.resource.kind == name).unwrap()
    };
    ["Job", "JobSet", "Pod"].map(named).map(Arc::new)
});

pub(crate) struct Job {
    pub uid: String,
    pub kind: Arc<Kind>,
    /// Its team's too.
    pub namespace: &'static str,
    pub priority: i32,
    pub origin: Store,
    pub dispatch: Store<Dispatch>,
    pub workers: [Worker; 2],
    pub succeeded: BTreeSet<u64>,
    /// By number.
    pub ended: BTreeMap<u64, EndedAttempt>,
    /// Someone has deleted the Pod origin or its copy.
    pub is_disturbed: bool,
    /// Since a restore: the worker whose copy must neither be stopped nor be joined by another.
    pub held_on: Option<usize>,
    pub was_restored: bool,
    /// What has happened to it that few histories reach.
    pub sights: BTreeSet<String>,
}

/// With the progress that is on record from its end on.
pub(crate) struct EndedAttempt {
    pub completed: BTreeSet<u64>,
    pub failed: u64,
}

impl Job {
    /// An Indexed Job, a JobSet of one, or a Pod, whose pods ask for one CPU each.
    pub(crate) fn new(
        number: usize,
        kind: &Arc<Kind>,
        (namespace, priority): (&'static str, i32),
        workers: [WorkerTraits; 2],
    ) -> Self {
        let class = (priority != 0).then(|| priority.to_string());
        let container = json!({ "image": "x", "resources": { "requests": { "cpu": 1 } } });
        let mut spec = json!({
            "completionMode": "Indexed", "completions": COMPLETIONS, "parallelism": 2, "backoffLimit": BACKOFF_LIMIT,
            "template": { "spec": { "terminationGracePeriodSeconds": 1, "containers": [container] } },
        });
        if let Some(class) = &class {
            spec["template"]["spec"]["priorityClassName"] = class.as_str().into();
        }
        if !kind.is_job() {
            spec = json!({ "replicatedJobs": [{ "name": "main", "template": { "spec": spec } }] });
        }
        (spec["managedBy"], spec["suspend"]) = ("jobferry.dev/controller".into(), false.into());
        let (uid, mut origin) = (format!("job-{number}"), Store::new("origin"));
        let mut metadata = json!({ "name": uid, "namespace": namespace, "uid": uid, "creationTimestamp": time(0) });
        let mut status = json!({});
        if kind.is_pod() {
            let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "x", "uid": "x", "controller": true });
            metadata["ownerReferences"] = Value::from_iter((number != 1).then_some(owner));
            (spec, status) = (pod::spec(&container, number == 2), json!({ "phase": "Pending" }));
            if let Some(class) = class {
                spec["priorityClassName"] = class.into();
            }
        }
        origin.put(json!({ "apiVersion": kind.resource.api_version, "kind": kind.resource.kind, "metadata": metadata, "spec": spec, "status": status }));
        Self {
            kind: kind.clone(),
            namespace,
            priority,
            origin,
            dispatch: Store::new("dispatch"),
            workers: workers.map(|traits| Worker::new(traits, &uid)),
            uid,
            succeeded: BTreeSet::new(),
            ended: BTreeMap::new(),
            is_disturbed: false,
            held_on: None,
            was_restored: false,
            sights: BTreeSet::new(),
        }
    }

    pub(crate) fn worker_at(&self, site: &Site) -> Option<usize> {
        let Site::Worker(name) = site else { return None };
        self.workers.iter().position(|worker| worker.traits.name == name)
    }

    /// A request reaches its API server.
    pub(crate) fn apply(&mut self, step: &Step, now: i64) -> Result<(), FailureClass> {
        if let Some(position) = self.worker_at(&step.site) {
            self.check_held(position, step.purpose);
            let worker = &mut self.workers[position];
            let new = worker.copy.outcome(&step.request, now + worker.traits.skew)?;
            worker.copy.put(new);
            self.check_copy(position);
        } else if self.kind.is_pod() && step.target.resource == self.kind.resource {
            let new = self.origin.outcome(&step.request, now)?;
            self.check_pod_origin(&new);
            self.origin.put(new);
        } else if step.purpose == Purpose::WriteStatus {
            let new = self.origin.outcome(&step.request, now)?;
            self.check_status(&new["status"]);
            self.origin.put(new);
        } else {
            let new = self.dispatch.outcome(&step.request, now)?;
            self.check_record(&new["status"]);
            self.dispatch.put(new);
        }
        Ok(())
    }

    /// A merge patch that gives the pods another toleration.
    pub(crate) fn template_edit(&self, value: u32) -> Value {
        let template =
            json!({ "template": { "spec": { "tolerations": [{ "key": value.to_string() }] } } });
        if self.kind.is_job() {
            return template;
        }
        let mut roles = self.origin.current["spec"]["replicatedJobs"].clone();
        json_patch::merge(&mut roles[0]["template"]["spec"], &template);
        json!({ "replicatedJobs": roles })
    }
}
