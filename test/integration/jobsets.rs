//! JobSets as origins.

use crate::harness::*;

#[tokio::test]
async fn a_restart_replaces_every_pod_and_the_result_and_ttl_apply_to_the_origin() {
    let s = Scenario::start().await;
    let set = jobset("train", &[replicated_job("w", 2, 2)])
        .with_spec(json!({ "failurePolicy": { "maxRestarts": 1 } }));
    let origin = s.submit(set.with_spec(json!({ "ttlSecondsAfterFinished": 3600 }))).await;
    s.east.exit(&s.east.running_pods(&origin, 4).await[0], 1).await;
    s.until(&origin, |status| status["restarts"] == 1).await;
    let is_restarted = |totals: &Value| totals["replacements"] == 4 && totals["ready"] == 4;
    let dispatch =
        s.until_dispatch(&origin, |dispatch| is_restarted(&dispatch["status"]["podTotals"])).await;
    let slots = items(&dispatch["status"]["pods"])
        .iter()
        .map(|slot| format!("{}:{}", text(&slot["group"]), slot["index"]));
    assert_eq!(slots.collect::<Vec<_>>(), ["w/0:0", "w/0:1", "w/1:0", "w/1:1"]);

    for pod in s.east.running_pods(&origin, 4).await {
        s.east.exit(&pod, 0).await;
    }
    assert_eq!(s.until_is(&origin, "Completed").await["status"]["terminalState"], "Completed");
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    assert!(s.east.read(JOBSETS, "train").await["spec"]["ttlSecondsAfterFinished"].is_null());

    s.manager.edit_spec(JOBSETS, "train", json!({ "ttlSecondsAfterFinished": 2 })).await;
    for (site, resource) in [(&s.manager, JOBSETS), (&s.manager, DISPATCHES), (&s.east, PODS)] {
        site.until_none(resource).await;
    }
}

#[tokio::test]
async fn it_is_suspended_in_place_and_resumes_with_its_progress_and_its_edits() {
    let s = Scenario::start().await;
    let origin = s.submit(jobset("train", &[replicated_job("w", 1, 2)])).await;
    s.east.exit(&s.east.running_pods(&origin, 2).await[0], 0).await;
    s.east.until(JOBS, "train-w-0", |job| job["status"]["completedIndexes"] == "0").await;
    let copy = s.east.read(JOBSETS, "train").await;

    s.suspend(&origin, true).await;
    s.until_reason(&origin, "Suspended").await;
    s.until(&origin, |status| {
        status["conditions"][0]["status"] == "True"
            && status["replicatedJobsStatus"][0]["active"] == 0
    })
    .await;

    let mut edited = replicated_job("w", 1, 2);
    edited["template"]["spec"]["template"]["spec"]["nodeSelector"] = json!({ "disk": "ssd" });
    s.manager
        .edit_spec(JOBSETS, "train", json!({ "replicatedJobs": [edited], "suspend": false }))
        .await;
    let pod = s.east.running_pod(&origin).await;
    assert_eq!((index(&pod), &pod["spec"]["nodeSelector"]["disk"]), (1, &json!("ssd")));
    assert_eq!(uid(&s.east.read(JOBSETS, "train").await), uid(&copy));

    s.east.exit(&pod, 0).await;
    let dispatch = s.until_reason(&origin, "Succeeded").await;
    assert_eq!(
        (outcomes(&dispatch), &dispatch["status"]["podTotals"]["replacements"]),
        (vec!["Succeeded"], &json!(0))
    );
}

#[tokio::test]
async fn a_running_copys_status_does_not_reach_a_suspended_origin() {
    let s = Scenario::start().await;
    let status_write =
        s.manager.proxy.inject(Fault::Refuse(503), |call| call.resource() == "jobsets/status");
    let _copy_runs_on =
        s.east.proxy.inject(Fault::Refuse(503), |call| call.body.contains("Paused"));
    let origin = s.submit(jobset("race", &[replicated_job("w", 1, 1)])).await;
    s.east
        .until(JOBSETS, "race", |copy| copy["status"]["replicatedJobsStatus"][0]["ready"] == 1)
        .await;
    s.suspend(&origin, true).await;
    drop(status_write);
    s.until_told(&origin, "WorkerError", &["stop the copy"]).await;
    assert!(s.manager.read(JOBSETS, "race").await["status"].is_null());

    s.suspend(&origin, false).await;
    s.until(&origin, |status| status["replicatedJobsStatus"][0]["ready"] == 1).await;
}
