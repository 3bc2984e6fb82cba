//! Logs survive a move: the pods that had ended stay on the worker, with their mirrors.

use crate::harness::*;

/// An Indexed Job on east, of which index 0 has succeeded and index 1 runs. With index 0's pod.
async fn half_done(s: &Scenario, job: Value) -> (Value, Value) {
    let origin = s.submit(job).await;
    let done = s.east.running_pods(&origin, 2).await.remove(0);
    s.east.exit(&done, 0).await;
    s.until(&origin, |status| status["succeeded"] == 1).await;
    (origin, done)
}

#[tokio::test]
async fn an_ended_pod_and_its_mirror_outlast_a_drain_and_a_restart_until_keep_finished_is_over() {
    let mut s = Scenario::with_mirrors().await;
    let (origin, done) = half_done(&s, indexed_job("sweep", 2, 2)).await;
    let before = s.mirrors_in(&origin, &["Succeeded", "Running"]).await;
    s.drain(&s.east).await;
    let moved = s.west.running_pod(&origin).await;
    s.east.until_none(JOBS).await;
    s.start_controller().await;
    s.east.two_probes().await;

    let after = s.mirrors_in(&origin, &["Succeeded", "Running"]).await;
    assert_eq!(uid(&after[0]), uid(&before[0]));
    assert_eq!(after[1]["metadata"]["annotations"]["jobferry.dev/remote-pod"], name(&moved));
    assert!(s.east.all(PODS).await.iter().map(uid).eq([uid(&done)]));

    s.manager.edit_spec(POOLS, &s.id, json!({ "keepFinished": "1s" })).await;
    s.east.until_none(PODS).await;
    s.mirrors_in(&origin, &["Running"]).await;
}

#[tokio::test]
async fn a_later_copy_on_the_same_worker_does_not_adopt_a_kept_pod_and_it_goes_with_its_origin() {
    let mut s = Scenario::with_mirrors().await;
    let labels = json!({ "app": "sweep" });
    let own_selector = json!({
        "completions": 3, "parallelism": 2, "manualSelector": true,
        "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels } },
    });
    let (origin, done) = half_done(&s, job("sweep").with_spec(own_selector)).await;
    s.suspend(&origin, true).await;
    s.east.until_none(JOBS).await;
    s.suspend(&origin, false).await;
    s.east.running_pods(&origin, 2).await;
    assert_eq!(s.until(&origin, |status| status["ready"] == 2).await["succeeded"], 1);
    assert!(s.east.read(PODS, name(&done)).await["metadata"]["ownerReferences"].is_null());

    // Nothing but the pod itself is then left to tell that it is ours.
    s.suspend(&origin, true).await;
    s.until_dispatch(&origin, |it| outcomes(it) == ["Suspended"; 2]).await;
    s.east.until_none(JOBS).await;
    s.kill_controller();
    s.manager.remove(JOBS, "sweep").await;
    s.manager.until_none(DISPATCHES).await;
    s.start_controller().await;
    s.east.until_none(PODS).await;
}

#[tokio::test]
async fn a_worker_that_leaves_loses_its_kept_pods_first() {
    let s = Scenario::with_mirrors().await;
    let (origin, _) = half_done(&s, indexed_job("sweep", 2, 2)).await;
    s.drain(&s.east).await;
    s.west.running_pod(&origin).await;
    s.delete_worker(&s.east).await;
    let is_gone =
        async || s.manager.get(WORKERS, &s.east.name).await.unwrap().is_none().then_some(());
    eventually("east to leave", is_gone).await;
    assert_eq!(s.east.all(PODS).await.len(), 0);
}

#[tokio::test]
async fn a_worker_that_will_not_keep_pods_holds_up_no_move() {
    let s = Scenario::with_mirrors().await;
    let refusal =
        s.east.proxy.inject(Fault::Refuse(403), |it| it.is_write() && it.resource() == "pods");
    let (origin, _) = half_done(&s, indexed_job("sweep", 2, 2)).await;
    s.drain(&s.east).await;
    assert_eq!(index(&s.west.running_pod(&origin).await), 1);
    refusal.struck(1).await.unwrap();
    s.east.until_none(PODS).await;
    s.mirrors_in(&origin, &["Running"]).await;
}
