//! Promise 13: several teams' Jobs before one scheduler, on one worker with one node.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

struct Pool {
    sharing: Value,
    jobs: Vec<World>,
    /// Each job's pod, while it is bound.
    pods: Vec<Option<Occupant>>,
    scheduler: Scheduler,
    worker: Worker,
    now: i64,
}

impl Pool {
    fn of(cpu: u32, sharing: Value) -> Self {
        let worker = with_nodes(worker("east", json!({})), &[node(cpu, json!({}))]);
        let mut pool = Self {
            sharing,
            jobs: Vec::new(),
            pods: Vec::new(),
            scheduler: Scheduler::default(),
            worker,
            now: 0,
        };
        pool.restart();
        pool
    }

    fn preempting(cpu: u32) -> Self {
        Self::of(cpu, json!({ "preempt": true, "minRuntime": "0" }))
    }

    fn restart(&mut self) {
        let nodes = self.worker.room.as_ref().unwrap().lock().allocatable().get("cpu") / 1000;
        self.worker = with_nodes(self.worker.clone(), &[node(nodes as u32, json!({}))]);
        self.pods.iter().for_each(|pod| self.room().lock().change_occupant(None, pod.as_ref()));
        self.scheduler = Scheduler::default();
        self.scheduler.set_fleet(std::slice::from_ref(&self.worker));
        (0..self.jobs.len()).for_each(|job| drop(self.act(job, World::decide)));
        self.scheduler.open();
    }

    fn room(&self) -> &SharedCapacity {
        self.worker.room.as_ref().unwrap()
    }

    fn add(&mut self, team: &str, cpu: u32) -> usize {
        self.add_with(team, cpu, 0)
    }

    fn add_with(&mut self, team: &str, cpu: u32, priority: i32) -> usize {
        let uid = format!("job-{}", self.jobs.len());
        self.now += 1;
        let metadata =
            json!({ "uid": uid, "namespace": team, "creationTimestamp": time(self.now) });
        let template = json!({ "spec": { "priorityClassName": "own" } });
        let mut world = World::sized(1, cpu)
            .pool(json!({ "sharing": self.sharing }))
            .origin(json!({ "metadata": metadata, "spec": { "template": template } }));
        world.snapshot.origin_uid = uid;
        world.snapshot.inventory = Holding::object(json!({ "metadata": {}, "value": priority }));
        self.jobs.push(world);
        self.pods.push(None);
        self.settle();
        self.jobs.len() - 1
    }

    fn act<T>(&mut self, job: usize, action: impl FnOnce(&mut World) -> T) -> T {
        let world = &mut self.jobs[job];
        (world.snapshot.now, world.snapshot.workers) = (at(self.now), [self.worker.clone()].into());
        std::mem::swap(&mut world.scheduler, &mut self.scheduler);
        let result = action(world);
        std::mem::swap(&mut world.scheduler, &mut self.scheduler);
        result
    }

    /// A stopped copy's pod stays, until `end` is called for it.
    fn settle(&mut self) {
        for _ in 0..12 {
            self.scheduler.pass();
            for job in 0..self.jobs.len() {
                let Some(purpose) = self.act(job, World::purposes).first().copied() else {
                    continue;
                };
                self.act(job, |world| world.take_due(purpose));
                let (snapshot, pod) = (&mut self.jobs[job].snapshot, &mut self.pods[job]);
                let Some(copy) = snapshot.copies.first_mut() else { continue };
                if purpose == CreateCopy {
                    Arc::make_mut(&mut copy.object).metadata.uid = Some(format!("copy-{job}"));
                } else if purpose == ReleaseCopy {
                    let bound = json!({ "metadata": { "namespace": copy.object.metadata.namespace }, "spec": { "nodeName": "0" } });
                    *pod = Occupant::trim(
                        &parse(merged(copy.object.data["spec"]["template"].clone(), bound)),
                        "manager",
                    );
                    self.worker.room.as_ref().unwrap().lock().change_occupant(None, pod.as_ref());
                }
            }
        }
    }

    fn end_pod(&mut self, job: usize) {
        let pod = self.pods[job].take();
        self.room().lock().change_occupant(pod.as_ref(), None);
        self.settle();
    }

    fn delete(&mut self, job: usize) {
        let snapshot = &mut self.jobs[job].snapshot;
        (snapshot.origin, snapshot.dispatch, snapshot.copies) = (None, None, Vec::new());
        self.act(job, World::decide);
        self.end_pod(job);
    }

    fn status(&self, job: usize) -> Value {
        json!(self.jobs[job].snapshot.dispatch)["status"].take()
    }

    fn running(&self) -> Vec<usize> {
        (0..self.jobs.len()).filter(|job| self.pods[*job].is_some()).collect()
    }

    fn preempted(&self) -> Vec<usize> {
        (0..self.jobs.len())
            .filter(|job| self.status(*job)["attempts"][0]["preemptedFor"].is_string())
            .collect()
    }
}

