//! Promise 7: one bad apple stays one. Silent workers are in `workers`.

use crate::harness::*;

/// Than a namespace has at any server. On a loaded machine a worker seems distant, and gets more.
const MORE_THAN_TURNS: usize = 65;

#[tokio::test]
async fn a_worker_that_sits_on_more_writes_than_there_are_turns_delays_no_other() {
    let s = Scenario::start().await;
    let slow = s.east.proxy.inject(Fault::Delay, Call::is_write);
    futures::future::join_all((0..MORE_THAN_TURNS).map(|n| s.submit(job(&format!("slow-{n}")))))
        .await;
    slow.struck(8).await.unwrap();
    let other = s
        .submit(job("other").with_annotation("jobferry.dev/cluster-selector", "region=west"))
        .await;
    s.west.running_pod(&other).await;
    assert!(
        s.east.writes("jobs").len() < MORE_THAN_TURNS,
        "it waited for the older jobs' calls to time out"
    );
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_namespaces_other_writes_hang() {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "failover": { "mode": "Fenced", "after": "20s" } }))
        .await;
    let s = s.launch().await;
    s.cordon(&s.west, true).await;
    let origin = s.submit(job("leased")).await;
    s.until_dispatch(&origin, |d| d["status"]["attempts"][0]["lease"]["armed"] == true).await;
    let slow = s
        .east
        .proxy
        .inject(Fault::Delay, |call| call.method == "POST" && call.resource() == "jobs");
    futures::future::join_all((0..MORE_THAN_TURNS).map(|n| s.submit(job(&format!("slow-{n}")))))
        .await;
    slow.struck(8).await.unwrap();
    // A renewal that had to wait for a turn would come only when other calls time out and are replaced.
    let before = s.east.writes("jobs").len();
    eventually("two renewals in a row", async || {
        let writes = s.east.writes("jobs").split_off(before);
        writes
            .windows(2)
            .any(|pair| pair.iter().all(|call| call.body.contains("activeDeadlineSeconds")))
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_object_that_cannot_be_parsed_affects_only_itself() {
    let mut s = Scenario::prepared().await;
    let deep = format!("{}{{}}{}", r#"{"f:a":"#.repeat(140), "}".repeat(140));
    let with_deep = |job: Value| {
        let fields = json!({ "metadata": { "managedFields": [{ "manager": "m", "operation": "Update", "fieldsV1": "DEEP" }] } });
        job.with_spec(json!({ "suspend": true, "template": fields }))
            .to_string()
            .replace(r#""DEEP""#, &deep)
    };
    let marked = job("theirs")
        .with_label("jobferry.dev/manager-id", &s.id)
        .with_label("jobferry.dev/origin-uid", "any");
    for (site, job) in
        [(&s.manager, job("theirs")), (&s.east, marked), (&s.manager, s.opt_in(job("ours")))]
    {
        site.create_from_text(JOBS, with_deep(job)).await.unwrap();
    }
    s = s.launch().await;
    s.manager.create_from_text(JOBS, with_deep(job("watched"))).await.unwrap();
    let bystander = s.submit(quick_job("bystander")).await;
    assert_eq!(s.until_reason(&bystander, "Succeeded").await["status"]["cluster"], s.east.name);

    s.manager
        .cluster
        .kubectl(&["patch", "job", "ours", "-n", &s.id, "-p", r#"{"spec":{"suspend":false}}"#])
        .await
        .unwrap();
    let says_why = |d: &Value| {
        d["status"]["reason"] == "TooLarge"
            && text(&d["status"]["message"]).contains("nested too deeply")
    };
    eventually("a refusal", async || s.manager.all(DISPATCHES).await.into_iter().find(says_why))
        .await;
}

#[tokio::test]
async fn only_the_config_maps_that_jobs_name_are_held() {
    let mut s = Scenario::start().await;
    let run = async |s: &Scenario, name| {
        s.manager.add(config_map(name, "tiny")).await;
        s.until_is(&s.submit(mounting(quick_job(name), name)).await, "Complete").await;
    };
    run(&s, "first").await;
    let before = s.controller().footprint().unwrap().resident_kib;
    for n in 0..40 {
        s.manager.add(config_map(&format!("unrelated-{n}"), &"x".repeat(900_000))).await;
    }
    run(&s, "second").await;
    let grown = s.controller().footprint().unwrap().resident_kib.saturating_sub(before);
    assert!(grown < 9_000, "36 MB of other ConfigMaps grew the controller by {grown} KiB");
}

#[tokio::test]
async fn flapping_throttling_and_failing_status_reads_restart_nothing() {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "failover": { "mode": "Timeout", "after": "1h" } }))
        .await;
    let s = s.launch().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    for code in [429, 503, 504] {
        let refusing = s.east.proxy.inject(Fault::Refuse(code), |_| true);
        s.east.proxy.cut();
        s.until_worker(&s.east, "Unreachable").await;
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
    let chain = Vec::from_iter((1..=4000).map(|n| {
        let after =
            (n > 1).then(|| json!([{ "name": format!("w{}", n - 1), "status": "Complete" }]));
        json!({ "name": format!("w{n}"), "template": { "spec": { "template": {} } } })
            .with(json!({ "dependsOn": after }))
    }));
    for (job, reason, words) in [
        (job("long").running(&"x".repeat(1_100_000)), "TooLarge", "the limit is 1048576"),
        (
            job("needy").with_pod_spec(json!({ "imagePullSecrets": secrets })),
            "TooLarge",
            "257 references",
        ),
        (jobset("varied", &templates), "TooLarge", "129 pod templates"),
        (jobset("chain", &chain), "TooLarge", "4000 pod templates"),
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
