//! What a job needs is sent with it, or else must be on the worker.

use crate::harness::*;

#[tokio::test]
async fn a_config_map_comes_before_the_release_is_shared_kept_current_and_goes_with_its_last_user()
{
    let s = Scenario::start().await;
    s.manager.add(config_map("settings", "one")).await;
    let sending = s
        .east
        .proxy
        .inject(Fault::Refuse(503), |call| call.is_write() && call.resource() == "configmaps");
    let first = s.submit(mounting(job("first"), "settings")).await;
    sending.struck(2).await.unwrap();
    assert_eq!(s.east.read(JOBS, "first").await["spec"]["suspend"], true);
    drop(sending);
    s.east.running_pod(&first).await;
    s.east.running_pod(&s.submit(mounting(job("second"), "settings")).await).await;

    s.manager
        .edit(CONFIG_MAPS, "settings", json!({ "data": { "key": null, "new": "twö\r\n" } }))
        .await;
    let replica = s
        .east
        .until(CONFIG_MAPS, "settings", |map| map["data"] == json!({ "new": "twö\r\n" }))
        .await;
    assert_eq!(items(&replica["metadata"]["ownerReferences"]).len(), 2);
    s.east.remove(CONFIG_MAPS, "settings").await;
    s.east
        .until(CONFIG_MAPS, "settings", |map| items(&map["metadata"]["ownerReferences"]).len() == 2)
        .await;

    s.manager.remove(JOBS, "first").await;
    s.east
        .until(CONFIG_MAPS, "settings", |map| items(&map["metadata"]["ownerReferences"]).len() == 1)
        .await;
    s.manager.remove(JOBS, "second").await;
    s.east.until_none(CONFIG_MAPS).await;
}

#[tokio::test]
async fn the_workers_own_object_is_used_untouched_and_an_optional_one_may_be_missing() {
    let s = Scenario::start().await;
    s.manager.add(config_map("settings", "the manager's")).await;
    s.cordon(&s.west, true).await;
    let theirs = s.east.add(config_map("settings", "the worker's")).await;
    let env = json!([{ "configMapRef": { "name": "nowhere", "optional": true } }]);
    let containers = json!({ "containers": [container("true").with(json!({ "envFrom": env }))] });
    s.until_is(
        &s.submit(mounting(job("local"), "settings").with_pod_spec(containers)).await,
        "Complete",
    )
    .await;
    s.manager.remove(JOBS, "local").await;
    s.east.until_none(JOBS).await;
    assert_eq!(s.east.read(CONFIG_MAPS, "settings").await, theirs);
    assert!(s.east.writes("configmaps").is_empty());
}

