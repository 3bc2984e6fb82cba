//! Promise 5: identity is UID, and what jobferry did not create it leaves alone.

use crate::harness::*;

#[tokio::test]
async fn a_workers_own_job_of_the_same_name_is_untouched_and_lends_no_status() {
    let s = Scenario::start().await;
    s.east.add(quick_job("same")).await;
    let theirs = s.east.until(JOBS, "same", |job| is(job, "Complete")).await;
    s.cordon(&s.west, true).await;

    let origin = s.submit(job("same")).await;
    s.until_told(&origin, "NoWorkerAvailable", &["another Job named same", "cordoned"]).await;
    s.cordon(&s.west, false).await;
    s.west.running_pod(&origin).await;
    assert!(s.until(&origin, |status| status["ready"] == 1).await["succeeded"].is_null());

    s.manager.remove(JOBS, "same").await;
    s.west.until_none(JOBS).await;
    assert_eq!(s.east.read(JOBS, "same").await, theirs);
}

#[tokio::test]
async fn an_origin_created_again_under_its_name_inherits_nothing() {
    let mut s = Scenario::start().await;
    s.cordon(&s.west, true).await;
    s.until_reason(&s.submit(quick_job("again")).await, "Succeeded").await;
    let old_copy = s.east.read(JOBS, "again").await;
    s.kill_controller();
    s.manager.remove(JOBS, "again").await;
    let origin = s.submit(job("again")).await;

    s.start_controller().await;
    assert!(s.until(&origin, |status| status["ready"] == 1).await["succeeded"].is_null());
    assert_ne!(uid(&s.east.read(JOBS, "again").await), uid(&old_copy));
    assert_eq!(outcomes(&s.until_reason(&origin, "Running").await), [""]);
}

#[tokio::test]
async fn a_late_delete_spares_a_job_that_has_taken_the_copys_name() {
    let s = Scenario::start().await;
    s.until_reason(&s.submit(quick_job("reused")).await, "Succeeded").await;
    let delete = s.east.proxy.inject(Fault::Delay, |call| call.method == "DELETE");
    s.manager.remove(JOBS, "reused").await;
    delete.struck(1).await.unwrap();
    s.east.remove(JOBS, "reused").await;
    let theirs = s.east.add(job("reused")).await;
    drop(delete);
    assert_eq!(eventually("an answer", async || s.east.writes("jobs").last()?.code).await, 409);
    assert_eq!(uid(&s.east.read(JOBS, "reused").await), uid(&theirs));
}

#[tokio::test]
async fn another_managers_copy_is_left_alone_while_our_own_stray_goes() {
    let s = Scenario::start().await;
    let copy_of = |name, manager| {
        job(name)
            .with_label("jobferry.dev/manager-id", manager)
            .with_label("jobferry.dev/origin-uid", name)
            .with_annotation("jobferry.dev/state", "Released")
    };
    s.east.add(copy_of("theirs", "another-manager")).await;
    s.east.add(copy_of("stray", &s.id)).await;
    let left =
        eventually("one Job", async || Some(s.east.all(JOBS).await).filter(|jobs| jobs.len() == 1))
            .await;
    assert_eq!(name(&left[0]), "theirs");
    assert!(s.east.writes("jobs").iter().all(|call| call.uri.path().ends_with("/stray")));
}

#[tokio::test]
async fn a_copy_that_loses_its_labels_is_still_the_copy() {
    let s = Scenario::start().await;
    let origin = s.submit(job("stripped")).await;
    let pod = s.east.running_pod(&origin).await;
    s.east
        .edit(
            JOBS,
            "stripped",
            json!({ "metadata": { "labels": { "jobferry.dev/manager-id": null } } }),
        )
        .await;
    s.east
        .until(JOBS, "stripped", |copy| {
            copy["metadata"]["labels"]["jobferry.dev/manager-id"] == s.id
        })
        .await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}
