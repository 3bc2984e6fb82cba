//! An attempt from its launch to its end, and failover.

use jobferry_api::Readiness;
use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn stopped() -> World {
    let started = json!({ "status": { "startTime": time(0), "active": 1, "conditions": [] } });
    World::job().running().copy(started).suspended().taking(&[WriteStatus, StopCopy, WriteDispatch])
}

fn settled() -> serde_json::Value {
    json!({ "status": { "active": null, "conditions": conditions(&["Suspended"]) } })
}

#[test]
fn a_copy_is_created_inert_then_recorded_then_released() {
    let mut world = World::job();
    for (next, is_suspended) in [(CreateCopy, true), (WriteDispatch, true), (ReleaseCopy, false)] {
        assert_eq!(world.purposes(), [next]);
        world = world.taking(&[next]);
        assert_eq!(world.snapshot.copies[0].spec.is_suspended, is_suspended);
    }
    assert_eq!(world.purposes(), []);
}

#[test]
fn no_attempt_begins_for_an_origin_that_is_decided_or_may_still_run() {
    let with =
        |kinds| World::job().origin(json!({ "status": { "conditions": conditions(kinds) } }));
    for (why, mut world) in [
        ("complete", with(&["SuccessCriteriaMet", "Complete"])),
        ("failed", with(&["FailureTarget", "Failed"])),
        ("failing", with(&["FailureTarget"])),
        ("succeeding", with(&["SuccessCriteriaMet"])),
        ("suspended", World::job().suspended()),
        ("a pod lingers", World::job().pod(json!({}))),
    ] {
        assert!(world.step(CreateCopy).is_none(), "{why}");
    }
    assert!(
        World::job().pod(json!({ "status": { "phase": "Failed" } })).step(CreateCopy).is_some()
    );
}

#[test]
fn a_withdrawal_ends_only_when_every_pod_has_ended_and_been_counted() {
    let status = |status| merged(settled(), json!({ "status": status }));
    for (why, mut world) in [
        ("stop not seen", stopped()),
        ("active", stopped().copy(status(json!({ "active": 1 })))),
        ("terminating", stopped().copy(status(json!({ "terminating": 1 })))),
        (
            "uncounted",
            stopped().copy(status(json!({ "uncountedTerminatedPods": { "succeeded": ["a"] } }))),
        ),
        (
            "about to end",
            stopped()
                .copy(status(json!({ "conditions": conditions(&["Suspended", "FailureTarget"]) }))),
        ),
        ("a pod runs", stopped().copy(settled()).pod(json!({}))),
    ] {
        assert_eq!(world.next_record()["reason"], "Withdrawing", "{why}");
    }

    let mut world = stopped().copy(status(json!({ "succeeded": 2 })));
    assert_eq!(world.step(WriteDispatch).unwrap().confirm, Confirm::ManagerAndWorker);
    assert!(world.step(DeleteCopy).is_none(), "the progress is stored first");
    let record = world.next_record();
    assert_eq!(
        (&record["attempts"][0]["outcome"], &record["progress"]["succeeded"]),
        (&json!("Suspended"), &json!(2))
    );
    assert!(world.step(DeleteCopy).is_some());
}

#[test]
fn the_next_copy_is_seeded_before_its_release_and_never_with_a_start_time() {
    let spec = json!({ "completionMode": "Indexed", "completions": 4 });
    let status =
        json!({ "startTime": time(0), "succeeded": 2, "failed": 1, "completedIndexes": "0,2" });
    let world = World::job().origin(json!({ "spec": spec, "status": status }));
    let mut world = world.taking(&[CreateCopy, WriteDispatch]);
    assert_eq!(world.purposes(), [SeedCopy]);
    let world = world.taking(&[SeedCopy, ReleaseCopy]);
    assert_eq!(
        world.snapshot.copies[0].object.data["status"],
        json!({ "succeeded": 2, "failed": 1, "completedIndexes": "0,2" })
    );
}

#[test]
fn a_later_attempt_gets_what_is_left_of_the_deadline_and_no_workers_clock_shortens_it() {
    for (started, left) in [(15, 75), (-3600, 70)] {
        let world =
            World::job().origin(json!({ "spec": { "activeDeadlineSeconds": 100 } })).running();
        let world =
            world.origin(json!({ "status": { "startTime": time(started) } })).without_copy();
        let world = world.taking(&[WriteDispatch]).at(40).running();
        assert_eq!(world.snapshot.copies[0].object.data["spec"]["activeDeadlineSeconds"], left);
    }
}

