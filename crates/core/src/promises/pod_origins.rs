//! The promises, for an origin that is a Pod.

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn pod() -> World {
    let token = json!([{ "name": "kube-api-access-x" }]);
    let container = json!({ "name": "main", "image": "busybox", "volumeMounts": token });
    let spec = json!({ "schedulerName": "jobferry", "priority": 5, "volumes": token, "containers": [container] });
    World::of("Pod", spec).origin(json!({ "status": { "phase": "Pending" } }))
}

fn recorded() -> World {
    pod().taking(&[CreateCopy, UpdateOrigin, WriteDispatch])
}

fn running() -> World {
    let status = json!({ "phase": "Running", "containerStatuses": [{ "name": "main", "state": { "running": {} } }] });
    recorded()
        .taking(&[BindOrigin, ReleaseCopy])
        .copy(json!({ "status": status }))
        .taking(&[WriteStatus])
}

fn deleting(grace: u32) -> Value {
    json!({ "metadata": { "deletionTimestamp": time(9), "deletionGracePeriodSeconds": grace } })
}

fn owned() -> Value {
    json!({ "metadata": { "ownerReferences": [owner("Job", "sweep", "sweep")] } })
}

fn is_disrupted(status: &Value) -> bool {
    status["phase"] == "Failed" && status["conditions"].to_string().contains("DisruptionTarget")
}

#[test]
fn the_copy_is_gated_and_has_nothing_of_the_managers_admission() {
    let world = pod().taking(&[CreateCopy]);
    let expected = json!({
        "containers": [{ "name": "main", "image": "busybox", "volumeMounts": [] }],
        "schedulingGates": [{ "name": "jobferry.dev/inert" }], "tolerations": [], "volumes": [],
    });
    assert_eq!(world.snapshot.copies[0].object.data["spec"], expected);
}

#[test]
fn it_is_bound_once_it_would_outlast_the_controller_and_released_once_it_is_bound() {
    let mut world = pod().taking(&[CreateCopy, WriteDispatch]);
    for purpose in [UpdateOrigin, BindOrigin, ReleaseCopy] {
        assert_eq!(world.purposes(), [purpose]);
        world = world.taking(&[purpose]);
    }
}

#[test]
fn it_is_not_bound_to_a_real_node_that_has_the_virtual_ones_name() {
    let mut world = recorded();
    world.snapshot.node_fault = Some("a real node is named jobferry".into());
    assert_eq!(world.purposes(), [WriteDispatch]);
}

#[test]
fn a_copy_that_the_binding_does_not_name_is_never_released() {
    let other = json!({ "metadata": { "annotations": { "jobferry.dev/copy-uid": "earlier" } } });
    let mut world = recorded().taking(&[BindOrigin]).origin(other);
    let purposes = world.purposes();
    assert!(purposes.contains(&StopCopy) && !purposes.contains(&ReleaseCopy), "{purposes:?}");
}

#[test]
fn a_lost_copy_is_replaced_before_the_binding_and_fails_the_origin_after_it() {
    assert!(recorded().without_copy().taking(&[WriteDispatch]).step(CreateCopy).is_some());
    let mut world = recorded().taking(&[BindOrigin]).without_copy().taking(&[WriteDispatch]);
    assert_eq!(world.purposes(), [WriteStatus]);
    assert!(is_disrupted(&world.next_status()));
}

#[test]
fn a_success_counts_unless_the_worker_had_told_the_pod_to_stop() {
    let succeeded = json!({ "status": { "phase": "Succeeded" } });
    assert!(is_disrupted(&running().copy(deleting(30)).copy(succeeded.clone()).next_status()));
    let mut world = running().copy(succeeded);
    world.state.copy_departed(world.snapshot.copies[0].clone());
    assert_eq!(world.copy(deleting(0)).next_status()["phase"], "Succeeded");
}

#[test]
fn a_deleted_origin_passes_on_its_grace_period_and_outlasts_its_copy() {
    for (grace, given) in [(90, 90), (0, 30)] {
        let request = running().origin(deleting(grace)).step(StopCopy).unwrap().request;
        assert_eq!(request, Request::DeletePod { uid: "east-1".into(), grace_seconds: given });
    }
    let ended = merged(deleting(90), json!({ "status": { "phase": "Failed" } }));
    let mut world = running().origin(deleting(90)).copy(ended).taking(&[WriteStatus]);
    assert!(world.step(DeleteOrigin).is_none());
    assert!(world.without_copy().step(DeleteOrigin).is_some());
}

#[test]
fn a_drain_evicts_only_a_pod_that_has_a_controller_and_only_if_another_worker_has_room() {
    for (patch, is_west_cordoned, is_evicted) in
        [(owned(), false, true), (owned(), true, false), (json!({}), false, false)]
    {
        let east = worker("east", json!({ "spec": { "draining": true } }));
        let west = worker("west", json!({ "spec": { "cordoned": is_west_cordoned } }));
        let mut world = running().origin(patch).workers([east, west]);
        world.decide();
        let purposes = world.at(12).purposes();
        assert_eq!(
            (purposes.contains(&EvictOrigin), purposes.contains(&StopCopy)),
            (is_evicted, false)
        );
    }
}

#[test]
fn the_room_that_a_pod_was_evicted_for_is_kept_until_its_replacement_comes_or_time_is_up() {
    let evicted = || {
        let draining = worker("east", json!({ "spec": { "draining": true } }));
        let mut world = running().origin(owned()).workers([draining, worker("west", json!({}))]);
        world.decide();
        world = world.without_origin().without_copy();
        world.decide();
        assert_eq!(world.scheduler.grant("origin"), Some("west"));
        world
    };
    let mut late = evicted().at(3600);
    late.decide();
    assert_eq!(late.scheduler.grant("origin"), None);

    let (old, mut new) =
        (evicted(), pod().origin(owned()).origin(json!({ "metadata": { "uid": "new" } })));
    (new.scheduler, new.snapshot.workers, new.snapshot.origin_uid) =
        (old.scheduler, old.snapshot.workers, "new".into());
    new.decide();
    assert_eq!([new.scheduler.grant("origin"), new.scheduler.grant("new")], [None, Some("west")]);
}

#[test]
fn a_copy_that_no_kubelet_removes_has_its_origin_deleted_if_a_controller_would_replace_that() {
    for (patch, now, is_deleted) in
        [(owned(), 20, false), (owned(), 60, true), (json!({}), 60, false)]
    {
        let mut world = running().origin(patch).copy(deleting(30)).at(now);
        assert_eq!(world.step(DeleteOrigin).is_some(), is_deleted);
    }
}

#[test]
fn an_origin_that_has_lost_its_binding_is_bound_again_for_the_copy_that_runs() {
    let mut world = running().origin(json!({ "spec": { "nodeName": null } }));
    assert!(world.step(BindOrigin).is_some());
}

#[test]
fn a_resize_holds_up_no_other_edit_and_is_not_taken_for_sent() {
    let container = json!({ "name": "main", "image": "newer", "volumeMounts": [], "resources": { "limits": { "cpu": "1" } } });
    let mut world =
        running().origin(json!({ "spec": { "containers": [container] } })).taking(&[UpdateCopy]);
    assert_eq!(world.snapshot.copies[0].object.data["spec"]["containers"][0]["image"], "newer");
    world = world.taking(&[ResizeCopy, UpdateCopy]);
    assert!(world.step(ResizeCopy).is_none() && world.step(UpdateCopy).is_none());
}
