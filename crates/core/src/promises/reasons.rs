//! Promise 8.

use super::*;
use crate::{Purpose::*, *};

#[test]
fn each_wait_has_its_own_reason() {
    let running = || World::job().running();
    let waiting =
        json!({ "waiting": { "reason": "ImagePullBackOff", "message": "no such image" } });
    let stuck =
        json!({ "status": { "phase": "Pending", "containerStatuses": [{ "state": waiting }] } });
    let mut refused = World::job().taking(&[CreateCopy, WriteDispatch]);
    let release = refused.step(ReleaseCopy).unwrap();
    let refusal = Failure { class: FailureClass::Permanent, message: "no".into() };
    refused.state.step_ended(&release, Err(refusal), at(10));

    for (mut world, reason) in [
        (running().pod(stuck), "PodStuck"),
        (running().copy(json!({ "spec": { "suspend": true } })), "SuspendedOnWorker"),
        (refused, "CopyRefused"),
        (with_pod_spec(json!({ "hostname": UNREADABLE })), "TooLarge"),
    ] {
        assert_eq!(world.settled_record()["reason"], reason);
    }
}

#[test]
fn a_message_is_not_written_again_for_its_counts_alone_even_after_a_restart() {
    let east = |nodes: &[Value]| [with_nodes(worker("east", json!({})), nodes)];
    let (small, cordoned) =
        (node(1, json!({})), node(8, json!({ "spec": { "unschedulable": true } })));
    let mut world = World::sized(1, 4).workers(east(std::slice::from_ref(&small)));
    let first = world.settled_record()["message"].take();
    world.state = OriginState::default();
    let mut world = world.workers(east(&[small.clone(), small.clone()]));
    assert_eq!(world.settled_record()["message"], first);
    assert_eq!(
        world.workers(east(&[small, cordoned])).settled_record()["message"],
        "east: 0/2 nodes fit: 1 insufficient cpu, 1 unschedulable (can never fit)"
    );
}

#[test]
fn a_review_gives_values_beside_its_sentences_and_knows_a_refusal_from_the_record() {
    let review = |world: &World| {
        review(&world.snapshot, world.snapshot.origin.as_ref().unwrap(), &world.scheduler).0
    };
    let cordoned = worker("west", json!({ "spec": { "cordoned": true } }));
    let mut world = World::job().workers([worker("east", json!({})), cordoned]);
    let create = world.step(CreateCopy).unwrap();
    let refusal = Failure { class: FailureClass::Permanent, message: "no".into() };
    world.state.step_ended(&create, Err(refusal), at(10));
    assert_eq!(world.next_record()["refusedBy"], json!(["east"]));
    assert_eq!(
        json!(review(&world).verdict_values),
        json!({ "east": { "type": "Refused" }, "west": { "type": "Closed", "state": "cordoned" } })
    );

    world.snapshot.pool = None;
    let refusal = review(&world).refusal_value;
    assert_eq!(refusal, Some(json!({ "type": "PoolNotFound", "pool": "default" })));
}
