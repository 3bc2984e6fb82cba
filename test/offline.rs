//! Asks `core` where a Job would go, with no controller around it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jobferry_api::{ClusterPool, Readiness};
use jobferry_core::*;
use serde_json::{Value, json};

pub(crate) struct Offline {
    pub rooms: Vec<SharedCapacity>,
    pub scheduler: Scheduler,
    workers: Arc<[Worker]>,
    pub job_kind: Arc<Kind>,
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

impl Offline {
    /// With workers that have no nodes yet.
    pub(crate) fn new(workers: usize) -> Self {
        let job_kind = Arc::new(Kind::builtin().unwrap().into_iter().find(Kind::is_job).unwrap());
        let rooms: Vec<_> = (0..workers).map(|_| SharedCapacity::default()).collect();
        let workers = rooms.iter().enumerate().map(|(number, room)| {
            let name = format!("worker-{number}");
            let cluster = json!({ "metadata": { "name": name }, "spec": { "kubeconfigSecret": { "name": name } }, "status": { "clusterUID": name } });
            let mut worker = Worker::new(&parse(cluster), Link::new(Readiness::Connected, ""));
            worker.kinds.insert(job_kind.resource.clone(), Serving::Yes);
            worker.room = Some(room.clone());
            worker
        });
        // In the order of their names, as the controller has them.
        let mut workers = Vec::from_iter(workers);
        workers.sort_by(|a, b| a.name.cmp(&b.name));
        let (workers, mut scheduler) = (Arc::<[_]>::from(workers), Scheduler::default());
        scheduler.set_fleet(&workers);
        scheduler.open();
        Self { rooms, scheduler, workers, job_kind }
    }

    pub(crate) fn add_node(&self, worker: usize, node: Value) {
        self.rooms[worker].lock().change_node(None, Some(&Arc::new(Node::trim(&parse(node)))));
    }

    pub(crate) fn add_pod(&self, worker: usize, pod: Value) {
        self.rooms[worker].lock().change_occupant(None, Occupant::trim(&parse(pod), "").as_ref());
    }

    /// The Job `uid`, with one pod of `pod_spec`. Without that, the Job has been deleted.
    pub(crate) fn snapshot(&self, uid: &str, pod_spec: Option<&Value>) -> Snapshot {
        let job = |spec| json!({ "metadata": { "name": uid, "namespace": "ml", "uid": uid }, "spec": { "template": { "spec": spec } } });
        let installation = Installation {
            manager_id: "manager".into(),
            cluster_uid: "manager".into(),
            namespace: "ferry".into(),
        };
        Snapshot {
            origin: pod_spec.and_then(|spec| Origin::new(&self.job_kind, parse(job(spec)))),
            namespace_labels: Some(Arc::default()),
            pool: Some(Ok(Arc::new(ClusterPool::new("default", Default::default())))),
            ..Snapshot::new(Default::default(), installation.into(), uid, self.workers.clone())
        }
    }

    /// Decides and takes the steps, until none is due. Gives the last plan, and each decision's time.
    pub(crate) fn settle(
        &mut self,
        snapshot: &mut Snapshot,
        state: &mut OriginState,
    ) -> (Plan, Vec<Duration>) {
        let mut times = Vec::new();
        loop {
            let began = Instant::now();
            let plan = decide(snapshot, state, &mut self.scheduler);
            times.push(began.elapsed());
            if plan.steps.is_empty() {
                return (plan, times);
            }
            plan.steps.iter().for_each(|step| take(step, snapshot));
        }
    }

    /// Places the Job, or gives its Dispatch's message.
    pub(crate) fn decide(&mut self, snapshot: &Snapshot) -> Result<(), String> {
        match decide(snapshot, &mut OriginState::default(), &mut self.scheduler).steps.first() {
            Some(Step {
                purpose: Purpose::WriteDispatch,
                request: Request::Create(dispatch),
                ..
            }) => Err(dispatch["status"]["message"].as_str().unwrap().into()),
            Some(Step { purpose: Purpose::CreateCopy, .. }) => Ok(()),
            other => Err(format!("neither placed nor refused: {other:?}")),
        }
    }

    pub(crate) fn delete(&mut self, uid: &str) {
        decide(&self.snapshot(uid, None), &mut OriginState::default(), &mut self.scheduler);
    }
}

fn take(step: &Step, snapshot: &mut Snapshot) {
    let origin = snapshot.origin.as_mut().unwrap();
    let written = |old: Option<&Arc<Object>>| {
        let mut object = json!(old);
        match &step.request {
            Request::Create(new) | Request::Replace(new) => object = new.clone(),
            Request::Patch(patch) | Request::PatchStatus(patch) => {
                json_patch::patch(&mut object, patch).unwrap()
            }
            _ => return Value::Null,
        }
        json_patch::merge(
            &mut object,
            &json!({ "metadata": { "uid": snapshot.origin_uid, "resourceVersion": "1" } }),
        );
        object
    };
    match (&step.site, step.purpose) {
        (Site::Manager, Purpose::WriteStatus) => {
            *origin = Origin::parse(&origin.kind, parse(written(Some(&origin.object))))
        }
        (Site::Manager, _) => snapshot.dispatch = parse(written(None)),
        (Site::Worker(worker), _) => {
            let object: Option<_> =
                parse(written(snapshot.copies.first().map(|copy| &copy.object)));
            snapshot.copies =
                Vec::from_iter(object.and_then(|it| Copy::new(worker, &origin.kind, it)));
        }
    }
}
