//! Promise 6: nothing is left behind.

use crate::harness::*;

async fn until_nothing_is_left(s: &Scenario) {
    for (site, resource) in
        [(&s.east, JOBS), (&s.east, PODS), (&s.manager, JOBS), (&s.manager, DISPATCHES)]
    {
        site.until_none(resource).await;
    }
}

#[tokio::test]
async fn the_copy_its_pods_and_the_dispatch_go_however_the_origin_is_deleted() {
    let s = Scenario::start().await;
    for policy in ["Background", "Foreground", "Orphan"] {
        let origin = s.submit(job(&policy.to_lowercase())).await;
        s.east.running_pod(&origin).await;
        s.manager
            .delete_with(JOBS, name(&origin), json!({ "propagationPolicy": policy }))
            .await
            .unwrap();
    }
    until_nothing_is_left(&s).await;
}

#[tokio::test]
async fn an_origin_deleted_while_the_controller_is_away_is_cleaned_up_after() {
    let mut s = Scenario::start().await;
    s.east.running_pod(&s.submit(job("doomed")).await).await;
    s.kill_controller();
    s.manager.remove(JOBS, "doomed").await;
    s.start_controller().await;
    until_nothing_is_left(&s).await;
}

#[tokio::test]
async fn an_origin_deleted_while_its_worker_is_away_is_cleaned_up_on_its_return() {
    let s = Scenario::start().await;
    s.east.running_pod(&s.submit(job("doomed")).await).await;
    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.until_worker(&s.east, "Unreachable").await;
    s.manager.remove(JOBS, "doomed").await;
    s.manager.until_none(DISPATCHES).await;
    assert_eq!(s.east.all(PODS).await.len(), 1);
    drop(outage);
    until_nothing_is_left(&s).await;
}

#[tokio::test]
async fn a_finished_copy_is_kept_for_as_long_as_its_pool_says() {
    let s = Scenario::start().await;
    let origin = s.submit(quick_job("kept")).await;
    s.until_reason(&origin, "Succeeded").await;
    s.east.two_probes().await;
    assert_eq!(s.east.all(PODS).await.len(), 1);

    s.manager.edit_spec(POOLS, &s.id, json!({ "keepFinished": "2s" })).await;
    s.east.until_none(PODS).await;
    s.until_reason(&s.submit(quick_job("timed")).await, "Succeeded").await;
    s.east.until_none(JOBS).await;
    assert!(is(&s.manager.read(JOBS, "kept").await, "Complete"));
}

#[tokio::test]
async fn deleting_the_dispatch_of_a_running_job_does_not_disturb_it() {
    let s = Scenario::start().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    s.manager.remove(DISPATCHES, name(&s.until_reason(&origin, "Running").await)).await;
    s.east.exit(&pod, 0).await;
    s.until_is(&origin, "Complete").await;
    s.manager.until_none(DISPATCHES).await;
}

#[tokio::test]
async fn a_copy_is_not_deleted_on_the_word_of_a_cache_that_is_behind() {
    let s = Scenario::start().await;
    let behind = s.manager.proxy.inject(Fault::Mute, Call::is_watch);
    // An inert copy, as another controller would make it for an origin that this one has not seen.
    let origin = s.submit(job("early")).await;
    let copy = job("early")
        .with_spec(json!({ "suspend": true }))
        .with_label("jobferry.dev/manager-id", &s.id)
        .with_label("jobferry.dev/origin-uid", uid(&origin))
        .with_label("jobferry.dev/attempt", "1")
        .with_annotation("jobferry.dev/state", "Inert");
    let copy = s.east.add(copy).await;
    assert_eq!(
        s.until_reason(&origin, "Running").await["status"]["attempts"][0]["copyUID"],
        uid(&copy)
    );
    drop(behind);
    s.until(&origin, |status| status["ready"] == 1).await;
}

#[tokio::test]
async fn an_origin_deleted_in_the_foreground_stays_until_its_pods_have_gone() {
    let s = Scenario::start().await;
    let lasting = job("again").running("trap '' TERM; sleep infinity");
    let origin =
        s.submit(lasting.with_pod_spec(json!({ "terminationGracePeriodSeconds": 9999 }))).await;
    let pod = s.east.running_pod(&origin).await;
    s.manager
        .delete_with(JOBS, "again", json!({ "propagationPolicy": "Foreground" }))
        .await
        .unwrap();
    s.until_reason(&origin, "AwaitingCleanup").await;
    assert_eq!(uid(&s.manager.read(JOBS, "again").await), uid(&origin));
    s.east.exit(&pod, 143).await;
    until_nothing_is_left(&s).await;
}
