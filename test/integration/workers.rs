//! Workers connect, disconnect and change credentials while the controller runs.

use crate::harness::*;

#[tokio::test]
async fn a_missing_or_malformed_kubeconfig_is_explained_and_never_quoted() {
    let mut s = Scenario::empty("").await;
    s.add_pool(&s.id, json!({})).await;
    s.east.create_namespace().await;
    s.east.add_node("node", json!({}), "8").await;
    s.start_controller().await;
    let name = &s.east.name;
    s.manager
        .add(s.ours("WorkerCluster", name, json!({ "kubeconfigSecret": { "name": name } })))
        .await;
    assert_mentions(
        &s.until_worker(&s.east, "KubeconfigMissing").await["message"],
        &[name, "Create it"],
    );
    let origin = s.submit(quick_job("patient")).await;
    s.until_told(&origin, "NoWorkerAvailable", &["KubeconfigMissing"]).await;

    s.add_secret(name, "users: [token: hunter2").await;
    let mut said = s.until_worker(&s.east, "KubeconfigInvalid").await.to_string();
    let bad_token = s.east.cluster.kubeconfig_for(s.east.proxy.port, "hunter2");
    s.set_kubeconfig(&s.east, &bad_token.replace("\"token\"", "\"tokenFile\"")).await;
    said += &s.until_worker(&s.east, "KubeconfigNotAllowed").await.to_string();
    s.set_kubeconfig(&s.east, &bad_token).await;
    said += &s.until_worker(&s.east, "Unauthorized").await.to_string();

    s.set_kubeconfig(&s.east, &s.east.kubeconfig().await).await;
    s.until_is(&origin, "Complete").await;
    said += &json!(s.manager.all("v1/events").await).to_string();
    assert!(!said.contains("hunter2") && !s.controller().log().contains("hunter2"));
}

#[tokio::test]
async fn a_job_runs_on_through_bad_credentials_and_their_replacement() {
    let s = Scenario::start().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    s.set_kubeconfig(&s.east, &s.east.cluster.kubeconfig_for(s.east.proxy.port, "expired")).await;
    s.until_told(&origin, "WorkerUnavailable", &[&s.east.name, "Unauthorized"]).await;
    s.east.exit(&pod, 0).await;
    s.set_kubeconfig(&s.east, &s.east.kubeconfig().await).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_silent_worker_is_waited_for_while_the_others_carry_on() {
    let s = Scenario::start().await;
    let stranded = s.submit(job("stranded")).await;
    s.until(&stranded, |status| status["ready"] == 1).await;
    let silence = s.east.proxy.inject(Fault::Mute, |_| true);
    assert_mentions(
        &s.until_worker(&s.east, "Unreachable").await["message"],
        &["no answer within"],
    );
    s.until_reason(&stranded, "WorkerUnavailable").await;
    let other = s.submit(quick_job("other")).await;
    assert_eq!(s.until_reason(&other, "Succeeded").await["status"]["cluster"], s.west.name);

    drop(silence);
    assert_eq!(outcomes(&s.until_reason(&stranded, "Running").await), [""]);
    assert_eq!(s.west.all(JOBS).await.len(), 1);
}

#[tokio::test]
async fn a_worker_that_answers_probes_but_not_watches_is_not_ready() {
    let s = Scenario::start().await;
    let hung = s.east.proxy.inject(Fault::Delay, Call::is_watch);
    s.east.proxy.cut();
    assert_mentions(&s.until_worker(&s.east, "WatchFailing").await["message"], &["cannot watch"]);
    drop(hung);
    s.until_worker(&s.east, "Connected").await;
}

#[tokio::test]
async fn a_watch_that_goes_silent_is_noticed_and_replaced() {
    let s = Scenario::start().await;
    let _silent = s.east.proxy.inject(Fault::Mute, Call::is_watch);
    s.until_is(&s.submit(quick_job("unheard")).await, "Complete").await;
}

#[tokio::test]
async fn a_worker_is_pinned_to_its_cluster() {
    let s = Scenario::start().await;
    let origin = s.submit(job("pinned")).await;
    let pod = s.east.running_pod(&origin).await;
    let pinned = s.manager.read(WORKERS, &s.east.name).await["status"]["clusterUID"].take();
    assert_eq!(pinned, uid(&s.east.read(NAMESPACES, "kube-system").await));

    s.set_kubeconfig(&s.east, &s.west.kubeconfig().await).await;
    s.until_worker(&s.east, "ClusterChanged").await;
    assert_eq!(outcomes(&s.until_reason(&origin, "WorkerUnavailable").await), [""]);

    let twin = format!("{}-twin", s.id);
    s.manager
        .add(s.ours("WorkerCluster", &twin, json!({ "kubeconfigSecret": { "name": s.west.name } })))
        .await;
    assert_mentions(
        &s.until_named_worker(&twin, "DuplicateCluster").await["message"],
        &[&s.west.name],
    );

    s.set_kubeconfig(&s.east, &s.east.kubeconfig().await).await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_job_whose_worker_cluster_was_deleted_by_force_is_found_again_under_any_name() {
    let s = Scenario::start().await;
    let origin = s.submit(job("found")).await;
    let pod = s.east.running_pod(&origin).await;
    s.delete_worker(&s.east).await;
    s.manager.edit(WORKERS, &s.east.name, json!({ "metadata": { "finalizers": null } })).await;
    s.until_told(&origin, "WorkerUnavailable", &["Create it again"]).await;

    let spec = json!({ "kubeconfigSecret": { "name": s.east.name } });
    s.manager.add(s.ours("WorkerCluster", &format!("{}-renamed", s.id), spec)).await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}
