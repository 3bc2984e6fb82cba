//! A job goes where its pods fit, and waits in the manager until they do.

use crate::harness::*;

async fn lands_on(s: &Scenario, origin: &Value, worker: &Site) {
    let dispatch =
        s.until_dispatch(origin, |dispatch| dispatch["status"]["cluster"].is_string()).await;
    assert_eq!(dispatch["status"]["cluster"], worker.name, "{}", name(origin));
}

#[tokio::test]
async fn a_pod_that_fits_the_total_but_no_node_is_not_placed_and_blocks_no_other() {
    let s = Scenario::with_nodes(&[4, 4], &[]).await.launch().await;
    let large = s.submit(job("large").asking(6)).await;
    let east = format!("{}: 0/2 nodes fit: 2 insufficient cpu (can never fit)", s.east.name);
    s.until_told(&large, "NeverFits", &[&east]).await;
    s.until_is(&s.submit(job("small").asking_and_running(1, "true")).await, "Complete").await;

    s.west.add_node("late", json!({}), "8").await;
    s.west.running_pod(&large).await;
}

#[tokio::test]
async fn each_nodes_cause_is_counted_and_named() {
    let s = Scenario::with_nodes(&[8, 8, 8, 1], &[]).await;
    for (number, effect) in ["NoExecute", "NoExecute", "NoExecute", "NoSchedule"].iter().enumerate()
    {
        s.east
            .edit_spec(
                "v1/nodes",
                &format!("{}-{number}", s.id),
                json!({ "taints": [{ "key": "gpu", "effect": effect }] }),
            )
            .await;
    }
    let s = s.launch().await;
    s.cordon(&s.west, true).await;
    let tolerant =
        json!({ "tolerations": [{ "key": "gpu", "operator": "Exists", "effect": "NoSchedule" }] });
    let origin = s.submit(job("picky").asking(2).with_pod_spec(tolerant)).await;
    let verdicts = format!(
        "{}: 0/4 nodes fit: 1 insufficient cpu, 3 untolerated taint (can never fit); {}: cordoned",
        s.east.name, s.west.name
    );
    s.until_told(&origin, "NeverFits", &[&verdicts]).await;
}

#[tokio::test]
async fn a_burst_overbooks_no_worker_and_all_of_it_runs_as_room_appears() {
    let s = Scenario::with_nodes(&[2, 2], &[2]).await.launch().await;
    // Nothing is bound until every decision has been made.
    let releases = [&s.east, &s.west]
        .map(|worker| worker.proxy.inject(Fault::Delay, |call| call.method == "PATCH"));
    let burst = (0..8).map(|n| s.submit(job(&format!("job-{n}")).asking_and_running(2, "true")));
    let origins = futures::future::join_all(burst).await;
    eventually("a Dispatch for each", async || {
        (s.manager.all(DISPATCHES).await.len() == 8).then_some(())
    })
    .await;
    assert_eq!((s.east.all(JOBS).await.len(), s.west.all(JOBS).await.len()), (2, 1));

    drop(releases);
    for origin in &origins {
        s.until_is(origin, "Complete").await;
    }
    assert!(
        s.east.all("v1/events").await.iter().all(|event| event["reason"] != "FailedScheduling")
    );
}

#[tokio::test]
async fn other_peoples_pods_make_a_worker_busy_and_moving_numbers_rewrite_nothing() {
    let mut s = Scenario::with_nodes(&[4, 4, 4], &[]).await;
    let theirs = async |s: &Scenario, name: &str, node: u32| {
        let spec = job("").asking(3)["spec"]["template"]["spec"]
            .take()
            .with(json!({ "nodeName": format!("{}-{node}", s.id) }));
        s.east.add(object("v1", "Pod", name, spec)).await
    };
    theirs(&s, "first", 0).await;
    s.start_controller().await;
    let origin = s.submit(indexed_job("wide", 3, 3).asking(3)).await;
    let told = s
        .until_told(
            &origin,
            "NoCapacity",
            &["2/3 nodes fit, with room for 2 of 3 pods: 1 insufficient cpu (busy)"],
        )
        .await;

    theirs(&s, "second", 1).await;
    s.start_controller().await;
    s.east.two_probes().await;
    assert_eq!(s.until_reason(&origin, "NoCapacity").await, told);
    s.east.remove(PODS, "first").await;
    s.east.remove(PODS, "second").await;
    s.east.running_pods(&origin, 3).await;
}

