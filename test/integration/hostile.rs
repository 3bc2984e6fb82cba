//! Promise 7: one bad apple stays one. Silent workers are in `workers`.

use crate::harness::*;

#[tokio::test]
async fn a_worker_that_sits_on_more_writes_than_there_are_turns_delays_no_other() {
    let s = Scenario::start().await;
    let slow = s.east.proxy.inject(Fault::Delay, Call::is_write);
    futures::future::join_all((0..40).map(|n| s.submit(job(&format!("slow-{n}"))))).await;
    slow.struck(32).await.unwrap();
    let began = std::time::Instant::now();
    let other = s
        .submit(job("other").with_annotation("jobferry.dev/cluster-selector", "region=west"))
        .await;
    s.until_reason(&other, "Running").await;
    assert!(began.elapsed().as_secs() < 10, "it waited for the slow worker's calls to time out");
}

#[tokio::test]
async fn flapping_throttling_and_failing_status_reads_restart_nothing() {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "failover": { "mode": "Timeout", "after": "1m" } }))
        .await;
    let s = s.launch().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    for code in [429, 503, 504] {
        let refusing = s.east.proxy.inject(Fault::Refuse(code), |_| true);
        s.east.proxy.cut();
        refusing.struck(20).await.unwrap();
        drop(refusing);
        s.until_worker(&s.east, "Connected").await;
    }
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_worker_that_expires_every_watch_still_delivers_a_result() {
    let s = Scenario::start().await;
    s.east.proxy.rewrite(|event| {
        if event["object"]["kind"] == "Job" {
            *event = json!({ "type": "ERROR", "object": { "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired" } });
        }
    });
    let origin = s.submit(job("expired").running("sleep 2")).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_pool_that_does_not_parse_stops_only_its_own_jobs() {
    let s = Scenario::start().await;
    // The schema refuses this, as an older or edited one might not.
    s.manager.proxy.rewrite(|event| {
        if event["object"]["kind"] == "ClusterPool" {
            event["object"]["spec"]["keepFinished"] = "a fortnight".into();
        }
    });
    let broken = format!("{}-broken", s.id);
    s.add_pool(&broken, json!({})).await;
    s.until_told(
        &s.submit(job("victim").with_label("jobferry.dev/pool", &broken)).await,
        "InvalidPool",
        &["a fortnight"],
    )
    .await;
    s.until_is(&s.submit(quick_job("bystander")).await, "Complete").await;
}

#[tokio::test]
async fn a_job_past_a_limit_or_with_a_wrong_failover_mode_is_refused_clearly() {
    let s = Scenario::start().await;
    let secrets = Vec::from_iter((0..257).map(|n| json!({ "name": format!("pull-{n}") })));
    let templates = Vec::from_iter((0..129).map(|n| replicated_job(&format!("w{n}"), 1, 1)));
    for (job, reason, words) in [
        (job("long").running(&"x".repeat(1_100_000)), "TooLarge", "the limit is 1048576"),
        (
            job("needy").with_pod_spec(json!({ "imagePullSecrets": secrets })),
            "TooLarge",
            "257 references",
        ),
        (jobset("varied", &templates), "TooLarge", "129 pod templates"),
        (
            job("typo").with_annotation("jobferry.dev/failover", "never"),
            "InvalidAnnotation",
            "Never, Fenced or Timeout",
        ),
    ] {
        s.until_told(&s.submit(job).await, reason, &[words]).await;
    }
    assert!(!s.east.proxy.calls().iter().any(Call::is_write));
}
