//! The chart's admission policies.

use anyhow::{Result, ensure};
use jobferry_testbed::eventually;
use serde_json::{Value, json};

use crate::{Suite, jobs::TEAM};

pub(crate) async fn can_mutate(suite: &Suite) -> Result<bool> {
    let resources = suite.manager.run("kubectl api-resources -o name").await?;
    Ok(resources.contains("mutatingadmissionpolicies"))
}

pub(crate) async fn a_namespace_opts_in_by_its_label(suite: &Suite) -> Result<()> {
    let manager = &suite.manager;
    let mut plain = suite.job("plain", "true");
    plain["spec"]["managedBy"].take();
    let admitted = async |patch: Value| {
        let mut job = plain.clone();
        json_patch::merge(&mut job, &patch);
        let job =
            manager.feed("kubectl create --dry-run=server -o json -f -", &job.to_string()).await?;
        let job: Value = serde_json::from_str(&job)?;
        anyhow::Ok(json!([
            job["spec"]["managedBy"],
            job["metadata"]["labels"]["jobferry.dev/pool"]
        ]))
    };
    ensure!(admitted(json!({})).await? == json!([null, null]));

    manager.run(&format!("kubectl label namespace {TEAM} jobferry.dev/pool=default")).await?;
    let opted_in = |pool| json!(["jobferry.dev/controller", pool]);
    eventually("the label to count", async || {
        admitted(json!({})).await.ok().filter(|job| *job == opted_in("default"))
    })
    .await?;
    let owned_by = |kind| json!({ "metadata": { "ownerReferences": [{ "apiVersion": "x/v1", "kind": kind, "name": "x", "uid": "x", "controller": true }] } });
    for (patch, expected) in [
        (json!({ "metadata": { "labels": { "jobferry.dev/pool": "gpu" } } }), opted_in("gpu")),
        (owned_by("CronJob"), opted_in("default")),
        (owned_by("JobSet"), json!([null, null])),
        (
            json!({ "spec": { "managedBy": "kubernetes.io/job-controller" } }),
            json!(["kubernetes.io/job-controller", null]),
        ),
    ] {
        let job = admitted(patch.clone()).await?;
        ensure!(job == expected, "{patch} gave {job}");
    }

    manager.create(&plain).await?;
    suite.dispatch("plain", |status| status["reason"] == "Succeeded").await?;
    manager.run(&format!("kubectl label namespace {TEAM} jobferry.dev/pool-")).await.map(drop)
}

pub(crate) async fn its_pods_follow_only_with_a_second_label(suite: &Suite) -> Result<()> {
    let (manager, mut plain) = (&suite.manager, suite.pod("plain", "true"));
    plain["spec"]["schedulerName"].take();
    let admitted = async |mut object: Value, patch: Value| {
        json_patch::merge(&mut object, &patch);
        let object = manager
            .feed("kubectl create --dry-run=server -o json -f -", &object.to_string())
            .await?;
        anyhow::Ok(serde_json::from_str::<Value>(&object)?["spec"].take())
    };
    let label =
        async |labels: &str| manager.run(&format!("kubectl label namespace {TEAM} {labels}")).await;
    label("jobferry.dev/pool=default").await?;
    let local_job = json!({ "spec": { "managedBy": null } });
    eventually("the first label to count", async || {
        admitted(suite.job("any", "true"), local_job.clone())
            .await
            .ok()
            .filter(|it| it["managedBy"].is_string())
    })
    .await?;
    ensure!(admitted(plain.clone(), json!({})).await?["schedulerName"] == "default-scheduler");
    let by_pods = json!({ "spec": { "managedBy": null, "template": { "spec": { "schedulerName": "jobferry" } } } });
    ensure!(admitted(suite.job("any", "true"), by_pods).await?["managedBy"].is_null());

    label("jobferry.dev/include-pods=true").await?;
    eventually("the second label to count", async || {
        admitted(plain.clone(), json!({})).await.ok().filter(|it| it["schedulerName"] == "jobferry")
    })
    .await?;
    for patch in [
        json!({ "spec": { "schedulerName": "other" } }),
        json!({ "spec": { "nodeName": "manager" } }),
        json!({ "metadata": { "labels": { "jobferry.dev/include-pods": "false" } } }),
    ] {
        ensure!(
            admitted(plain.clone(), patch.clone()).await?["schedulerName"] != "jobferry",
            "{patch}"
        );
    }
    manager.create(&plain).await?;
    suite.until_phase("plain", "Succeeded").await?;
    suite.east.run(&format!("kubectl get -n {TEAM} pod/plain")).await?;
    manager.run(&format!("kubectl delete -n {TEAM} pod/plain")).await?;
    label("jobferry.dev/pool- jobferry.dev/include-pods-").await.map(drop)
}
