//! Teams' jobs on a fleet of GPU nodes, in simulated time. `core` decides, and this plays the rest.

use std::collections::{BTreeSet, HashMap};
use std::{sync::Arc, time::Duration, time::Instant};

use fastrand::Rng;
use jiff::Timestamp;
use jobferry_api::ClusterPool;
use jobferry_core::{Occupant, Origin, OriginState, Snapshot};
use serde_json::{Value, json};

use crate::offline::{Offline, parse};

const GPUS_PER_NODE: u32 = 8;

/// Pods, and GPUs for each, with the odds of each size in three sorts of team.
const SIZES: [((u32, u32), [u32; 3]); 6] = [
    ((1, 1), [70, 45, 20]),
    ((1, 2), [20, 20, 20]),
    ((1, 4), [7, 15, 25]),
    ((1, 8), [3, 12, 20]),
    ((2, 8), [0, 5, 10]),
    ((4, 8), [0, 3, 5]),
];

pub(crate) struct Trace {
    fleet: Offline,
    pool: Arc<ClusterPool>,
    /// One for each team, so that it submits the same jobs whatever the order of service.
    random: Vec<Rng>,
    /// GPUs, by worker and node.
    free: Vec<Vec<u32>>,
    jobs: HashMap<usize, Job>,
    submitted: usize,
    /// When a job is to be decided again, or with `true` when it ends.
    events: BTreeSet<(i64, bool, usize)>,
    pub now: i64,
    /// GPUs, by team.
    pub running: Vec<u32>,
    /// Of each job that has started: its GPUs, and the seconds that it has waited.
    pub waits: Vec<(u32, i64)>,
    /// Of each decision and pass.
    pub times: Vec<Duration>,
}

struct Job {
    team: usize,
    size: (u32, u32),
    seconds: i64,
    created: i64,
    snapshot: Snapshot,
    state: OriginState,
    /// Each with its worker and its node.
    pods: Vec<(usize, usize, Occupant)>,
}

pub(crate) fn weight(team: usize) -> u32 {
    1 + team as u32 % 4
}

/// With `sharing`, each of the `teams` is listed in it.
pub(crate) fn pool(teams: usize, mut sharing: Value) -> Arc<ClusterPool> {
    if sharing.is_object() {
        sharing["teams"] = (0..teams)
            .map(|team| json!({ "name": format!("team-{team}"), "weight": weight(team) }))
            .collect();
    }
    Arc::new(ClusterPool::new(
        "default",
        parse(json!({ "sharing": sharing, "strategy": "Pack", "startTimeout": "0" })),
    ))
}

impl Trace {
    pub(crate) fn new(workers: usize, nodes: usize, teams: usize, pool: Arc<ClusterPool>) -> Self {
        let fleet = Offline::new(workers);
        for (worker, number) in
            (0..workers).flat_map(|worker| (0..nodes).map(move |node| (worker, node)))
        {
            let mut node = jobferry_testbed::node(&number.to_string(), json!({}), "96", "1024Gi");
            node["status"]["allocatable"]["nvidia.com/gpu"] = GPUS_PER_NODE.into();
            fleet.add_node(worker, node);
        }
        let random = (0..teams as u64).map(|team| Rng::with_seed(team + 1)).collect();
        let (free, running) = (vec![vec![GPUS_PER_NODE; nodes]; workers], vec![0; teams]);
        let (jobs, events, waits, times) = Default::default();
        Self {
            fleet,
            pool,
            random,
            free,
            jobs,
            submitted: 0,
            events,
            now: 0,
            running,
            waits,
            times,
        }
    }

    pub(crate) fn gpus(&self) -> u32 {
        self.free.iter().map(|nodes| nodes.len() as u32 * GPUS_PER_NODE).sum()
    }

    pub(crate) fn waiting(&self) -> usize {
        self.jobs.values().filter(|job| job.pods.is_empty()).count()
    }

