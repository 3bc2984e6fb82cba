//! A Job's status, under the rules of its API server.

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn status_after(origin: Value, copy: Value) -> Value {
    World::job().running().origin(origin).copy(json!({ "status": copy })).next_status()
}

fn kinds(status: &Value) -> Vec<&str> {
    let held = util::json::items(&status["conditions"]).iter().filter(|c| c["status"] == "True");
    held.map(|condition| condition["type"].as_str().unwrap()).collect()
}

#[test]
fn a_running_copys_status_is_copied_only_to_an_unsuspended_origin() {
    let running = json!({ "startTime": time(1), "active": 3, "ready": 2, "terminating": 0 });
    assert_eq!(status_after(json!({}), running.clone()), running);

    let held = status_after(json!({ "spec": { "suspend": true } }), running);
    assert_eq!(kinds(&held), ["Suspended"]);
    assert_eq!(merged(held, json!({ "conditions": null })), json!({}));
}

#[test]
fn a_suspended_origin_takes_only_the_wind_down() {
    let origin = json!({ "spec": { "suspend": true }, "status": { "startTime": time(1), "active": 2, "ready": 1 } });
    for (copy, expected) in [
        (json!({ "active": 5, "ready": 5 }), json!({ "active": 2, "ready": 1 })),
        (
            json!({ "active": 1, "terminating": 4 }),
            json!({ "active": 1, "ready": 0, "terminating": 1 }),
        ),
        (json!({ "succeeded": 2 }), json!({ "ready": 0, "terminating": 0, "succeeded": 2 })),
    ] {
        let status = status_after(origin.clone(), merged(copy, json!({ "startTime": time(1) })));
        assert_eq!(merged(status, json!({ "conditions": null })), expected);
    }
}

#[test]
fn a_final_status_is_whole_whatever_the_worker_left_out() {
    for (suspend, theirs, expected) in [
        (false, &["Complete"][..], &["SuccessCriteriaMet", "Complete"][..]),
        (false, &["Failed"], &["FailureTarget", "Failed"]),
        (false, &["Suspended", "FailureTarget", "Failed"], &["FailureTarget", "Failed"]),
        (true, &["Complete"], &["Suspended", "SuccessCriteriaMet", "Complete"]),
    ] {
        let origin =
            json!({ "spec": { "suspend": suspend }, "status": { "active": 1, "ready": 1 } });
        let status = status_after(origin, json!({ "active": 1, "conditions": conditions(theirs) }));
        assert_eq!(kinds(&status), expected);
        assert_eq!(util::json::items(&status["conditions"]).last().unwrap()["reason"], "Real");
        assert!(
            status["startTime"].is_string() && status["active"].is_null() && status["ready"] == 0
        );
        assert_eq!(status["completionTime"].is_string(), theirs.contains(&"Complete"));
    }
}

#[test]
fn what_the_api_server_holds_fixed_is_not_changed() {
    let origin = json!({ "status": { "startTime": time(9), "failed": 3, "succeeded": 2 } });
    let copy = json!({ "startTime": time(1), "completionTime": time(2), "failed": 1, "conditions": conditions(&["Complete"]) });
    let status = status_after(origin, copy);
    assert_eq!([&status["startTime"], &status["completionTime"]], [&time(9), &time(9)]);
    assert_eq!([&status["failed"], &status["succeeded"]], [3, 2]);

    let failing = json!({ "status": { "conditions": conditions(&["FailureTarget"]) } });
    let status = status_after(failing, json!({ "conditions": conditions(&["Complete"]) }));
    assert_eq!(kinds(&status), ["FailureTarget", "Failed"]);
}

#[test]
fn index_lists_stay_in_range_and_apart() {
    let spec = json!({ "completionMode": "Indexed", "completions": 4, "backoffLimitPerIndex": 0 });
    let origin = json!({ "spec": spec, "status": { "completedIndexes": "0", "succeeded": 1 } });
    let status = status_after(
        origin,
        json!({ "completedIndexes": "2-9", "failedIndexes": "0,1", "succeeded": 8 }),
    );
    assert_eq!(
        status,
        json!({ "completedIndexes": "0,2,3", "failedIndexes": "1", "succeeded": 3 })
    );
}

#[test]
fn nothing_is_written_without_news() {
    let inert = json!({ "ready": 0, "terminating": 0, "uncountedTerminatedPods": {}, "conditions": conditions(&["Suspended"]) });
    assert_eq!(status_after(json!({}), inert), Value::Null);
    let unseen = World::job()
        .running()
        .origin(json!({ "status": { "active": 1 } }))
        .without_copy()
        .next_status();
    assert_eq!(unseen, json!({ "active": 1 }));
}

#[test]
fn a_failure_caused_by_deleting_the_copy_is_not_the_jobs() {
    for (deleted_at, expected) in [(4, &[][..]), (6, &["FailureTarget", "Failed"])] {
        let copy = json!({
            "metadata": { "deletionTimestamp": time(deleted_at) },
            "status": { "failed": 1, "conditions": conditions(&["FailureTarget", "Failed"]) },
        });
        assert_eq!(kinds(&World::job().running().copy(copy).next_status()), expected);
    }
}

#[test]
fn a_superseded_copys_success_is_delivered_before_it_is_deleted() {
    let world = World::job().running();
    let old = world.snapshot.copies[0].clone();
    let mut world = world.without_copy().taking(&[WriteDispatch]);
    world.snapshot.copies.push(old);
    let mut world = world.copy(json!({ "status": { "conditions": conditions(&["Complete"]) } }));
    assert_eq!(world.purposes(), [WriteStatus]);
    assert!(kinds(&world.next_status()).contains(&"Complete"));
    assert!(world.step(DeleteCopy).is_some());
}

#[test]
fn a_result_that_no_copy_gave_is_confirmed_first() {
    let late =
        json!({ "spec": { "activeDeadlineSeconds": 5 }, "status": { "startTime": time(0) } });
    let mut world = World::job().origin(late);
    assert_eq!(world.step(WriteStatus).unwrap().confirm, Confirm::Manager);
    assert_eq!(world.next_status()["conditions"][1]["reason"], "DeadlineExceeded");
}
