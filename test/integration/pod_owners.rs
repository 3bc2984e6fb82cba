//! Deployments, StatefulSets and Jobs that the manager's own controllers run, pod by pod.

use std::collections::BTreeSet;

use crate::harness::*;

const DEPLOYMENTS: &str = "apps/v1/deployments";
const STATEFUL_SETS: &str = "apps/v1/statefulsets";

/// The Job's pod template, for jobferry, with the label `app`.
fn template(s: &Scenario, job: &Value) -> Value {
    let own = json!({ "spec": { "schedulerName": "jobferry" } }).with_label("app", name(job));
    job["spec"]["template"].clone().with(own.with_label("jobferry.dev/pool", &s.id))
}

async fn serve(s: &Scenario, kind: &str, replicas: u32, job: Value) -> Value {
    let template = template(s, &job).with_spec(json!({ "restartPolicy": "Always" }));
    let spec = json!({ "replicas": replicas, "selector": { "matchLabels": { "app": name(&job) } }, "template": template });
    let owner = s.manager.add(object("apps/v1", kind, name(&job), spec)).await;
    s.until(&owner, |status| status["readyReplicas"] == replicas).await;
    owner
}

async fn run(s: &Scenario, job: Value, rules: Value) -> Value {
    let spec = json!({ "template": template(s, &job), "backoffLimit": 0, "podFailurePolicy": { "rules": rules } });
    s.manager.add(job.with_spec(spec)).await
}

fn ignoring_disruptions() -> Value {
    json!({ "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget" }] })
}

/// Waits until the worker has just `count` pods, all running, and gives them.
async fn until_runs(worker: &Site, count: usize, holds: impl Fn(&Value) -> bool) -> Vec<Value> {
    eventually(&format!("{count} pods on {}", worker.name), async || {
        let runs = |pod: &Value| pod["status"]["phase"] == "Running" && holds(pod);
        Some(worker.all(PODS).await).filter(|all| all.len() == count && all.iter().all(runs))
    })
    .await
}

#[tokio::test]
async fn a_deployment_and_a_stateful_set_roll_out_an_edit_and_scale() {
    let s = Scenario::with_mirrors().await;
    s.cordon(&s.west, true).await;
    let owners = [
        (DEPLOYMENTS, serve(&s, "Deployment", 2, job("web")).await),
        (STATEFUL_SETS, serve(&s, "StatefulSet", 2, job("db")).await),
    ];
    let newer = json!({ "containers": [container("sleep infinity").with(json!({ "image": "busybox:1.38" }))] });
    for (resource, owner) in &owners {
        s.manager.edit(resource, name(owner), json!({}).with_pod_spec(newer.clone())).await;
    }
    let pods =
        until_runs(&s.east, 4, |pod| pod["spec"]["containers"][0]["image"] == "busybox:1.38").await;
    assert_eq!([name(&pods[0]), text(&pods[0]["spec"]["hostname"])], ["db-0", "db-0"]);

    for ((resource, owner), replicas) in owners.iter().zip([3, 1]) {
        s.manager.edit_spec(resource, name(owner), json!({ "replicas": replicas })).await;
        s.until(owner, |status| {
            status["replicas"] == replicas && status["readyReplicas"] == replicas
        })
        .await;
    }
    until_runs(&s.east, 4, |pod| name(pod) != "db-1").await;
    for (resource, owner) in &owners {
        s.manager.remove(resource, name(owner)).await;
    }
    for (site, resource) in [(&s.east, PODS), (&s.manager, PODS), (&s.manager, DISPATCHES)] {
        site.until_none(resource).await;
    }
}