    /// It lasts from five minutes to four hours, evenly on a logarithmic scale.
    pub(crate) fn submit(&mut self, team: usize) {
        let (random, number) = (&mut self.random[team], self.submitted);
        let odds = SIZES
            .iter()
            .flat_map(|(size, odds)| std::iter::repeat_n(*size, odds[team % 3] as usize));
        let size @ (pods, gpus) = random.choice(Vec::from_iter(odds)).unwrap();
        let seconds = (300.0 * 48f64.powf(random.f64())) as i64;
        let metadata = json!({
            "name": number.to_string(), "uid": number.to_string(), "namespace": format!("team-{team}"),
            "creationTimestamp": at(self.now).to_string(), "resourceVersion": number.to_string(),
        });
        let spec = json!({ "parallelism": pods, "template": { "spec": pod_spec(gpus) } });
        let snapshot = Snapshot {
            origin: Origin::new(
                &self.fleet.job_kind,
                parse(json!({ "metadata": metadata, "spec": spec })),
            ),
            pool: Some(Ok(self.pool.clone())),
            ..self.fleet.snapshot(&number.to_string(), None)
        };
        let (state, pods) = Default::default();
        self.jobs
            .insert(number, Job { team, size, seconds, created: self.now, snapshot, state, pods });
        self.submitted += 1;
        self.events.insert((self.now, false, number));
    }

    pub(crate) fn next_time(&self) -> i64 {
        self.events.first().map_or(i64::MAX, |(time, ..)| *time)
    }

    /// Takes the next event, and all that follows at once. Gives the teams whose jobs have started.
    pub(crate) fn step(&mut self) -> Vec<usize> {
        let Some((time, ends, number)) = self.events.pop_first() else { return Vec::new() };
        self.now = time;
        let mut due = vec![number];
        if ends {
            self.end(number);
        }
        let mut started = Vec::new();
        loop {
            started.extend(due.into_iter().filter_map(|number| self.decide(number)));
            let began = Instant::now();
            self.fleet.scheduler.pass();
            self.times.extend(ends.then(|| began.elapsed()));
            due =
                self.fleet.scheduler.take_woken().iter().map(|uid| uid.parse().unwrap()).collect();
            if due.is_empty() {
                return started;
            }
        }
    }

    fn end(&mut self, number: usize) {
        let Some(mut job) = self.jobs.remove(&number) else { return };
        for (worker, node, pod) in &job.pods {
            self.fleet.rooms[*worker].lock().change_occupant(Some(pod), None);
            self.free[*worker][*node] += job.size.1;
            self.running[job.team] -= job.size.1;
        }
        let gone = Snapshot { now: at(self.now), ..self.fleet.snapshot(&number.to_string(), None) };
        jobferry_core::decide(&gone, &mut job.state, &mut self.fleet.scheduler);
    }

    /// Gives its team if it starts.
    fn decide(&mut self, number: usize) -> Option<usize> {
        let job = self.jobs.get_mut(&number)?;
        job.snapshot.now = at(self.now);
        let (plan, times) = self.fleet.settle(&mut job.snapshot, &mut job.state);
        self.times.extend(times);
        self.events
            .extend(plan.wake_at.map(|time| (time.as_second().max(self.now + 1), false, number)));
        job.snapshot.open_attempt().filter(|_| job.pods.is_empty())?;
        let copy = job.snapshot.copies.first()?;
        let worker: usize = copy.worker.strip_prefix("worker-")?.parse().ok()?;
        let (mut pod, (pods, gpus)) = (copy.object.data["spec"]["template"].clone(), job.size);
        pod["metadata"]["namespace"] = copy.object.metadata.namespace.clone().into();
        // Other jobs' pods may have been bound otherwise than jobferry had packed them.
        if self.free[worker].iter().map(|free| free / gpus).sum::<u32>() < pods {
            self.events.insert((self.now + 30, false, number));
            return None;
        }
        for _ in 0..pods {
            // As GPU clusters' schedulers are set to: the fullest node that has room.
            let fitting = self.free[worker].iter().enumerate().filter(|(_, free)| **free >= gpus);
            let (node, _) = fitting.min_by_key(|(_, free)| **free).unwrap();
            pod["spec"]["nodeName"] = node.to_string().into();
            let occupant = Occupant::trim(&parse(pod.clone()), "manager").unwrap();
            self.fleet.rooms[worker].lock().change_occupant(None, Some(&occupant));
            self.free[worker][node] -= gpus;
            job.pods.push((worker, node, occupant));
        }
        self.running[job.team] += pods * gpus;
        self.waits.push((pods * gpus, self.now - job.created));
        self.events.insert((self.now + job.seconds, true, number));
        Some(job.team)
    }
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn pod_spec(gpus: u32) -> Value {
    let requests =
        json!({ "cpu": 8 * gpus, "memory": format!("{}Gi", 64 * gpus), "nvidia.com/gpu": gpus });
    json!({ "containers": [{ "image": "trainer", "resources": { "limits": requests } }] })
}
