//! Promise 1 when a worker is lost: each failover mode under a silent partition.

use crate::harness::*;

async fn failing_over(mode: &str, after: &str) -> Scenario {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "failover": { "mode": mode, "after": after } }))
        .await;
    s.launch().await
}

/// Index 0 is done, and index 1 runs on east.
async fn half_done(s: &Scenario, job: Value) -> (Value, Value) {
    let job = job
        .with_spec(json!({ "backoffLimit": 0 }))
        .with_pod_spec(json!({ "terminationGracePeriodSeconds": 2 }));
    let origin = s.submit(job.running("trap '' TERM; sleep infinity")).await;
    let mut pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 0).await;
    s.until(&origin, |status| status["completedIndexes"] == "0").await;
    (origin, pods.remove(1))
}

fn shards(name: &str) -> Value {
    indexed_job(name, 2, 2)
}

async fn until_lease(s: &Scenario, origin: &Value, seconds: i64) {
    let is_armed =
        |lease: &Value| lease["armed"] == true && lease["seconds"].as_i64() >= Some(seconds);
    s.until_dispatch(origin, |dispatch| is_armed(&dispatch["status"]["attempts"][0]["lease"]))
        .await;
}

async fn finishes_its_other_half_on(
    s: &Scenario,
    worker: &Site,
    origin: &Value,
    first_outcome: &str,
) {
    s.until_dispatch(origin, |dispatch| outcomes(dispatch) == [first_outcome, ""]).await;
    let pod = worker.running_pod(origin).await;
    assert_eq!(index(&pod), 1);
    worker.exit(&pod, 0).await;
    assert!(s.until_is(origin, "Complete").await["status"]["failed"].is_null());
}

#[tokio::test]
async fn never_waits_until_the_worker_is_abandoned_and_its_stale_copy_goes_when_it_returns() {
    let s = failing_over("Never", "1s").await;
    let (origin, _) = half_done(&s, shards("patient")).await;
    let partition = s.east.proxy.partition();
    s.until_told(&origin, "WorkerUnavailable", &["mode is Never", "abandoned"]).await;
    s.west.two_probes().await;
    assert!(s.west.writes("jobs").is_empty());

    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "abandoned": true })).await;
    finishes_its_other_half_on(&s, &s.west, &origin, "WorkerLost").await;
    drop(partition);
    s.east.until_none(PODS).await;
}

#[tokio::test]
async fn fenced_starts_the_next_attempt_only_after_the_worker_has_stopped_the_last() {
    let s = failing_over("Fenced", "10s").await;
    let (origin, _) = half_done(&s, shards("fenced")).await;
    let gang = s.submit(jobset("gang", &[replicated_job("w", 1, 1)])).await;
    s.east.running_pod(&gang).await;
    // The attempt keeps its terms, and outlives its first lease.
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "failover": { "mode": "Timeout", "after": "1s" } }))
        .await;
    until_lease(&s, &origin, 22).await;

    let partition = s.east.proxy.partition();
    finishes_its_other_half_on(&s, &s.west, &origin, "WorkerLost").await;
    assert!(!has_overlapped(&origin) && is(&s.east.read(JOBS, "fenced").await, "Failed"));
    s.until_told(&gang, "WorkerUnavailable", &["Fenced acts as Never"]).await;
    drop(partition);
    eventually("the stale copy to go", async || {
        s.east.get(JOBS, "fenced").await.unwrap().is_none().then_some(())
    })
    .await;
}

#[tokio::test]
async fn fenced_waits_for_the_grace_period_that_the_pods_really_have() {
    let s = failing_over("Fenced", "10s").await;
    let _longer = s
        .east
        .mutate(PODS, |pod| pod.with_spec(json!({ "terminationGracePeriodSeconds": 25 })))
        .await;
    let (origin, _) = half_done(&s, shards("fenced")).await;
    until_lease(&s, &origin, 0).await;
    let _partition = s.east.proxy.partition();
    s.west.running_pod(&origin).await;
    assert!(!has_overlapped(&origin));
}

#[tokio::test]
async fn a_lease_that_lapses_while_the_controller_is_away_restarts_the_job_with_its_progress() {
    let mut s = failing_over("Fenced", "10s").await;
    let (origin, _) = half_done(&s, shards("lapsed")).await;
    until_lease(&s, &origin, 0).await;
    s.kill_controller();
    s.east.until(JOBS, "lapsed", |copy| is(copy, "Failed")).await;
    s.start_controller().await;
    finishes_its_other_half_on(&s, &s.east, &origin, "LeaseLapsed").await;
}

