//! Promise 3: suspended comes first.

use crate::harness::*;

fn node_selector() -> Value {
    json!({}).with_pod_spec(json!({ "nodeSelector": { "disk": "ssd" } }))
}

fn is_stop(call: &Call) -> bool {
    call.body.contains("Stopped/")
}

/// Why the promise matters.
#[tokio::test]
async fn the_api_server_refuses_a_template_edit_once_a_suspended_job_has_a_start_time() {
    let s = Scenario::empty("").await;
    s.submit(job("frozen").with_spec(json!({ "suspend": true }))).await;
    s.manager
        .edit(JOBS, "frozen/status", json!({ "status": { "startTime": "2026-01-01T00:00:00Z" } }))
        .await;
    let refusal = s.manager.patch(JOBS, "frozen", node_selector()).await.unwrap_err();
    assert!(matches!(&refusal, kube::Error::Api(status) if status.code == 422), "{refusal}");
}

#[tokio::test]
async fn a_start_time_in_flight_does_not_reach_an_origin_that_was_suspended_meanwhile() {
    let s = Scenario::start().await;
    let status_write =
        s.manager.proxy.inject(Fault::Delay, |call| call.resource() == "jobs/status");
    let stop = s.east.proxy.inject(Fault::Delay, is_stop);
    let origin = s.submit(job("race")).await;
    s.east.running_pod(&origin).await;
    status_write.struck(1).await.unwrap();
    assert!(s.manager.writes("jobs/status")[0].body.contains("startTime"));

    s.suspend(&origin, true).await;
    drop(status_write);
    let suspended = s.until_is(&origin, "Suspended").await;
    assert_eq!(s.manager.writes("jobs/status")[0].code, Some(409));
    let copy = s.east.read(JOBS, "race").await;
    assert!(copy["status"]["startTime"].is_string() && copy["spec"]["suspend"] == false);
    assert!(suspended["status"]["startTime"].is_null() && suspended["status"]["active"].is_null());
    s.manager.edit(JOBS, "race", node_selector()).await;

    s.suspend(&origin, false).await;
    drop(stop);
    s.until_dispatch(&origin, |dispatch| outcomes(dispatch) == ["Suspended", ""]).await;
    let status =
        s.until(&origin, |status| status["ready"] == 1 && status["startTime"].is_string()).await;
    assert_eq!(status["conditions"][0]["status"], "False");
    assert_eq!(s.east.running_pod(&origin).await["spec"]["nodeSelector"]["disk"], "ssd");
}

#[tokio::test]
async fn the_origin_catches_up_with_a_copy_that_went_quiet_before_the_resume() {
    let mut s = Scenario::start().await;
    let unseen = s.east.proxy.inject(Fault::Mute, Call::is_watch);
    let origin = s.submit(job("quiet")).await;
    s.east.until(JOBS, "quiet", |copy| copy["status"]["ready"] == 1).await;
    s.kill_controller();
    drop(unseen);

    s.suspend(&origin, true).await;
    let _copy_runs_on = s.east.proxy.inject(Fault::Refuse(503), is_stop);
    s.start_controller().await;
    assert!(s.until_is(&origin, "Suspended").await["status"]["startTime"].is_null());
    let copy = s.east.read(JOBS, "quiet").await;

    s.suspend(&origin, false).await;
    let status = s.until(&origin, |status| status["ready"] == 1).await;
    assert_eq!(status["startTime"], copy["status"]["startTime"]);
    assert_eq!(s.east.read(JOBS, "quiet").await, copy, "the copy prompted the write");
}

#[tokio::test]
async fn a_job_created_suspended_touches_no_worker_until_it_is_resumed() {
    let s = Scenario::start().await;
    let origin = s.submit(quick_job("later").with_spec(json!({ "suspend": true }))).await;
    s.until_reason(&origin, "Suspended").await;
    s.until_is(&origin, "Suspended").await;
    assert!(s.east.writes("jobs").is_empty());
    s.suspend(&origin, false).await;
    assert_eq!(
        condition(&s.until_is(&origin, "Complete").await, "Suspended")["reason"],
        "JobResumed"
    );
}

