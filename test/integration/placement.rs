//! Which worker a job goes to.

use crate::harness::*;

#[tokio::test]
async fn a_burst_spreads_over_workers_of_equal_priority() {
    let s = Scenario::prepared().await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "priority": 0 })).await;
    let s = s.launch().await;
    let origins =
        futures::future::join_all((0..6).map(|n| s.submit(job(&format!("job-{n}"))))).await;
    for origin in &origins {
        s.until_reason(origin, "Running").await;
    }
    assert_eq!((s.east.all(JOBS).await.len(), s.west.all(JOBS).await.len()), (3, 3));
}

#[tokio::test]
async fn a_waiting_job_gives_each_workers_verdict_and_takes_the_first_that_opens() {
    let s = Scenario::start().await;
    s.cordon(&s.east, true).await;
    let origin = s
        .submit(quick_job("picky").with_annotation("jobferry.dev/cluster-selector", "region=east"))
        .await;
    let verdicts = format!("{}: cordoned; {}: not selected by the job", s.east.name, s.west.name);
    s.until_told(&origin, "NoWorkerAvailable", &[&verdicts]).await;
    s.cordon(&s.east, false).await;
    assert_eq!(s.until_reason(&origin, "Succeeded").await["status"]["cluster"], s.east.name);
}

#[tokio::test]
async fn a_pool_offers_only_the_workers_that_it_selects() {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(POOLS, &s.id, json!({ "clusterSelector": { "matchLabels": { "gpu": "yes" } } }))
        .await;
    let s = s.launch().await;
    let origin = s.submit(quick_job("gpu")).await;
    s.until_told(&origin, "NoWorkerAvailable", &["has no workers", "clusterSelector"]).await;
    s.manager.edit(WORKERS, &s.west.name, json!({}).with_label("gpu", "yes")).await;
    assert_eq!(s.until_reason(&origin, "Succeeded").await["status"]["cluster"], s.west.name);
}

#[tokio::test]
async fn a_missing_namespace_is_created_only_where_the_pool_allows_it() {
    let mut s = Scenario::empty("").await;
    s.join(&s.east, 0).await;
    s.east.add_node("node", json!({ "for": s.id }), "8").await;
    s.add_pool(&s.id, json!({ "propagate": { "namespaces": false } })).await;
    s.manager.edit(NAMESPACES, &s.id, json!({}).with_label("team", "ml")).await;
    s.start_controller().await;

    let origin = s
        .submit(quick_job("first").with_pod_spec(json!({ "nodeSelector": { "for": s.id } })))
        .await;
    s.until_told(&origin, "MissingDependency", &[&format!("no namespace {}", s.id)]).await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "propagate": { "namespaces": true } })).await;
    s.until_is(&origin, "Complete").await;
    let labels = &s.east.read(NAMESPACES, &s.id).await["metadata"]["labels"];
    assert_eq!(
        (&labels["pod-security.kubernetes.io/enforce"], &labels["team"]),
        (&json!("baseline"), &Value::Null)
    );
}
