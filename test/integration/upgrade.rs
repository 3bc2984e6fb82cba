//! What a release stored opens whole. Each file in `released` has, one on a line, the objects that
//! the controller of that commit left for three running jobs, and the worker's role as it was then.

use crate::harness::*;

/// Creates the objects in order. Each gets a new UID, which those that follow then refer to.
async fn restore(s: &Scenario, stored: &str) -> Vec<Value> {
    let mut replacements = vec![
        ("$ID".to_owned(), s.id.clone()),
        ("$NOW".into(), format!("{:.0}", jiff::Timestamp::now())),
        ("$MANAGER_UID".into(), uid(&s.manager.read(NAMESPACES, "kube-system").await).into()),
        ("$WORKER_UID".into(), uid(&s.east.read(NAMESPACES, "kube-system").await).into()),
    ];
    let mut origins = Vec::new();
    for line in stored.lines() {
        let line =
            replacements.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
        let entry: Value = serde_json::from_str(&line).unwrap();
        let (site, old) =
            (if entry["cluster"] == "manager" { &s.manager } else { &s.east }, &entry["object"]);
        let mut new = site.add(old.clone().with(json!({ "metadata": { "uid": null } }))).await;
        if new["status"] != old["status"] && old["status"].is_object() {
            let status = format!("{}/status?fieldManager=jobferry", name(old));
            new = site.edit(&resource_of(old), &status, json!({ "status": old["status"] })).await;
        }
        if text(&old["apiVersion"]).starts_with("jobferry.dev") {
            let mut spec = old["spec"].clone();
            if old["kind"] == "ClusterPool" {
                // The default of a later field. It has no effect without the chart's node.enabled.
                spec["mirrorPods"] = 16.into();
            }
            assert_eq!((&new["spec"], &new["status"]), (&spec, &old["status"]));
        }
        // A Dispatch's name ends in the start of its origin's UID.
        for length in [36, 8].into_iter().filter(|_| !uid(old).is_empty()) {
            replacements.push((uid(old)[..length].into(), uid(&new)[..length].into()));
        }
        origins.extend(new["metadata"]["labels"].get("jobferry.dev/pool").map(|_| new.clone()));
    }
    origins
}

/// The worker has made new pods, and new times. The release would have had those on record.
async fn record_as_running(s: &Scenario, origin: &Value, pods: &[Value]) {
    let resource = resource_of(origin);
    let copy = s.east.until(&resource, name(origin), |copy| {
        let timeless = |job: &Value| job["status"].clone().with(json!({ "conditions": null }));
        origin["kind"] == "Job" || timeless(copy) == timeless(origin)
    });
    let status = copy.await["status"].take();
    if origin["kind"] != "Job" {
        let subresource = format!("{}/status?fieldManager=jobferry", name(origin));
        s.manager.edit(&resource, &subresource, json!({ "status": status })).await;
    }
    let mut dispatch = s.until_reason(origin, "Running").await;
    for (slot, pod) in dispatch["status"]["pods"].as_array_mut().unwrap().iter_mut().zip(pods) {
        let created = &pod["metadata"]["creationTimestamp"];
        *slot =
            slot.take().with(json!({ "name": name(pod), "uid": uid(pod), "createdAt": created }));
    }
    if let Some(lease) = dispatch["status"]["attempts"][0].get_mut("lease") {
        lease["startTime"] = status["startTime"].clone();
    }
    s.manager.edit(DISPATCHES, name(&dispatch), json!({ "status": dispatch["status"] })).await;
}

async fn join_with_stored_role(s: &Scenario) {
    let account = json!({ "kind": "ServiceAccount", "namespace": s.id, "name": "default" });
    s.east.add(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": { "name": s.id },
        "roleRef": { "kind": "ClusterRole", "name": s.id }, "subjects": [account],
    })).await;
    let token = s.east.cluster.token(&s.id, "default").await.unwrap();
    s.add_secret(&s.east.name, &s.east.cluster.kubeconfig_for(s.east.proxy.port, &token)).await;
}

#[tokio::test]
async fn the_jobs_that_3e461d6_started_are_picked_up_with_no_write_take_edits_and_are_cleaned_up() {
    let mut s = Scenario::empty("").await;
    s.denied = &["appwrappers", "deviceclasses", "rayservices", "resourceslices"];
    s.east.create_namespace().await;
    s.east.add_node("node", json!({ "disk": "ssd" }), "8").await;
    let origins = restore(&s, include_str!("released/3e461d6.jsonl")).await;
    let [sweep, train, serve] = &origins[..] else { panic!("{origins:?}") };
    let (pods, trainer, server) = futures::join!(
        s.east.running_pods(sweep, 2),
        s.east.running_pod(train),
        s.east.running_pod(serve)
    );
    s.east.until(JOBS, "sweep", |copy| copy["status"]["ready"] == 2).await;
    for (origin, pods) in [(sweep, &pods[..]), (train, &[trainer]), (serve, &[server])] {
        record_as_running(&s, origin, pods).await;
    }
    // The replica names the version of its source, which is a new one here.
    let source = s.manager.read(CONFIG_MAPS, "settings").await;
    let version = format!("{}/{}", uid(&source), text(&source["metadata"]["resourceVersion"]));
    let marked = json!({ "metadata": { "annotations": { "jobferry.dev/source": version } } });
    s.east.edit(CONFIG_MAPS, "settings", marked).await;
    join_with_stored_role(&s).await;

    s.start_controller().await;
    s.east.two_probes().await;
    s.until_worker(&s.east, "Connected").await;
    // The worker's Secret is a new one, and its WorkerCluster says so.
    let mut writes = s.calls();
    writes.retain(|call| call.is_write() && call.resource() != "workerclusters/status");
    assert_eq!(Vec::from_iter(writes.iter().map(|call| format!("{call} {}", call.body))), [""; 0]);
    for origin in &origins {
        let copy = s.east.read(&resource_of(origin), name(origin)).await;
        assert_eq!(copy["metadata"]["generation"], 1, "{copy}");
        assert_eq!(outcomes(&s.until_reason(origin, "Running").await), [""]);
    }

    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", json!({ "replicas": 2 })).await;
    s.until(serve, |status| status["readyReplicas"] == 2).await;
    s.suspend(train, true).await;
    s.until_reason(train, "Suspended").await;
    let mut roles = train["spec"]["replicatedJobs"].clone();
    roles[0]["template"]["spec"]["template"]["spec"]["nodeSelector"] = json!({ "disk": "ssd" });
    s.manager
        .edit_spec(JOBSETS, "train", json!({ "replicatedJobs": roles, "suspend": false }))
        .await;
    let resumed = s.east.running_pod(train).await;
    assert_eq!(resumed["spec"]["nodeSelector"]["disk"], "ssd");
    for pod in pods.iter().chain([&resumed]) {
        s.east.exit(pod, 0).await;
    }
    let new = s.submit(mounting(quick_job("new"), "settings")).await;
    for origin in [sweep, train, &new] {
        assert_eq!(outcomes(&s.until_reason(origin, "Succeeded").await), ["Succeeded"]);
    }

    for origin in origins.iter().chain([&new]) {
        s.manager.remove(&resource_of(origin), name(origin)).await;
    }
    for (site, resource) in [(&s.manager, DISPATCHES), (&s.east, PODS), (&s.east, CONFIG_MAPS)] {
        site.until_none(resource).await;
    }
}