#[tokio::test]
async fn a_job_larger_than_any_worker_runs_where_most_fits_and_a_gang_does_not_run_in_part() {
    let s = Scenario::with_nodes(&[2], &[3]).await.launch().await;
    let mut workers = replicated_job("w", 1, 4);
    workers["template"] = workers["template"].take().asking(1);
    let group = json!({ "leaderWorkerTemplate": { "workerTemplate": job("").asking(1)["spec"]["template"].take() } });
    for gang in
        [jobset("train", &[workers]), leader_worker_set("serve", 1, 4, "None").with_spec(group)]
    {
        s.until_told(&s.submit(gang).await, "NeverFits", &["room for 3 of 4 pods"]).await;
    }
    let origin = s.submit(indexed_job("huge", 8, 8).asking_and_running(1, "true")).await;
    lands_on(&s, &origin, &s.west).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_worker_that_can_grow_from_zero_is_used_once_real_room_is_gone() {
    let s = Scenario::with_nodes(&[], &[4]).await;
    let shapes = json!([{ "allocatable": { "cpu": "4", "memory": "16Gi" }, "labels": { "pool": "grown" }, "maxNodes": 1 }]);
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "nodeShapes": shapes })).await;
    let s = s.launch().await;
    lands_on(&s, &s.submit(job("real").asking(4)).await, &s.west).await;
    let promised = s.submit(job("promised").asking(4)).await;
    lands_on(&s, &promised, &s.east).await;
    s.until_told(&s.submit(job("third").asking(4)).await, "NoCapacity", &["1 could be added"])
        .await;

    s.east.add_node("grown", json!({ "pool": "grown" }), "4").await;
    s.east.running_pod(&promised).await;
}

#[tokio::test]
async fn a_worker_whose_nodes_may_not_be_read_says_so_and_works_with_the_check_off() {
    let s = Scenario::with_nodes(&[4], &[]).await;
    let _forbidden = s.east.proxy.inject(Fault::Refuse(403), |call| call.resource() == "nodes");
    let s = s.launch().await;
    let origin = s.submit(quick_job("blind")).await;
    s.until_told(&origin, "NeverFits", &["cannot watch nodes", "capacityCheck"]).await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "capacityCheck": false })).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn waiting_jobs_go_by_priority_and_then_age_also_after_a_restart() {
    let mut s = Scenario::with_nodes(&[8], &[]).await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "maxJobs": 1 })).await;
    let class = json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": s.id }, "value": 9 });
    futures::join!(s.manager.add(class.clone()), s.east.add(class));
    s = s.launch().await;
    let mut last = s.submit(job("first")).await;
    s.east.running_pod(&last).await;

    let (old, young) = (s.submit(job("old")).await, s.submit(job("young")).await);
    let urgent = s.submit(job("urgent").with_pod_spec(json!({ "priorityClassName": s.id }))).await;
    s.until_told(&urgent, "NoCapacity", &["maxJobs"]).await;
    s.start_controller().await;
    for next in [urgent, old, young] {
        s.east.exit(&s.east.running_pod(&last).await, 0).await;
        s.east.running_pod(&next).await;
        last = next;
    }
}