#[test]
fn an_edit_is_followed_in_place_unless_it_touches_the_template() {
    let edited = |patch| World::job().running().origin(patch);
    let world = edited(json!({ "spec": { "parallelism": 3 } })).taking(&[UpdateCopy]);
    assert_eq!(world.snapshot.copies[0].object.data["spec"]["parallelism"], 3);
    assert!(
        edited(json!({ "spec": { "template": { "spec": { "nodeName": "n" } } } }))
            .step(StopCopy)
            .is_some()
    );
    for harmless in [
        json!({ "spec": { "ttlSecondsAfterFinished": 0 } }),
        json!({ "spec": { "template": { "metadata": { "labels": { "kueue.x-k8s.io/podset": "main" } } } } }),
    ] {
        assert_eq!(edited(harmless).purposes(), []);
    }
}

#[test]
fn a_missing_copy_ends_its_attempt_only_on_a_ready_workers_live_word() {
    let mut world = World::job().running().without_copy();
    assert_eq!(world.step(WriteDispatch).unwrap().confirm, Confirm::ManagerAndWorker);

    let mut lost = worker("east", json!({}));
    lost.link = Link::new(Readiness::Unreachable, "");
    let mut world = world.workers([lost, worker("west", json!({}))]);
    assert_eq!(world.purposes(), []);
    let record = world.at(60).next_record();
    assert_eq!(
        (&record["reason"], &record["attempts"][0]["outcome"]),
        (&json!("WorkerUnavailable"), &json!(null))
    );
}

#[test]
fn the_history_is_bounded_and_numbers_go_on() {
    let mut world = World::job();
    for _ in 0..12 {
        world = world.running().without_copy().taking(&[WriteDispatch]);
    }
    let numbers: Vec<_> =
        world.snapshot.record().attempts().iter().map(|attempt| attempt.number).collect();
    assert_eq!(numbers, Vec::from_iter(3..=12));
}

fn first_pod() -> Value {
    json!({ "metadata": { "labels": { "jobferry.dev/attempt": "1" } } })
}

fn fenced() -> World {
    let world =
        World::job().pool(json!({ "failover": { "mode": "Fenced", "after": "40s" } })).running();
    // The worker's clock is far ahead.
    let world =
        world.copy(json!({ "status": { "startTime": time(9000) } })).pod(first_pod()).at(12);
    world.taking(&[WriteStatus, WriteDispatch, RenewLease, WriteDispatch])
}

fn has_failed_over(world: &mut World, seconds: i64) -> bool {
    world.snapshot.now = at(seconds);
    world
        .step(WriteDispatch)
        .is_some_and(|step| format!("{:?}", step.request).contains("WorkerLost"))
}

#[test]
fn a_lease_is_recorded_before_it_is_extended() {
    let mut world = fenced();
    assert_eq!(world.snapshot.copies[0].object.data["spec"]["activeDeadlineSeconds"], 43);
    assert_eq!(world.decide().wake_at, Some(at(22)));
    let mut world = world.at(22);
    assert_eq!(world.purposes(), [WriteDispatch]);
    assert_eq!(world.taking(&[WriteDispatch]).purposes(), [RenewLease]);
}

#[test]
fn a_fenced_job_moves_after_its_largest_deadline_its_grace_and_the_margin() {
    let mut world =
        fenced().without_copy().workers([unreachable("east", 13), worker("west", json!({}))]);
    let fenced_at = 12 + 43 + 30 + 5;
    assert!(!has_failed_over(&mut world, fenced_at - 1) && has_failed_over(&mut world, fenced_at));
}

