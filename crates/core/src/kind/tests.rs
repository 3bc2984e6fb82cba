//! The one reconciler, on kinds other than Job.

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn pytorch() -> World {
    let workers = json!({ "Worker": { "replicas": 2, "template": { "spec": {} } } });
    let policy = json!({ "managedBy": "kueue.x-k8s.io/multikueue", "ttlSecondsAfterFinished": 60 });
    World::of("PyTorchJob", json!({ "runPolicy": policy, "pytorchReplicaSpecs": workers }))
}

fn serving() -> World {
    World::of(
        "LeaderWorkerSet",
        json!({ "replicas": 2, "leaderWorkerTemplate": { "workerTemplate": { "spec": {} } } }),
    )
}

fn copy_spec(world: &World) -> &Value {
    &world.snapshot.copies[0].object.data["spec"]
}

#[test]
fn opting_in_takes_our_name_or_a_pool_label_with_no_other_manager() {
    for (kind, managed_by, has_pool, expected) in [
        ("Job", json!("jobferry.dev/controller"), false, true),
        ("Job", Value::Null, true, false),
        ("Job", json!("example.com/other"), true, false),
        ("RayJob", json!("kueue.x-k8s.io/multikueue"), true, true),
        ("RayJob", json!("kueue.x-k8s.io/multikueue"), false, false),
        ("LeaderWorkerSet", Value::Null, true, true),
        ("LeaderWorkerSet", Value::Null, false, false),
    ] {
        let labels =
            json!({ "metadata": { "labels": { "jobferry.dev/pool": has_pool.then_some("p") } } });
        let world = World::of(kind, json!({ "managedBy": managed_by })).origin(labels);
        assert_eq!(
            world.snapshot.origin.unwrap().opts_in(),
            expected,
            "{kind} {managed_by} {has_pool}"
        );
    }
}

#[test]
fn a_queued_origin_is_run_only_once_it_is_admitted_without_multikueue() {
    for (admission, runs) in [
        (Admission::NoKueue, true),
        (Admission::Pending, false),
        (Admission::Admitted, true),
        (Admission::ByMultiKueue, false),
    ] {
        let mut world = pytorch()
            .origin(json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": "q" } } }));
        world.snapshot.admission = admission;
        assert_eq!(world.step(CreateCopy).is_some(), runs, "{admission:?}");
    }
}

#[test]
fn an_edit_beside_the_suspend_field_does_not_release_or_stop_the_copy() {
    let edit = |limit| json!({ "spec": { "runPolicy": { "backoffLimit": limit } } });
    let world = pytorch().running().origin(edit(1)).taking(&[UpdateCopy]);
    assert_eq!(copy_spec(&world)["runPolicy"], json!({ "suspend": false, "backoffLimit": 1 }));
    let world = world
        .copy(json!({ "spec": { "runPolicy": { "suspend": true } } }))
        .origin(edit(2))
        .taking(&[UpdateCopy]);
    assert_eq!(copy_spec(&world)["runPolicy"], json!({ "suspend": true, "backoffLimit": 2 }));
}

#[test]
fn a_template_edit_waits_for_the_old_pods_unless_the_operator_rolls_it_out() {
    let edit = json!({ "template": { "spec": { "nodeName": "n" } } });
    let world = pytorch()
        .running()
        .pod(json!({}))
        .origin(json!({ "spec": { "pytorchReplicaSpecs": { "Worker": edit } } }));
    let mut world = world.taking(&[StopCopy]);
    assert!(world.step(ReleaseCopy).is_none());
    world.snapshot.pods.clear();
    let world = world.taking(&[ReleaseCopy]);
    let template = &copy_spec(&world)["pytorchReplicaSpecs"]["Worker"]["template"];
    assert_eq!(
        [&template["spec"]["nodeName"], &template["metadata"]["labels"]["jobferry.dev/origin-uid"]],
        ["n", "origin"]
    );

    let edit =
        json!({ "spec": { "leaderWorkerTemplate": { "workerTemplate": edit["template"] } } });
    assert_eq!(serving().running().origin(edit).purposes(), [UpdateCopy]);
}

#[test]
fn the_status_of_an_inert_self_is_not_copied_and_generations_are_translated() {
    assert_eq!(copy_spec(&serving().taking(&[CreateCopy]))["replicas"], 0);
    let empty = json!({ "status": { "conditions": conditions(&["Available"]) } });
    assert_eq!(serving().running().copy(empty).next_status(), Value::Null);
    let held = json!({ "status": { "conditions": conditions(&["Suspended"]) } });
    assert_eq!(pytorch().running().copy(held).next_status(), Value::Null);

    for (observed, edit, expected) in
        [(3, json!({}), 7), (2, json!({}), 6), (3, json!({ "replicas": 5 }), 6)]
    {
        let copy = json!({ "metadata": { "generation": 3 }, "status": { "replicas": 2, "observedGeneration": observed } });
        let mut world = serving()
            .running()
            .copy(copy)
            .origin(json!({ "metadata": { "generation": 7 }, "spec": edit }));
        assert_eq!(world.next_status()["observedGeneration"], expected);
    }
}

#[test]
fn a_finished_origin_is_deleted_when_its_time_is_up() {
    let done = json!({ "status": { "conditions": conditions(&["Succeeded"]) } });
    let mut world = pytorch().running().copy(done).taking(&[WriteStatus, WriteDispatch]);
    assert_eq!(world.decide().wake_at, Some(at(70)));
    assert_eq!(world.at(70).step(DeleteOrigin).unwrap().confirm, Confirm::Manager);
}

#[test]
fn an_origin_that_opts_out_keeps_its_record_while_its_copy_may_run() {
    let mut world = serving().running();
    world.snapshot.opted_out = world.snapshot.origin.take();
    assert_eq!(world.purposes(), [DeleteCopy]);
    let mut world = world.without_copy();
    assert_eq!(world.purposes(), [WriteDispatch]);
    assert_eq!(world.workers([]).purposes(), []);
}

#[test]
fn an_app_wrappers_pod_sets_are_those_of_known_components_and_those_that_are_declared() {
    let declared = json!([{ "path": "template.spec.roles[0].pod", "replicas": 5 }]);
    let components = json!([
        { "template": { "kind": "Service", "spec": { "ports": [] } } },
        { "template": asking(1) },
        { "template": { "spec": { "replicas": 3, "template": asking(1) } }, "podSets": [{ "path": "template.spec.template", "replicas": 3 }] },
        { "template": { "spec": { "parallelism": 4, "completions": 2, "template": asking(1) } } },
        { "template": { "spec": { "roles": [{ "pod": asking(1) }] } }, "podSets": declared },
    ]);
    let origin =
        World::of("AppWrapper", json!({ "components": components })).snapshot.origin.unwrap();
    assert_eq!(Vec::from_iter(origin.spec.pod_sets.iter().map(|set| set.width())), [1, 3, 2, 5]);
}
