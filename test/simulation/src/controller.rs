//! One controller: the real `core`, with caches that lag and links that may be cut. As in the real
//! one, an origin is looked at only when something wakes it.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jobferry_api::{Readiness, WorkerCluster};
use jobferry_core::*;
use serde_json::{Value, json};

use crate::{
    clock::timestamp,
    job::{Job, KINDS},
    sharing::PriorityClasses,
    world::World,
};

/// The origin, the Dispatch, and each worker's copy and pods.
pub(crate) const STREAMS: usize = 6;

/// Room for one job and a half.
static NODE: LazyLock<Arc<Node>> = LazyLock::new(|| {
    let status = json!({ "allocatable": { "cpu": 3, "pods": 110 }, "conditions": [{ "type": "Ready", "status": "True" }] });
    Arc::new(Node::trim(&parse(json!({ "metadata": { "name": "node" }, "status": status }))))
});
static CLUSTERS: LazyLock<[WorkerCluster; 2]> = LazyLock::new(|| {
    ["east", "west"].map(|name| {
        parse(json!({ "metadata": { "name": name }, "spec": { "kubeconfigSecret": { "name": name } }, "status": { "clusterUID": name } }))
    })
});

pub(crate) struct Controller {
    pub is_cut: [bool; 2],
    /// When it noticed.
    unreachable_since: [Option<i64>; 2],
    dispatches_deleted_until: i64,
    tasks: Vec<Task>,
    scheduler: Scheduler,
    pub workers: Arc<[Worker]>,
    rooms: [SharedCapacity; 2],
}

#[derive(Default)]
struct Task {
    seen: [usize; STREAMS],
    state: OriginState,
    wake_at: Option<Timestamp>,
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn latest(job: &Job) -> [usize; STREAMS] {
    let [east, west] = &job.workers;
    let pods = |worker: &crate::worker::Worker| worker.pod_history.len() - 1;
    [
        job.origin.latest(),
        job.dispatch.latest(),
        east.copy.latest(),
        west.copy.latest(),
        pods(east),
        pods(west),
    ]
}

impl Controller {
    /// It knows nothing but what it lists now.
    pub(crate) fn start(world: &World, is_cut: [bool; 2]) -> Self {
        let room = |()| {
            let mut room = Capacity::default();
            room.change_node(None, Some(&NODE));
            Arc::new(room.into())
        };
        let mut controller = Self {
            is_cut,
            unreachable_since: [None; 2],
            dispatches_deleted_until: -1,
            tasks: world.jobs.iter().map(|_| Task::default()).collect(),
            scheduler: Scheduler::default(),
            workers: [].into(),
            rooms: [(); 2].map(room),
        };
        (0..STREAMS).for_each(|stream| controller.list(world, stream));
        controller.probe(world);
        // As the real one does, so that it knows what is held before it places anything.
        for origin in (0..world.jobs.len()).filter(|_| world.pool.spec.sharing.is_some()) {
            controller.plan(world, origin);
            controller.tasks[origin].wake();
        }
        controller.scheduler.open();
        controller
    }

    /// Finds out which workers it can reach, and which are draining.
    pub(crate) fn probe(&mut self, world: &World) {
        let is_known = |(n, worker): (usize, &Worker)| {
            (!worker.link.is_ready(), worker.spec.draining)
                == (self.is_cut[n], world.is_draining[n])
        };
        if !self.workers.is_empty() && self.workers.iter().enumerate().all(is_known) {
            return;
        }
        let workers = [0, 1].map(|n| {
            if self.is_cut[n] {
                self.unreachable_since[n].get_or_insert(world.now);
            } else if self.unreachable_since[n].take().is_some() {
                [2 + n, 4 + n].into_iter().for_each(|stream| self.list(world, stream));
            }
            let readiness =
                if self.is_cut[n] { Readiness::Unreachable } else { Readiness::Connected };
            let mut worker = Worker::new(&CLUSTERS[n], Link::new(readiness, ""));
            worker.spec.draining = world.is_draining[n];
            worker.kinds = KINDS.iter().map(|kind| (kind.resource.clone(), Serving::Yes)).collect();
            worker.unreachable_since = self.unreachable_since[n].map(timestamp);
            worker.room = (!self.is_cut[n]).then(|| self.rooms[n].clone());
            worker
        });
        self.workers = workers.into();
        self.scheduler.set_fleet(&self.workers);
        self.tasks.iter_mut().for_each(Task::wake);
    }