#[test]
fn a_failure_is_believed_only_if_it_came_before_the_lease_could_lapse() {
    for (failed_at, believed) in [(9010, true), (9043, false)] {
        let failed = json!([{ "type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "lastTransitionTime": time(failed_at) }]);
        let mut world =
            fenced().copy(json!({ "status": { "failed": 1, "conditions": failed } })).at(500);
        assert_eq!(world.next_status()["failed"] == 1, believed);
    }
}

#[test]
fn the_clock_starts_again_when_the_rest_of_the_pool_returns() {
    let world = World::job()
        .pool(json!({ "failover": { "mode": "Timeout", "after": "60s" } }))
        .running()
        .without_copy();
    let mut world = world.workers([
        unreachable("east", 20),
        unreachable("north", 20),
        worker("west", json!({})),
    ]);
    assert!(!has_failed_over(&mut world, 1000));
    let mut world = world.workers([
        unreachable("east", 20),
        worker("north", json!({})),
        worker("west", json!({})),
    ]);
    assert_eq!(
        [1000, 1059, 1060].map(|now| has_failed_over(&mut world, now)),
        [false, false, true]
    );
}

#[test]
fn an_earlier_copys_success_waits_until_a_reachable_newer_copy_has_stopped() {
    let ready = |name| worker(name, json!({}));
    let overtaken = |west| {
        let ended = conditions(&["SuccessCriteriaMet", "Complete"]);
        let success = json!({ "startTime": time(0), "completionTime": time(5), "succeeded": 1, "conditions": ended });
        let mut world = World::job().running().copy(json!({ "status": success }));
        let earlier = world.snapshot.copies.remove(0);
        let world = world.taking(&[WriteDispatch]).workers([unreachable("east", 0), ready("west")]);
        let world =
            world.running().copy(json!({ "status": { "startTime": time(8), "active": 1 } }));
        let mut world = world.workers([ready("east"), west]);
        world.snapshot.copies.push(earlier);
        world
    };
    let completes =
        |world: &mut World| util::json::condition(&world.next_status(), "Complete").is_some();

    let mut world = overtaken(ready("west"));
    assert!(!completes(&mut world));
    let mut world = world.taking(&[StopCopy]);
    assert!(!completes(&mut world), "its pod is still active");
    world.snapshot.copies.reverse();
    assert!(completes(&mut world.copy(settled())));

    assert!(completes(&mut overtaken(unreachable("west", 10))));
}

#[test]
fn abandoned_workers_do_not_make_an_outage_one_of_most_of_the_pool() {
    let gone = |name| {
        let mut worker = unreachable(name, 0);
        worker.spec.abandoned = true;
        worker
    };
    let world = World::job().pool(json!({ "failover": { "mode": "Timeout", "after": "60s" } }));
    let workers =
        [unreachable("east", 20), gone("north"), gone("south"), worker("west", json!({}))];
    assert!(has_failed_over(&mut world.running().without_copy().workers(workers), 80));
}

#[test]
fn a_fenced_job_waits_for_the_grace_period_that_its_pods_have_on_the_worker() {
    let world = fenced().pod(json!({ "spec": { "terminationGracePeriodSeconds": 120 } }));
    let world = world.taking(&[WriteDispatch]).without_copy();
    let mut world = world.workers([unreachable("east", 13), worker("west", json!({}))]);
    let fenced_at = 12 + 43 + 120 + 5;
    assert!(!has_failed_over(&mut world, fenced_at - 1) && has_failed_over(&mut world, fenced_at));
}

#[test]
fn a_job_that_something_on_its_worker_could_restart_is_not_fenced() {
    let queued = json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": "team" } } });
    for change in [json!({ "spec": { "suspend": true } }), queued] {
        let world = fenced().copy(change).taking(&[WriteDispatch]).without_copy();
        let mut world = world.workers([unreachable("east", 13), worker("west", json!({}))]);
        assert!(!has_failed_over(&mut world, 9999));
    }
}

#[test]
fn a_job_stays_on_a_lost_worker_if_it_has_data_or_is_stricter_or_the_worker_still_answers() {
    let timeout = || World::job().pool(json!({ "failover": { "mode": "Timeout", "after": "1s" } }));
    let volumes = json!([{ "persistentVolumeClaim": { "claimName": "data" } }]);
    let with_data = json!({ "spec": { "template": { "spec": { "volumes": volumes } } } });
    let strict = json!({ "metadata": { "annotations": { "jobferry.dev/failover": "Never" } } });
    let mut refusing = worker("east", json!({}));
    refusing.link = Link::new(Readiness::Unauthorized, "");
    for (edit, east, moves) in [
        (json!({}), unreachable("east", 0), true),
        (with_data, unreachable("east", 0), false),
        (strict, unreachable("east", 0), false),
        (json!({}), refusing, false),
    ] {
        let world = timeout().origin(edit).running().without_copy();
        assert_eq!(
            has_failed_over(&mut world.workers([east, worker("west", json!({}))]), 9999),
            moves
        );
    }
}

#[test]
fn a_refused_edit_is_remembered_while_the_copy_is_stopped_for_it() {
    let mut world = World::job().running().origin(json!({ "spec": { "parallelism": 3 } }));
    let update = world.step(UpdateCopy).unwrap();
    let refusal = Failure { class: FailureClass::Permanent, message: "immutable".into() };
    world.state.step_ended(&update, Err(refusal), at(10));
    world.state.backoff.admit(vec![Step { purpose: StopCopy, ..update.clone() }], at(10));
    assert!(world.state.backoff.is_refused(UpdateCopy, &update.target));
}
