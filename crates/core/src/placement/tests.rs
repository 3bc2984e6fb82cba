//! Which worker a job gets, and which job goes first.

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn sized(name: &str, cpu: u32, spec: Value) -> Worker {
    with_nodes(worker(name, json!({ "spec": spec })), &[node(cpu, json!({}))])
}

impl World {
    fn destination(&mut self) -> Option<String> {
        self.step(CreateCopy).map(|step| step.site.to_string())
    }

    /// Where another Job goes, which was created at `created` and is the same in all else.
    fn other(&mut self, uid: &str, created: i64, cpu: u32) -> Option<String> {
        let metadata = json!({ "uid": uid, "creationTimestamp": time(created) });
        let mut snapshot = self.snapshot.clone();
        snapshot.origin =
            World::sized(1, cpu).origin(json!({ "metadata": metadata })).snapshot.origin;
        (snapshot.origin_uid, snapshot.dispatch, snapshot.copies) = (uid.into(), None, Vec::new());
        let steps = decide(&snapshot, &mut OriginState::default(), &mut self.scheduler).steps;
        steps.iter().find(|step| step.purpose == CreateCopy).map(|step| step.site.to_string())
    }

    fn other_ends(&mut self, uid: &str) {
        self.scheduler.cancel(uid);
        self.scheduler.pass();
    }
}

#[test]
fn real_room_comes_first_then_priority_then_the_strategy() {
    let shapes = json!([{ "allocatable": { "cpu": 64 }, "maxNodes": 9 }]);
    for (why, east, strategy, expected) in [
        ("spread", sized("east", 4, json!({})), "Spread", "west"),
        ("pack", sized("east", 4, json!({})), "Pack", "east"),
        ("priority", sized("east", 4, json!({ "priority": 1 })), "Spread", "east"),
        ("full tier", sized("east", 1, json!({ "priority": 1 })), "Spread", "west"),
        (
            "promised",
            sized("east", 1, json!({ "priority": 1, "nodeShapes": shapes })),
            "Pack",
            "west",
        ),
        ("capped", sized("east", 4, json!({ "priority": 1, "maxJobs": 0 })), "Spread", "west"),
        (
            "cordoned",
            sized("east", 4, json!({ "priority": 1, "cordoned": true })),
            "Spread",
            "west",
        ),
        ("unchecked", worker("east", json!({})), "Pack", "west"),
        ("unchecked tier", worker("east", json!({ "spec": { "priority": 1 } })), "Spread", "east"),
    ] {
        let mut world = World::sized(1, 2)
            .pool(json!({ "strategy": strategy }))
            .workers([east, sized("west", 8, json!({}))]);
        assert_eq!(world.destination().unwrap(), expected, "{why}");
    }
}

#[test]
fn a_job_runs_in_part_only_if_no_worker_could_ever_hold_it_whole() {
    let fleet = || {
        let workers = [sized("east", 3, json!({ "priority": 1 })), sized("west", 6, json!({}))];
        occupy(&workers[1], 2, json!({}));
        workers
    };
    assert_eq!(World::sized(100, 1).workers(fleet()).destination().unwrap(), "west");
    assert_eq!(World::sized(6, 1).workers(fleet()).next_record()["reason"], "NoCapacity");
    let almost_done = json!({ "spec": { "completions": 6 }, "status": { "succeeded": 3 } });
    assert_eq!(
        World::sized(6, 1).origin(almost_done).workers(fleet()).destination().unwrap(),
        "east"
    );
}

#[test]
fn room_is_reserved_from_the_grant_until_the_pod_is_bound_and_is_counted_once() {
    let mut world = World::sized(1, 2).workers([sized("east", 4, json!({}))]).running();
    world.decide();
    assert!(world.other("too-large", 0, 3).is_none());
    let labels =
        world.snapshot.copies[0].object.data["spec"]["template"]["metadata"]["labels"].clone();
    occupy(&world.snapshot.workers[0], 2, json!({ "metadata": { "labels": labels } }));
    assert!(world.other("second", 0, 2).is_some());
    assert!(world.other("third", 0, 1).is_none());
}

#[test]
fn freed_room_goes_to_the_oldest_that_fits_and_wakes_no_one_else() {
    let mut world = World::job().workers([sized("east", 4, json!({}))]);
    for (uid, created, cpu) in
        [("a", 0, 2), ("b", 0, 2), ("young", 3, 2), ("large", 1, 4), ("old", 2, 2)]
    {
        assert_eq!(world.other(uid, created, cpu).is_some(), created == 0);
    }
    world.other_ends("a");
    assert_eq!(world.scheduler.take_woken(), ["old"]);
    assert!(world.other("newcomer", 4, 2).is_none());
}

#[test]
fn small_jobs_pass_a_large_one_only_up_to_the_limit() {
    let mut world = World::job().workers([sized("east", 4, json!({}))]);
    assert!(world.other("running", 0, 2).is_some() && world.other("large", 1, 4).is_none());
    assert!(world.other("passing", 2, 1).is_some());

    let mut world = world.at(601);
    assert!(world.other("large", 1, 4).is_none() && world.other("held", 600, 1).is_none());
    world.other_ends("running");
    world.other_ends("passing");
    assert_eq!(world.scheduler.take_woken(), ["large"]);
}

