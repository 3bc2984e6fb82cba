//! Emptying a worker, and removing it.

use crate::harness::*;

async fn until_remaining(s: &Scenario, expected: Value) {
    let expected =
        json!({ "jobs": 0, "pinnedByData": 0, "noRoom": 0, "suspended": 0 }).with(expected);
    s.manager
        .until(WORKERS, &s.east.name, |worker| worker["status"]["remaining"] == expected)
        .await;
}

#[tokio::test]
async fn a_job_moves_with_its_progress_and_no_retries_once_another_worker_can_take_it() {
    let s = Scenario::start().await;
    s.cordon(&s.west, true).await;
    let origin =
        s.submit(indexed_job("shards", 4, 4).with_spec(json!({ "backoffLimit": 0 }))).await;
    let pods = s.east.running_pods(&origin, 4).await;
    futures::join!(s.east.exit(&pods[0], 0), s.east.exit(&pods[2], 0));
    let started =
        s.until(&origin, |status| status["completedIndexes"] == "0,2").await["startTime"].take();

    s.drain(&s.east).await;
    s.until_told(&origin, "AwaitingMove", &[&format!("{}: cordoned", s.west.name)]).await;
    until_remaining(&s, json!({ "jobs": 1, "noRoom": 1 })).await;
    assert_eq!(uid(&s.east.running_pods(&origin, 2).await[0]), uid(&pods[1]));

    s.cordon(&s.west, false).await;
    let rest = s.west.running_pods(&origin, 2).await;
    assert_eq!(rest.iter().map(index).collect::<Vec<_>>(), [1, 3]);
    futures::join!(s.west.exit(&rest[0], 0), s.west.exit(&rest[1], 0));
    let done = s.until_is(&origin, "Complete").await;
    assert_eq!((&done["status"]["failed"], &done["status"]["startTime"]), (&Value::Null, &started));
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Drained", "Succeeded"]);
    until_remaining(&s, json!({})).await;
    assert!(!has_overlapped(&origin));
}

#[tokio::test]
async fn a_job_stays_with_its_data_until_it_is_called_portable() {
    let s = Scenario::start().await;
    futures::join!(s.east.add_claim("data"), s.west.add_claim("data"));
    let volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
    let origin = s.submit(job("stateful").with_pod_spec(json!({ "volumes": volumes }))).await;
    s.until_dispatch(&origin, |dispatch| {
        dispatch["status"]["attempts"][0]["startedAt"].is_string()
    })
    .await;

    s.drain(&s.east).await;
    until_remaining(&s, json!({ "jobs": 1, "pinnedByData": 1 })).await;
    s.suspend(&origin, true).await;
    s.until_reason(&origin, "Suspended").await;
    s.suspend(&origin, false).await;
    s.until_told(
        &origin,
        "PinnedByData",
        &[&format!("the job's data is on {}", s.east.name), "jobferry.dev/portable"],
    )
    .await;
    s.manager
        .edit(JOBS, "stateful", json!({}).with_annotation("jobferry.dev/portable", "true"))
        .await;
    s.west.running_pod(&origin).await;
}

#[tokio::test]
async fn a_worker_clusters_deletion_waits_for_its_jobs_and_leaves_no_copy() {
    let s = Scenario::start().await;
    let origin = s.submit(job("last")).await;
    let pod = s.east.running_pod(&origin).await;
    s.delete_worker(&s.east).await;
    until_remaining(&s, json!({ "jobs": 1 })).await;
    s.west.running_pod(&s.submit(job("next")).await).await;

    s.east.exit(&pod, 0).await;
    eventually("the deletion", async || {
        s.manager.get(WORKERS, &s.east.name).await.unwrap().is_none().then_some(())
    })
    .await;
    assert!(
        is(&s.manager.read(JOBS, "last").await, "Complete") && s.east.all(JOBS).await.is_empty()
    );
}

#[tokio::test]
async fn what_is_known_of_a_finished_slot_survives_a_move() {
    let s = Scenario::start().await;
    let sweep = indexed_job("sweep", 3, 3).with_spec(json!({ "backoffLimitPerIndex": 0 }));
    let origin = s.submit(sweep).await;
    let pods = s.east.running_pods(&origin, 3).await;
    futures::join!(s.east.exit(&pods[0], 137), s.east.exit(&pods[1], 0));
    s.until(&origin, |status| status["failedIndexes"] == "0" && status["succeeded"] == 1).await;

    s.drain(&s.east).await;
    let moved = s.west.running_pod(&origin).await;
    let lists_it =
        |d: &Value| items(&d["status"]["pods"]).iter().any(|slot| slot["uid"] == uid(&moved));
    let dispatch = s.until_dispatch(&origin, lists_it).await;
    let slot =
        |index| items(&dispatch["status"]["pods"]).iter().find(|slot| slot["index"] == index);
    assert_eq!(
        [&slot(0).unwrap()["reason"], &slot(1).unwrap()["phase"]],
        ["OOMKilled", "Succeeded"]
    );
}