#[tokio::test]
async fn a_resumed_job_continues_with_its_progress_and_its_edited_template() {
    let s = Scenario::start().await;
    let origin =
        s.submit(indexed_job("shards", 4, 4).with_spec(json!({ "backoffLimit": 0 }))).await;
    let pods = s.east.running_pods(&origin, 4).await;
    s.east.exit(&pods[0], 0).await;
    s.east.exit(&pods[2], 0).await;
    s.until(&origin, |status| status["completedIndexes"] == "0,2").await;

    s.suspend(&origin, true).await;
    s.until_reason(&origin, "Suspended").await;
    let status = s.until(&origin, |s| s["active"].is_null() && s["terminating"] == 0).await;
    assert!(status["startTime"].is_null() && status["failed"].is_null());
    s.east.until_none(JOBS).await;
    s.east.until_none(PODS).await;

    s.manager.edit(JOBS, "shards", node_selector()).await;
    s.cordon(&s.east, true).await;
    s.suspend(&origin, false).await;
    let rest = s.west.running_pods(&origin, 2).await;
    assert_eq!(rest.iter().map(index).collect::<Vec<_>>(), [1, 3]);
    for pod in &rest {
        assert_eq!(pod["spec"]["nodeSelector"]["disk"], "ssd");
        s.west.exit(pod, 0).await;
    }
    assert_eq!(s.until_is(&origin, "Complete").await["status"]["completedIndexes"], "0-3");
    assert_eq!(s.west.all(PODS).await.len(), 2);
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Suspended", "Succeeded"]);
}

#[tokio::test]
async fn counts_of_a_job_without_indexes_carry_over_and_no_attempt_starts_beside_lingering_pods() {
    let s = Scenario::start().await;
    let spec = json!({ "completions": 2, "parallelism": 2, "podReplacementPolicy": "Failed" });
    let origin =
        s.submit(job("counted").with_spec(spec).running("trap '' TERM; sleep infinity")).await;
    let pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 0).await;
    s.until(&origin, |status| status["succeeded"] == 1).await;

    s.suspend(&origin, true).await;
    s.until(&origin, |status| status["terminating"] == 1).await;
    s.suspend(&origin, false).await;
    s.until(&origin, |status| status["conditions"][0]["status"] == "False").await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Withdrawing").await), [""]);
    assert!(s.west.writes("jobs").is_empty());

    s.east.exit(&pods[1], 143).await;
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    let done = s.until_is(&origin, "Complete").await;
    assert_eq!(
        (&done["status"]["succeeded"], &done["status"]["failed"]),
        (&json!(2), &Value::Null)
    );
}

#[tokio::test]
async fn an_edit_made_in_a_suspension_that_the_controller_never_saw_takes_effect() {
    let mut s = Scenario::start().await;
    let unseen = s.east.proxy.inject(Fault::Mute, Call::is_watch);
    let origin = s.submit(job("brief")).await;
    s.east.running_pod(&origin).await;
    s.kill_controller();
    drop(unseen);

    s.suspend(&origin, true).await;
    s.manager.edit(JOBS, "brief", node_selector()).await;
    s.suspend(&origin, false).await;
    s.start_controller().await;
    s.until_dispatch(&origin, |dispatch| outcomes(dispatch) == ["Edited", ""]).await;
    assert_eq!(s.east.running_pod(&origin).await["spec"]["nodeSelector"]["disk"], "ssd");
}

#[tokio::test]
async fn a_release_that_arrives_after_the_stop_is_refused() {
    let mut s = Scenario::start().await;
    let late_release = s.east.proxy.inject(Fault::Delay, |call| call.body.contains("Released"));
    let _copy_stays = s.east.proxy.inject(Fault::Refuse(503), |call| call.method == "DELETE");
    let origin = s.submit(job("late")).await;
    late_release.struck(1).await.unwrap();
    s.suspend(&origin, true).await;
    s.start_controller().await;
    s.until_reason(&origin, "Suspended").await;

    drop(late_release);
    assert_eq!(eventually("an answer", async || s.east.writes("jobs")[1].code).await, 422);
    assert_eq!(s.east.read(JOBS, "late").await["spec"]["suspend"], true);
}