    /// A watch delivers up to `events` more about one origin.
    pub(crate) fn hear(&mut self, world: &World, origin: usize, stream: usize, events: usize) {
        let (job, from) = (&world.jobs[origin], self.tasks[origin].seen[stream]);
        let to = latest(job)[stream].min(from.saturating_add(events));
        if from == to || (stream >= 2 && self.is_cut[stream % 2]) {
            return;
        }
        self.advance(job, origin, stream, to);
        let dispatches = job.dispatch.history.get(from..=to).filter(|_| stream == 1);
        for pair in dispatches.unwrap_or_default().windows(2).filter(|pair| pair[1].is_none()) {
            self.dispatches_deleted_until = world.now;
            self.tasks[origin].state.dispatch_departed(pair[0].as_ref().unwrap());
            self.tasks[origin].state.dispatch_deleted(pair[0].as_ref().unwrap());
        }
        if let Some(worker) = stream.checked_sub(2).and_then(|n| job.workers.get(n)) {
            for pair in worker.copy.history[from..=to].windows(2) {
                let last =
                    pair.iter().flatten().last().filter(|_| pair[1].is_none() || job.kind.is_pod());
                let last = last.map(|it| copy(job, stream - 2, it.clone()));
                if let Some(last) = last.filter(|it| pair[1].is_none() || it.is_finished_pod()) {
                    self.tasks[origin].state.copy_departed(last);
                }
            }
        }
    }

    pub(crate) fn hear_all(&mut self, world: &World) {
        for origin in 0..world.jobs.len() {
            (0..STREAMS).for_each(|stream| self.hear(world, origin, stream, usize::MAX));
        }
    }

    /// Unlike a watch, a list does not tell what has come and gone.
    fn list(&mut self, world: &World, stream: usize) {
        for (origin, job) in world.jobs.iter().enumerate() {
            self.advance(job, origin, stream, latest(job)[stream]);
        }
    }

    fn advance(&mut self, job: &Job, origin: usize, stream: usize, to: usize) {
        let from = std::mem::replace(&mut self.tasks[origin].seen[stream], to);
        self.tasks[origin].wake();
        if let Some(n) = stream.checked_sub(4) {
            let (history, mut room) = (&job.workers[n].pod_history, self.rooms[n].lock());
            history[from].iter().for_each(|pod| room.change_occupant(pod.1.as_ref(), None));
            history[to].iter().for_each(|pod| room.change_occupant(None, pod.1.as_ref()));
        }
    }

    /// The origins that have been woken.
    pub(crate) fn due(&mut self, world: &World) -> Vec<usize> {
        if self.scheduler.has_waiting() {
            self.scheduler.pass();
        }
        for uid in self.scheduler.take_woken() {
            self.tasks[world.jobs.iter().position(|job| *job.uid == *uid).unwrap()].wake();
        }
        let now = timestamp(world.now);
        (0..self.tasks.len())
            .filter(|n| self.tasks[*n].wake_at.is_some_and(|at| at <= now))
            .collect()
    }

