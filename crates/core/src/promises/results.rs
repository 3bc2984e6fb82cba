//! Promise 2.

use super::*;
use crate::{Purpose::*, *};

fn finished(world: World) -> World {
    world.running().copy(complete()).taking(&[WriteStatus, WriteDispatch])
}

#[test]
fn a_job_whose_record_has_its_result_does_not_run_again_though_its_origin_is_behind() {
    let mut world = finished(World::job()).without_copy();
    world.snapshot.origin = World::job().snapshot.origin;
    assert!(world.step(CreateCopy).is_none());
}

#[test]
fn a_lost_attempts_success_is_delivered_before_anything_else_is_said() {
    let mut world = World::job().running().copy(complete());
    let returned = std::mem::take(&mut world.snapshot.copies);
    let mut world = world.taking(&[WriteDispatch]);
    world.snapshot.copies = returned;
    assert_eq!(world.suspended().purposes(), [WriteStatus]);
}

#[test]
fn a_finished_origins_status_is_never_written_again() {
    assert!(finished(World::job()).suspended().step(WriteStatus).is_none());
}

#[test]
fn the_result_of_a_copy_that_has_been_deleted_is_delivered() {
    let mut world = World::job().running().copy(complete());
    let copy = world.snapshot.copies.remove(0);
    world.state.copy_departed(copy);
    assert!(util::json::condition(&world.next_status(), "Complete").is_some());
}

#[test]
fn a_finished_copy_that_owns_claims_stays_as_long_as_its_origin() {
    let scratch = with_pod_spec(json!({ "volumes": [{ "ephemeral": {} }] }));
    let mut world = finished(scratch).at(999_999);
    assert!(world.step(DeleteCopy).is_none());
    assert_eq!(world.settled_record()["copyKept"], true);
    assert!(world.without_origin().step(DeleteCopy).is_some());
}

#[test]
fn failures_alone_or_indexes_alone_are_seeded() {
    let indexed = json!({ "completionMode": "Indexed", "completions": 4 });
    for status in [json!({ "failed": 1 }), json!({ "completedIndexes": "2" })] {
        let world = World::job().origin(json!({ "spec": indexed, "status": status }));
        assert!(world.taking(&[CreateCopy, WriteDispatch]).step(SeedCopy).is_some(), "{status}");
    }
}

#[test]
fn a_withdrawal_waits_for_a_pod_that_has_succeeded_and_is_not_counted_yet() {
    let metadata = json!({ "finalizers": ["batch.kubernetes.io/job-tracking"] });
    let world = World::job().running().suspended().taking(&[WriteStatus, StopCopy]);
    let mut world = world.pod(json!({ "metadata": metadata, "status": { "phase": "Succeeded" } }));
    assert_eq!(world.outcome(), Value::Null);
    world.snapshot.pods.clear();
    assert_eq!(world.outcome(), "Suspended");
}

#[test]
fn the_attempt_that_has_the_data_stays_on_record() {
    let mut world = with_claim().running().pod(json!({}));
    world.settled_record();
    world.snapshot.pods.clear();
    for _ in 0..12 {
        world = world.without_copy().taking(&[WriteDispatch]).running();
    }
    assert_eq!(
        (world.snapshot.record().attempts().len(), world.snapshot.record().attempts()[0].number),
        (10, 1)
    );
}
