//! One history: random events with faults, then fair turns without.

use std::sync::Arc;

use fastrand::Rng;
use jobferry_api::ClusterPool;
use jobferry_core::{FailureClass, Purpose, Site, Step};
use serde_json::{Value, json};

use crate::{
    controller::{Controller, STREAMS, parse},
    job::{Job, KINDS},
    sharing,
    worker::{Phase, WorkerTraits},
    world::World,
};

const MOST_EVENTS: usize = 360;
const TURNS_TO_SETTLE: usize = 300;

pub(crate) struct History {
    seed: u64,
    mode: &'static str,
    pub random: Rng,
    pub world: World,
    pub controllers: Vec<Controller>,
    /// Requests whose senders have given up on them, and that will still arrive.
    pub late: Vec<(usize, Step)>,
    log: Vec<(i64, usize, Entry)>,
}

enum Entry {
    Edit(Value),
    Write(&'static str, Purpose, Site, Result<(), FailureClass>),
}

/// Panics if a promise is broken. Returns what it has seen of each origin, such as its outcomes.
pub fn run(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let mode = random.choice(["Never", "Fenced", "Fenced", "Timeout", "Timeout"]).unwrap();
    // A restore takes longer than a lease lasts.
    let has_restore = seed % 5 == 2 && mode != "Fenced";
    let workers = ["east", "west"].map(|name| WorkerTraits {
        name,
        skew: random.choice([0, -3600, 3600]).unwrap(),
        // Longer than the origin's, and than the margin that jobferry adds.
        grace: random.choice([7, 12]).unwrap(),
    });
    // A fifth of the histories have a shared pool, and half of those have faults only in the controller.
    let (is_shared, is_calm) = (seed % 5 == 4, seed % 10 == 9);
    let origins = if is_shared { random.usize(3..7) } else { random.choice([1, 1, 2, 3]).unwrap() };
    let jobs = (0..origins).map(|n| {
        let kind = &KINDS[random.choice([0, 0, 0, 1, 2, 2]).unwrap()];
        let team = is_shared.then(|| (random.choice(["a", "a", "b"]).unwrap(), random.i32(0..3)));
        Job::new(n, kind, team.unwrap_or(("ml", 0)), workers)
    });
    let (failover, sharing) =
        (json!({ "mode": mode, "after": "10s" }), is_shared.then(sharing::terms));
    let pool = parse(
        json!({ "failover": Some(failover).filter(|_| !is_calm).unwrap_or(json!({})), "sharing": sharing }),
    );
    let pool = Arc::new(ClusterPool::new("default", pool));
    let world = World::new(pool, jobs.collect());
    let leaders = random.choice([1, 1, 2]).unwrap();
    let controllers = (0..leaders).map(|_| Controller::start(&world, [false; 2])).collect();

    let events = random.usize(..MOST_EVENTS);
    let mut history =
        History { seed, mode, random, world, controllers, late: Vec::new(), log: Vec::new() };
    if is_calm {
        history.compete();
    } else if has_restore {
        history.restore(events);
    } else {
        (0..events).for_each(|_| history.happen());
    }
    history.settle();
    history.world.jobs.iter_mut().flat_map(|job| std::mem::take(&mut job.sights)).collect()
}

impl History {
    pub(crate) fn happen(&mut self) {
        let Self { random, world, controllers, .. } = self;
        let (c, w, o) = (
            random.usize(..controllers.len()),
            random.usize(..2),
            random.usize(..world.jobs.len()),
        );
        let (event, job) = (random.u32(..1000), &mut world.jobs[o]);
        match event {
            0..250 => {
                if let Some(origin) = random.choice(controllers[c].due(world)) {
                    self.round(c, origin, true);
                }
            }
            250..450 => controllers[c].hear(world, o, random.usize(..STREAMS), random.usize(1..4)),
            450..550 => controllers[c].hear_all(world),
            550..680 => self.sync(w),
            680..710 => {
                job.succeeded.extend(job.workers[w].end_pod(random.usize(..), Phase::Succeeded))
            }
            710..722 => drop(job.workers[w].end_pod(random.usize(..), Phase::Failed)),
            722..870 => self.tick(),
            870..920 => controllers[c].probe(world),
            920..940 => self.deliver_late(),
            940..948 => controllers[c] = Controller::start(world, controllers[c].is_cut),
            948..952 => controllers[c].is_cut[w] ^= true,
            952..968 => {
                let is_cut = !controllers[c].is_cut[w];
                controllers.iter_mut().for_each(|controller| controller.is_cut[w] = is_cut);
            }
            968..976 => world.is_draining[w] ^= true,
            _ => self.edit(o, w),
        }
    }

