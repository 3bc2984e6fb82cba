//! Promise 4: the origin's status is true and valid, for every sort of Job.

use crate::harness::*;

#[tokio::test]
async fn a_job_applied_with_kubectl_runs_on_a_worker_and_completes_in_the_manager() {
    let s = Scenario::start().await;
    let manager = s.manager.cluster;
    let file =
        manager.write_file(format!("{}.json", s.id), &s.opt_in(job("train")).to_string()).unwrap();
    manager.kubectl(&["apply", "-n", &s.id, "-f", file.to_str().unwrap()]).await.unwrap();
    let origin = s.manager.read(JOBS, "train").await;

    let pod = s.east.running_pod(&origin).await;
    let running = s.until(&origin, |status| status["ready"] == 1).await;
    assert_eq!(running["active"], 1);
    assert_eq!(running["startTime"], s.east.read(JOBS, "train").await["status"]["startTime"]);
    let dispatch = s.until_reason(&origin, "Running").await;
    assert_eq!(dispatch["status"]["cluster"], s.east.name);
    assert_eq!(dispatch["metadata"]["ownerReferences"][0]["uid"], uid(&origin));
    assert_eq!(dispatch["metadata"]["finalizers"], json!(["jobferry.dev/attempt"]));
    assert_mentions(&s.until_event(&origin, "Placed").await["message"], &[&s.east.name]);

    s.east.exit(&pod, 0).await;
    manager
        .kubectl(&["wait", "-n", &s.id, "--for=condition=Complete", "--timeout=90s", "job/train"])
        .await
        .unwrap();
    let (done, copy) = (s.manager.read(JOBS, "train").await, s.east.read(JOBS, "train").await);
    assert_eq!(
        (&done["status"]["succeeded"], &done["status"]["active"]),
        (&json!(1), &Value::Null)
    );
    assert_eq!(done["status"]["completionTime"], copy["status"]["completionTime"]);
    assert_eq!(condition(&done, "Complete"), condition(&copy, "Complete"));
    assert!(condition(&done, "Suspended").is_null(), "the copy's inert start shows on the origin");
    assert_eq!(done["metadata"]["generation"], 1);
    assert!(done["metadata"]["finalizers"].is_null() && s.manager.all(PODS).await.is_empty());

    let dispatch = s.until_reason(&origin, "Succeeded").await;
    assert_eq!(outcomes(&dispatch), ["Succeeded"]);
    assert!(dispatch["metadata"]["finalizers"].is_null());
    let table = manager.kubectl(&["get", "dispatches", "-n", &s.id]).await.unwrap();
    assert_mentions(&table.into(), &["CLUSTER", &s.east.name, "REASON", "Succeeded"]);
}

#[tokio::test]
async fn failures_come_back_with_their_real_reasons() {
    let s = Scenario::start().await;
    let fatal = json!({ "rules": [{ "action": "FailJob", "onExitCodes": { "operator": "In", "values": [42] } }] });
    let cases = [
        (
            "BackoffLimitExceeded",
            job("a").running("exit 1").with_spec(json!({ "backoffLimit": 0 })),
        ),
        (
            "PodFailurePolicy",
            job("b").running("exit 42").with_spec(json!({ "podFailurePolicy": fatal })),
        ),
        ("DeadlineExceeded", job("c").with_spec(json!({ "activeDeadlineSeconds": 3 }))),
    ];
    let check = async |(reason, job)| {
        let origin = s.submit(job).await;
        let failed = s.until_is(&origin, "Failed").await;
        assert_eq!(condition(&failed, "Failed")["reason"], reason);
        assert_eq!(condition(&failed, "FailureTarget")["reason"], reason);
        assert_eq!(
            failed["status"]["failed"],
            s.east.read(JOBS, name(&origin)).await["status"]["failed"]
        );
        s.until_told(&origin, "Failed", &[text(&condition(&failed, "Failed")["message"])]).await;
    };
    futures::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn an_indexed_job_shows_its_completed_and_failed_indexes() {
    let s = Scenario::start().await;
    let origin =
        s.submit(indexed_job("shards", 4, 4).with_spec(json!({ "backoffLimitPerIndex": 0 }))).await;
    let pods = s.east.running_pods(&origin, 4).await;
    for (index, code) in [(0, 0), (2, 0), (1, 1)] {
        s.east.exit(&pods[index], code).await;
    }
    s.until(&origin, |s| {
        s["completedIndexes"] == "0,2" && s["failedIndexes"] == "1" && s["active"] == 1
    })
    .await;

    s.east.exit(&pods[3], 0).await;
    let failed = s.until_is(&origin, "Failed").await;
    assert_eq!(condition(&failed, "Failed")["reason"], "FailedIndexes");
    assert_eq!(
        (&failed["status"]["completedIndexes"], &failed["status"]["succeeded"]),
        (&json!("0,2,3"), &json!(3))
    );
}

#[tokio::test]
async fn a_success_policy_is_announced_while_pods_linger_and_then_completes() {
    let s = Scenario::start().await;
    let policy = json!({ "successPolicy": { "rules": [{ "succeededIndexes": "0" }] } });
    let origin = s
        .submit(
            indexed_job("leader", 2, 2).with_spec(policy).running("trap '' TERM; sleep infinity"),
        )
        .await;
    let pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 0).await;
    let announced = s.until_is(&origin, "SuccessCriteriaMet").await;
    assert!(!is(&announced, "Complete"));
    assert_eq!(announced["status"]["terminating"], 1);

    s.east.exit(&pods[1], 143).await;
    assert_eq!(
        condition(&s.until_is(&origin, "Complete").await, "Complete")["reason"],
        "SuccessPolicy"
    );
}

