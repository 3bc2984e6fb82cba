//! Mirror pods, and promise 11: a view is only a view. Their logs and streams are in `test/e2e`.

use crate::harness::*;

const EVENTS: &str = "v1/events";

fn remote_name(mirror: &Value) -> &str {
    text(&mirror["metadata"]["annotations"]["jobferry.dev/remote-pod"])
}

fn mirror_writes(s: &Scenario) -> usize {
    s.manager.writes("pods").len() + s.manager.writes("pods/status").len()
}

#[tokio::test]
async fn a_waiting_jobs_mirror_says_why_then_follows_its_pod_in_at_most_six_writes() {
    let s = Scenario::with_mirrors().await;
    futures::join!(s.cordon(&s.east, true), s.cordon(&s.west, true));
    let labelled = json!({ "template": { "metadata": { "labels": { "app": "train" } } } });
    let origin = s.submit(job("train").with_spec(labelled)).await;
    let says_why = |all: &[Value]| {
        all.len() == 1 && condition(&all[0], "PodScheduled")["reason"] == "NoWorkerAvailable"
    };
    let waiting = s.until_mirrors(&origin, says_why).await.remove(0);
    assert_mentions(&waiting["status"]["message"], &["NoWorkerAvailable", "cordoned"]);

    s.cordon(&s.east, false).await;
    let pod = s.east.running_pod(&origin).await;
    let running = s.mirrors_in(&origin, &["Running"]).await.remove(0);
    assert_eq!((uid(&running), remote_name(&running)), (uid(&waiting), name(&pod)));
    assert!(is(&running, "Ready") && running["status"]["message"].is_null(), "{running}");
    let metadata = &running["metadata"];
    assert_eq!(metadata["annotations"]["jobferry.dev/worker"], s.east.name);
    assert_eq!(metadata["ownerReferences"][0]["uid"], uid(&origin));
    for (key, value) in origin["spec"]["template"]["metadata"]["labels"].as_object().unwrap() {
        assert_eq!(&metadata["labels"][key], value);
    }

    s.east.exit(&pod, 0).await;
    let ended = s.mirrors_in(&origin, &["Succeeded"]).await.remove(0);
    assert_eq!(ended["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], 0);
    s.until_reason(&origin, "Succeeded").await;
    s.manager.remove(JOBS, "train").await;
    s.manager.until_none(PODS).await;
    s.east.two_probes().await;
    assert!(mirror_writes(&s) <= 6, "{:#?}", s.manager.writes("pods/status"));
}

#[tokio::test]
async fn a_mirror_is_a_stub_that_a_strict_namespace_admits_and_that_takes_none_of_its_quota() {
    let s = Scenario::with_mirrors().await;
    let restricted = json!({}).with_label("pod-security.kubernetes.io/enforce", "restricted");
    s.manager.edit(NAMESPACES, &s.id, restricted).await;
    let hard = json!({ "hard": { "requests.cpu": "1m", "limits.memory": "1" } });
    s.manager.add(object("v1", "ResourceQuota", "tiny", hard)).await;
    s.manager.until("v1/resourcequotas", "tiny", |it| it["status"]["used"].is_object()).await;
    s.manager.add(config_map("settings", "one")).await;

    let origin = s.submit(mounting(job("large").asking(8), "settings")).await;
    let spec = s.mirrors_in(&origin, &["Running"]).await[0]["spec"].take();
    let container = &spec["containers"][0];
    assert_eq!([&container["name"], &container["image"]], ["main", "busybox:1.37"]);
    assert!(spec["volumes"].is_null() && container["command"].is_null(), "{spec}");
}

#[tokio::test]
async fn a_deleted_mirror_touches_nothing_remote_and_comes_back_unless_its_pod_has_ended() {
    let mut s = Scenario::with_mirrors().await;
    let origin = s.submit(indexed_job("sweep", 2, 2)).await;
    let pods = s.east.running_pods(&origin, 2).await;
    s.east.exit(&pods[0], 0).await;
    let before = s.mirrors_in(&origin, &["Succeeded", "Running"]).await;
    s.until_dispatch(&origin, |it| it["status"]["podTotals"]["succeeded"] == 1).await;
    let remote_writes = || s.east.proxy.calls().iter().filter(|call| call.is_write()).count();
    let written = remote_writes();

    // No kubelet would end the grace period.
    for mirror in &before {
        s.manager
            .delete_with(PODS, name(mirror), json!({ "gracePeriodSeconds": 3600 }))
            .await
            .unwrap();
    }
    let is_back =
        |all: &[Value]| all.len() == 1 && uid(&all[0]) != uid(&before[1]) && is(&all[0], "Ready");
    let back = s.until_mirrors(&origin, is_back).await;
    assert_eq!((remote_name(&back[0]), remote_writes()), (name(&pods[1]), written));

    let written = mirror_writes(&s);
    s.start_controller().await;
    s.east.two_probes().await;
    assert_eq!((s.manager.all(PODS).await, mirror_writes(&s)), (back, written));
    assert_eq!(uid(&s.east.running_pod(&origin).await), uid(&pods[1]));
}

#[tokio::test]
async fn a_same_name_replacement_is_a_new_mirror_and_a_jobsets_pods_fill_theirs() {
    let s = Scenario::with_mirrors().await;
    futures::join!(s.cordon(&s.east, true), s.cordon(&s.west, true));
    let serve = s.submit(leader_worker_set("serve", 1, 2, "None")).await;
    let train = s.submit(jobset("train", &[replicated_job("work", 2, 1)])).await;
    let waiting =
        [s.mirrors_in(&serve, &["Pending"; 2]).await, s.mirrors_in(&train, &["Pending"; 2]).await]
            .concat();
    s.cordon(&s.east, false).await;
    let running =
        [s.mirrors_in(&serve, &["Running"; 2]).await, s.mirrors_in(&train, &["Running"; 2]).await]
            .concat();
    assert!(waiting.iter().map(uid).eq(running.iter().map(uid)));
    assert_eq!([name(&running[0]), name(&running[1])], ["serve-0", "serve-0-1"]);
    for selector in
        ["leaderworkerset.sigs.k8s.io/name=serve", "jobset.sigs.k8s.io/jobset-name=train"]
    {
        assert_eq!(s.manager.list(PODS, selector).await.unwrap().len(), 2);
    }

    s.east.remove(PODS, "serve-0-1").await;
    s.manager.until(PODS, "serve-0-1", |it| uid(it) != uid(&running[1]) && is(it, "Ready")).await;
    assert_eq!(uid(&s.manager.read(PODS, "serve-0").await), uid(&running[0]));
}

#[tokio::test]
async fn past_the_cap_a_failed_slot_displaces_the_highest_and_with_a_cap_of_zero_nothing_is_written()
 {
    let s = Scenario::with_mirrors().await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "mirrorPods": 2 })).await;
    s.add_pool(&format!("{}-none", s.id), json!({ "mirrorPods": 0 })).await;
    s.east.two_probes().await;
    let unseen = quick_job("unseen").with_label("jobferry.dev/pool", &format!("{}-none", s.id));
    s.until_reason(&s.submit(unseen).await, "Succeeded").await;
    assert_eq!(mirror_writes(&s), 0);

    let origin =
        s.submit(indexed_job("wide", 4, 4).with_spec(json!({ "backoffLimitPerIndex": 0 }))).await;
    let pods = s.east.running_pods(&origin, 4).await;
    assert!(s.mirrors_in(&origin, &["Running"; 2]).await.iter().map(index).eq([0, 1]));
    s.east.exit(&pods[3], 1).await;
    assert!(s.mirrors_in(&origin, &["Running", "Failed"]).await.iter().map(index).eq([0, 3]));
}