    /// The jobs come one by one and none ends, while the controller crashes and loses requests.
    fn compete(&mut self) {
        let origins = self.world.jobs.iter_mut().map(|job| job.origin.current.clone());
        let origins = Vec::from_iter(origins);
        self.world.jobs.iter_mut().for_each(|job| job.origin.put(Value::Null));
        self.controllers = vec![Controller::start(&self.world, [false; 2])];
        let mut coming = origins.into_iter().enumerate();
        let mut quiet_turns = 0;
        for turn in 0..TURNS_TO_SETTLE {
            let logged = self.log.len();
            if turn % 6 == 0
                && let Some((o, origin)) = coming.next()
            {
                self.world.jobs[o].origin.put(origin);
            }
            let has_faults = turn < 60;
            for _ in 0..3 {
                if has_faults && self.random.u32(..25) == 0 {
                    self.controllers[0] = Controller::start(&self.world, [false; 2]);
                }
                self.take_rounds(has_faults);
                (0..2).for_each(|w| self.sync(w));
            }
            self.tick();
            quiet_turns = if self.log.len() == logged && !has_faults { quiet_turns + 1 } else { 0 };
            if quiet_turns == 20 {
                self.world.check_shares();
                self.world.jobs[0].sights.insert("fair at rest".into());
                return;
            }
        }
        panic!("promise 13: the preemptions do not stop");
    }

    pub(crate) fn sync(&mut self, w: usize) {
        for job in &mut self.world.jobs {
            job.workers[w].sync(self.world.now);
            job.check_pods(self.mode);
        }
    }

    pub(crate) fn tick(&mut self) {
        self.world.now += 1;
        let workers = self.world.jobs.iter_mut().flat_map(|job| &mut job.workers);
        workers.for_each(|worker| worker.tick(self.world.now));
    }

    fn edit(&mut self, o: usize, w: usize) {
        let (job, random) = (&mut self.world.jobs[o], &mut self.random);
        if job.kind.is_pod() {
            let edit = job.meddle_with_pod(w, random, self.world.now);
            return self.log.push((self.world.now, o, Entry::Edit(edit)));
        }
        let is_suspended = job.origin.current["spec"]["suspend"] == true;
        let is_editable = is_suspended && job.origin.current["status"]["startTime"].is_null();
        let spec = match random.u32(..40) {
            0..2 => return job.origin.put(Value::Null),
            2..5 => return job.workers[w].copy.put(Value::Null),
            5..10 if job.kind.is_job() => json!({ "parallelism": random.u32(1..3) }),
            10..20 if is_editable => {
                let mut edit = job.template_edit(random.u32(..));
                edit["suspend"] = false.into();
                edit
            }
            10..28 => json!({ "suspend": false }),
            _ => json!({ "suspend": !is_suspended }),
        };
        job.origin.merge(&json!({ "spec": spec }));
        self.log.push((self.world.now, o, Entry::Edit(spec)));
    }

    fn round(&mut self, c: usize, o: usize, with_faults: bool) {
        self.world.report(&self.controllers[c].workers);
        for planned in self.controllers[c].plan(&self.world, o) {
            let mut step = planned.clone();
            if step.purpose.needs_stamp() {
                self.world.stamp(&mut step);
            }
            let worker = self.world.jobs[o].worker_at(&step.site);
            let fate = match worker {
                Some(w) if self.controllers[c].is_cut[w] => self.random.u32(..2),
                _ if with_faults => self.random.u32(..20),
                _ => u32::MAX,
            };
            let result = match fate {
                0 => Err(FailureClass::Passing),
                1 => {
                    self.late.push((o, step.clone()));
                    Err(FailureClass::Passing)
                }
                2 => self.apply(o, &step, "unanswered").and(Err(FailureClass::Passing)),
                _ => self.apply(o, &step, ["first", "second"][c]),
            };
            // The answer usually reaches the cache before the watch does.
            if result.is_ok() && fate > 4 && !step.awaits_watch() {
                let stream =
                    worker.map_or(usize::from(step.target.resource.kind == "Dispatch"), |w| 2 + w);
                self.controllers[c].hear(&self.world, o, stream, usize::MAX);
            }
            self.controllers[c].note(self.world.now, o, &planned, result);
        }
    }

