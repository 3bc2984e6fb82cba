//! Which pods fit on which nodes, seen through a whole decision.

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*};

/// "Placed", or the reason and message of a job on one worker with these nodes.
fn verdict(world: World, east: Value, nodes: &[Value]) -> String {
    let mut world = world.workers([with_nodes(worker("east", east), nodes)]);
    if world.step(CreateCopy).is_some() {
        return "Placed".into();
    }
    let record = world.next_record();
    format!("{}: {}", record["reason"], record["message"]).replace('"', "")
}

fn gang(jobs: Value) -> World {
    World::of("JobSet", json!({ "replicatedJobs": jobs }))
}

fn replicated(name: &str, pods: u32, cpu: u32, after: Option<&str>) -> Value {
    let depends_on =
        Vec::from_iter(after.map(|status| json!({ "name": "first", "status": status })));
    json!({ "name": name, "replicas": pods, "dependsOn": depends_on, "template": { "spec": { "template": asking(cpu) } } })
}

#[test]
fn each_nodes_cause_is_counted_and_named() {
    let tainted =
        |effect| node(8, json!({ "spec": { "taints": [{ "key": "k", "effect": effect }] } }));
    let tolerant = json!({ "spec": { "tolerations": [{ "key": "k", "operator": "Exists", "effect": "NoSchedule" }] } });
    let world = World::job().origin(json!({ "spec": { "template": merged(asking(4), tolerant) } }));
    let nodes = [
        merged(tainted("NoSchedule"), json!({ "status": { "allocatable": { "cpu": 2 } } })),
        tainted("NoExecute"),
        tainted("NoExecute"),
        node(8, json!({ "spec": { "unschedulable": true } })),
        node(8, json!({ "status": { "conditions": [] } })),
    ];
    assert_eq!(
        verdict(world, json!({}), &nodes),
        "NeverFits: east: 0/5 nodes fit: 1 insufficient cpu, 1 not ready, 1 unschedulable, 2 untolerated taint (can never fit)"
    );
}

#[test]
fn a_gang_fits_whole_or_not_at_all_and_its_stages_take_turns() {
    let nodes = [node(4, json!({})), node(4, json!({}))];
    let serving = |leader: Value| {
        let group = json!({ "size": 3, "leaderTemplate": leader, "workerTemplate": asking(4) });
        World::of("LeaderWorkerSet", json!({ "replicas": 1, "leaderWorkerTemplate": group }))
    };
    for (why, world, fits) in [
        ("three of 3 on two of 4", gang(json!([replicated("first", 3, 3, None)])), false),
        (
            "small ones leave the large its place",
            gang(json!([replicated("first", 4, 1, None), replicated("b", 1, 4, None)])),
            true,
        ),
        (
            "one after the other",
            gang(json!([replicated("first", 2, 4, None), replicated("b", 2, 4, Some("Complete"))])),
            true,
        ),
        (
            "side by side",
            gang(json!([replicated("first", 2, 4, None), replicated("b", 2, 4, Some("Ready"))])),
            false,
        ),
        (
            "the second stage is too large",
            gang(json!([replicated("first", 1, 1, None), replicated("b", 3, 4, Some("Complete"))])),
            false,
        ),
        ("the leader is one of the three", serving(asking(0)), true),
        ("and as large as the others", serving(Value::Null), false),
    ] {
        assert_eq!(verdict(world, json!({}), &nodes) == "Placed", fits, "{why}");
    }
}

#[test]
fn nodes_that_exist_count_towards_a_shapes_maximum() {
    let east = json!({ "spec": { "nodeShapes": [{ "allocatable": { "cpu": 4 }, "labels": { "pool": "a" }, "maxNodes": 2 }] } });
    let of_shape = [node(4, json!({ "metadata": { "labels": { "pool": "a" } } }))];
    for (pods, nodes, fits) in
        [(2, &[][..], true), (3, &[], false), (2, &of_shape, true), (3, &of_shape, false)]
    {
        assert_eq!(
            verdict(gang(json!([replicated("first", pods, 4, None)])), east.clone(), nodes)
                == "Placed",
            fits
        );
    }
}

#[test]
fn a_daemonsets_room_never_comes_free() {
    for (owner, reason) in [("DaemonSet", "NeverFits"), ("ReplicaSet", "NoCapacity")] {
        let east = with_nodes(worker("east", json!({})), &[node(4, json!({}))]);
        let owners = json!([{ "apiVersion": "apps/v1", "kind": owner, "name": "x", "uid": "x" }]);
        occupy(&east, 1, json!({ "metadata": { "ownerReferences": owners } }));
        assert_eq!(World::sized(1, 4).workers([east]).next_record()["reason"], reason);
    }
}

#[test]
fn an_extended_resource_may_stand_for_a_class_of_devices() {
    let class = |selector| json!({ "spec": { "extendedResourceName": "example.com/gpu", "selectors": [{ "cel": { "expression": selector } }] } });
    let slice = |generation, devices: Value, place: Value| {
        let spec = json!({ "driver": "gpu", "pool": { "name": "pool", "generation": generation }, "devices": devices });
        ("ResourceSlice", json!({ "spec": merged(spec, place) }))
    };
    let (here, two) = (json!({ "nodeName": "0" }), json!([{ "name": "a" }, { "name": "b" }]));
    let (known, both) =
        (("DeviceClass", class("device.driver == 'gpu'")), slice(1, two.clone(), here.clone()));
    let claim = |annotations: Value| {
        let results = json!([{ "driver": "gpu", "pool": "pool", "device": "a" }]);
        let status = json!({ "allocation": { "devices": { "results": results } } });
        ("ResourceClaim", json!({ "metadata": { "annotations": annotations }, "status": status }))
    };
    let of_a_request = json!({ "resource.kubernetes.io/extended-resource-claim": "true" });
    for (objects, gpus, expected) in [
        (vec![both.clone()], 1, "NeverFits"),
        (vec![known.clone(), both.clone()], 2, "Placed"),
        (vec![known.clone(), both.clone()], 3, "NeverFits"),
        (vec![known.clone(), both.clone(), claim(json!({}))], 2, "NoCapacity"),
        (vec![known.clone(), both.clone(), claim(of_a_request)], 2, "Placed"),
        (
            vec![known.clone(), both.clone(), slice(2, json!([{ "name": "c" }]), here)],
            2,
            "NeverFits",
        ),
        (vec![known, slice(1, two, json!({ "allNodes": true }))], 3, "Placed"),
        (vec![("DeviceClass", class("size(device.driver) > 0")), both], 3, "Placed"),
    ] {
        let east = with_nodes(worker("east", json!({})), &[node(8, json!({}))]);
        for (uid, (kind, object)) in objects.iter().enumerate() {
            let object = parse(merged(
                json!({ "metadata": { "name": "gpu", "uid": uid.to_string() } }),
                object.clone(),
            ));
            let record = super::DeviceRecord::trim(kind, &object).map(Into::into);
            east.room.as_ref().unwrap().lock().change_devices(None, record.as_ref());
        }
        let containers =
            json!([{ "image": "any", "resources": { "limits": { "example.com/gpu": gpus } } }]);
        let mut world = World::job()
            .origin(json!({ "spec": { "template": { "spec": { "containers": containers } } } }))
            .workers([east]);
        let outcome = if world.step(CreateCopy).is_some() {
            json!("Placed")
        } else {
            world.next_record()["reason"].take()
        };
        assert_eq!(outcome, expected, "{gpus} of {objects:?}");
    }
}
