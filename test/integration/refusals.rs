//! Bad input gets a message that names the cause and the remedy, and loses nothing.

use crate::harness::*;

#[tokio::test]
async fn a_job_waits_for_its_pool_to_exist() {
    let s = Scenario::start().await;
    let pool = format!("{}-later", s.id);
    let origin = s.submit(quick_job("early").with_label("jobferry.dev/pool", &pool)).await;
    s.until_told(&origin, "PoolNotFound", &[&pool, "Create it"]).await;
    assert_eq!(s.until_event(&origin, "PoolNotFound").await["type"], "Warning");
    s.add_pool(&pool, json!({})).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_bad_selector_is_quoted_and_can_be_corrected() {
    const SELECTOR: &str = "jobferry.dev/cluster-selector";
    let s = Scenario::start().await;
    let origin = s.submit(quick_job("picky").with_annotation(SELECTOR, "region: west")).await;
    s.until_told(&origin, "InvalidSelector", &[SELECTOR, "\"region: west\"", "key=value"]).await;
    s.manager.edit(JOBS, "picky", json!({}).with_annotation(SELECTOR, "region in (west)")).await;
    assert_eq!(s.until_reason(&origin, "Succeeded").await["status"]["cluster"], s.west.name);
}

#[tokio::test]
async fn a_namespace_that_the_pool_leaves_out_is_admitted_once_it_is_labelled() {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(
            POOLS,
            &s.id,
            json!({ "namespaceSelector": { "matchLabels": { "tier": "gold" } } }),
        )
        .await;
    let s = s.launch().await;
    let origin = s.submit(quick_job("outsider")).await;
    s.until_told(&origin, "NamespaceForbidden", &["namespaceSelector", "label the namespace"])
        .await;
    s.manager.edit(NAMESPACES, &s.id, json!({}).with_label("tier", "gold")).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_reserved_namespace_is_refused_whatever_the_pool_says() {
    let mut s = Scenario::empty("kube-").await;
    s.join(&s.east, 0).await;
    s.add_pool(&s.id, json!({})).await;
    s.start_controller().await;
    s.until_told(
        &s.submit(job("sneaky")).await,
        "NamespaceForbidden",
        &["reserved", "another namespace"],
    )
    .await;
    assert!(!s.east.proxy.calls().iter().any(Call::is_write));
}

#[tokio::test]
async fn a_refused_copy_shows_the_workers_words_and_is_retried_slowly() {
    let s = Scenario::start().await;
    s.cordon(&s.west, true).await;
    let probe = job("").with(json!({ "metadata": { "name": null, "generateName": "probe-" }, "spec": { "suspend": true } }));
    let rule = "has(object.metadata.labels) && 'cost-centre' in object.metadata.labels";
    s.east
        .enforce("jobs", rule, "every Job needs a cost centre", async || {
            s.east.create(probe.clone()).await.is_err()
        })
        .await;

    let origin = s.submit(quick_job("unfunded")).await;
    s.until_told(
        &origin,
        "CopyRefused",
        &[&s.east.name, "every Job needs a cost centre", "Change the job"],
    )
    .await;
    s.until_event(&origin, "CopyRefused").await;
    let since = std::time::Instant::now();
    s.east.two_probes().await;
    assert!(s.east.writes("jobs").len() as u64 <= 2 + since.elapsed().as_secs() / 2);
    assert_eq!(s.manager.writes("dispatches").len(), 1);

    s.manager.edit(JOBS, "unfunded", json!({}).with_label("cost-centre", "42")).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_refused_status_is_reported_and_the_result_is_kept_until_it_is_accepted() {
    let s = Scenario::start().await;
    s.manager.add(job("probe").with_spec(json!({ "managedBy": "example.com/other" }))).await;
    let touch = async || s.manager.patch(JOBS, "probe/status", json!({})).await.is_err();
    s.manager.enforce("jobs/status", "false", "the books are closed", touch).await;

    let origin = s.submit(quick_job("unbooked")).await;
    s.until_told(&origin, "StatusRefused", &["the books are closed"]).await;
    s.east.until(JOBS, "unbooked", |copy| is(copy, "Complete")).await;
    s.manager.stop_enforcing().await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_passing_error_is_reported_once_it_lasts_and_retried_until_it_ends() {
    let s = Scenario::start().await;
    let busy = s.east.proxy.inject(Fault::Refuse(429), |call| call.method == "PATCH");
    let origin = s.submit(quick_job("patient")).await;
    s.until_told(&origin, "WorkerError", &["release the copy", "injected fault"]).await;
    drop(busy);
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}