#[tokio::test]
async fn a_job_waits_for_a_config_map_that_comes_after_it() {
    let s = Scenario::start().await;
    let origin = s.submit(mounting(quick_job("early"), "settings")).await;
    s.until_told(&origin, "MissingDependency", &["no ConfigMap settings (nor has the manager)"])
        .await;
    s.manager.add(config_map("settings", "x").with(json!({ "immutable": true }))).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_config_map_is_read_from_the_servers_cache_and_past_it_if_that_is_behind() {
    let s = Scenario::start().await;
    s.manager.add(config_map("settings", "x")).await;
    let behind = s.manager.proxy.inject(Fault::Refuse(504), |call| {
        call.resource() == "configmaps" && call.uri.to_string().contains("NotOlderThan")
    });
    let origin = s.submit(mounting(quick_job("patient"), "settings")).await;
    behind.struck(1).await.unwrap();
    s.until_is(&origin, "Complete").await;
    assert_eq!(s.east.read(CONFIG_MAPS, "settings").await["data"]["key"], "x");
}

#[tokio::test]
async fn a_worker_that_lacks_what_is_never_sent_is_passed_over_by_name() {
    let s = Scenario::start().await;
    let named = |api_version, kind| json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": s.id } });
    let storage = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    let needs = [
        named("v1", "ServiceAccount"),
        named("v1", "PersistentVolumeClaim").with_spec(storage),
        named("scheduling.k8s.io/v1", "PriorityClass").with(json!({ "value": 1 })),
        named("node.k8s.io/v1", "RuntimeClass").with(json!({ "handler": "vm" })),
    ];
    futures::future::join_all(needs.clone().map(|need| s.manager.add(need))).await;
    let volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": s.id } }]);
    let spec = json!({ "serviceAccountName": s.id, "priorityClassName": s.id, "runtimeClassName": s.id, "volumes": volumes });
    let origin = s.submit(job("needy").with_pod_spec(spec)).await;

    let lacks = needs.clone().map(|need| format!("no {} {}", text(&need["kind"]), s.id));
    s.until_told(&origin, "MissingDependency", &lacks.each_ref().map(String::as_str)).await;
    futures::future::join_all(needs.map(|need| s.west.add(need))).await;
    assert_eq!(
        s.until_dispatch(&origin, |d| !outcomes(d).is_empty()).await["status"]["cluster"],
        s.west.name
    );
}

#[tokio::test]
async fn the_headless_service_of_a_subdomain_is_sent_and_selects_the_copys_pods() {
    let s = Scenario::start().await;
    let origin = s
        .submit(
            job("ring")
                .with_pod_spec(json!({ "subdomain": "peers" }))
                .with_spec(json!({ "suspend": true })),
        )
        .await;
    let selector =
        json!({ "batch.kubernetes.io/controller-uid": uid(&origin), "job-name": "ring" });
    s.manager
        .add(object("v1", "Service", "peers", json!({ "clusterIP": "None", "selector": selector })))
        .await;
    s.suspend(&origin, false).await;

    let pod = s.east.running_pod(&origin).await;
    let service = s.east.until("v1/services", "peers", |_| true).await;
    assert_eq!(service["spec"]["clusterIP"], "None");
    assert!(
        service["spec"]["selector"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    );
    s.manager.edit_spec("v1/services", "peers", json!({ "ports": [{ "port": 1234 }] })).await;
    s.east
        .until("v1/services", "peers", |service| service["spec"]["ports"][0]["port"] == 1234)
        .await;
}

#[tokio::test]
async fn a_resource_claim_template_is_sent_where_it_is_served() {
    const TEMPLATES: &str = "resource.k8s.io/v1/resourceclaimtemplates";
    let s = Scenario::start().await;
    let claiming = job("device").with_pod_spec(
        json!({ "resourceClaims": [{ "name": "gpu", "resourceClaimTemplateName": "gpu" }] }),
    );
    if !s.manager.serves("resource.k8s.io/v1").await {
        // Before 1.34 a Job loses the field, so a kind with a looser schema carries it.
        let mut replicated = replicated_job("w", 1, 1);
        replicated["template"]["spec"] = claiming["spec"].clone();
        s.until_told(
            &s.submit(jobset("device", &[replicated])).await,
            "MissingDependency",
            &["serves no ResourceClaimTemplate"],
        )
        .await;
        return;
    }
    let template = |class| {
        let requests = json!([{ "name": "gpu", "exactly": { "deviceClassName": class } }]);
        object(
            "resource.k8s.io/v1",
            "ResourceClaimTemplate",
            "gpu",
            json!({ "spec": { "devices": { "requests": requests } } }),
        )
    };
    s.submit(claiming).await;
    for class in ["old.example.com", "new.example.com"] {
        s.east.add(s.east.device_class(class, "true")).await;
        let source = s.manager.add(template(class)).await;
        s.east.until(TEMPLATES, "gpu", |replica| replica["spec"] == source["spec"]).await;
        s.manager.remove(TEMPLATES, "gpu").await;
    }
    s.manager.remove(JOBS, "device").await;
    s.east.until_none(TEMPLATES).await;
}

#[tokio::test]
async fn a_workers_overrides_reach_the_pods_count_in_the_fit_and_disturb_no_running_job() {
    let s = Scenario::prepared().await;
    s.east
        .edit_spec(
            "v1/nodes",
            &format!("{}-node", s.id),
            json!({ "taints": [{ "key": "reserved", "effect": "NoSchedule" }] }),
        )
        .await;
    let overrides = json!({
        "registries": [{ "from": "docker.io", "to": "mirror.example/hub" }],
        "nodeSelector": { "disk": "ssd" },
        "tolerations": [{ "key": "reserved", "operator": "Exists" }],
        "labels": { "site": "east", "jobferry.dev/origin-uid": "overridden" },
    });
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "overrides": overrides })).await;
    let s = s.launch().await;

    let version = format!(":1.37@sha256:{}", "ab".repeat(32));
    let containers =
        json!([container("sleep infinity").with(json!({ "image": format!("busybox{version}") }))]);
    let origin = s.submit(job("moved").with_pod_spec(json!({ "containers": containers }))).await;
    let pod = s.east.running_pod(&origin).await;
    assert_eq!(
        pod["spec"]["containers"][0]["image"],
        format!("mirror.example/hub/library/busybox{version}")
    );
    assert_eq!(
        [&pod["spec"]["nodeSelector"]["disk"], &pod["metadata"]["labels"]["site"]],
        ["ssd", "east"]
    );

    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "overrides": null })).await;
    s.cordon(&s.east, true).await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_worker_whose_own_object_differs_is_the_last_choice_and_the_dispatch_says_so() {
    let s = Scenario::start().await;
    s.manager.add(config_map("settings", "the manager's")).await;
    s.east.add(config_map("settings", "the worker's")).await;
    let first = s.submit(mounting(job("first"), "settings")).await;
    assert_eq!(s.until_reason(&first, "Running").await["status"]["cluster"], s.west.name);

    s.cordon(&s.west, true).await;
    let pulling = json!({ "imagePullSecrets": [{ "name": "registry" }] });
    let second = s.submit(mounting(job("second"), "settings").with_pod_spec(pulling)).await;
    s.until_told(
        &second,
        "Running",
        &["own ConfigMap settings, which differs", "without the Secret registry"],
    )
    .await;
}

#[tokio::test]
async fn a_sent_object_that_is_edited_on_the_worker_is_put_right() {
    let s = Scenario::start().await;
    let source = s.manager.add(config_map("settings", "true")).await;
    s.east.running_pod(&s.submit(mounting(job("user"), "settings")).await).await;
    for edit in [
        json!({ "data": { "key": "false", "more": "x" } }),
        json!({ "data": { "key": "false" }, "immutable": true }),
    ] {
        s.east.edit(CONFIG_MAPS, "settings", edit).await;
        s.east.until(CONFIG_MAPS, "settings", |replica| replica["data"] == source["data"]).await;
    }
}
