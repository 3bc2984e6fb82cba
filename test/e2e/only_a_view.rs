//! Promise 11: nothing that happens to a mirror, the Node or the controller stops a job.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jobferry_testbed::items;
use serde_json::{Value, json};

use crate::Suite;
use crate::jobs::{TEAM, name};

fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

pub(crate) async fn deleting_a_mirror_or_draining_or_deleting_the_node_stops_nothing(
    suite: &Suite,
) -> Result<()> {
    let (manager, pod) = (&suite.manager, suite.start_waiting_job("watched").await?);
    let mut mirror = suite.until_reachable("watched").await?;
    for attack in [
        format!("delete pod -n {TEAM} -l job-name=watched"),
        "drain jobferry --pod-selector job-name=watched".into(),
    ] {
        manager.run(&format!("kubectl {attack}")).await?;
        let again = suite.until_reachable("watched").await?;
        ensure!(uid(&again) != uid(&mirror), "{attack} left the mirror");
        mirror = again;
    }

    let node = manager.get("node/jobferry").await?;
    manager.run("kubectl delete node/jobferry --wait=false").await?;
    manager.until("node/jobferry", |again| uid(again) != uid(&node)).await?;
    ensure!(uid(&suite.until_reachable("watched").await?) == uid(&mirror));
    suite.finish("watched", &pod).await
}

/// Kubernetes gives up on the Node after a minute, and evicts its pods five minutes later. A pod that
/// tolerates nothing shows that eviction has begun, and `E2E_AWAY_SECONDS` waits for longer.
pub(crate) async fn mirrors_and_jobs_outlast_a_controller_that_is_long_away(
    suite: &Suite,
) -> Result<()> {
    let away_for = std::env::var("E2E_AWAY_SECONDS").map_or(Ok(0), |text| text.parse())?;
    let (manager, pod) = (&suite.manager, suite.start_waiting_job("alone").await?);
    let mirror = suite.until_reachable("alone").await?;
    ensure!(
        mirror["spec"]["tolerations"] == json!([{ "operator": "Exists" }]),
        "one would run out"
    );
    let origin = suite.start_waiting_pod("lasting").await?;
    ensure!(
        items(&origin["spec"]["tolerations"]).iter().all(|it| it["tolerationSeconds"].is_null()),
        "one would run out"
    );
    let briefly = json!([{ "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1 }]);
    let spec = json!({ "nodeName": "jobferry", "tolerations": briefly, "containers": [suite.container("main", "")] });
    manager.create(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "canary", "namespace": TEAM }, "spec": spec })).await?;

    suite.check_that_nothing_was_denied().await?;
    let (scale, left_at) =
        ("kubectl scale -n jobferry-system deployment/jobferry --replicas", Instant::now());
    manager.run(&format!("{scale} 0")).await?;
    manager
        .until(&format!("-n {TEAM} pod/canary"), |it| {
            it["metadata"]["deletionTimestamp"].is_string()
        })
        .await?;
    manager.run("kubectl delete node/jobferry --wait=false").await?;
    tokio::time::sleep_until((left_at + Duration::from_secs(away_for)).into()).await;

    manager.run(&format!("{scale} 2")).await?;
    manager.wait("delete", &format!("-n {TEAM} pod/canary")).await?;
    ensure!(uid(&suite.until_reachable("alone").await?) == uid(&mirror));
    manager.wait("condition=Ready", &format!("-n {TEAM} pod/{}", name(&mirror))).await?;
    manager
        .run("kubectl rollout status -n jobferry-system deployment/jobferry --timeout=90s")
        .await?;
    manager.wait("condition=Ready", &format!("-n {TEAM} pod/lasting")).await?;
    manager.release(&origin).await?;
    ensure!(uid(&suite.until_phase("lasting", "Succeeded").await?) == uid(&origin));
    manager.run(&format!("kubectl delete -n {TEAM} pod/lasting")).await?;
    suite.finish("alone", &pod).await
}
