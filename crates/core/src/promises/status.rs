//! Promises 3 and 4. The rules of a Job's status are in `status/tests.rs`.

use super::*;
use crate::Purpose::*;

#[test]
fn the_start_of_a_copy_that_an_edit_has_outdated_is_not_the_origins() {
    let world =
        World::job().running().copy(json!({ "status": { "startTime": time(0), "active": 1 } }));
    let mut world =
        world.origin(json!({ "spec": { "template": { "spec": { "nodeName": "n" } } } }));
    assert_eq!(world.next_status()["startTime"], Value::Null);
}

#[test]
fn a_suspended_origin_of_another_kind_gets_only_a_suspended_copys_status_and_no_start_time() {
    let running = json!({ "status": { "startTime": time(0), "step": 1 } });
    let mut world = jobset().running().copy(running).suspended();
    assert!(world.step(WriteStatus).is_none());
    let world = world.taking(&[StopCopy]);
    let status =
        world.copy(json!({ "status": { "conditions": conditions(&["Suspended"]) } })).next_status();
    assert_eq!((&status["step"], &status["startTime"]), (&json!(1), &Value::Null));
}

#[test]
fn no_more_pods_are_ready_than_are_active() {
    let mut world = World::job().running().copy(json!({ "status": { "active": 1, "ready": 2 } }));
    assert_eq!(world.next_status()["ready"], 1);
}

#[test]
fn succeeded_does_not_fall_unless_the_job_is_elastic() {
    let spec = json!({ "completionMode": "Indexed", "completions": 4, "parallelism": 1 });
    let world = World::job().origin(json!({ "spec": spec })).running();
    let mut world = world.origin(json!({ "status": { "succeeded": 2, "completedIndexes": "0" } }));
    assert_eq!(world.next_status()["succeeded"], 2);
}

#[test]
fn a_stopped_copys_status_is_not_the_origins() {
    let available =
        json!({ "status": { "replicas": 1, "conditions": conditions(&["Available"]) } });
    let world = leader_worker_set().running().copy(available).pod(json!({})).taking(&[WriteStatus]);
    let draining = worker("east", json!({ "spec": { "draining": true } }));
    let mut world = world.workers([draining, worker("west", json!({}))]).taking(&[StopCopy]);
    assert_eq!(world.next_status(), json!({}));
}

#[test]
fn an_attempt_that_cannot_be_seen_is_not_given_its_origins_result() {
    let world = World::job().running().without_copy().origin(complete());
    assert_eq!(world.workers([unreachable("east", 0)]).outcome(), Value::Null);
}