    /// The steps that are due, confirmed as the executor confirms them.
    pub(crate) fn plan(&mut self, world: &World, origin: usize) -> Vec<Step> {
        let job = &world.jobs[origin];
        let (mut seen, latest) = (self.tasks[origin].seen, latest(job));
        let cached = self.snapshot(world, job, seen);
        let plan = decide(&cached, &mut self.tasks[origin].state, &mut self.scheduler);
        let mut steps = plan.steps;
        self.tasks[origin].wake_at =
            if steps.is_empty() { plan.wake_at } else { Some(Timestamp::MIN) };
        let confirm = steps.iter().map(|step| step.confirm).max().unwrap_or_default();
        if confirm == Confirm::No {
            return steps;
        }
        seen[..2].copy_from_slice(&latest[..2]);
        let attempt =
            job.dispatch.history[seen[1]].as_ref().and_then(|dispatch| dispatch.open_attempt());
        let worker =
            attempt.and_then(|attempt| job.worker_at(&Site::Worker(attempt.cluster.clone())));
        let is_read =
            |n: &usize| confirm == Confirm::ManagerAndWorker && self.workers[*n].link.is_ready();
        if let Some(n) = worker.filter(is_read) {
            let is_premature =
                job.workers[n].copy.current.is_null() && seen[2 + n] != latest[2 + n];
            if self.is_cut[n] || is_premature {
                steps.retain(|step| step.confirm == Confirm::No);
                return steps;
            }
            (seen[2 + n], seen[4 + n]) = (latest[2 + n], latest[4 + n]);
        }
        if seen != self.tasks[origin].seen || job.origin.current.is_null() {
            let checkpoints = Some(world.checkpoints.clone());
            let live = Snapshot { checkpoints, ..self.snapshot(world, job, seen) };
            steps = decide(&live, &mut self.tasks[origin].state, &mut self.scheduler).steps;
            steps.retain(|step| step.confirm <= confirm);
        }
        steps
    }

    pub(crate) fn note(
        &mut self,
        now: i64,
        origin: usize,
        step: &Step,
        result: Result<(), FailureClass>,
    ) {
        let result = result.map_err(|class| Failure { class, message: String::new() });
        self.tasks[origin].state.step_ended(step, result, timestamp(now));
    }

    pub(crate) fn has_waiting(&self) -> bool {
        self.scheduler.has_waiting()
    }

    fn snapshot(&self, world: &World, job: &Job, seen: [usize; STREAMS]) -> Snapshot {
        let ready =
            || job.workers.iter().enumerate().filter(|(n, _)| self.workers[*n].link.is_ready());
        let origin =
            job.origin.history[seen[0]].clone().map(|object| Origin::parse(&job.kind, object));
        let pods = ready().flat_map(|(n, worker)| &worker.pod_history[seen[4 + n]]);
        // Only clean-up asks since when a worker is Ready.
        let dated = |(worker, ready_since): (&Worker, _)| Worker { ready_since, ..worker.clone() };
        let workers = match origin {
            Some(_) => self.workers.clone(),
            None => self.workers.iter().zip(world.ready_since).map(dated).collect(),
        };
        let mut snapshot = Snapshot {
            origin,
            dispatch: job.dispatch.history[seen[1]].clone(),
            dispatches_deleted_until: timestamp(self.dispatches_deleted_until),
            namespace_labels: Some(Arc::default()),
            pool: Some(Ok(world.pool.clone())),
            inventory: Arc::new(PriorityClasses),
            copies: ready()
                .filter_map(|(n, w)| Some(copy(job, n, w.copy.history[seen[2 + n]].clone()?)))
                .collect(),
            pods: pods.map(|pod| pod.0.clone()).collect(),
            ..Snapshot::new(timestamp(world.now), world.installation.clone(), &job.uid, workers)
        };
        let is_others = |copy: &mut Copy| !copy.is_of(&world.installation);
        snapshot.namesakes = snapshot.copies.extract_if(.., is_others).collect();
        let mut uids = Vec::from_iter(snapshot.former_owners().into_iter().map(|it| it.origin_uid));
        uids.push(job.uid.clone());
        snapshot.pods.retain(|pod| uids.iter().any(|uid| uid == pod.origin_uid()));
        snapshot.drop_lookalikes();
        snapshot
    }
}

impl Task {
    fn wake(&mut self) {
        self.wake_at = Some(Timestamp::MIN);
    }
}

pub(crate) fn copy(job: &Job, worker: usize, object: Arc<Object>) -> Copy {
    Copy::parse(job.workers[worker].traits.name, &job.kind, object)
}
