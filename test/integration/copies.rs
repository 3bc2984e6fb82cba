//! What a copy takes from its origin, and how it follows edits.

use crate::harness::*;

#[tokio::test]
async fn a_copy_leaves_behind_what_belongs_to_the_manager() {
    const IMAGE: &str = "example.com/train:v1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    let s = Scenario::start().await;
    let owner = s
        .manager
        .add(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "owner" } }))
        .await;
    let job = quick_job("tidy")
        .with(json!({ "metadata": {
            "finalizers": ["example.com/keep"],
            "ownerReferences": [{ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid(&owner) }],
            "labels": { "team": "ml", "kueue.x-k8s.io/queue-name": "q", "jobferry.dev/manager-id": "forged" },
            "annotations": { "note": "naïve: \"yes\"", "argocd.argoproj.io/tracking-id": "x", "jobferry.dev/state": "Released" },
        }}))
        .with_spec(json!({ "template": { "metadata": { "labels": { "jobferry.dev/origin-uid": "forged" } } } }))
        .with_pod_spec(json!({
            "containers": [{ "name": "main", "image": IMAGE }],
            "schedulingGates": [{ "name": "kueue.x-k8s.io/topology" }],
        }));
    let origin = s.submit(job).await;
    s.until_is(&origin, "Complete").await;

    let copy = s.east.read(JOBS, "tidy").await;
    let expected = json!({ "team": "ml", "jobferry.dev/manager-id": s.id, "jobferry.dev/origin-uid": uid(&origin), "jobferry.dev/attempt": "1" });
    assert_eq!(copy["metadata"]["labels"], expected);
    assert_eq!(copy["metadata"]["annotations"]["note"], "naïve: \"yes\"");
    for path in [
        "/metadata/annotations/argocd.argoproj.io~1tracking-id",
        "/metadata/finalizers",
        "/metadata/ownerReferences",
        "/spec/managedBy",
    ] {
        assert_eq!(copy.pointer(path), None, "{path}");
    }
    assert_eq!(
        copy["spec"]["selector"]["matchLabels"]["batch.kubernetes.io/controller-uid"],
        uid(&copy)
    );
    assert_eq!(copy["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE);
    let codes: Vec<_> = s.east.writes("jobs").iter().map(|call| call.code).collect();
    assert_eq!(codes, [Some(201), Some(200)], "created once and released once");
}

#[tokio::test]
async fn a_job_with_no_labels_or_with_its_own_selector_runs_in_the_default_pool() {
    let s = Scenario::start().await;
    s.add_pool("default", json!({})).await;
    let own = json!({ "app": "mine" });
    let manual = json!({ "manualSelector": true, "selector": { "matchLabels": own }, "template": { "metadata": { "labels": own } } });
    for job in [quick_job("bare"), quick_job("manual").with_spec(manual)] {
        let origin =
            s.manager.add(job.with_spec(json!({ "managedBy": "jobferry.dev/controller" }))).await;
        s.until_is(&origin, "Complete").await;
    }
    assert_eq!(s.east.read(JOBS, "manual").await["spec"]["selector"]["matchLabels"], own);
}

#[tokio::test]
async fn parallelism_and_metadata_follow_and_running_pods_survive() {
    let s = Scenario::start().await;
    let origin =
        s.submit(job("wide").with_spec(json!({ "completions": 9 })).with_label("old", "x")).await;
    let first = s.east.running_pod(&origin).await;
    let edit = json!({ "metadata": { "labels": { "old": null, "a/new": "y" } }, "spec": { "parallelism": 3 } });
    s.manager.edit(JOBS, "wide", edit).await;

    assert!(s.east.running_pods(&origin, 3).await.iter().any(|pod| uid(pod) == uid(&first)));
    s.until(&origin, |status| status["active"] == 3).await;
    let labels = &s.east.read(JOBS, "wide").await["metadata"]["labels"];
    assert_eq!((&labels["old"], &labels["a/new"]), (&Value::Null, &json!("y")));
}

/// The copy is rewritten before its release, as a mutating webhook would rewrite it.
#[tokio::test]
async fn what_the_worker_changes_in_a_copy_is_not_corrected() {
    let s = Scenario::start().await;
    let release = s.east.proxy.inject(Fault::Delay, |call| call.method == "PATCH");
    let origin = s
        .submit(job("mutated").with_spec(json!({ "completions": 9 })).with_label("team", "ml"))
        .await;
    release.struck(1).await.unwrap();
    let mutation = json!({})
        .with_label("team", "theirs")
        .with_pod_spec(json!({ "nodeSelector": { "disk": "ssd" } }));
    s.east.edit(JOBS, "mutated", mutation).await;
    drop(release);

    s.east.running_pod(&origin).await;
    s.manager.edit_spec(JOBS, "mutated", json!({ "parallelism": 2 })).await;
    s.until(&origin, |status| status["ready"] == 2).await;
    let copy = s.east.read(JOBS, "mutated").await;
    assert_eq!(copy["metadata"]["labels"]["team"], "theirs");
    assert_eq!(copy["spec"]["template"]["spec"]["nodeSelector"]["disk"], "ssd");
    assert_eq!(s.east.writes("jobs").len(), 3, "create, release, and one update");
}

/// No server here has a field that our types lack, so one is added to the manager's watch events.
#[tokio::test]
async fn fields_that_jobferry_does_not_know_are_sent_on_and_cause_no_loop() {
    let s = Scenario::start().await;
    s.manager.proxy.rewrite(|event| {
        if event["object"]["kind"] == "Job" {
            event["object"]["spec"]["fromTheFuture"] = json!({ "depth": [1] });
        }
    });
    s.until_is(&s.submit(quick_job("future")).await, "Complete").await;
    let writes = s.east.writes("jobs");
    assert!(writes[0].body.contains(r#""fromTheFuture":{"depth":[1]}"#), "{}", writes[0].body);
    // The answer to a status write lacks the field, which looks like one edit.
    assert!(writes.len() <= 3, "{writes:?}");
}

#[tokio::test]
async fn a_copy_suspended_on_its_worker_is_left_so_and_the_dispatch_says_it() {
    let s = Scenario::start().await;
    let origin = s.submit(job("held")).await;
    s.east.running_pod(&origin).await;
    s.east.edit_spec(JOBS, "held", json!({ "suspend": true })).await;
    s.until_told(&origin, "SuspendedOnWorker", &[&s.east.name]).await;
    s.until(&origin, |status| status["active"].is_null()).await;
    assert_eq!(s.east.writes("jobs").len(), 2);
}