#[test]
fn no_room_is_kept_for_a_job_that_other_peoples_pods_keep_out() {
    let east = sized("east", 4, json!({}));
    occupy(&east, 1, json!({}));
    let mut world = World::job().workers([east]).at(601);
    assert!(world.other("large", 0, 4).is_none() && world.other("small", 600, 1).is_some());
}

#[test]
fn a_worker_that_fails_is_passed_over_for_now_and_not_for_ever() {
    let mut world = World::job();
    for worker in ["east", "west"] {
        let step = world.step(CreateCopy).unwrap();
        assert_eq!(step.site, Site::Worker(worker.into()));
        let failure = Failure { class: FailureClass::Passing, message: "busy".into() };
        world.state.step_ended(&step, Err(failure), at(10));
    }
    assert_eq!(world.purposes(), []);
    assert!(world.decide().wake_at.is_some());
    assert!(world.at(11).step(CreateCopy).is_some());
}

#[test]
fn a_job_that_does_not_start_tries_each_worker_once_and_then_stays() {
    let mut world = World::job().running();
    world.settled_record();
    assert_eq!(world.decide().wake_at, Some(at(610)));
    let mut world = world.at(610).taking(&[StopCopy, WriteDispatch, DeleteCopy]).running().at(9999);
    assert_eq!(world.snapshot.copies[0].worker, "west");
    assert_eq!(world.purposes(), []);
}

#[test]
fn a_gang_has_started_when_its_first_stage_runs_whole() {
    let job = |name, after: Value| json!({ "name": name, "replicas": 2, "dependsOn": after, "template": { "spec": { "template": asking(1) } } });
    let jobs = [
        job("first", json!([])),
        job("second", json!([{ "name": "first", "status": "Complete" }])),
    ];
    for (phases, moves) in [(["Running", "Pending"], true), (["Running", "Succeeded"], false)] {
        let mut world = World::of("JobSet", json!({ "replicatedJobs": jobs })).running();
        let copy = world.snapshot.copies[0].object.clone();
        let labels = &copy.data["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"]
            ["labels"];
        for phase in phases {
            world = world
                .pod(json!({ "metadata": { "labels": labels }, "status": { "phase": phase } }));
        }
        assert_eq!(world.at(610).step(StopCopy).is_some(), moves, "{phases:?}");
    }
}

#[test]
fn a_worker_that_opens_goes_to_the_oldest_job_whichever_asks_first() {
    let mut world = World::job().workers([]);
    assert!(world.other("old", 0, 2).is_none() && world.other("young", 1, 2).is_none());
    let mut world = world.workers([sized("north", 2, json!({}))]);
    assert!(world.other("young", 1, 2).is_none() && world.other("old", 0, 2).is_some());
}

#[test]
fn a_small_worker_at_its_cap_does_not_hold_back_a_job_that_is_larger_than_any() {
    let fleet = [sized("east", 2, json!({ "maxJobs": 0 })), sized("west", 50, json!({}))];
    assert_eq!(World::sized(100, 1).workers(fleet).destination().unwrap(), "west");
}

#[test]
fn pods_that_are_refused_or_that_no_node_takes_hold_no_room() {
    let wide = || World::sized(4, 1).workers([sized("east", 4, json!({}))]).running();
    let other = |mut world: World| {
        world.decide();
        world.snapshot.pods.clear();
        world.other("other", 0, 3)
    };
    assert_eq!(other(wide()), None);

    let mut refused = wide();
    refused.state.pod_refused(over_quota());
    assert_eq!(other(refused).unwrap(), "east");
    let unscheduled =
        json!([{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }]);
    let pending = json!({ "status": { "phase": "Pending", "conditions": unscheduled } });
    assert_eq!(other(wide().pod(pending)).unwrap(), "east");
}

/// A hundred workers with a node of 4 CPUs each, which `edit` may change.
fn large_fleet(edit: impl Fn(usize, &mut Worker)) -> Vec<Worker> {
    let made = |number| {
        let mut worker =
            with_nodes(worker(&format!("w{number:03}"), json!({})), &[node(4, json!({}))]);
        edit(number, &mut worker);
        worker
    };
    (0..100).map(made).collect()
}

#[test]
fn in_a_large_fleet_the_highest_priority_and_the_only_room_are_still_found() {
    let placed = |workers: Vec<Worker>| {
        let mut world = World::sized(1, 4).workers(workers).running();
        world.next_record()["cluster"].take()
    };
    assert_eq!(placed(large_fleet(|number, it| it.spec.priority = (number == 77).into())), "w077");
    let all_full_but = |free: usize| {
        large_fleet(|number, it| {
            it.spec.priority = (number < 50).into();
            (number != free).then(|| occupy(it, 1, json!({})));
        })
    };
    assert_eq!([placed(all_full_but(41)), placed(all_full_but(93))], ["w041", "w093"]);
}

#[test]
fn in_a_large_fleet_a_job_that_waits_is_told_of_every_worker() {
    let mut world = World::sized(1, 4).workers(large_fleet(|_, it| occupy(it, 1, json!({}))));
    assert_eq!(world.next_record()["reason"], "NoCapacity");
    assert_eq!(
        crate::review(&world.snapshot, world.snapshot.origin.as_ref().unwrap(), &world.scheduler)
            .0
            .verdicts
            .len(),
        100
    );
}
