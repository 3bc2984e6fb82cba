//! What is shipped around the controller: its admission policy, its dashboard and its alerts, and
//! the worker's role for single namespaces.

use jobferry_testbed::repository;

use crate::harness::*;

#[tokio::test]
async fn a_job_that_names_a_pool_but_would_run_in_the_manager_is_refused() {
    let s = Scenario::empty("").await;
    let labels = json!({ "metadata": { "labels": { "jobferry.dev/pool": "gpu" } } });
    let schedule = |job: Value| {
        let template = json!({ "spec": job["spec"] }).with(labels.clone());
        object(
            "batch/v1",
            "CronJob",
            name(&job),
            json!({ "schedule": "@yearly", "jobTemplate": template }),
        )
    };
    let set = || jobset("set", &[replicated_job("a", 1, 1)]);
    s.manager.add(job("local").with_spec(json!({ "suspend": true }))).await;
    for refused in [
        s.manager.create(job("labelled").with(labels.clone())).await,
        s.manager.create(job("by-template").with_spec(json!({ "template": labels }))).await,
        s.manager.create(schedule(job("scheduled"))).await,
        s.manager.create(set().with(labels.clone())).await,
        s.manager.patch(JOBS, "local", labels.clone()).await,
    ] {
        assert_mentions(
            &refused.unwrap_err().to_string().into(),
            &["managedBy: jobferry.dev/controller"],
        );
    }
    for admitted in [s.opt_in(job("opted")), schedule(s.opt_in(job("opted"))), s.opt_in(set())] {
        s.manager.add(admitted).await;
    }
}

#[tokio::test]
async fn the_metrics_follow_a_job_and_include_all_that_the_dashboard_and_alerts_name() {
    let mut s = Scenario::start().await;
    let (east, west, pool) = (s.east.name.clone(), s.west.name.clone(), s.id.clone());
    s.manager.edit_spec(POOLS, &pool, json!({ "sharing": { "teams": [{ "name": pool }] } })).await;
    s.until_reason(
        &s.submit(job("lost").with_label("jobferry.dev/pool", "made-up")).await,
        "PoolNotFound",
    )
    .await;
    let origin = s.submit(indexed_job("moving", 1, 1)).await;
    s.east.remove(PODS, name(&s.east.running_pod(&origin).await)).await;
    s.until_dispatch(&origin, |dispatch| dispatch["status"]["podTotals"]["replacements"] == 1)
        .await;
    s.manager.edit_spec(WORKERS, &east, json!({ "draining": true })).await;
    let pod = s.west.running_pod(&origin).await;
    let while_running = s.controller().get("/metrics").await.unwrap();
    s.west.exit(&pod, 0).await;
    s.until_reason(&origin, "Succeeded").await;

    let expected = [
        format!(r#"jobferry_jobs{{pool="{pool}",reason="Succeeded",worker="{west}"}} 1"#),
        r#"jobferry_jobs{pool="",reason="PoolNotFound",worker=""} 1"#.into(),
        format!(r#"jobferry_placement_seconds_count{{pool="{pool}"}} 2"#),
        format!(r#"jobferry_moves_total{{cause="Drained",pool="{pool}"}} 1"#),
        format!(r#"jobferry_pod_replacements_total{{worker="{east}"}} 1"#),
        format!(r#"jobferry_status_lag_seconds_bucket{{worker="{west}",le="0.005"}}"#),
        "jobferry_queue_depth 0".into(),
        format!(r#"jobferry_team_queue_seconds_count{{pool="{pool}",team="{pool}"}} 2"#),
        format!(
            r#"jobferry_team_resource_seconds_total{{pool="{pool}",resource="pods",team="{pool}"}}"#
        ),
    ];
    let metrics = eventually(&format!("{expected:#?}"), async || {
        s.controller()
            .get("/metrics")
            .await
            .ok()
            .filter(|all| expected.iter().all(|line| all.contains(line)))
    })
    .await;
    assert!(!metrics.contains("made-up") && !metrics.contains(r#"reason="Running""#));

    let served: Vec<_> = metrics
        .lines()
        .chain(while_running.lines())
        .filter_map(|line| line.split(['{', ' ']).next())
        .collect();
    for file in ["alerts.yaml", "dashboard.json"] {
        let text =
            std::fs::read_to_string(repository().join("deploy/chart/files").join(file)).unwrap();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let named: Vec<_> = words.filter(|word| word.starts_with("jobferry_")).collect();
        let unknown: Vec<_> = named.iter().filter(|name| !served.contains(name)).collect();
        assert!(!named.is_empty() && unknown.is_empty(), "{file} names {unknown:?}");
    }
}

#[tokio::test]
async fn a_worker_that_is_open_to_some_namespaces_takes_only_their_jobs_and_denies_nothing() {
    let s = Scenario::prepared().await;
    let (own, other) = (s.id.clone(), format!("{}-other", s.id));
    s.east.add(object("v1", "Namespace", &other, json!({}))).await;
    s.east.within(&other).create(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "confined" } })).await.unwrap();
    // The shared account is bound in every namespace, so another takes its place in the shipped file.
    let shipped =
        std::fs::read_to_string(repository().join("config/rbac/worker-namespaced.yaml")).unwrap();
    let account = format!("name: confined, namespace: {other}");
    let roles = shipped.replace("name: jobferry-worker, namespace: jobferry-system", &account);
    let roles = s.east.cluster.write_file(&other, &roles).unwrap();
    for namespace in [&own, &other] {
        s.east
            .cluster
            .kubectl(&["apply", "-n", namespace, "-f", roles.to_str().unwrap()])
            .await
            .unwrap();
    }
    let token = s.east.cluster.token(&other, "confined").await.unwrap();
    s.set_kubeconfig(&s.east, &s.east.cluster.kubeconfig_for(s.east.proxy.port, &token)).await;
    let confine = async |s: &Scenario, namespaces: Value| {
        s.manager
            .edit_spec(
                WORKERS,
                &s.east.name,
                json!({ "namespaces": namespaces, "capacityCheck": false }),
            )
            .await
    };
    confine(&s, json!([other])).await;
    let s = s.launch().await;

    s.manager
        .add(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings" } }))
        .await;
    let volumes = json!([{ "name": "settings", "configMap": { "name": "settings" } }]);
    let needy = job("needy").with_pod_spec(json!({ "volumes": volumes }));
    let origin =
        s.submit(needy.with_annotation("jobferry.dev/cluster-selector", "region=east")).await;
    s.until_told(&origin, "NoWorkerAvailable", &[&format!("not open to the namespace {own}")])
        .await;
    confine(&s, json!([other, own])).await;
    let pod = s.east.running_pod(&origin).await;

    confine(&s, json!([other])).await;
    s.until_told(&origin, "AwaitingMove", &["no longer open to the namespace"]).await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    s.east.until_none(JOBS).await;
    s.east.until_none(CONFIG_MAPS).await;
    confine(&s, json!([own, other])).await;
    assert!(s.calls().iter().all(|call| call.code != Some(403)));

    // One namespace's loss is not the worker's.
    let origin = s
        .submit(job("bystander").with_annotation("jobferry.dev/cluster-selector", "region=east"))
        .await;
    let pod = s.east.running_pod(&origin).await;
    let barred =
        s.east.proxy.inject(Fault::Refuse(403), move |call| call.uri.path().contains(&other));
    s.east.proxy.cut();
    barred.struck(60).await.unwrap();
    s.east.exit(&pod, 0).await;
    s.until_is(&origin, "Complete").await;
}
