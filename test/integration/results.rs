//! Promise 2: finished stays finished, and missing data is never success.

use crate::harness::*;

fn creations(site: &Site) -> usize {
    site.writes("jobs").iter().filter(|call| call.method == "POST").count()
}

#[tokio::test]
async fn a_copy_that_finishes_while_its_origin_is_being_suspended_delivers_its_result() {
    let s = Scenario::start().await;
    let origin = s.submit(job("photo-finish")).await;
    let pod = s.east.running_pod(&origin).await;
    let stop = s.east.proxy.inject(Fault::Delay, |call| call.body.contains("Stopped/"));
    s.suspend(&origin, true).await;
    stop.struck(1).await.unwrap();
    s.east.exit(&pod, 0).await;
    s.east.until(JOBS, "photo-finish", |copy| is(copy, "Complete")).await;
    drop(stop);

    assert_eq!(s.until_is(&origin, "Complete").await["spec"]["suspend"], true);
    s.suspend(&origin, false).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    s.east.two_probes().await;
    assert_eq!((creations(&s.east), creations(&s.west)), (1, 0));
}

#[tokio::test]
async fn an_origin_is_not_complete_while_nothing_is_known_of_its_copy() {
    let s = Scenario::start().await;
    let unseen = s.east.proxy.inject(Fault::Mute, Call::is_watch);
    let origin = s.submit(quick_job("unseen")).await;
    s.east.until(JOBS, "unseen", |copy| is(copy, "Complete")).await;
    assert_eq!(s.manager.read(JOBS, "unseen").await["status"], json!({}));
    drop(unseen);
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_job_with_no_time_to_live_runs_once_though_the_controller_is_away_when_it_ends() {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("fleeting").with_spec(json!({ "ttlSecondsAfterFinished": 0 }))).await;
    let pod = s.east.running_pod(&origin).await;
    s.kill_controller();
    s.east.exit(&pod, 0).await;
    let copy = s.east.until(JOBS, "fleeting", |copy| is(copy, "Complete")).await;
    assert!(copy["spec"]["ttlSecondsAfterFinished"].is_null());

    s.start_controller().await;
    for (site, resource) in [(&s.manager, JOBS), (&s.manager, DISPATCHES), (&s.east, JOBS)] {
        site.until_none(resource).await;
    }
    assert_eq!((creations(&s.east), creations(&s.west)), (1, 0));
}

#[tokio::test]
async fn a_finished_origin_does_not_run_again_when_its_copy_and_dispatch_are_gone() {
    let mut s = Scenario::start().await;
    let origin = s.submit(quick_job("done")).await;
    let dispatch = s.until_reason(&origin, "Succeeded").await;
    s.manager.remove(DISPATCHES, name(&dispatch)).await;
    s.east.until_none(JOBS).await;
    s.start_controller().await;
    s.until_is(&s.submit(quick_job("next")).await, "Complete").await;
    assert_eq!((creations(&s.east), creations(&s.west)), (2, 0));
}

#[tokio::test]
async fn a_result_is_delivered_though_the_copy_was_deleted_before_it_could_be() {
    let s = Scenario::start().await;
    let origin = s.submit(job("swept")).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    let manager_away =
        s.manager.proxy.inject(Fault::Refuse(503), |call| call.resource() == "jobs/status");
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.east.until(JOBS, "swept", |copy| is(copy, "Complete")).await;
    s.east.remove(JOBS, "swept").await;
    s.east.until_none(PODS).await;
    drop(manager_away);
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_deleted_copy_is_no_result_and_the_next_attempt_waits_for_its_pods() {
    let s = Scenario::start().await;
    for policy in ["Background", "Foreground"] {
        let job = job(&policy.to_lowercase()).with_spec(json!({ "backoffLimit": 0 }));
        let origin = s.submit(job.running("trap '' TERM; sleep infinity")).await;
        let pod = s.east.running_pod(&origin).await;
        s.east
            .delete_with(JOBS, name(&origin), json!({ "propagationPolicy": policy }))
            .await
            .unwrap();
        assert_eq!(outcomes(&s.until_reason(&origin, "AwaitingCleanup").await), [""]);

        s.east.exit(&pod, 143).await;
        s.until_dispatch(&origin, |dispatch| outcomes(dispatch) == ["CopyDeleted", ""]).await;
        s.east.exit(&s.east.running_pod(&origin).await, 0).await;
        assert!(s.until_is(&origin, "Complete").await["status"]["failed"].is_null());
    }
}

#[tokio::test]
async fn an_announced_failure_is_finished_in_the_manager_when_the_copy_is_lost() {
    let s = Scenario::start().await;
    let job = indexed_job("doomed", 2, 2).with_spec(json!({ "backoffLimit": 0 }));
    let origin = s.submit(job.running("trap '' TERM; sleep infinity")).await;
    let pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 1).await;
    s.until_is(&origin, "FailureTarget").await;
    s.east.remove(JOBS, "doomed").await;
    s.east.exit(&pods[1], 143).await;
    assert_eq!(
        condition(&s.until_is(&origin, "Failed").await, "Failed")["reason"],
        "BackoffLimitExceeded"
    );
    assert_eq!(creations(&s.east), 1);
}

#[tokio::test]
async fn an_elastic_job_scaled_up_after_its_copy_completed_runs_the_new_indexes() {
    let mut s = Scenario::start().await;
    let origin = s.submit(indexed_job("grown", 1, 1)).await;
    let pod = s.east.running_pod(&origin).await;
    s.kill_controller();
    s.east.exit(&pod, 0).await;
    s.east.until(JOBS, "grown", |copy| is(copy, "Complete")).await;
    s.manager.edit_spec(JOBS, "grown", json!({ "completions": 2, "parallelism": 2 })).await;

    s.start_controller().await;
    let pod = s.east.running_pod(&origin).await;
    assert_eq!(index(&pod), 1);
    s.east.exit(&pod, 0).await;
    assert_eq!(s.until_is(&origin, "Complete").await["status"]["completedIndexes"], "0,1");
}
