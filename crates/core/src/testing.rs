//! Fixtures for tests that need no cluster.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jobferry_api::{ClusterPool, Dispatch, Readiness, WorkerCluster};
use kube::core::ApiResource;
use serde_json::{Value, json};

use crate::*;

static KINDS: LazyLock<Vec<Arc<Kind>>> =
    LazyLock::new(|| Kind::builtin().unwrap().into_iter().map(Arc::new).collect());

/// `seconds` after the start of a test.
pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

pub(crate) fn time(seconds: i64) -> Value {
    at(seconds).to_string().into()
}

pub(crate) fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub(crate) fn conditions(kinds: &[&str]) -> Value {
    let condition = |kind| json!({ "type": kind, "status": "True", "reason": "Real", "lastTransitionTime": time(5) });
    kinds.iter().map(condition).collect()
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// One origin in a fleet of `east` and `west`. Edits are merge patches.
pub(crate) struct World {
    pub snapshot: Snapshot,
    pub state: OriginState,
    pub scheduler: Scheduler,
}

impl World {
    /// A Job that has just been submitted.
    pub(crate) fn job() -> Self {
        let template =
            json!({ "spec": { "containers": [{ "name": "main", "image": "busybox" }] } });
        Self::of("Job", json!({ "managedBy": "jobferry.dev/controller", "template": template }))
    }

    pub(crate) fn of(kind: &str, spec: Value) -> Self {
        let metadata = json!({ "name": "train", "namespace": "ml", "uid": "origin", "resourceVersion": "1", "generation": 1 });
        let object = parse(json!({ "metadata": metadata, "spec": spec }));
        let kind = KINDS.iter().find(|known| known.resource.kind == kind);
        let installation = Installation {
            manager_id: "manager".into(),
            cluster_uid: "manager".into(),
            namespace: "ferry".into(),
        };
        let workers = [worker("east", json!({})), worker("west", json!({}))].into();
        let snapshot = Snapshot {
            origin: Origin::new(kind.unwrap(), object),
            namespace_labels: Some(Arc::default()),
            pool: Some(Ok(Arc::new(ClusterPool::new("default", Default::default())))),
            ..Snapshot::new(at(10), Arc::new(installation), "origin", workers)
        };
        let mut scheduler = Scheduler::default();
        scheduler.set_fleet(&snapshot.workers);
        scheduler.open();
        Self { snapshot, state: OriginState::default(), scheduler }
    }

    /// A Job that runs `pods` at once, of `cpu` each.
    pub(crate) fn sized(pods: u32, cpu: u32) -> Self {
        Self::job().origin(json!({ "spec": { "parallelism": pods, "template": asking(cpu) } }))
    }

    pub(crate) fn pool(mut self, spec: Value) -> Self {
        self.snapshot.pool = Some(Ok(Arc::new(ClusterPool::new("default", parse(spec)))));
        self
    }

    pub(crate) fn origin(mut self, patch: Value) -> Self {
        let origin = self.snapshot.origin.as_mut().unwrap();
        let mut edited = json!(origin.object);
        if patch["spec"].is_object() {
            edited["metadata"]["generation"] =
                json!(origin.object.metadata.generation.unwrap() + 1);
        }
        *origin = Origin::parse(&origin.kind, parse(merged(edited, patch)));
        self
    }

    pub(crate) fn suspended(self) -> Self {
        self.origin(json!({ "spec": { "suspend": true } }))
    }

    pub(crate) fn without_origin(mut self) -> Self {
        self.snapshot.origin = None;
        self
    }

    pub(crate) fn copy(mut self, patch: Value) -> Self {
        let copy = &mut self.snapshot.copies[0];
        *copy = Copy::parse(&copy.worker, &copy.kind, parse(merged(json!(copy.object), patch)));
        self
    }

    pub(crate) fn without_copy(mut self) -> Self {
        self.snapshot.copies.clear();
        self
    }

    pub(crate) fn pod(mut self, patch: Value) -> Self {
        self.snapshot.pods.push(Arc::new(pod(patch)));
        self
    }

    pub(crate) fn workers(mut self, workers: impl Into<Arc<[Worker]>>) -> Self {
        self.snapshot.workers = workers.into();
        self.scheduler.set_fleet(&self.snapshot.workers);
        self
    }

    pub(crate) fn at(mut self, seconds: i64) -> Self {
        self.snapshot.now = at(seconds);
        self
    }

    pub(crate) fn decide(&mut self) -> Plan {
        if self.snapshot.copies.iter().any(|copy| copy.kind.is_pod()) {
            self.snapshot.drop_lookalikes();
        }
        decide(&self.snapshot, &mut self.state, &mut self.scheduler)
    }

    pub(crate) fn purposes(&mut self) -> Vec<Purpose> {
        self.decide().steps.iter().map(|step| step.purpose).collect()
    }

    pub(crate) fn step(&mut self, purpose: Purpose) -> Option<Step> {
        self.decide().steps.into_iter().find(|step| step.purpose == purpose)
    }

    /// Takes the steps with these purposes, each of which must be due in its turn.
    pub(crate) fn taking(mut self, purposes: &[Purpose]) -> Self {
        purposes.iter().for_each(|purpose| self.take_due(*purpose));
        self
    }

    pub(crate) fn take_due(&mut self, purpose: Purpose) {
        let step = self.step(purpose).unwrap_or_else(|| panic!("{purpose:?} is not due"));
        self.take(&step);
    }

    /// The origin's copy is recorded and released.
    pub(crate) fn running(self) -> Self {
        self.taking(&[Purpose::CreateCopy, Purpose::WriteDispatch, Purpose::ReleaseCopy])
    }

    /// The origin's status after the next write to it, if one is due.
    pub(crate) fn next_status(&mut self) -> Value {
        if let Some(step) = self.step(Purpose::WriteStatus) {
            self.take(&step);
        }
        self.snapshot.origin.as_ref().unwrap().object.data["status"].clone()
    }

    /// The Dispatch's status after the next write to it, if one is due.
    pub(crate) fn next_record(&mut self) -> Value {
        if let Some(step) = self.step(Purpose::WriteDispatch) {
            self.take(&step);
        }
        json!(self.snapshot.dispatch.as_ref().unwrap().status)
    }

    /// The Dispatch's status once a patient write has had its time.
    pub(crate) fn settled_record(&mut self) -> Value {
        self.decide();
        self.snapshot.now += jiff::SignedDuration::from_secs(5);
        self.next_record()
    }

    pub(crate) fn take(&mut self, step: &Step) {
        self.state.backoff = Default::default();
        let snapshot = &mut self.snapshot;
        let written = |old: Value| match &step.request {
            Request::Create(new) => {
                let attempt = new["metadata"]["labels"]["jobferry.dev/attempt"].as_str();
                let uid = format!("{}-{}", step.site, attempt.unwrap_or_default());
                merged(new.clone(), json!({ "metadata": { "uid": uid, "resourceVersion": "1" } }))
            }
            Request::Replace(new) => new.clone(),
            Request::CreateSubresource("binding", binding) => {
                let metadata = json!({ "annotations": binding["metadata"]["annotations"] });
                merged(
                    old,
                    json!({ "metadata": metadata, "spec": { "nodeName": binding["target"]["name"] } }),
                )
            }
            Request::CreateSubresource(..) => old,
            Request::Patch(patch)
            | Request::PatchStatus(patch)
            | Request::PatchSubresource(_, patch) => {
                let mut new = merged(json!({ "status": {} }), old);
                json_patch::patch(&mut new, patch).unwrap();
                new
            }
            Request::Delete { .. } | Request::DeletePod { .. } => Value::Null,
        };
        match (&step.site, step.purpose, &mut snapshot.origin) {
            (
                Site::Manager,
                Purpose::WriteStatus | Purpose::UpdateOrigin | Purpose::BindOrigin,
                Some(origin),
            ) => {
                *origin = Origin::parse(&origin.kind, parse(written(json!(origin.object))));
            }
            (Site::Manager, ..) => {
                snapshot.dispatch = parse::<Option<Arc<Dispatch>>>(written(Value::Null))
            }
            (Site::Worker(worker), _, origin) => {
                let old = snapshot.copies.extract_if(.., |copy| copy.worker == *worker).next();
                let kind = old
                    .as_ref()
                    .map_or_else(|| origin.as_ref().unwrap().kind.clone(), |c| c.kind.clone());
                let object: Option<_> = parse(written(json!(old.map(|copy| copy.object))));
                snapshot.copies.extend(object.map(|object| Copy::parse(worker, &kind, object)));
            }
        }
    }
}

/// A cluster that serves everything, and has this object wherever one is looked for.
#[derive(Debug)]
pub(crate) struct Holding(Arc<Object>);

impl Holding {
    pub(crate) fn object(object: Value) -> Arc<dyn Inventory> {
        Arc::new(Self(parse(object)))
    }
}

impl Inventory for Holding {
    fn find(&self, _: &Target, _: &str) -> Presence {
        Presence::Present(self.0.clone())
    }

    fn serves(&self, _: &ApiResource, _: &str) -> bool {
        true
    }

    fn dependents(&self, _: &ApiResource, _: &str, _: &str) -> Option<Vec<Arc<Object>>> {
        Some(vec![self.0.clone()])
    }
}

/// A pod template.
pub(crate) fn asking(cpu: u32) -> Value {
    json!({ "spec": { "containers": [{ "image": "x", "resources": { "requests": { "cpu": cpu } } }] } })
}

pub(crate) fn node(cpu: u32, patch: Value) -> Value {
    merged(
        json!({ "status": { "allocatable": { "cpu": cpu, "pods": 110 }, "conditions": conditions(&["Ready"]) } }),
        patch,
    )
}

/// The nodes are named by their position.
pub(crate) fn with_nodes(mut worker: Worker, nodes: &[Value]) -> Worker {
    let mut room = Capacity::default();
    for (number, node) in nodes.iter().enumerate() {
        let node = merged(node.clone(), json!({ "metadata": { "name": number.to_string() } }));
        room.change_node(None, Some(&Arc::new(Node::trim(&parse(node)))));
    }
    worker.room = Some(Arc::new(room.into()));
    worker
}

/// Binds a pod to the worker's first node.
pub(crate) fn occupy(worker: &Worker, cpu: u32, patch: Value) {
    let pod = merged(
        merged(
            asking(cpu),
            json!({ "metadata": { "namespace": "ml" }, "spec": { "nodeName": "0" } }),
        ),
        patch,
    );
    worker
        .room
        .as_ref()
        .unwrap()
        .lock()
        .change_occupant(None, Occupant::trim(&parse(pod), "manager").as_ref());
}

/// A Ready worker whose capacity is not checked. `patch` edits its WorkerCluster.
pub(crate) fn worker(name: &str, patch: Value) -> Worker {
    let mut worker = Worker::new(&worker_cluster(name, patch), Link::new(Readiness::Connected, ""));
    worker.kinds = KINDS.iter().map(|kind| (kind.resource.clone(), Serving::Yes)).collect();
    worker
}

pub(crate) fn unreachable(name: &str, since: i64) -> Worker {
    let mut worker = worker(name, json!({}));
    (worker.link, worker.unreachable_since) =
        (Link::new(Readiness::Unreachable, ""), Some(at(since)));
    worker
}

pub(crate) fn over_quota() -> PodRefusal {
    let [api_version, kind, name, uid] = ["batch/v1", "Job", "job", "east-1"].map(Into::into);
    let (maker, namespace) = (Owner { api_version, kind, name, uid }, "ml".into());
    PodRefusal { attempt: 1, at: at(1), message: "over quota".into(), maker, namespace }
}

pub(crate) fn owner(kind: &str, name: &str, uid: &str) -> Value {
    json!({ "apiVersion": "batch/v1", "kind": kind, "name": name, "uid": uid, "controller": true })
}

/// A running pod of the first copy on `east`.
pub(crate) fn pod(patch: Value) -> Pod {
    let metadata = json!({
        "name": "pod", "namespace": "ml", "uid": "pod",
        "labels": { "jobferry.dev/origin-uid": "origin" },
        "ownerReferences": [owner("Job", "train", "east-1")],
    });
    let pod = json!({ "metadata": metadata, "status": { "phase": "Running" } });
    Pod::trim_for_mirror("east", &parse(merged(pod, patch))).unwrap()
}

pub(crate) fn worker_cluster(name: &str, patch: Value) -> WorkerCluster {
    let cluster = json!({
        "metadata": { "name": name, "labels": { "region": name } },
        "spec": { "kubeconfigSecret": { "name": name } },
        "status": { "clusterUID": name },
    });
    parse(merged(cluster, patch))
}