#[tokio::test]
async fn a_work_queue_job_completes_when_all_its_pods_have_ended() {
    let s = Scenario::start().await;
    let origin = s.submit(job("queue").with_spec(json!({ "parallelism": 2 }))).await;
    let pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 0).await;
    let status = s.until(&origin, |status| status["succeeded"] == 1).await;
    assert_eq!((&status["active"], &status["conditions"]), (&json!(1), &Value::Null));
    s.east.exit(&pods[1], 0).await;
    assert_eq!(s.until_is(&origin, "Complete").await["status"]["succeeded"], 2);
}

#[tokio::test]
async fn an_elastic_indexed_job_grows_and_shrinks() {
    let s = Scenario::start().await;
    let origin = s.submit(indexed_job("elastic", 2, 2)).await;
    let resize = async |size: u32| {
        s.manager
            .edit_spec(JOBS, "elastic", json!({ "completions": size, "parallelism": size }))
            .await
    };
    let first = s.east.running_pods(&origin, 2).await;
    resize(4).await;
    let grown = s.east.running_pods(&origin, 4).await;
    s.east.exit(&grown[3], 0).await;
    s.until(&origin, |status| status["completedIndexes"] == "3").await;

    resize(1).await;
    s.until(&origin, |s| {
        s["active"] == 1 && s["completedIndexes"].is_null() && s["succeeded"].is_null()
    })
    .await;
    let survivor = s.east.running_pod(&origin).await;
    assert_eq!(uid(&survivor), uid(&first[0]));
    s.east.exit(&survivor, 0).await;
    assert_eq!(s.until_is(&origin, "Complete").await["status"]["completedIndexes"], "0");
}

#[tokio::test]
async fn a_cronjob_sees_its_job_succeed() {
    const CRONJOBS: &str = "batch/v1/cronjobs";
    let s = Scenario::start().await;
    let template = s
        .opt_in(quick_job("x"))
        .with(json!({ "apiVersion": null, "kind": null, "metadata": { "name": null } }));
    let spec = json!({ "schedule": "* * * * *", "suspend": true, "startingDeadlineSeconds": 120, "jobTemplate": template });
    s.manager.add(json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "name": "nightly" }, "spec": spec })).await;
    // With a run missed, it starts one at once instead of at the next full minute.
    s.manager
        .edit(
            CRONJOBS,
            "nightly/status",
            json!({ "status": { "lastScheduleTime": "2020-01-01T00:00:00Z" } }),
        )
        .await;
    s.manager.edit_spec(CRONJOBS, "nightly", json!({ "suspend": false })).await;

    s.manager
        .until(CRONJOBS, "nightly", |cronjob| cronjob["status"]["lastSuccessfulTime"].is_string())
        .await;
    s.manager.edit_spec(CRONJOBS, "nightly", json!({ "suspend": true })).await;
    let copy = &s.east.all(JOBS).await[0];
    assert!(is(copy, "Complete") && copy["metadata"]["ownerReferences"].is_null());
}

/// An older worker writes `Complete` alone, and its clock need not agree with anyone's.
#[tokio::test]
async fn a_final_status_without_its_companion_or_with_another_start_is_made_valid() {
    let s = Scenario::start().await;
    let origin = s.submit(job("old")).await;
    let started = s.until(&origin, |status| status["ready"] == 1).await["startTime"].take();

    // A real 1.32 or later refuses such a status, so the watch event is rewritten on its way.
    s.east.proxy.rewrite(|event| {
        let status = &mut event["object"]["status"];
        if let Some(conditions) = status["conditions"].as_array_mut() {
            conditions.retain(|condition| condition["type"] != "SuccessCriteriaMet");
            *status = status.take().with(json!({ "startTime": "2020-01-01T00:00:00Z" }));
            if status["completionTime"].is_string() {
                status["completionTime"] = "2020-01-01T00:01:00Z".into();
            }
        }
    });
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    let done = s.until_is(&origin, "Complete").await;
    assert_eq!(condition(&done, "SuccessCriteriaMet")["reason"], "CompletionsReached");
    assert_eq!(
        (&done["status"]["startTime"], &done["status"]["completionTime"]),
        (&started, &started)
    );
}

#[tokio::test]
async fn the_deadline_spans_attempts_and_also_ends_a_job_that_waits_for_a_worker() {
    let s = Scenario::start().await;
    let origin = s.submit(job("timed").with_spec(json!({ "activeDeadlineSeconds": 1000 }))).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    s.east.two_probes().await;
    s.east.remove(JOBS, "timed").await;
    s.until_dispatch(&origin, |dispatch| outcomes(dispatch) == ["CopyDeleted", ""]).await;
    let second = s.east.until(JOBS, "timed", |copy| copy["spec"]["suspend"] == false).await;
    assert!((800..=995).contains(&second["spec"]["activeDeadlineSeconds"].as_i64().unwrap()));

    futures::join!(s.cordon(&s.east, true), s.cordon(&s.west, true));
    s.east.remove(JOBS, "timed").await;
    s.until_reason(&origin, "NoWorkerAvailable").await;
    s.manager.edit_spec(JOBS, "timed", json!({ "activeDeadlineSeconds": 1 })).await;
    assert_eq!(
        condition(&s.until_is(&origin, "Failed").await, "Failed")["reason"],
        "DeadlineExceeded"
    );
}