#[test]
fn room_goes_to_the_smallest_share_for_its_weight_and_then_to_the_team_served_longest_ago() {
    let mut pool = Pool::of(4, json!({ "teams": [{ "name": "heavy", "weight": 2 }] }));
    let blocker = pool.add("first", 4);
    for team in ["first", "light", "heavy"] {
        (0..3).for_each(|_| _ = pool.add(team, 1));
    }
    let places = pool.scheduler.standings(Some("heavy")).into_iter().filter_map(|it| it.position);
    assert_eq!(Vec::from_iter(places), [2, 3, 5]);
    pool.delete(blocker);
    assert_eq!(pool.running(), [1, 4, 7, 8]);
}

#[test]
fn a_large_job_is_not_kept_from_its_limit_by_its_teams_small_ones() {
    let mut pool = Pool::of(64, json!({ "teams": [{ "name": "a", "limit": { "cpu": 4 } }] }));
    let [early, large, passing] = [1, 4, 1].map(|cpu| pool.add("a", cpu));
    assert_eq!(pool.running(), [early, passing]);
    pool.now += 600;
    let late = pool.add("a", 1);
    assert_eq!(pool.status(late)["reason"], "OverLimit");
    [early, passing].into_iter().for_each(|job| pool.delete(job));
    assert_eq!(pool.running(), [large]);
}

#[test]
fn a_large_job_is_not_starved_by_teams_that_are_further_below_their_share() {
    let mut pool = Pool::of(9, json!({}));
    let (own, small) = (pool.add("a", 2), [(); 7].map(|()| pool.add("b", 1)));
    let large = pool.add("a", 7);
    pool.now += 600;
    pool.settle();
    let newcomer = pool.add("c", 8);
    for job in small {
        pool.delete(job);
        pool.add("b", 1);
    }
    assert_eq!(
        (pool.running(), pool.status(newcomer)["reason"].take()),
        (vec![own, large], "NoCapacity".into())
    );
}

#[test]
fn the_victims_are_the_fewest_and_then_the_youngest() {
    for (cpu, expected) in [(1, vec![3]), (2, vec![1]), (3, vec![1, 3])] {
        let mut pool = Pool::preempting(6);
        [2, 2, 1, 1].into_iter().for_each(|cpu| _ = pool.add("a", cpu));
        pool.add_with("a", cpu, 1);
        assert_eq!(pool.preempted(), expected, "for {cpu}");
    }
}

#[test]
fn no_one_is_preempted_for_a_job_that_would_still_not_start() {
    let mut pool = Pool::preempting(4);
    pool.add_with("a", 2, 5);
    pool.add("a", 2);
    pool.add_with("a", 3, 1);
    assert_eq!(pool.preempted(), [0; 0]);
}

#[test]
fn another_team_keeps_the_share_that_the_preemptor_reaches_whatever_its_priority() {
    let mut pool = Pool::preempting(5);
    (0..5).for_each(|_| _ = pool.add("a", 1));
    for _ in 0..4 {
        pool.add_with("b", 1, 1000);
        pool.preempted().into_iter().for_each(|victim| pool.end_pod(victim));
    }
    assert_eq!((pool.preempted(), pool.running()), (vec![3, 4], vec![0, 1, 2, 5, 6]));
    assert_eq!(pool.status(4)["attempts"][0]["preemptedFor"], "Share");
}

#[test]
fn a_teams_old_backlog_does_not_keep_a_newcomer_from_preempting_it() {
    let mut pool = Pool::preempting(2);
    (0..3).for_each(|_| _ = pool.add("a", 1));
    pool.now += 600;
    pool.settle();
    pool.add("b", 1);
    assert_eq!(pool.preempted(), [1]);
}

#[test]
fn at_its_limit_a_team_preempts_its_own_though_the_worker_has_room() {
    let mut pool = Pool::of(
        64,
        json!({ "preempt": true, "minRuntime": "0", "teams": [{ "name": "a", "limit": { "cpu": 2 } }] }),
    );
    let [_, low, _] = ["a", "a", "b"].map(|team| pool.add(team, 1));
    let urgent = pool.add_with("a", 1, 1);
    assert_eq!(pool.preempted(), [low]);
    assert!(pool.running().contains(&urgent));
}

#[test]
fn a_new_leader_holds_the_same_room_and_preempts_no_one_else() {
    let mut pool = Pool::preempting(4);
    let [_, victim, queued] = [2, 2, 1].map(|cpu| pool.add("a", cpu));
    let urgent = pool.add_with("a", 2, 1);
    assert_eq!(
        pool.status(urgent)["preempting"],
        json!({ "cluster": "east", "copyUIDs": ["copy-1"] })
    );
    pool.pods[victim] = None;
    pool.restart();
    pool.settle();
    assert_eq!((pool.preempted(), pool.running()), (vec![victim], vec![0, urgent]));
    assert_eq!(pool.status(queued)["attempts"], Value::Null);
}
