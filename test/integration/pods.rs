//! A Pod with `schedulerName: jobferry`, from its submission to its deletion.

use crate::harness::*;

#[tokio::test]
async fn a_pod_says_why_it_waits_runs_with_what_it_names_and_reports_how_it_ended() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(mounting(job("task"), "settings"))).await;
    let says_why = |it: &Value| condition(it, "PodScheduled")["reason"] == "MissingDependency";
    let waiting = s.manager.until(PODS, "task", says_why).await;
    assert_mentions(&waiting["status"]["message"], &["ConfigMap settings"]);
    assert!(waiting["spec"]["nodeName"].is_null() && s.east.all(PODS).await.is_empty());

    s.manager.add(config_map("settings", "one")).await;
    let (copy, running) =
        (s.east.running_pod(&origin).await, s.until_phase(&origin, "Running").await);
    assert_eq!(s.east.read(CONFIG_MAPS, "settings").await["data"]["key"], "one");
    assert_eq!(
        [&running["spec"]["nodeName"], &copy["spec"]["schedulerName"]],
        ["jobferry", "default-scheduler"]
    );
    assert!(is(&running, "Ready") && is(&running, "PodScheduled"), "{running}");
    assert!(running["status"]["message"].is_null() && s.manager.all(PODS).await.len() == 1);
    let volumes = |pod: &Value| {
        Vec::from_iter(items(&pod["spec"]["volumes"]).iter().map(|it| it["name"].clone()))
    };
    assert!(volumes(&copy).len() == 2 && volumes(&copy)[1] != volumes(&origin)[1], "{copy}");

    s.east.edit(PODS, "task/status", json!({ "status": { "podIP": "10.1.2.3" } })).await;
    s.east.warn(&copy, "Unhealthy", "Liveness probe failed").await;
    assert_eq!(s.until_event(&origin, "Unhealthy").await["message"], "Liveness probe failed");
    s.east.exit(&copy, 3).await;
    let (failed, copy) = (s.until_phase(&origin, "Failed").await, s.east.read(PODS, "task").await);
    assert_eq!(failed["status"]["containerStatuses"], copy["status"]["containerStatuses"]);
    assert!(failed["status"]["podIP"].is_null() && !is(&failed, "DisruptionTarget"), "{failed}");
    let dispatch = s.until_reason(&origin, "Failed").await;
    assert_eq!(
        (outcomes(&dispatch), &dispatch["status"]["pods"][0]["exitCode"]),
        (vec!["Failed"], &json!(3))
    );

    s.manager.remove(PODS, "task").await;
    for (site, resource) in [(&s.east, PODS), (&s.east, CONFIG_MAPS), (&s.manager, DISPATCHES)] {
        site.until_none(resource).await;
    }
}

#[tokio::test]
async fn a_plain_life_costs_at_most_twelve_writes_and_no_read_and_at_rest_none() {
    let mut s = Scenario::with_mirrors().await;
    s.until_reason(&s.submit(bare(quick_job("first"))).await, "Succeeded").await;
    s.east.two_probes().await;
    let count = |s: &Scenario, which: fn(&Call) -> bool| {
        s.calls().iter().filter(|call| which(call) && call.resource() != "nodes").count()
    };
    let (writes, reads) = (count(&s, Call::is_write), count(&s, Call::is_read));

    let origin = s.submit(bare(job("plain"))).await;
    s.until_dispatch(&origin, |it| it["status"]["podTotals"]["ready"] == 1).await;
    s.until_is(&origin, "Ready").await;
    assert_eq!(count(&s, Call::is_read), reads);
    let at_rest = count(&s, Call::is_write);
    s.start_controller().await;
    s.east.two_probes().await;
    assert_eq!(count(&s, Call::is_write), at_rest);

    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.until_reason(&origin, "Succeeded").await;
    s.east.two_probes().await;
    assert!(count(&s, Call::is_write) - writes <= 12, "{:#?}", s.calls());
}

