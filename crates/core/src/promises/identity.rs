//! Promises 5 and 6.

use super::*;
use crate::{Purpose::*, *};

#[test]
fn a_clone_and_another_managers_copy_are_not_ours() {
    let is_ours = |metadata| {
        let world = World::job().running().copy(json!({ "metadata": metadata }));
        let copy = &world.snapshot.copies[0];
        copy.is_genuine() && copy.is_of(&world.snapshot.installation)
    };
    assert!(is_ours(json!({})));
    assert!(!is_ours(json!({ "name": "clone" })));
    assert!(!is_ours(json!({ "labels": { "jobferry.dev/manager-id": "other" } })));
}

#[test]
fn a_patch_fails_on_another_object_of_the_copys_name() {
    let mut world = World::job().taking(&[CreateCopy, WriteDispatch]);
    let Request::Patch(release) = world.step(ReleaseCopy).unwrap().request else { panic!() };
    let world = world.copy(json!({ "metadata": { "uid": "other" } }));
    assert!(json_patch::patch(&mut json!(world.snapshot.copies[0].object), &release).is_err());
}

#[test]
fn what_only_has_the_origins_labels_is_left_out() {
    let labels = json!({ "jobferry.dev/attempt": "1" });
    for (why, metadata, is_kept) in [
        ("the copy's", json!({}), true),
        ("another namespace's", json!({ "namespace": "other" }), false),
        ("another Job's", json!({ "ownerReferences": [owner("Job", "other", "other")] }), false),
        ("no one's", json!({ "ownerReferences": null, "labels": labels }), false),
    ] {
        let mut snapshot = World::job().running().pod(json!({ "metadata": metadata })).snapshot;
        snapshot.drop_lookalikes();
        assert_eq!(snapshot.pods.len(), usize::from(is_kept), "{why}");
    }
    let mut snapshot =
        World::job().running().copy(json!({ "metadata": { "name": "other" } })).snapshot;
    snapshot.drop_lookalikes();
    assert!(snapshot.copies.is_empty());
}

#[test]
fn a_copy_that_may_have_pods_stays_until_they_have_gone() {
    let deletion = World::job().running().without_origin().step(DeleteCopy).unwrap();
    assert!(matches!(deletion.request, Request::Delete { foreground: true, .. }));
}

#[test]
fn a_finished_copy_goes_before_it_is_out_of_reach() {
    let world = World::job().running().copy(complete()).taking(&[WriteStatus, WriteDispatch]);
    let closed = worker("east", json!({ "spec": { "namespaces": ["other"] } }));
    assert!(world.workers([closed]).step(DeleteCopy).is_some());
}

#[test]
fn the_dispatch_holds_an_origin_that_is_deleted_in_the_foreground_while_a_pod_runs() {
    let mut world = World::job().running().pod(json!({})).without_origin().without_copy();
    world.snapshot.is_terminating = true;
    assert_eq!(world.settled_record()["reason"], "AwaitingCleanup");
    assert!(world.snapshot.dispatch.unwrap().metadata.finalizers.is_some());
}
