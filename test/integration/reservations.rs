//! What counts as room on a worker, and what holds it.

use crate::harness::*;

#[tokio::test]
async fn pods_that_a_quota_refuses_hold_no_room() {
    let s = Scenario::with_nodes(&[8], &[]).await.launch().await;
    let quota = json!({ "hard": { "pods": "1" }, "scopes": ["Terminating"] });
    s.east.add(object("v1", "ResourceQuota", "one", quota)).await;
    s.east.until("v1/resourcequotas", "one", |quota| quota["status"]["hard"].is_object()).await;
    let limited =
        indexed_job("wide", 8, 8).asking(1).with_pod_spec(json!({ "activeDeadlineSeconds": 9999 }));
    s.east.running_pod(&s.submit(limited).await).await;
    s.east.running_pod(&s.submit(job("other").asking(7)).await).await;
}

#[tokio::test]
async fn pods_that_no_node_takes_hold_no_room() {
    let s = Scenario::with_nodes(&[8], &[]).await.launch().await;
    let own_kind = json!({ "labelSelector": { "matchLabels": { "job-name": "apart" } }, "topologyKey": jobferry_testbed::SCOPE_LABEL });
    let apart = json!({ "affinity": { "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [own_kind] } } });
    s.east
        .running_pod(&s.submit(indexed_job("apart", 8, 8).asking(1).with_pod_spec(apart)).await)
        .await;
    s.east.running_pod(&s.submit(job("other").asking(7)).await).await;
}

#[tokio::test]
async fn placeholders_of_negative_priority_count_as_room() {
    let s = Scenario::with_nodes(&[4], &[]).await;
    let class = json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": s.id }, "value": -1 });
    s.east.add(class).await;
    let placeholder = pod(
        "warm",
        &json!({}),
        &job("").asking(4).with_pod_spec(json!({ "priorityClassName": s.id })),
    );
    eventually("the class to be known", async || s.east.create(placeholder.clone()).await.ok())
        .await;
    s.east.until(PODS, "warm", |pod| is(pod, "Ready")).await;
    let s = s.launch().await;
    s.east.running_pod(&s.submit(job("real").asking(4)).await).await;
}

#[tokio::test]
async fn a_job_fits_where_the_workers_admission_gives_it_the_toleration() {
    const GPU: &str = "nvidia.com/gpu";
    let s = Scenario::without_nodes().await;
    let tainted = |name, taint| {
        let gpus = json!({ "capacity": { GPU: "8" }, "allocatable": { GPU: "8" } });
        let node = s.east.node(name, json!({ "taint": name }), "8").with(json!({ "status": gpus }));
        s.east.add(node.with_spec(json!({ "taints": [{ "key": taint, "effect": "NoSchedule" }] })))
    };
    futures::join!(tainted("gpu", GPU), tainted("spot", "spot"), tainted("broken", "broken"));
    let _policy = s
        .east
        .mutate(PODS, |mut pod| {
            let tolerations = pod["spec"]["tolerations"].as_array_mut().unwrap();
            tolerations.push(json!({ "key": "spot", "operator": "Exists" }));
            pod
        })
        .await;
    let s = s.launch().await;

    let submit = |taint| {
        let main =
            container("sleep infinity").with(json!({ "resources": { "limits": { GPU: 1 } } }));
        s.submit(
            job(taint)
                .with_pod_spec(json!({ "containers": [main], "nodeSelector": { "taint": taint } })),
        )
    };
    for taint in ["gpu", "spot"] {
        s.east.running_pod(&submit(taint).await).await;
    }
    s.until_told(&submit("broken").await, "NeverFits", &["untolerated taint"]).await;

    // A worker that was joined with an earlier role may not be asked, and is taken to be like GKE.
    let _forbidden = s.east.proxy.inject(Fault::Refuse(403), Call::is_dry_run);
    let main = container("true").with(json!({ "resources": { "limits": { GPU: 2 } } }));
    s.until_is(
        &s.submit(job("unasked").with_pod_spec(json!({ "containers": [main] }))).await,
        "Complete",
    )
    .await;
}