#[tokio::test]
async fn the_origins_tolerations_lose_their_limit_and_the_copys_keep_it() {
    let s = Scenario::with_mirrors().await;
    let brief = json!({ "key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 7 });
    let origin = s.submit(bare(job("task")).with_spec(json!({ "tolerations": [brief] }))).await;
    let limits = |pod: &Value| {
        Value::from_iter(
            items(&pod["spec"]["tolerations"]).iter().map(|it| it["tolerationSeconds"].clone()),
        )
    };
    assert_eq!(limits(&s.east.running_pod(&origin).await), json!([7, 300]));
    assert_eq!(limits(&s.manager.read(PODS, "task").await), json!([null, null]));

    // As `kubectl apply` of an edited file would.
    let longer = brief.with(json!({ "tolerationSeconds": 9 }));
    s.manager.edit_spec(PODS, "task", json!({ "tolerations": [longer] })).await;
    s.east.until(PODS, "task", |copy| limits(copy) == json!([9, 300])).await;
    s.manager.until(PODS, "task", |pod| limits(pod) == json!([null, null])).await;
}

#[tokio::test]
async fn a_gated_pod_waits_and_one_for_another_scheduler_or_node_is_left_alone() {
    let s = Scenario::with_mirrors().await;
    let gates = json!({ "schedulingGates": [{ "name": "kueue.x-k8s.io/admission" }] });
    let gated = s.submit(bare(job("gated")).with_spec(gates)).await;
    s.manager.add(bare(job("local")).with_label("jobferry.dev/pool", &s.id)).await;
    s.submit(bare(job("pinned")).with_spec(json!({ "nodeName": "real" }))).await;
    s.until_reason(&gated, "Suspended").await;
    assert_eq!(
        condition(&s.manager.read(PODS, "gated").await, "PodScheduled")["reason"],
        "SchedulingGated"
    );
    assert!(s.east.all(PODS).await.is_empty());

    let (mut selector, disk) = (gated["spec"]["nodeSelector"].clone(), json!({ "disk": "ssd" }));
    selector = selector.with(disk);
    s.manager
        .edit_spec(PODS, "gated", json!({ "schedulingGates": null, "nodeSelector": selector }))
        .await;
    assert_eq!(s.east.running_pod(&gated).await["spec"]["nodeSelector"]["disk"], "ssd");
    assert_eq!(s.manager.all(DISPATCHES).await.len(), 1);
    let is_for_all = |call: &&Call| {
        call.resource() == "pods"
            && call.method == "GET"
            && call.uri.query().is_some_and(|it| !it.contains("fieldSelector"))
    };
    assert_eq!(s.manager.proxy.calls().iter().filter(is_for_all).count(), 0);
}

#[tokio::test]
async fn a_deleted_pod_gets_its_grace_period_and_goes_when_its_copy_has() {
    let s = Scenario::with_mirrors().await;
    let stubborn = |name| bare(job(name).running("trap; sleep infinity"));
    let (patient, forced) =
        (s.submit(stubborn("patient")).await, s.submit(stubborn("forced")).await);
    for origin in [&patient, &forced] {
        s.until_phase(origin, "Running").await;
    }
    let delete = async |name, seconds: u32| {
        s.manager.delete_with(PODS, name, json!({ "gracePeriodSeconds": seconds })).await.unwrap()
    };
    let has_grace = async |name, seconds: u32| {
        s.east.until(PODS, name, |it| it["metadata"]["deletionGracePeriodSeconds"] == seconds).await
    };
    delete("forced", 0).await;
    s.east.exit(&has_grace("forced", 30).await, 143).await;

    delete("patient", 3600).await;
    has_grace("patient", 3600).await;
    delete("patient", 1800).await;
    let copy = has_grace("patient", 1800).await;
    s.until_told(&patient, "Withdrawing", &["being deleted"]).await;
    assert_eq!(s.manager.read(PODS, "patient").await["status"]["phase"], "Running");
    s.east.exit(&copy, 143).await;
    s.manager.until_none(PODS).await;
    assert!(s.east.get(PODS, "patient").await.unwrap().is_none());
    s.east.until_none(PODS).await;
    s.manager.until_none(DISPATCHES).await;
}

#[tokio::test]
async fn a_pod_that_is_deleted_in_the_foreground_or_held_by_a_finalizer_ends_and_leaves_nothing() {
    let s = Scenario::with_mirrors().await;
    let held =
        bare(job("held")).with(json!({ "metadata": { "finalizers": ["example.com/count"] } }));
    for origin in [s.submit(held).await, s.submit(bare(job("foreground"))).await] {
        s.until_phase(&origin, "Running").await;
        s.manager
            .delete_with(PODS, name(&origin), json!({ "propagationPolicy": "Foreground" }))
            .await
            .unwrap();
    }
    let ended =
        s.manager.until(PODS, "held", |it| it["metadata"]["deletionGracePeriodSeconds"] == 0).await;
    assert_eq!(ended["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], 143);
    assert!(ended["status"]["phase"] == "Failed" && !is(&ended, "DisruptionTarget"), "{ended}");
    s.manager.until_none(DISPATCHES).await;
    s.manager.edit(PODS, "held", json!({ "metadata": { "finalizers": null } })).await;
    s.manager.until_none(PODS).await;
    s.east.until_none(PODS).await;
}

#[tokio::test]
async fn a_workers_kueue_gets_the_copy_and_a_job_with_managed_by_loses_the_schedulers_name() {
    let s = Scenario::with_mirrors().await;
    let both = s.submit(job("both").with_pod_spec(json!({ "schedulerName": "jobferry" }))).await;
    s.east.running_pod(&both).await;

    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "kueue": { "queueName": "main" } })).await;
    s.cordon(&s.east, false).await;
    // As Kueue's webhook does.
    let _gating = s
        .east
        .mutate(PODS, |pod| {
            let kueues = json!({ "name": "kueue.x-k8s.io/admission" });
            let gates = [&[kueues], items(&pod["spec"]["schedulingGates"])].concat();
            pod.with_spec(json!({ "schedulingGates": gates }))
        })
        .await;
    let origin = s.submit(bare(job("queued"))).await;
    s.until_told(&origin, "QueuedOnWorker", &["main"]).await;
    let copy = s.east.read(PODS, "queued").await;
    assert_eq!(copy["spec"]["schedulingGates"], json!([{ "name": "kueue.x-k8s.io/admission" }]));
    s.east.edit_spec(PODS, "queued", json!({ "schedulingGates": null })).await;
    s.until_phase(&origin, "Running").await;
}
