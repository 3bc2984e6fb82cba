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
    refused.memory.step_ended(&release, Err(refusal), at(10));

    for (mut world, reason) in [
        (running().pod(stuck), "PodStuck"),
        (running().copy(json!({ "spec": { "suspend": true } })), "SuspendedOnWorker"),
        (refused, "CopyRefused"),
        (with_pod_spec(json!({ "hostname": UNREADABLE })), "TooLarge"),
    ] {
        assert_eq!(world.settled_record()["reason"], reason);
    }
}