#[tokio::test]
async fn a_pods_warning_events_appear_on_its_mirror_once() {
    let mut s = Scenario::with_mirrors().await;
    let origin = s.submit(job("train")).await;
    let (pod, mirror) =
        (s.east.running_pod(&origin).await, s.mirrors_in(&origin, &["Running"]).await.remove(0));
    s.east.warn(&pod, "BackOff", "Back-off restarting failed container").await;
    assert_eq!(s.until_event(&mirror, "BackOff").await["type"], "Warning");

    s.start_controller().await;
    s.east.warn(&pod, "Unhealthy", "Liveness probe failed").await;
    assert_eq!(s.until_event(&mirror, "Unhealthy").await["message"], "Liveness probe failed");
    let events = s.manager.all(EVENTS).await;
    assert_eq!(events.iter().filter(|it| it["involvedObject"]["uid"] == uid(&mirror)).count(), 2);
}

#[tokio::test]
async fn a_manager_that_hangs_on_mirrors_or_refuses_them_delays_no_job_and_an_event_says_so() {
    let s = Scenario::with_mirrors().await;
    let hang =
        s.manager.proxy.inject(Fault::Delay, |call| call.is_write() && call.resource() == "pods");
    // More than a namespace has turns.
    let jobs = (0..10).map(async |number| s.submit(quick_job(&format!("quick-{number}"))).await);
    for origin in futures::future::join_all(jobs).await {
        s.until_reason(&origin, "Succeeded").await;
    }
    hang.struck(8).await.unwrap();
    assert_eq!(s.manager.all(PODS).await.len(), 0);
    drop(hang);

    s.manager
        .add(object("v1", "ResourceQuota", "none", json!({ "hard": { "count/pods": "0" } })))
        .await;
    s.manager.until("v1/resourcequotas", "none", |it| it["status"]["used"].is_object()).await;
    let origin = s.submit(job("refused")).await;
    assert_mentions(
        &s.until_event(&origin, "MirrorRefused").await["message"],
        &["not delayed", "quota"],
    );
    s.until_reason(&origin, "Running").await;
    s.manager.remove("v1/resourcequotas", "none").await;
    s.mirrors_in(&origin, &["Running"]).await;
}