#[tokio::test]
async fn a_drain_honours_a_disruption_budget_and_leaves_a_pod_without_an_owner_to_finish() {
    let s = Scenario::with_mirrors().await;
    serve(&s, "Deployment", 2, job("web")).await;
    let single = s.until_phase(&s.submit(bare(job("single"))).await, "Running").await;
    let budget = json!({ "minAvailable": 2, "selector": { "matchLabels": { "app": "web" } } });
    let budget = s.manager.add(object("policy/v1", "PodDisruptionBudget", "web", budget)).await;
    s.until(&budget, |status| status["currentHealthy"] == 2).await;

    s.drain(&s.east).await;
    for pod in s.manager.list(PODS, "app=web").await.unwrap() {
        s.until_told(&pod, "AwaitingMove", &["disruption budget"]).await;
    }
    s.until_reason(&single, "AwaitingFinish").await;
    let is_counted = |it: &Value| {
        it["status"]["remaining"]["finishing"] == 1 && it["status"]["remaining"]["jobs"] == 3
    };
    s.manager.until(WORKERS, &s.east.name, is_counted).await;
    until_runs(&s.east, 3, |_| true).await;

    s.manager.edit_spec(&resource_of(&budget), "web", json!({ "minAvailable": 1 })).await;
    until_runs(&s.west, 2, |_| true).await;
    s.east.exit(&until_runs(&s.east, 1, |pod| name(pod) == "single").await[0], 0).await;
    s.manager.until(WORKERS, &s.east.name, |it| it["status"]["remaining"]["jobs"] == 0).await;
}

#[tokio::test]
async fn a_drain_evicts_no_more_pods_than_another_worker_has_room_for() {
    let s = Scenario::with_nodes(&[3], &[1]).await.launch_with_node().await;
    // A Job waits ten seconds before it replaces a pod, and the room must wait as long.
    let owner =
        run(&s, indexed_job("sweep", 3, 3).asking(1), json!([ignoring_disruptions()])).await;
    until_runs(&s.east, 3, |_| true).await;
    s.drain(&s.east).await;
    until_runs(&s.west, 1, |_| true).await;
    s.east.two_probes().await;
    until_runs(&s.east, 2, |_| true).await;
    s.until(&owner, |status| status["ready"] == 3).await;
}

#[tokio::test]
async fn a_pod_failure_policy_sees_disruptions_and_exit_codes() {
    let s = Scenario::with_mirrors().await;
    let fatal = json!({ "action": "FailJob", "onExitCodes": { "operator": "In", "values": [42] } });
    let owner = run(&s, job("task"), json!([ignoring_disruptions(), fatal])).await;
    let first = until_runs(&s.east, 1, |_| true).await.remove(0);
    s.east.remove(PODS, name(&first)).await;
    s.east.exit(&until_runs(&s.east, 1, |pod| uid(pod) != uid(&first)).await[0], 42).await;
    let failed = s.until_is(&owner, "Failed").await;
    assert_eq!(
        json!([condition(&failed, "Failed")["reason"], failed["status"]["failed"]]),
        json!(["PodFailurePolicy", 1])
    );
}

#[tokio::test]
async fn an_indexed_job_uses_both_workers_survives_a_drain_and_completes_each_index_once() {
    let s = Scenario::with_nodes(&[3], &[3]).await.launch_with_node().await;
    let owner =
        run(&s, indexed_job("sweep", 8, 6).asking(1), json!([ignoring_disruptions()])).await;
    until_runs(&s.east, 3, |_| true).await;
    until_runs(&s.west, 3, |_| true).await;
    s.drain(&s.east).await;
    // Only west's pods ever finish, so east's must move.
    eventually("the sweep to complete", async || {
        for pod in s.west.all(PODS).await.iter().filter(|it| it["status"]["phase"] == "Running") {
            s.west.exit(pod, 0).await;
        }
        is(&s.manager.read(JOBS, "sweep").await, "Complete").then_some(())
    })
    .await;
    let pods = s.west.all(PODS).await;
    assert!(pods.len() == 8 && BTreeSet::from_iter(pods.iter().map(index)).len() == 8);
    assert!(
        s.until(&owner, |_| true).await["failed"].is_null() && s.east.all(PODS).await.is_empty()
    );
}
