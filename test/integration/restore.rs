//! What a restored manager leaves alone, and what it still cleans up. `test/cli` has real snapshots,
//! and `jobferry adopt`.

use crate::harness::*;

/// Returns the pod that runs for the old origin. `copy_edit` makes its copy another manager's.
async fn lose_the_manager(s: &mut Scenario, copy_edit: Value) -> Value {
    let origin = s.submit(job("train")).await;
    let pod = s.east.running_pod(&origin).await;
    let dispatch = s.until_reason(&origin, "Running").await;
    lose_origin_and(s, &dispatch).await;
    s.east.edit(JOBS, "train", copy_edit).await;
    pod
}

/// Both go while no controller runs.
async fn lose_origin_and(s: &mut Scenario, dispatch: &Value) {
    s.kill_controller();
    s.manager.edit(DISPATCHES, name(dispatch), json!({ "metadata": { "finalizers": null } })).await;
    s.manager.remove(JOBS, "train").await;
    s.manager.until_none(DISPATCHES).await;
}

async fn is_braked(s: &Scenario, origin: &Value, pod: &Value) {
    s.until_told(
        origin,
        "PredecessorFound",
        &[&s.east.name, "jobferry adopt", "jobferry.dev/ignore-predecessor"],
    )
    .await;
    s.until_event(origin, "PredecessorFound").await;
    assert!(s.east.read(PODS, name(pod)).await["metadata"]["deletionTimestamp"].is_null());
    assert!(s.west.writes("jobs").is_empty());
}

#[tokio::test]
async fn in_the_same_cluster_running_work_is_neither_wiped_nor_duplicated_until_a_person_says() {
    let mut s = Scenario::start().await;
    let pod = lose_the_manager(&mut s, json!({})).await;
    let origin = s.submit(job("train")).await;
    s.start_controller().await;
    is_braked(&s, &origin, &pod).await;

    s.east.exit(&pod, 0).await;
    s.east.until(JOBS, "train", |copy| is(copy, "Complete")).await;
    s.start_controller().await;
    s.east.two_probes().await;
    is_braked(&s, &origin, &pod).await;
    s.manager
        .edit(JOBS, "train", json!({}).with_annotation("jobferry.dev/ignore-predecessor", "true"))
        .await;
    s.until(&origin, |status| status["ready"] == 1).await;
    eventually("the old pod to go", async || {
        s.east.get(PODS, name(&pod)).await.unwrap().is_none().then_some(())
    })
    .await;
}

#[tokio::test]
async fn in_a_new_cluster_copies_are_left_alone_also_before_their_origins_are_back() {
    for (kind, key) in
        [("labels", "jobferry.dev/manager-id"), ("annotations", "jobferry.dev/manager-uid")]
    {
        let mut s = Scenario::start().await;
        let pod =
            lose_the_manager(&mut s, json!({ "metadata": { kind: { key: "the-old-manager" } } }))
                .await;
        s.start_controller().await;
        let origin = s.submit(job("train")).await;
        is_braked(&s, &origin, &pod).await;
        s.east.remove(JOBS, "train").await;
        s.east.running_pod(&origin).await;
    }
}

#[tokio::test]
async fn a_job_deleted_and_created_again_during_an_outage_is_no_restore() {
    let s = Scenario::start().await;
    s.cordon(&s.west, true).await;
    s.east.running_pod(&s.submit(job("train")).await).await;
    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.until_worker(&s.east, "Unreachable").await;
    s.manager.remove(JOBS, "train").await;
    s.manager.until_none(DISPATCHES).await;
    let origin = s.submit(job("train")).await;
    drop(outage);
    s.east.running_pod(&origin).await;
}

#[tokio::test]
async fn in_the_same_cluster_a_copy_is_kept_before_its_origin_is_back_and_beside_a_restored_dispatch()
 {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("train")).await;
    let mut dispatch = s.until_reason(&origin, "Running").await;
    let pod = s.east.running_pod(&origin).await;
    lose_origin_and(&mut s, &dispatch).await;
    dispatch = dispatch.with(
        json!({ "metadata": { "uid": null, "resourceVersion": null, "ownerReferences": null } }),
    );
    s.manager.add(dispatch).await;
    s.start_controller().await;
    s.manager.until_none(DISPATCHES).await;
    s.east.two_probes().await;
    is_braked(&s, &s.submit(job("train")).await, &pod).await;
}

#[tokio::test]
async fn a_job_deleted_while_its_worker_was_away_is_cleaned_up_by_the_next_controller() {
    let mut s = Scenario::start().await;
    s.east.running_pod(&s.submit(job("train")).await).await;
    s.east.two_probes().await;
    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.until_worker(&s.east, "Unreachable").await;
    s.manager.remove(JOBS, "train").await;
    s.manager.until_none(DISPATCHES).await;
    s.start_controller().await;
    drop(outage);
    s.east.until_none(JOBS).await;
}

#[tokio::test]
async fn a_controller_that_outlives_a_restore_does_not_vouch_for_what_was_lost() {
    const LEASES: &str = "coordination.k8s.io/v1/leases";
    let mut s = Scenario::start().await;
    let checkpoint_after = async |s: &Scenario, job: &str, earlier: &Value| {
        s.until_reason(&s.submit(quick_job(job)).await, "Succeeded").await;
        eventually("a checkpoint", async || {
            let mut lease = s.system().get(LEASES, "jobferry-checkpoints").await.unwrap()?;
            Some(lease["metadata"]["annotations"].take()).filter(|it| it != earlier)
        })
        .await
    };
    let snapshot = checkpoint_after(&s, "saved", &Value::Null).await;
    checkpoint_after(&s, "lost", &snapshot).await;
    let rollback = json!({ "metadata": { "annotations": snapshot } });
    s.system().patch(LEASES, "jobferry-checkpoints", rollback).await.unwrap();
    checkpoint_after(&s, "later", &snapshot).await;

    s.kill_controller();
    s.manager.remove(JOBS, "lost").await;
    s.manager.remove(JOBS, "saved").await;
    eventually("their Dispatches to go", async || {
        (s.manager.all(DISPATCHES).await.len() == 1).then_some(())
    })
    .await;
    s.start_controller().await;
    s.east.two_probes().await;
    assert_eq!(Vec::from_iter(s.east.all(JOBS).await.iter().map(name)), ["later", "lost"]);
}
