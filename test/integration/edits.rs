//! An edit to a job that has a copy: what reaches the worker, and what may not.

use crate::harness::*;

#[tokio::test]
async fn a_job_whose_namespace_has_lost_the_pool_runs_on_and_can_only_shrink_or_stop() {
    let s = Scenario::start().await;
    let serve = s.submit(leader_worker_set("serve", 2, 1, "None")).await;
    let sweep = s.submit(indexed_job("sweep", 9, 2)).await;
    futures::join!(s.east.running_pods(&serve, 2), s.east.running_pods(&sweep, 2));
    let open_to = |selector| {
        s.manager.edit_spec(
            POOLS,
            &s.id,
            json!({ "namespaceSelector": { "matchLabels": selector } }),
        )
    };
    open_to(json!({ "tier": "gold" })).await;
    s.until_reason(&s.submit(job("new")).await, "NamespaceForbidden").await;

    let newer = json!({ "workerTemplate": { "spec": { "containers": [{ "name": "main", "image": "miner" }] } } });
    s.manager
        .edit_spec(
            LEADER_WORKER_SETS,
            "serve",
            json!({ "replicas": 50, "leaderWorkerTemplate": newer }),
        )
        .await;
    s.manager.edit_spec(JOBS, "sweep", json!({ "parallelism": 3 })).await;
    for origin in [&serve, &sweep] {
        s.until_told(
            origin,
            "NamespaceForbidden",
            &["can only shrink or stop", "namespaceSelector"],
        )
        .await;
    }
    assert_eq!(s.east.read(JOBS, "sweep").await["spec"]["parallelism"], 2);
    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", json!({ "replicas": 1 })).await;
    let copy =
        s.east.until(LEADER_WORKER_SETS, "serve", |copy| copy["spec"]["replicas"] == 1).await;
    assert!(!copy["spec"].to_string().contains("miner"));

    open_to(json!(null)).await;
    s.east.running_pods(&sweep, 3).await;
    s.east
        .until(LEADER_WORKER_SETS, "serve", |copy| copy["spec"].to_string().contains("miner"))
        .await;
}

#[tokio::test]
async fn a_jobset_is_patched_beside_the_workers_defaults_and_made_again_if_that_is_refused() {
    let s = Scenario::start().await;
    // The worker's webhook sets the completion mode and the restart policy, and the manager has none.
    let role = |pod_spec: Value| json!([{ "name": "w", "template": { "spec": { "template": pod_template().with_spec(pod_spec) } } }]);
    let origin = s.submit(jobset("train", items(&role(json!({}))))).await;
    s.east.running_pod(&origin).await;
    let resume_with = async |pod_spec| {
        s.suspend(&origin, true).await;
        s.until_reason(&origin, "Suspended").await;
        s.manager
            .edit_spec(
                JOBSETS,
                "train",
                json!({ "replicatedJobs": role(pod_spec), "suspend": false }),
            )
            .await;
        let pod = s.east.running_pod(&origin).await;
        (pod, s.until_reason(&origin, "Running").await)
    };

    let (pod, dispatch) = resume_with(json!({ "nodeSelector": { "disk": "ssd" } })).await;
    assert_eq!(
        (text(&pod["spec"]["nodeSelector"]["disk"]), outcomes(&dispatch)),
        ("ssd", vec![""])
    );
    let (pod, dispatch) = resume_with(json!({ "containers": [container("sleep 9999")] })).await;
    assert_mentions(&pod["spec"]["containers"][0]["command"][2], &["9999"]);
    assert_eq!(outcomes(&dispatch), ["Edited", ""]);
}
