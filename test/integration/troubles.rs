//! Promise 8 for pods: the kubelet's own words reach the Dispatch. These tests play the kubelet.

use crate::harness::*;

async fn report(s: &Scenario, pod: &Value, phase: &str, state: Value) {
    let main = json!({ "name": "main", "image": "any", "imageID": "", "ready": false, "restartCount": 0, "state": state });
    let status = json!({ "phase": phase, "containerStatuses": [main], "conditions": [] });
    s.east.edit(PODS, &format!("{}/status", name(pod)), json!({ "status": status })).await;
}

#[tokio::test]
async fn a_volume_that_cannot_be_mounted_becomes_the_reason() {
    const WORDS: &str = "configmap references non-existent config key: model";
    let s = Scenario::start().await;
    let never_starts = json!({ "containers": [{ "name": "main", "image": "unpullable" }] });
    let origin = s.submit(job("mounting").with_pod_spec(never_starts)).await;
    let is_tended = |pod: &Value| pod["status"]["containerStatuses"].is_array();
    let pod = eventually("a pod", async || s.east.all(PODS).await.pop().filter(is_tended)).await;
    report(&s, &pod, "Pending", json!({ "waiting": { "reason": "ContainerCreating" } })).await;
    s.east.warn(&pod, "FailedMount", WORDS).await;
    s.until_told(&origin, "PodStuck", &["FailedMount", WORDS]).await;
}

#[tokio::test]
async fn a_killed_container_shows_the_probe_and_its_last_words_which_reach_no_event_or_log() {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("probed").with_spec(json!({ "backoffLimit": 0 }))).await;
    let pod = s.east.running_pod(&origin).await;
    s.east.warn(&pod, "Unhealthy", "Liveness probe failed: timeout").await;
    let killed = json!({ "terminated": { "exitCode": 137, "reason": "Error", "message": "hunter2 was refused" } });
    report(&s, &pod, "Failed", killed).await;

    s.until_dispatch(&origin, |dispatch| {
        let message = text(&dispatch["status"]["pods"][0]["message"]);
        message.contains("Liveness probe failed") && message.contains("hunter2 was refused")
    })
    .await;
    let events = json!(s.manager.all("v1/events").await).to_string();
    assert!(!events.contains("hunter2") && !s.controller().log().contains("hunter2"));
}

#[tokio::test]
async fn the_reason_is_not_running_before_the_release() {
    let s = Scenario::start().await;
    let release = s.east.proxy.inject(Fault::Delay, |call| call.method == "PATCH");
    let origin = s.submit(job("held")).await;
    release.struck(1).await.unwrap();
    assert_eq!(s.until_dispatch(&origin, |_| true).await["status"]["reason"], "Starting");
    drop(release);
    s.until_reason(&origin, "Running").await;
}
