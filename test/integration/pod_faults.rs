//! A pod never runs twice, and one that is lost says so.

use crate::harness::*;

async fn until_disrupted(s: &Scenario, origin: &Value, reason: &str) -> Value {
    let failed = s.until_phase(origin, "Failed").await;
    assert!(is(&failed, "DisruptionTarget") && !is(&failed, "Ready"), "{failed}");
    assert_eq!(failed["status"]["reason"], reason);
    failed
}

#[tokio::test]
async fn a_crash_after_any_write_runs_the_pod_once() {
    let mut s = Scenario::with_mirrors().await;
    let writes = [
        (true, "POST", "pods"),
        (false, "PATCH", "pods"),
        (false, "POST", "dispatches"),
        (false, "POST", "pods/binding"),
        (true, "PATCH", "pods"),
        (false, "PATCH", "pods/status"),
    ];
    for (number, (is_on_worker, method, resource)) in writes.into_iter().enumerate() {
        let proxy = if is_on_worker { &s.east.proxy } else { &s.manager.proxy };
        let lost = proxy.inject(Fault::LoseReply, move |call| {
            call.method == method && call.resource() == resource
        });
        let origin = s.submit(bare(job(&format!("task-{number}")))).await;
        lost.struck(1).await.unwrap();
        s.kill_controller();
        drop(lost);
        s.start_controller().await;
        s.east.exit(&s.east.running_pod(&origin).await, 0).await;
        s.until_phase(&origin, "Succeeded").await;
        assert_eq!(times_run(&origin), 1, "after {method} {resource}");
    }
}

#[tokio::test]
async fn a_copy_that_is_evicted_fails_its_origin_even_if_it_exits_with_zero() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("task").running("trap; sleep infinity"))).await;
    s.until_phase(&origin, "Running").await;
    s.east.exit(&s.east.delete(PODS, "task").await.unwrap(), 0).await;
    until_disrupted(&s, &origin, "CopyDeleted").await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Failed").await), ["CopyDeleted"]);
    s.east.two_probes().await;
    assert!(times_run(&origin) == 1 && s.west.all(PODS).await.is_empty());
}

#[tokio::test]
async fn a_success_counts_though_its_copy_is_deleted_before_the_controller_hears_of_it() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("task"))).await;
    s.until_phase(&origin, "Running").await;
    let muted = s.east.proxy.inject(Fault::Mute, Call::is_watch);
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.east.remove(PODS, "task").await;
    drop(muted);
    s.until_phase(&origin, "Succeeded").await;
}

#[tokio::test]
async fn while_no_controller_runs_a_pod_runs_on_ends_is_lost_or_is_deleted() {
    let mut s = Scenario::with_mirrors().await;
    let names = ["steady", "ended", "lost", "deleted", "unrecorded"];
    let origins = futures::future::join_all(
        names.map(async |name| s.until_phase(&s.submit(bare(job(name))).await, "Running").await),
    )
    .await;
    let [steady, ended, lost, _, unrecorded] = &origins[..] else { unreachable!() };
    let dispatch = s.until_reason(unrecorded, "Running").await;
    s.kill_controller();
    s.east.exit(&s.east.running_pod(ended).await, 0).await;
    s.east.delete_with(PODS, "lost", json!({ "gracePeriodSeconds": 0 })).await.unwrap();
    s.manager.remove(PODS, "deleted").await;
    s.manager
        .edit(DISPATCHES, name(&dispatch), json!({ "metadata": { "finalizers": null } }))
        .await;
    s.manager.remove(DISPATCHES, name(&dispatch)).await;

    s.start_controller().await;
    s.until_phase(ended, "Succeeded").await;
    let state =
        until_disrupted(&s, lost, "CopyDeleted").await["status"]["containerStatuses"][0]["state"]
            .take();
    assert_eq!(state["terminated"]["reason"], "ContainerStatusUnknown");
    eventually("the deletion", async || {
        s.manager.get(PODS, "deleted").await.unwrap().is_none().then_some(())
    })
    .await;
    for origin in [steady, unrecorded] {
        assert_eq!(outcomes(&s.until_reason(origin, "Running").await), [""]);
    }
    assert!(origins.iter().all(|origin| times_run(origin) == 1));
}

#[tokio::test]
async fn a_pod_waits_for_its_worker_under_fenced_and_fails_under_timeout_or_when_that_is_abandoned()
{
    let s = Scenario::with_mirrors().await;
    let submit = async |mode: &str, after| {
        let pool = format!("{}-{}", s.id, mode.to_lowercase());
        s.add_pool(&pool, json!({ "failover": { "mode": mode, "after": after } })).await;
        let origin =
            s.submit(bare(job(&mode.to_lowercase())).with_label("jobferry.dev/pool", &pool)).await;
        s.until_phase(&origin, "Running").await
    };
    let (fenced, timeout) = (submit("Fenced", "10s").await, submit("Timeout", "1s").await);
    let partition = s.east.proxy.partition();
    until_disrupted(&s, &timeout, "WorkerLost").await;
    s.until_told(&fenced, "WorkerUnavailable", &["Fenced acts as Never"]).await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "abandoned": true })).await;
    until_disrupted(&s, &fenced, "WorkerLost").await;

    drop(partition);
    s.east.until_none(PODS).await;
    assert_eq!([times_run(&fenced), times_run(&timeout)], [1, 1]);
}

#[tokio::test]
async fn a_pod_that_someone_else_has_bound_to_the_virtual_node_fails_and_says_why() {
    let s = Scenario::with_mirrors().await;
    let origin = s.submit(bare(job("bound")).with_spec(json!({ "nodeName": "jobferry" }))).await;
    assert_mentions(
        &until_disrupted(&s, &origin, "CopyLost").await["status"]["message"],
        &["spec.nodeName"],
    );
    assert_eq!(times_run(&origin), 0);
}

#[tokio::test]
async fn the_controller_can_edit_bind_and_evict_no_pod_for_the_managers_own_nodes() {
    let s = Scenario::empty("").await;
    let controller = s
        .manager
        .cluster
        .service_account("jobferry-system", "jobferry")
        .await
        .unwrap()
        .within(&s.id);
    s.manager.add(bare(job("local")).with_spec(json!({ "nodeName": "real" }))).await;
    s.manager.add(s.opt_in(bare(job("ours")))).await;
    let binding = json!({ "metadata": { "name": "ours" }, "target": { "name": "real" } });
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": "local" } });
    // The policy learns of a new pod by a watch.
    let evict = async || controller.post(PODS, "local/eviction?dryRun=All", &eviction).await;
    eventually("the eviction to be refused", async || evict().await.err()).await;
    for refused in [
        evict().await,
        controller.create(s.opt_in(bare(job("new")))).await,
        controller.patch(PODS, "local", json!({}).with_label("a", "b")).await,
        controller.post(PODS, "ours/binding", &binding).await,
    ] {
        assert!(
            refused.as_ref().is_err_and(|it| it.to_string().contains("jobferry may")),
            "{refused:?}"
        );
    }
    s.manager.post(PODS, "local/eviction", &eviction).await.unwrap();
}
