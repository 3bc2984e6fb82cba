//! The edits that Kubernetes allows on a pod.

use crate::harness::*;

#[tokio::test]
async fn labels_the_image_the_deadline_and_tolerations_follow_and_restart_nothing() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("task")).with_label("old", "yes")).await;
    let mut spec = s.until_phase(&origin, "Running").await["spec"].take();
    spec["containers"][0]["image"] = "busybox:1.38".into();
    spec["tolerations"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "key": "spot", "operator": "Exists" }));
    let edit = json!({ "metadata": { "labels": { "old": null, "new": "yes" } }, "spec": spec });
    s.manager.edit(PODS, "task", edit.with_spec(json!({ "activeDeadlineSeconds": 900 }))).await;

    let copy = s.east.until(PODS, "task", |it| it["spec"]["activeDeadlineSeconds"] == 900).await;
    let (labels, spec) = (&copy["metadata"]["labels"], &copy["spec"]);
    assert_eq!(json!([labels["old"], labels["new"]]), json!([null, "yes"]));
    assert_eq!(
        [&spec["containers"][0]["image"], &spec["tolerations"][2]["key"]],
        ["busybox:1.38", "spot"]
    );
    assert_eq!(
        (outcomes(&s.until_reason(&origin, "Running").await), times_run(&origin)),
        (vec![""], 1)
    );
}

#[tokio::test]
async fn an_ephemeral_container_follows_and_so_does_a_resize_where_kubernetes_has_them() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("task").asking(1))).await;
    let mut status = s.east.running_pod(&origin).await["status"].take();
    let debugger = container("sh").with(json!({ "name": "debugger" }));
    s.manager
        .edit_spec(PODS, "task/ephemeralcontainers", json!({ "ephemeralContainers": [debugger] }))
        .await;
    s.east
        .until(PODS, "task", |it| it["spec"]["ephemeralContainers"][0]["name"] == "debugger")
        .await;

    if !s.manager.text("/api/v1").await.unwrap().contains("pods/resize") {
        return println!("SKIPPED: this Kubernetes cannot resize a pod");
    }
    // By this a kubelet says that it can.
    status["containerStatuses"][0]["resources"] = json!({ "requests": { "cpu": "1" } });
    s.east.edit(PODS, "task/status", json!({ "status": status })).await;
    let can_resize = |it: &Value| it["status"]["containerStatuses"][0]["resources"].is_object();
    let mut containers =
        s.manager.until(PODS, "task", can_resize).await["spec"]["containers"].take();
    containers[0]["resources"]["requests"]["cpu"] = "2".into();
    s.manager.edit_spec(PODS, "task/resize", json!({ "containers": containers })).await;
    s.manager.edit(PODS, "task", json!({}).with_label("after", "resize")).await;
    let copy = s.east.until(PODS, "task", |it| it["metadata"]["labels"]["after"] == "resize").await;
    assert_eq!(copy["spec"]["containers"][0]["resources"]["requests"]["cpu"], "2");
}

#[tokio::test]
async fn an_edit_that_the_worker_refuses_gets_a_reason_and_the_pod_runs_on() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("task"))).await;
    s.until_phase(&origin, "Running").await;
    let deadline = json!({ "activeDeadlineSeconds": 900 });
    let trial = bare(job("trial")).with_spec(deadline.clone());
    let rule = "!has(object.spec.activeDeadlineSeconds)";
    s.east
        .enforce("pods", rule, "no deadlines here", async || s.east.dry_run(&trial).await.is_err())
        .await;
    s.manager.edit_spec(PODS, "task", deadline).await;
    assert_eq!(outcomes(&s.until_told(&origin, "CopyRefused", &["no deadlines here"]).await), [""]);
    assert!(is(&s.manager.read(PODS, "task").await, "Ready"));
}

#[tokio::test]
async fn a_readiness_gate_is_opened_in_the_manager() {
    let s = Scenario::with_mirrors().await;
    let gates = json!({ "readinessGates": [{ "conditionType": "example.com/warm" }] });
    let origin = s.submit(bare(job("server")).with_spec(gates)).await;
    let running = s.until_phase(&origin, "Running").await;
    assert_eq!(condition(&running, "Ready")["reason"], "ReadinessGatesNotReady");
    let warm = json!({ "type": "example.com/warm", "status": "True" });
    let conditions = [items(&running["status"]["conditions"]), &[warm]].concat();
    s.manager.edit(PODS, "server/status", json!({ "status": { "conditions": conditions } })).await;
    assert!(is(&s.until_is(&origin, "Ready").await, "example.com/warm"));
}
