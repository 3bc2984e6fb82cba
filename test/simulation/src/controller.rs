//! One controller: the real `core`, with caches that lag and links that may be cut.

use std::sync::{Arc, LazyLock};

use jobferry_api::{ClusterPool, Readiness};
use jobferry_core::*;
use serde_json::{Value, json};

use crate::world::{World, timestamp};

static JOB: LazyLock<Arc<Kind>> =
    LazyLock::new(|| Arc::new(Kind::builtin().unwrap().into_iter().find(Kind::is_job).unwrap()));

/// The origin, the Dispatch, and each worker's copy and pods.
pub(crate) const STREAMS: usize = 6;

pub(crate) struct Controller {
    pub is_cut: [bool; 2],
    /// When it noticed.
    unreachable_since: [Option<i64>; 2],
    seen: [usize; STREAMS],
    memory: Memory,
    scheduler: Scheduler,
    workers: Arc<[Worker]>,
    pool: Arc<ClusterPool>,
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn latest(world: &World) -> [usize; STREAMS] {
    let [east, west] = &world.workers;
    let pods = |worker: &crate::worker::Worker| worker.pod_history.len() - 1;
    [
        world.origin.latest(),
        world.dispatch.latest(),
        east.job.latest(),
        west.job.latest(),
        pods(east),
        pods(west),
    ]
}

impl Controller {
    /// It knows nothing but what it lists now.
    pub(crate) fn start(world: &World, is_cut: [bool; 2]) -> Self {
        let pool = ClusterPool::new(
            "default",
            parse(json!({ "failover": { "mode": world.mode, "after": "10s" } })),
        );
        let mut controller = Self {
            is_cut,
            unreachable_since: [None; 2],
            seen: latest(world),
            memory: Memory::default(),
            scheduler: Scheduler::default(),
            workers: [].into(),
            pool: Arc::new(pool),
        };
        controller.probe(world);
        controller.scheduler.open();
        controller
    }

    /// Finds out which workers it can reach, and which are draining.
    pub(crate) fn probe(&mut self, world: &World) {
        let workers = world.workers.iter().enumerate().map(|(n, truth)| {
            if self.is_cut[n] {
                self.unreachable_since[n].get_or_insert(world.now);
            } else if self.unreachable_since[n].take().is_some() {
                (self.seen[2 + n], self.seen[4 + n]) = (latest(world)[2 + n], latest(world)[4 + n]);
            }
            let spec = json!({ "kubeconfigSecret": { "name": "x" }, "capacityCheck": false, "draining": truth.is_draining });
            let cluster = json!({ "metadata": { "name": truth.name }, "spec": spec, "status": { "clusterUID": truth.name } });
            let readiness = if self.is_cut[n] { Readiness::Unreachable } else { Readiness::Connected };
            let mut worker = Worker::new(&parse(cluster), Link::new(readiness, ""));
            worker.kinds.insert(JOB.resource.clone(), Serving::Yes);
            worker.unreachable_since = self.unreachable_since[n].map(timestamp);
            worker
        });
        self.workers = workers.collect();
        self.scheduler.set_fleet(&self.workers);
    }

    /// A watch delivers up to `events` more.
    pub(crate) fn hear(&mut self, world: &World, stream: usize, events: usize) {
        if stream >= 2 && self.is_cut[stream % 2] {
            return;
        }
        let (from, to) = (
            self.seen[stream],
            latest(world)[stream].min(self.seen[stream].saturating_add(events)),
        );
        self.seen[stream] = to;
        if let Some(worker) = stream.checked_sub(2).and_then(|n| world.workers.get(n)) {
            for pair in worker.job.history[from..=to].windows(2).filter(|pair| pair[1].is_none()) {
                self.memory.copy_departed(copy(worker.name, pair[0].clone().unwrap()));
            }
        }
    }

    /// The steps that are due, confirmed as the executor confirms them.
    pub(crate) fn plan(&mut self, world: &World) -> Vec<Step> {
        let cached = self.snapshot(world, self.seen);
        let mut steps = decide(&cached, &mut self.memory, &mut self.scheduler).steps;
        let confirm = steps.iter().map(|step| step.confirm).max().unwrap_or_default();
        if confirm == Confirm::No {
            return steps;
        }
        let (mut seen, latest) = (self.seen, latest(world));
        seen[..2].copy_from_slice(&latest[..2]);
        let live = self.snapshot(world, seen);
        let worker = live
            .open_attempt()
            .and_then(|attempt| live.worker_of(attempt))
            .filter(|worker| worker.link.is_ready());
        let position =
            worker.and_then(|worker| world.worker_at(&Site::Worker(worker.name.clone())));
        if let Some(n) = position.filter(|_| confirm == Confirm::ManagerAndWorker) {
            let is_premature =
                world.workers[n].job.current.is_null() && seen[2 + n] != latest[2 + n];
            if self.is_cut[n] || is_premature {
                steps.retain(|step| step.confirm == Confirm::No);
                return steps;
            }
            (seen[2 + n], seen[4 + n]) = (latest[2 + n], latest[4 + n]);
        }
        steps = decide(&self.snapshot(world, seen), &mut self.memory, &mut self.scheduler).steps;
        steps.retain(|step| step.confirm <= confirm);
        steps
    }

    pub(crate) fn note(&mut self, world: &World, step: &Step, result: Result<(), FailureClass>) {
        let result = result.map_err(|class| Failure { class, message: String::new() });
        self.memory.step_ended(step, result, timestamp(world.now));
    }

    fn snapshot(&self, world: &World, seen: [usize; STREAMS]) -> Snapshot {
        let ready =
            || world.workers.iter().enumerate().filter(|(n, _)| self.workers[*n].link.is_ready());
        let origin = world.origin.history[seen[0]].as_ref();
        let installation = Installation {
            manager_id: "manager".into(),
            cluster_uid: "manager".into(),
            namespace: "ferry".into(),
        };
        Snapshot {
            origin: origin.and_then(|object| Origin::new(&JOB, (**object).clone())),
            dispatch: world.dispatch.history[seen[1]].as_ref().map(|object| parse(json!(object))),
            namespace_labels: Some(Arc::default()),
            pool: Some(Ok(self.pool.clone())),
            copies: ready()
                .filter_map(|(n, w)| Some(copy(w.name, w.job.history[seen[2 + n]].clone()?)))
                .collect(),
            pods: ready().flat_map(|(n, w)| w.pod_history[seen[4 + n]].clone()).collect(),
            ..Snapshot::new(
                timestamp(world.now),
                installation.into(),
                "origin",
                self.workers.clone(),
            )
        }
    }
}

fn copy(worker: &str, object: Arc<Object>) -> Copy {
    Copy { worker: worker.into(), kind: JOB.clone(), object }
}