#[tokio::test]
async fn leases_can_be_extended_for_maintenance_and_a_real_failure_meanwhile_is_believed() {
    let mut s = failing_over("Fenced", "10s").await;
    let (origin, pod) = half_done(&s, shards("planned")).await;
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
    s.manager
        .edit_spec(
            POOLS,
            &s.id,
            json!({ "failover": { "extendLeasesUntil": format!("{until:.0}") } }),
        )
        .await;
    s.east
        .until(JOBS, "planned", |copy| copy["spec"]["activeDeadlineSeconds"].as_i64() > Some(7000))
        .await;
    s.kill_controller();
    s.east.exit(&pod, 1).await;
    s.start_controller().await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Failed").await), ["Failed"]);
}

#[tokio::test]
async fn timeout_moves_a_job_that_is_not_stricter_and_keeps_a_result_from_the_lost_worker() {
    let s = failing_over("Timeout", "1s").await;
    let strict = shards("strict").with_annotation("jobferry.dev/failover", "Never");
    let ((origin, pod), (strict, _)) =
        futures::join!(half_done(&s, shards("twice")), half_done(&s, strict));
    let partition = s.east.proxy.partition();
    s.west.running_pod(&origin).await;
    assert!(
        has_overlapped(&origin),
        "which is this mode's price, and shows that an overlap is noticed"
    );
    s.until_told(&strict, "WorkerUnavailable", &["mode is Never"]).await;

    s.east.exit(&pod, 0).await;
    s.east.until(JOBS, "twice", |copy| is(copy, "Complete")).await;
    drop(partition);
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["WorkerLost", "Superseded"]);
    let is_running = |run: &jobferry_testbed::Run| {
        origin["metadata"]["uid"] == *run.origin_uid && run.ended.is_none()
    };
    assert!(
        !jobferry_testbed::runs().iter().any(is_running),
        "the result waits for the newer copy to stop"
    );
    s.west.until_none(PODS).await;
}

#[tokio::test]
async fn a_newer_copy_that_is_out_of_reach_when_the_old_one_succeeds_is_stopped_on_its_return() {
    let s = failing_over("Timeout", "1s").await;
    let (origin, pod) = half_done(&s, shards("twice")).await;
    let outage = |worker: &Site| worker.proxy.inject(Fault::Refuse(503), |_| true);
    let east_is_away = outage(&s.east);
    s.west.running_pod(&origin).await;
    s.east.exit(&pod, 0).await;
    s.east.until(JOBS, "twice", |copy| is(copy, "Complete")).await;
    let west_is_away = outage(&s.west);
    s.until_worker(&s.west, "Unreachable").await;
    drop(east_is_away);
    s.until_reason(&origin, "Succeeded").await;

    drop(west_is_away);
    s.west.until_none(PODS).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["WorkerLost", "Superseded"]);
}

#[tokio::test]
async fn refused_credentials_and_the_loss_of_most_of_a_pool_are_no_cause_to_fail_over() {
    let s = failing_over("Timeout", "1h").await;
    let (origin, _) = half_done(&s, shards("steady")).await;
    let refused = s.east.proxy.inject(Fault::Refuse(401), |_| true);
    s.until_told(
        &origin,
        "WorkerUnavailable",
        &["Unauthorized", "Only a worker that is unreachable"],
    )
    .await;
    let outages =
        [&s.west, &s.east].map(|worker| worker.proxy.inject(Fault::Refuse(503), |_| true));
    drop(refused);
    s.until_told(&origin, "WorkerUnavailable", &["Most of the pool is unreachable"]).await;
    drop(outages);
    assert_eq!(outcomes(&s.until_reason(&origin, "Running").await), [""]);
}

#[tokio::test]
async fn the_controllers_own_downtime_does_not_count() {
    let mut s = failing_over("Timeout", "1h").await;
    let (origin, _) = half_done(&s, shards("steady")).await;
    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.until_worker(&s.east, "Unreachable").await;
    s.kill_controller();
    // As the status would read after years without a controller.
    let mut status = s.manager.read(WORKERS, &s.east.name).await["status"].take();
    status["conditions"][0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    s.manager.edit(WORKERS, &format!("{}/status", s.east.name), json!({ "status": status })).await;

    s.start_controller().await;
    s.until_reason(&s.submit(quick_job("meanwhile")).await, "Succeeded").await;
    s.west.two_probes().await;
    assert_eq!(
        outcomes(&s.until_told(&origin, "WorkerUnavailable", &["if that lasts"]).await),
        [""]
    );
    drop(outage);
    s.until_worker(&s.east, "Connected").await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Running").await), [""]);
}
