//! One history: random events with faults, then fair turns without.

use fastrand::Rng;
use jobferry_core::{FailureClass, Purpose, Step};
use serde_json::{Value, json};

use crate::{
    controller::{Controller, STREAMS},
    world::World,
};

const EVENTS: usize = 400;
const TURNS_TO_SETTLE: usize = 200;

struct History {
    seed: u64,
    random: Rng,
    world: World,
    controllers: [Controller; 2],
    /// Requests whose senders have given up on them, and that will still arrive.
    late: Vec<Step>,
    log: Vec<String>,
}

/// Panics if a promise is broken. Returns how the attempts ended.
pub fn run(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let mode = random.choice(["Never", "Fenced", "Fenced", "Timeout"]).unwrap();
    let world = World::new(mode, [(); 2].map(|()| random.choice([0, -3600, 3600]).unwrap()));
    let controllers = [(); 2].map(|()| Controller::start(&world, [false; 2]));
    let mut history =
        History { seed, random, world, controllers, late: Vec::new(), log: Vec::new() };
    for _ in 0..EVENTS {
        history.happen();
        history.world.check_pods();
    }
    history.settle();
    history.world.ended.values().map(|(outcome, _)| outcome.clone()).collect()
}

impl History {
    fn happen(&mut self) {
        let Self { random, world, controllers, .. } = self;
        let (c, w) = (random.usize(..2), random.usize(..2));
        match random.u32(..1000) {
            0..250 => self.round(c, true),
            250..500 => controllers[c].hear(world, random.usize(..STREAMS), random.usize(1..4)),
            500..620 => {
                (0..STREAMS).for_each(|stream| controllers[c].hear(world, stream, usize::MAX))
            }
            620..750 => world.workers[w].sync(world.now),
            750..770 => world.succeeded.extend(world.workers[w].end_pod(random.usize(..))),
            770..890 => world.tick(),
            890..930 => controllers[c].probe(world),
            930..950 => self.deliver_late(),
            950..958 => controllers[c] = Controller::start(world, controllers[c].is_cut),
            958..962 => controllers[c].is_cut[w] ^= true,
            962..974 => {
                let is_cut = !controllers[c].is_cut[w];
                controllers.iter_mut().for_each(|controller| controller.is_cut[w] = is_cut);
            }
            974..980 => world.workers[w].is_draining ^= true,
            _ => self.edit(w),
        }
    }

    fn edit(&mut self, w: usize) {
        let (origin, random) = (&mut self.world.origin, &mut self.random);
        let is_suspended = origin.current["spec"]["suspend"] == true;
        let is_editable = is_suspended && origin.current["status"]["startTime"].is_null();
        let spec = match random.u32(..40) {
            0 => return origin.put(Value::Null),
            1..4 => return self.world.workers[w].job.put(Value::Null),
            4..10 => json!({ "parallelism": random.u32(1..3) }),
            10..20 if is_editable => {
                json!({ "suspend": false, "template": { "spec": { "hostname": random.u32(..).to_string() } } })
            }
            10..28 => json!({ "suspend": false }),
            _ => json!({ "suspend": !is_suspended }),
        };
        self.log.push(format!("{}s: the user sets {spec}", self.world.now));
        origin.merge(&json!({ "spec": spec }));
    }

    fn round(&mut self, c: usize, with_faults: bool) {
        for step in self.controllers[c].plan(&self.world) {
            let worker = self.world.worker_at(&step.site);
            let fate = match worker {
                Some(w) if self.controllers[c].is_cut[w] => self.random.u32(..2),
                _ if with_faults => self.random.u32(..20),
                _ => u32::MAX,
            };
            let result = match fate {
                0 => Err(FailureClass::Passing),
                1 => {
                    self.late.push(step.clone());
                    Err(FailureClass::Passing)
                }
                2 => self.apply(&step, "unanswered").and(Err(FailureClass::Passing)),
                _ => self.apply(&step, ["first", "second"][c]),
            };
            // The answer usually reaches the cache before the watch does.
            if result.is_ok() && fate > 4 {
                let stream =
                    worker.map_or(usize::from(step.purpose != Purpose::WriteStatus), |w| 2 + w);
                self.controllers[c].hear(&self.world, stream, usize::MAX);
            }
            self.controllers[c].note(&self.world, &step, result);
        }
    }

    fn deliver_late(&mut self) {
        if !self.late.is_empty() {
            let step = self.late.swap_remove(self.random.usize(..self.late.len()));
            let _ = self.apply(&step, "late");
        }
    }

    fn apply(&mut self, step: &Step, how: &str) -> Result<(), FailureClass> {
        self.log.push(format!("{}s: {how}: {:?} on {}", self.world.now, step.purpose, step.site));
        let result = self.world.apply(step);
        self.log.extend(result.err().map(|class| format!("  {class:?}")));
        result
    }

    fn settle(&mut self) {
        self.log.push("the faults stop".into());
        self.world.origin.merge(&json!({ "spec": { "suspend": false } }));
        self.world.workers.iter_mut().for_each(|worker| worker.is_draining = false);
        for controller in &mut self.controllers {
            controller.is_cut = [false; 2];
            controller.probe(&self.world);
        }
        let mut quiet_turns = 0;
        for turn in 0..TURNS_TO_SETTLE {
            let logged = self.log.len();
            self.take_turn(turn);
            let is_quiet = self.log.len() == logged
                && self.late.is_empty()
                && self.world.unfinished_business().is_none();
            quiet_turns = if is_quiet { quiet_turns + 1 } else { 0 };
            if quiet_turns == 4 {
                return;
            }
        }
        panic!(
            "{}",
            self.world.unfinished_business().unwrap_or("promise 9: the writes do not stop")
        );
    }

    fn take_turn(&mut self, turn: usize) {
        self.deliver_late();
        for n in 0..2 {
            (0..STREAMS)
                .for_each(|stream| self.controllers[n].hear(&self.world, stream, usize::MAX));
            self.round(n, false);
            self.world.workers[n].sync(self.world.now);
            self.world.check_pods();
            self.world.succeeded.extend(self.world.workers[n].end_pod(turn));
        }
        self.world.tick();
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let World { mode, origin, dispatch, workers: [east, west], .. } = &self.world;
            eprintln!(
                "{}\n{}\n{}\n{}\n{}",
                self.log.join("\n"),
                origin.current,
                dispatch.current,
                east.job.current,
                west.job.current
            );
            eprintln!(
                "In mode {mode}. Repeat it with FIRST_SEED={} HISTORIES=1 make simulate",
                self.seed
            );
        }
    }
}
