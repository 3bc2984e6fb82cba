//! Clusters and CRDs that differ from each other, or change while jobs run.

use crate::harness::*;

async fn with_simulations() -> Scenario {
    let s = Scenario::prepared().await;
    for (site, account) in
        [(&s.manager, "jobferry"), (&s.east, "jobferry-worker"), (&s.west, "jobferry-worker")]
    {
        install_simulations(&s, site, account).await;
    }
    s.manager.add(simulation_kind(&s)).await;
    s
}

async fn until_released(worker: &Site, origin: &Value) -> Value {
    worker.until(&resource_of(origin), name(origin), |copy| copy["spec"]["hold"] == false).await
}

#[tokio::test]
async fn a_worker_that_would_drop_a_field_is_passed_over_and_the_field_is_named() {
    let s = with_simulations().await;
    // What a server does to a field whose feature is off.
    let _older = s.east.mutate(JOBS, |job| job.with_pod_spec(json!({ "hostUsers": null }))).await;
    for site in [&s.manager, &s.west] {
        edit_simulations(&s, site, |versions| {
            spec_schema(versions)["seed"] = json!({ "type": "integer" })
        })
        .await;
    }
    let s = s.launch().await;
    s.cordon(&s.west, true).await;

    let isolated = json!({ "hostUsers": false });
    let mut role = replicated_job("w", 1, 1);
    role["template"] = role["template"].take().with_pod_spec(isolated.clone());
    let origins = [
        (s.submit(job("job").with_pod_spec(isolated)).await, "spec.template.spec.hostUsers"),
        (
            s.submit(jobset("set", &[role])).await,
            "spec.replicatedJobs.0.template.spec.template.spec.hostUsers",
        ),
        (s.manager.add(simulation(&s, "storm").with_spec(json!({ "seed": 7 }))).await, "spec.seed"),
    ];
    for (origin, field) in &origins {
        assert_eq!(outcomes(&s.until_told(origin, "CopyRefused", &[field]).await), [""; 0]);
    }
    s.cordon(&s.west, false).await;
    for (origin, _) in &origins {
        assert_eq!(s.until_reason(origin, "Running").await["status"]["cluster"], s.west.name);
    }
}

#[tokio::test]
async fn a_copy_whose_version_is_no_longer_served_is_not_taken_as_gone() {
    let s = with_simulations().await.launch().await;
    let origin = s.manager.add(simulation(&s, "storm")).await;
    let copy = until_released(&s.east, &origin).await;

    edit_simulations(&s, &s.east, |versions| versions[0]["served"] = false.into()).await;
    s.until_told(&origin, "WorkerUnavailable", &["no longer serves Simulation"]).await;
    edit_simulations(&s, &s.east, |versions| versions[0]["served"] = true.into()).await;
    let dispatch = s.until_reason(&origin, "Running").await;
    assert_eq!(
        (outcomes(&dispatch), &dispatch["status"]["attempts"][0]["copyUID"]),
        (vec![""], &copy["metadata"]["uid"])
    );
    assert!(s.west.writes("simulations").is_empty());
}

#[tokio::test]
async fn a_new_default_in_the_pod_template_restarts_nothing_and_a_persons_edit_does() {
    let mut s = with_simulations().await.launch().await;
    let origin = s.manager.add(simulation(&s, "storm")).await;
    let resource = &resource_of(&origin);
    until_released(&s.east, &origin).await;
    s.kill_controller();

    let policy = json!({ "dnsPolicy": { "type": "string", "default": "ClusterFirst" } });
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    edit_simulations(&s, &s.manager, |versions| {
        spec_schema(versions)["pod"]["properties"] =
            json!({ "spec": open.with(json!({ "properties": policy })) });
    })
    .await;
    s.manager
        .until(resource, "storm", |job| job["spec"]["pod"]["spec"]["dnsPolicy"].is_string())
        .await;
    s.start_controller().await;
    let pauses =
        || s.east.writes("simulations").iter().filter(|call| call.body.contains("Paused")).count();
    s.manager.edit(resource, "storm", json!({}).with_label("seen", "yes")).await;
    s.east.until(resource, "storm", |copy| copy["metadata"]["labels"]["seen"] == "yes").await;
    assert_eq!(pauses(), 0);

    s.manager
        .edit_spec(resource, "storm", json!({ "pod": { "spec": { "hostname": "eye" } } }))
        .await;
    s.east.until(resource, "storm", |copy| copy["spec"]["pod"]["spec"]["hostname"] == "eye").await;
    assert_ne!(pauses(), 0);
}

#[tokio::test]
async fn a_default_that_an_upgraded_manager_adds_to_jobs_restarts_none() {
    let s = Scenario::start().await;
    let origin = s.submit(job("steady")).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    s.manager.proxy.rewrite(|event| {
        if event["object"]["kind"] == "Job" {
            event["object"]["spec"]["template"]["spec"]["newPolicy"] = "Default".into();
        }
    });
    s.manager.edit(JOBS, "steady", json!({}).with_label("seen", "yes")).await;
    s.east.until(JOBS, "steady", |copy| copy["metadata"]["labels"]["seen"] == "yes").await;
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}