#[tokio::test]
async fn small_jobs_pass_a_large_one_until_room_is_kept_for_it() {
    let mut s = Scenario::with_nodes(&[4], &[]).await.launch().await;
    let running = s.submit(job("running").asking(2)).await;
    let pod = s.east.running_pod(&running).await;
    let large = s.submit(job("large").asking(4)).await;
    s.until_reason(&large, "NoCapacity").await;
    s.until_is(&s.submit(job("passing").asking_and_running(1, "true")).await, "Complete").await;

    s.manager.edit_spec(POOLS, &s.id, json!({ "overtakeLimit": "0s" })).await;
    s.start_controller().await;
    let held = s.submit(job("held").asking(1)).await;
    s.until_told(&held, "NoCapacity", &["kept for an older job"]).await;
    s.east.exit(&pod, 0).await;
    s.east.exit(&s.east.running_pod(&large).await, 0).await;
    s.east.running_pod(&held).await;
}

#[tokio::test]
async fn a_job_that_once_did_not_fit_is_retried_after_a_passing_error() {
    let s = Scenario::with_nodes(&[], &[]).await.launch().await;
    let origin = s.submit(quick_job("patient")).await;
    s.until_reason(&origin, "NeverFits").await;
    let busy = s.east.proxy.inject(Fault::Refuse(503), Call::is_write);
    s.east.add_node("late", json!({}), "1").await;
    s.until_told(&origin, "WorkerError", &["injected fault"]).await;
    drop(busy);
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_worker_that_joins_is_offered_the_waiting_jobs() {
    let mut s = Scenario::with_nodes(&[], &[4]).await;
    s.manager.remove(WORKERS, &s.west.name).await;
    s.system().delete(SECRETS, &s.west.name).await.unwrap();
    s.start_controller().await;
    let origin = s.submit(quick_job("early")).await;
    s.until_reason(&origin, "NeverFits").await;
    s.join(&s.west, 0).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_copy_that_gets_no_nodes_moves_once_another_worker_can_take_it() {
    let s = Scenario::with_nodes(&[], &[]).await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "capacityCheck": false })).await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "startTimeout": "1s" })).await;
    let s = s.launch().await;
    let origins =
        [s.submit(job("job")).await, s.submit(jobset("set", &[replicated_job("w", 1, 1)])).await];
    for origin in &origins {
        assert_eq!(outcomes(&s.until_reason(origin, "PodStuck").await), [""]);
    }
    s.west.add_node("late", json!({}), "4").await;
    for origin in &origins {
        s.west.running_pod(origin).await;
        let dispatch =
            s.until_dispatch(origin, |d| d["status"]["attempts"][1]["startedAt"].is_string()).await;
        assert_eq!(outcomes(&dispatch), ["StartTimeout", ""]);
    }
    s.east.until_none(PODS).await;
}

#[tokio::test]
async fn a_job_that_can_start_nowhere_does_not_bounce() {
    let s = Scenario::with_nodes(&[4], &[4]).await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "startTimeout": "1s" })).await;
    let s = s.launch().await;
    let origin = s
        .submit(
            job("typo").with_pod_spec(
                json!({ "containers": [{ "name": "main", "image": "unpullable" }] }),
            ),
        )
        .await;
    s.until_dispatch(&origin, |dispatch| outcomes(dispatch).len() == 2).await;
    s.west.two_probes().await;
    assert_eq!(outcomes(&s.until_reason(&origin, "PodStuck").await), ["StartTimeout", ""]);
}

#[tokio::test]
async fn a_runtime_classs_overhead_counts() {
    let s = Scenario::with_nodes(&[4], &[5]).await;
    let class = json!({ "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": s.id }, "handler": "vm" });
    for worker in [&s.east, &s.west] {
        worker
            .add(class.clone().with(json!({ "overhead": { "podFixed": { "cpu": "250m" } } })))
            .await;
    }
    let s = s.launch().await;
    let origin =
        s.submit(job("boxed").asking(4).with_pod_spec(json!({ "runtimeClassName": s.id }))).await;
    lands_on(&s, &origin, &s.west).await;
}
