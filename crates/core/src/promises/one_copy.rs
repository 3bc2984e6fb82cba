//! Promise 1. Failover is in `attempt/tests.rs`.

use super::*;
use crate::{Purpose::*, *};

#[test]
fn no_copy_is_created_while_an_earlier_one_that_was_released_is_left() {
    let stopped =
        World::job().running().suspended().taking(&[WriteStatus, StopCopy, WriteDispatch]);
    let cordoned = worker("east", json!({ "spec": { "cordoned": true } }));
    let world = stopped.origin(json!({ "spec": { "suspend": false } }));
    let mut world = world.workers([cordoned, worker("west", json!({}))]);
    assert_eq!(world.settled_record()["reason"], "AwaitingCleanup");
    assert!(world.step(CreateCopy).is_none());
}

#[test]
fn a_deleted_copys_attempt_stays_open_while_its_pod_runs() {
    let deleted = || World::job().running().without_copy();
    assert_eq!(deleted().outcome(), "CopyDeleted");
    assert_eq!(deleted().pod(json!({})).outcome(), Value::Null);
}

#[test]
fn a_copy_that_its_queue_has_not_suspended_yet_has_not_stopped() {
    let stopped =
        json!({ "metadata": { "annotations": { "jobferry.dev/state": "Stopped/Drained" } } });
    let mut world = jobset()
        .running()
        .copy(stopped)
        .copy(json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": "team" } } }));
    let mut east = worker("east", json!({}));
    east.inventory = Some(Holding::object(json!({ "spec": { "active": false } })));
    world = world.workers([east]);
    assert_eq!(world.outcome(), Value::Null);
    assert_eq!(world.copy(json!({ "spec": { "suspend": true } })).outcome(), "Drained");
}

#[test]
fn a_released_copy_whose_dispatch_was_deleted_is_recorded_again() {
    let mut world = World::job().running().without_dispatch();
    assert_eq!(world.purposes(), [WriteDispatch]);
    assert_eq!(world.next_record()["attempts"][0]["copyUID"], "east-1");
}

#[test]
fn an_origin_that_shows_a_run_and_has_no_record_waits_for_every_worker() {
    let world = World::job().origin(json!({ "status": { "startTime": time(0), "active": 1 } }));
    let mut world = world.workers([unreachable("east", 0), worker("west", json!({}))]);
    assert_eq!(world.purposes(), [WriteDispatch]);
    assert_eq!(world.next_record()["reason"], "WorkerUnavailable");
}

#[test]
fn a_copy_of_a_version_that_is_no_longer_served_is_not_gone() {
    let mut east = worker("east", json!({}));
    east.kinds = east.kinds.keys().map(|kind| (kind.clone(), Serving::NoCrd)).collect();
    let mut world = jobset().running().without_copy().workers([east, worker("west", json!({}))]);
    assert_eq!(world.outcome(), Value::Null);
}

#[test]
fn an_origin_that_may_have_had_an_earlier_dispatch_is_read_before_its_copy_is_released() {
    for (deleted_until, confirm) in [(4, Confirm::No), (5, Confirm::Manager)] {
        let world = World::job().origin(json!({ "metadata": { "creationTimestamp": time(5) } }));
        let mut world = world.taking(&[CreateCopy, WriteDispatch]);
        world.snapshot.dispatches_deleted_until = at(deleted_until);
        assert_eq!(world.step(ReleaseCopy).unwrap().confirm, confirm);
    }
}

#[test]
fn a_new_dispatch_is_not_created_again_while_its_watch_has_time_to_deliver_it() {
    let mut world = World::job().taking(&[CreateCopy]);
    let create = world.step(WriteDispatch).unwrap();
    assert!(create.awaits_watch());
    world.state.step_ended(&create, Ok(()), at(11));
    assert_eq!(world.at(11).purposes(), []);
}

#[test]
fn a_dispatch_that_another_controller_got_to_first_is_created_again_only_after_a_live_read() {
    let mut world = World::job().taking(&[CreateCopy]);
    let create = world.step(WriteDispatch).unwrap();
    assert_eq!(create.confirm, Confirm::No);
    let conflict = Failure { class: FailureClass::Stale, message: "already exists".into() };
    world.state.step_ended(&create, Err(conflict), at(10));
    assert_eq!(world.at(20).step(WriteDispatch).unwrap().confirm, Confirm::Manager);
}
