//! LeaderWorkerSets as origins.

use crate::harness::*;

#[tokio::test]
async fn status_comes_back_and_scaling_and_rolling_updates_go_out() {
    let s = Scenario::start().await;
    let set = leader_worker_set("serve", 1, 2, "None");
    let origin = s
        .submit(
            set.with_spec(json!({ "leaderWorkerTemplate": { "leaderTemplate": pod_template() } })),
        )
        .await;
    let status = s.until(&origin, |status| status["readyReplicas"] == 1).await;
    assert_eq!(status["observedGeneration"], 1);
    assert_eq!(s.east.read(LEADER_WORKER_SETS, "serve").await["metadata"]["generation"], 2);
    let claims_all_is_well_with_no_pods = |call: &Call| call.body.contains(r#""replicas":0"#);
    assert!(
        !s.manager.writes("leaderworkersets/status").iter().any(claims_all_is_well_with_no_pods)
    );

    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", json!({ "replicas": 2 })).await;
    s.until(&origin, |status| status["readyReplicas"] == 2 && status["observedGeneration"] == 2)
        .await;

    let newer = json!({ "spec": { "containers": [{ "name": "main", "image": "server:v2" }] } });
    let group =
        json!({ "leaderWorkerTemplate": { "leaderTemplate": newer, "workerTemplate": newer } });
    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", group).await;
    eventually("the rollout", async || {
        let pods = s.east.running_pods(&origin, 4).await;
        pods.iter().all(|pod| pod["spec"]["containers"][0]["image"] == "server:v2").then_some(())
    })
    .await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Running").await), [""]);
}

#[tokio::test]
async fn one_that_an_operator_in_the_manager_runs_is_refused_or_withdrawn() {
    let mut s = Scenario::prepared().await;
    let operate = async |s: &Scenario, name: &str| {
        let status = json!({ "status": { "replicas": 9 } });
        s.manager
            .edit(LEADER_WORKER_SETS, &format!("{name}/status?fieldManager=lws"), status)
            .await;
    };
    let early = s.submit(leader_worker_set("early", 1, 1, "None")).await;
    operate(&s, "early").await;
    s = s.launch().await;
    s.until_told(&early, "StartedLocally", &["lws writes", "Remove that operator"]).await;
    assert!(s.east.writes("leaderworkersets").is_empty());

    let late = s.submit(leader_worker_set("late", 1, 1, "None")).await;
    s.until(&late, |status| status["readyReplicas"] == 1).await;
    operate(&s, "late").await;
    assert_eq!(outcomes(&s.until_reason(&late, "StartedLocally").await), ["Contested"]);
    s.east.until_none(LEADER_WORKER_SETS).await;
    assert_eq!(s.manager.read(LEADER_WORKER_SETS, "late").await["status"]["replicas"], 9);
}

#[tokio::test]
async fn removing_the_pool_label_stops_it_and_restoring_the_label_starts_it_again() {
    let s = Scenario::start().await;
    let origin = s.submit(leader_worker_set("serve", 1, 2, "None")).await;
    s.until(&origin, |status| status["readyReplicas"] == 1).await;
    s.manager.edit(LEADER_WORKER_SETS, "serve", json!({ "metadata": { "labels": null } })).await;
    s.manager.until_none(DISPATCHES).await;
    assert!(s.east.all(LEADER_WORKER_SETS).await.is_empty() && s.east.all(PODS).await.is_empty());
    assert_eq!(s.manager.read(LEADER_WORKER_SETS, "serve").await["status"], json!({}));

    s.manager
        .edit(LEADER_WORKER_SETS, "serve", json!({}).with_label("jobferry.dev/pool", &s.id))
        .await;
    s.until(&origin, |status| status["readyReplicas"] == 1).await;
}

#[tokio::test]
async fn a_drained_one_is_not_said_to_be_available_while_its_pods_end() {
    let s = Scenario::start().await;
    let lasting =
        json!({ "containers": [container("trap '' TERM")], "terminationGracePeriodSeconds": 9999 });
    let group = json!({ "leaderWorkerTemplate": { "workerTemplate": { "spec": lasting } } });
    let origin = s.submit(leader_worker_set("serve", 1, 1, "None").with_spec(group)).await;
    let pod = s.east.running_pod(&origin).await;
    s.until_is(&origin, "Available").await;

    s.drain(&s.east).await;
    s.east
        .until(LEADER_WORKER_SETS, "serve", |copy| {
            copy["spec"]["replicas"] == 0 && is(copy, "Available")
        })
        .await;
    s.until(&origin, |status| status["conditions"].is_null()).await;
    s.east.exit(&pod, 143).await;
    s.west.running_pod(&origin).await;
    s.until_is(&origin, "Available").await;
}
