//! Promise 5 for labels: anyone on a worker can copy them, so they prove nothing.

use crate::harness::*;

#[tokio::test]
async fn pods_with_a_jobs_labels_take_no_slot_and_hold_up_no_suspension() {
    let s = Scenario::start().await;
    let origin = s.submit(indexed_job("real", 1, 1)).await;
    let own = s.east.running_pod(&origin).await;
    let labels = own["metadata"]["labels"].clone();
    let ours_only =
        labels.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("jobferry.dev/"));
    let ours_only: Value = ours_only.map(|(key, value)| (key, value.clone())).collect();
    s.east
        .add(pod(
            "bare",
            &ours_only.clone().with(json!({ "batch.kubernetes.io/job-completion-index": "0" })),
            &job(""),
        ))
        .await;
    s.east
        .add(
            indexed_job("other", 1, 1)
                .with_spec(json!({ "template": { "metadata": { "labels": ours_only } } })),
        )
        .await;
    s.east.running_pods(&origin, 3).await;

    let dispatch = s.until_dispatch(&origin, |d| d["status"]["podTotals"]["ready"] == 1).await;
    let slot = &dispatch["status"]["pods"][0];
    assert_eq!((text(&slot["uid"]), &slot["replacements"]), (uid(&own), &json!(0)));
    s.suspend(&origin, true).await;
    s.until_reason(&origin, "Suspended").await;
    s.suspend(&origin, false).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Running").await), ["Suspended", ""]);

    s.manager.remove(JOBS, "real").await;
    s.manager.until_none(DISPATCHES).await;
    s.east.running_pods(&origin, 2).await;
    assert!(s.east.writes("jobs").iter().all(|call| !call.uri.path().ends_with("/other")));
}

#[tokio::test]
async fn a_clone_of_the_copy_lends_no_result_and_is_not_deleted() {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("real")).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    s.kill_controller();
    let copy = s.east.read(JOBS, "real").await;
    let marks = json!({ "labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"] });
    s.east.add(quick_job("clone").with(json!({ "metadata": marks }))).await;
    let clone = s.east.until(JOBS, "clone", |clone| is(clone, "Complete")).await;

    s.start_controller().await;
    s.suspend(&origin, true).await;
    s.until_reason(&origin, "Suspended").await;
    assert!(s.manager.read(JOBS, "real").await["status"]["succeeded"].is_null());
    s.manager.remove(JOBS, "real").await;
    s.east.two_probes().await;
    assert_eq!(s.east.read(JOBS, "clone").await, clone);
}
