//! Groups: several origins before one scheduler.

use serde_json::json;

use crate::{Purpose::*, testing::*, *};

/// Jobs of one CPU each, in a fleet where `east` is preferred.
struct Group {
    members: Vec<World>,
    scheduler: Scheduler,
    workers: [Worker; 2],
}

impl Group {
    fn on(east_cpu: u32, west_cpu: u32, east_spec: serde_json::Value) -> Self {
        let east = worker(
            "east",
            merged(json!({ "spec": { "priority": 1 } }), json!({ "spec": east_spec })),
        );
        let workers = [(east, east_cpu), (worker("west", json!({})), west_cpu)];
        let workers = workers.map(|(worker, cpu)| with_nodes(worker, &[node(cpu, json!({}))]));
        let mut scheduler = Scheduler::default();
        scheduler.set_fleet(&workers);
        scheduler.open();
        Self { members: Vec::new(), scheduler, workers }
    }

    fn add(&mut self, size: Option<&str>) {
        let uid = format!("member-{}", self.members.len());
        let metadata = json!({ "uid": uid, "labels": { "jobferry.dev/group": "g" }, "annotations": { "jobferry.dev/group-size": size } });
        let mut world = World::sized(1, 1).origin(json!({ "metadata": metadata }));
        (world.snapshot.origin_uid, world.snapshot.workers) = (uid, self.workers.clone().into());
        self.members.push(world);
        self.act(self.members.len() - 1, World::decide);
    }

    fn act<T>(&mut self, member: usize, action: impl FnOnce(&mut World) -> T) -> T {
        let world = &mut self.members[member];
        std::mem::swap(&mut world.scheduler, &mut self.scheduler);
        let result = action(world);
        std::mem::swap(&mut world.scheduler, &mut self.scheduler);
        result
    }

    fn grants(&self) -> Vec<Option<&str>> {
        self.members.iter().map(|it| self.scheduler.grant(&it.snapshot.origin_uid)).collect()
    }
}

#[test]
fn a_member_waits_for_its_groups_worker_though_another_has_room() {
    let mut group = Group::on(2, 8, json!({}));
    (0..3).for_each(|_| group.add(None));
    assert_eq!(group.grants(), [Some("east"), Some("east"), None]);
}

#[test]
fn all_get_room_at_once_and_only_where_there_is_enough_for_all() {
    for (east_cpu, east_spec) in [(2, json!({})), (8, json!({ "maxJobs": 2 }))] {
        let mut group = Group::on(east_cpu, 3, east_spec);
        (0..2).for_each(|_| group.add(Some("3")));
        assert_eq!(group.grants(), [None; 2]);
        group.add(Some("3"));
        assert_eq!(group.grants(), [Some("west"); 3]);
    }
}

#[test]
fn no_copy_is_released_until_every_one_could_be_and_the_last_wakes_the_others() {
    let mut group = Group::on(2, 2, json!({}));
    (0..2).for_each(|_| group.add(Some("2")));
    let may_start = |world: &mut World| {
        [CreateCopy, WriteDispatch].iter().for_each(|purpose| world.take_due(*purpose));
        world.step(ReleaseCopy).is_some()
    };
    assert!(!group.act(0, may_start));
    group.scheduler.take_woken();
    assert!(group.act(1, may_start) && group.scheduler.take_woken().contains(&"member-0".into()));
    assert!(group.act(0, |world| world.step(ReleaseCopy)).is_some());
}

#[test]
fn the_successes_of_an_earlier_run_do_not_let_one_start_alone() {
    let mut group = Group::on(8, 8, json!({}));
    (0..2).for_each(|_| group.add(Some("3")));
    for member in 0..2 {
        let ended = group
            .members
            .remove(member)
            .origin(json!({ "status": { "conditions": conditions(&["Complete"]) } }));
        group.members.insert(member, ended);
        group.act(member, World::decide);
    }
    group.add(Some("3"));
    assert_eq!(group.grants(), [None; 3]);
}