#[tokio::test]
async fn mirrors_go_with_an_origin_that_orphans_them_and_a_clone_is_left_alone_until_it_is_deleted()
{
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(job("train")).await;
    let mirror = s.mirrors_in(&origin, &["Running"]).await.remove(0);
    let metadata =
        json!({ "name": "clone", "uid": null, "resourceVersion": null, "ownerReferences": null });
    let clone = s.manager.read(PODS, name(&mirror)).await.with(json!({ "metadata": metadata }));
    let clone = s.manager.add(clone).await;

    s.manager.delete_with(JOBS, "train", json!({ "propagationPolicy": "Orphan" })).await.unwrap();
    s.until_mirrors(&origin, |all| all.len() == 1).await;
    assert_eq!(s.manager.read(PODS, "clone").await, clone);
    s.manager.delete_with(PODS, "clone", json!({ "gracePeriodSeconds": 3600 })).await.unwrap();
    s.manager.until_none(PODS).await;
}

#[tokio::test]
async fn the_controller_can_write_no_pod_but_those_on_its_node_and_create_no_other_node() {
    let s = Scenario::empty("").await;
    let controller = s
        .manager
        .cluster
        .service_account("jobferry-system", "jobferry")
        .await
        .unwrap()
        .within(&s.id);
    let stub = |name, node: Option<&str>| {
        pod(name, &json!({}), &job("")).with_spec(json!({ "nodeName": node }))
    };
    s.manager.add(stub("local", Some("real"))).await;
    let status = json!({ "status": { "phase": "Failed" } });
    for refused in [
        controller.create(stub("unbound", None)).await,
        controller.create(stub("bound", Some("real"))).await,
        controller.patch(PODS, "local/status", status).await,
        controller.delete(PODS, "local").await,
        controller.create(s.manager.node("other", json!({}), "1")).await,
    ] {
        assert!(
            refused.as_ref().is_err_and(|it| it.to_string().contains("jobferry may")),
            "{refused:?}"
        );
    }
    controller.create(stub("mirror", Some("jobferry"))).await.unwrap();
}

#[tokio::test]
async fn a_finished_jobs_mirror_stays_while_its_worker_is_away_and_goes_when_that_is_abandoned() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(quick_job("done")).await;
    s.until_reason(&origin, "Succeeded").await;
    let before = s.mirrors_in(&origin, &["Succeeded"]).await;
    let _partition = s.east.proxy.partition();
    s.until_worker(&s.east, "Unreachable").await;
    s.west.two_probes().await;
    assert!(s.manager.all(PODS).await.iter().map(uid).eq(before.iter().map(uid)));

    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "abandoned": true })).await;
    s.manager.until_none(PODS).await;
}