    pub(crate) fn remark(&mut self, o: usize, what: impl Into<Value>) {
        self.log.push((self.world.now, o, Entry::Edit(what.into())));
    }

    fn deliver_late(&mut self) {
        if !self.late.is_empty() {
            let (o, step) = self.late.swap_remove(self.random.usize(..self.late.len()));
            let _ = self.apply(o, &step, "late");
        }
    }

    pub(crate) fn apply(
        &mut self,
        o: usize,
        step: &Step,
        how: &'static str,
    ) -> Result<(), FailureClass> {
        let result = self.world.jobs[o].apply(step, self.world.now);
        self.world.check_preemptions();
        self.log.push((
            self.world.now,
            o,
            Entry::Write(how, step.purpose, step.site.clone(), result),
        ));
        result
    }

    fn settle(&mut self) {
        self.log.push((self.world.now, 0, Entry::Edit("the faults stop".into())));
        for job in self.world.jobs.iter_mut().filter(|_| self.random.bool()) {
            let resumed = if job.kind.is_pod() {
                json!({ "schedulingGates": [] })
            } else {
                json!({ "suspend": false })
            };
            job.origin.merge(&json!({ "spec": resumed }));
        }
        self.world.is_draining = [false; 2];
        // Two leaders are a fault too. They break no promise, but each may undo the other's placements.
        let leader = self.controllers.swap_remove(self.random.usize(..self.controllers.len()));
        self.controllers = vec![leader];
        for controller in &mut self.controllers {
            controller.is_cut = [false; 2];
            controller.probe(&self.world);
        }
        let (mut quiet_turns, mut business) = (0, None);
        for turn in 0..TURNS_TO_SETTLE {
            let logged = self.log.len();
            self.take_turn(turn);
            let is_queued = self.controllers.iter().any(Controller::has_waiting);
            business = (self.world.jobs.iter().find_map(Job::unfinished_business))
                .or(is_queued.then_some("a job that needs no worker keeps its place in the queue"));
            let is_quiet = self.log.len() == logged && self.late.is_empty() && business.is_none();
            quiet_turns = if is_quiet { quiet_turns + 1 } else { 0 };
            if quiet_turns == 8 {
                return;
            }
        }
        panic!("{}", business.unwrap_or("promise 9: the writes do not stop"));
    }

    pub(crate) fn take_rounds(&mut self, with_faults: bool) {
        self.deliver_late();
        for c in 0..self.controllers.len() {
            self.controllers[c].hear_all(&self.world);
            for o in self.controllers[c].due(&self.world) {
                self.round(c, o, with_faults);
            }
        }
    }

    fn take_turn(&mut self, turn: usize) {
        self.take_rounds(false);
        // Pods that should not run never end by themselves, so jobferry has to stop them.
        for job in self.world.jobs.iter_mut().filter(|job| !job.has_unwanted_pods()) {
            for worker in [0, 1, 0, 1] {
                job.succeeded.extend(job.workers[worker].end_pod(turn, Phase::Succeeded));
            }
        }
        (0..2).for_each(|w| self.sync(w));
        self.tick();
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for (now, origin, entry) in &self.log {
            match entry {
                Entry::Edit(spec) => eprintln!("{now}s, job-{origin}: the user sets {spec}"),
                Entry::Write(how, purpose, site, result) => {
                    eprintln!("{now}s, job-{origin}: {how}: {purpose:?} on {site}: {result:?}")
                }
            }
        }
        for Job { origin, dispatch, workers: [east, west], .. } in &self.world.jobs {
            eprintln!(
                "{}\n{}\n{}\n{}\n",
                origin.current, dispatch.current, east.copy.current, west.copy.current
            );
        }
        eprintln!(
            "In mode {}. Repeat it with FIRST_SEED={} HISTORIES=1 make simulate",
            self.mode, self.seed
        );
    }
}
