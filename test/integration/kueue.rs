//! Kueue in the manager, on a worker, or both. `KUEUE_BINARY` replaces the stand-in with Kueue.

use jobferry_testbed::Queue;

use crate::harness::*;

const WORKLOADS: &str = "kueue.x-k8s.io/v1beta2/workloads";
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

async fn open(s: &Scenario, site: &Site, slots: usize) -> Queue {
    Queue::open(site.cluster, &s.id, slots).await.unwrap()
}

async fn with_kueue_on_east(slots: usize) -> (Scenario, Queue) {
    let s = Scenario::prepared().await;
    s.manager
        .edit_spec(WORKERS, &s.east.name, json!({ "kueue": { "queueName": Queue::NAME } }))
        .await;
    let queue = open(&s, &s.east, slots).await;
    (s.launch().await, queue)
}

/// As Kueue's webhook leaves it.
fn queued(job: Value) -> Value {
    job.asking(1).with_label(QUEUE_LABEL, Queue::NAME).with_spec(json!({ "suspend": true }))
}

fn asking_one_cpu(name: &str) -> Value {
    let template =
        job("").asking(1)["spec"]["template"].take().with_spec(json!({ "restartPolicy": null }));
    leader_worker_set(name, 1, 1, "None")
        .with_spec(json!({ "leaderWorkerTemplate": { "workerTemplate": template } }))
}

async fn workload(site: &Site, job: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let is_for_job = |workload: &Value| workload["metadata"]["ownerReferences"][0]["name"] == job;
    eventually("a Workload", async || {
        site.all(WORKLOADS).await.into_iter().find(is_for_job).filter(&holds)
    })
    .await
}

/// Evicts or readmits a job, as preemption would.
async fn set_active(site: &Site, job: &str, active: bool) {
    site.edit_spec(
        WORKLOADS,
        name(&workload(site, job, |_| true).await),
        json!({ "active": active }),
    )
    .await;
}

#[tokio::test]
async fn in_the_manager_it_holds_quota_and_an_evicted_job_continues_elsewhere() {
    let s = Scenario::start().await;
    let _queue = open(&s, &s.manager, 1).await;
    let first = s.submit(queued(indexed_job("first", 2, 1))).await;
    let pod = s.east.running_pod(&first).await;
    assert_eq!(pod["spec"]["nodeSelector"]["disk"], "ssd");
    assert!(!pod["metadata"].to_string().contains("kueue.x-k8s.io"), "{pod}");
    s.east.exit(&pod, 0).await;
    s.until(&first, |status| status["completedIndexes"] == "0" && status["active"] == 1).await;
    let second = s.submit(queued(job("second"))).await;
    s.until_reason(&second, "Suspended").await;

    set_active(&s.manager, "first", false).await;
    let pod = s.east.running_pod(&second).await;
    s.east.running_pods(&first, 0).await;
    s.cordon(&s.east, true).await;
    set_active(&s.manager, "first", true).await;
    s.east.exit(&pod, 0).await;

    let pod = s.west.running_pod(&first).await;
    assert_eq!(index(&pod), 1);
    s.west.exit(&pod, 0).await;
    s.until_is(&first, "Complete").await;
}

#[tokio::test]
async fn on_a_worker_it_gets_the_copy_and_its_suspend_is_never_fought() {
    let (s, _queue) = with_kueue_on_east(1).await;
    let first = s.submit(job("first").asking(1)).await;
    s.east.running_pod(&first).await;
    let second = s.submit(job("second").asking(1)).await;
    s.until_told(&second, "QueuedOnWorker", &[Queue::NAME, "insufficient unused quota"]).await;

    s.suspend(&first, true).await;
    assert_eq!(outcomes(&s.until_reason(&first, "Suspended").await), ["Suspended"]);
    s.east.running_pod(&second).await;

    set_active(&s.east, "second", false).await;
    s.until_reason(&second, "QueuedOnWorker").await;
    set_active(&s.east, "second", true).await;
    s.east.exit(&s.east.running_pod(&second).await, 0).await;
    assert_eq!(outcomes(&s.until_reason(&second, "Succeeded").await), ["Succeeded"]);
    assert!(
        !s.east
            .writes("jobs")
            .iter()
            .any(|call| call.body.contains(r#""/spec/suspend","value":false"#))
    );
    assert_eq!(s.east.writes("workloads").iter().filter(|call| call.code == Some(200)).count(), 1);
}

#[tokio::test]
async fn a_default_queue_cannot_release_a_copy_before_it_is_recorded() {
    let s = Scenario::start().await;
    let _queue = open(&s, &s.east, 1).await;
    let record = s
        .manager
        .proxy
        .inject(Fault::Delay, |call| call.is_write() && call.resource() == "dispatches");
    let origin = s.submit(job("captured").asking(1)).await;
    record.struck(1).await.unwrap();
    // This is what Kueue's webhook does where there is a LocalQueue named `default`.
    s.east.edit(JOBS, "captured", json!({}).with_label(QUEUE_LABEL, Queue::NAME)).await;
    workload(&s.east, "captured", |workload| {
        text(&condition(workload, "QuotaReserved")["message"]).contains("gated")
    })
    .await;
    assert!(s.east.all(PODS).await.is_empty());

    drop(record);
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_workers_default_queue_never_takes_the_place_of_the_named_one() {
    let (s, _named) = with_kueue_on_east(0).await;
    let _default = Queue::named("default", s.east.cluster, &s.id, 9).await.unwrap();
    let origins = (0..9).map(|n| s.submit(job(&format!("job-{n}")).asking(1)));
    for origin in futures::future::join_all(origins).await {
        s.until_told(&origin, "QueuedOnWorker", &[Queue::NAME]).await;
        workload(&s.east, name(&origin), |workload| workload["spec"]["queueName"] == Queue::NAME)
            .await;
    }
    assert!(s.east.all(PODS).await.is_empty());
    let creations = s.east.writes("jobs").into_iter().filter(|call| call.method == "POST");
    assert_eq!(creations.filter(|call| call.body.contains(QUEUE_LABEL)).count(), 9);
}

#[tokio::test]
async fn a_leader_worker_set_runs_only_while_the_managers_kueue_admits_it() {
    let s = Scenario::start().await;
    match ["KUEUE_BINARY", "LWS_BINARY"].iter().all(|name| std::env::var_os(name).is_some()) {
        true => queue_leader_worker_sets_in_the_real_kueue(&s).await,
        false => play_kueue_for_a_leader_worker_set(&s).await,
    }
}

/// The stand-in knows only Jobs.
async fn play_kueue_for_a_leader_worker_set(s: &Scenario) {
    let origin =
        s.submit(leader_worker_set("serve", 2, 1, "None").with_label(QUEUE_LABEL, "q")).await;
    s.until_reason(&origin, "AwaitingKueue").await;
    let admit = async |group: &str, status| {
        let admitted = json!({ "type": "Admitted", "status": status, "reason": "Any", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
        s.manager
            .edit(
                WORKLOADS,
                &format!("{group}/status"),
                json!({ "status": { "conditions": [admitted] } }),
            )
            .await
    };
    for group in ["first", "second"] {
        s.manager.add(workload_for(&origin).with(json!({ "metadata": { "name": group } }))).await;
    }
    admit("first", "True").await;
    s.east.two_probes().await;
    assert_eq!(outcomes(&s.until_told(&origin, "AwaitingKueue", &["admit all"]).await), [""; 0]);
    admit("second", "True").await;
    s.east.running_pods(&origin, 2).await;

    admit("second", "False").await;
    s.until_dispatch(&origin, |dispatch| outcomes(dispatch) == ["Suspended"]).await;
    s.east.until_none(PODS).await;
}

async fn queue_leader_worker_sets_in_the_real_kueue(s: &Scenario) {
    let _queue = open(s, &s.manager, 1).await;
    let set = |name| asking_one_cpu(name).with_label(QUEUE_LABEL, Queue::NAME);
    let refusal = s.manager.create(s.opt_in(set("untyped"))).await.unwrap_err();
    assert_mentions(&refusal.to_string().into(), &["rolloutStrategy.type"]);

    let submit = |name| {
        s.submit(set(name).with_spec(json!({ "rolloutStrategy": { "type": "RollingUpdate" } })))
    };
    s.east.running_pod(&submit("first").await).await;
    let second = submit("second").await;
    s.until_told(&second, "AwaitingKueue", &["admit all"]).await;
    s.manager.remove(LEADER_WORKER_SETS, "first").await;
    s.east.running_pod(&second).await;
}

#[tokio::test]
async fn a_leader_worker_set_whose_pods_the_workers_kueue_holds_is_queued_and_not_stuck() {
    let (s, _queue) = with_kueue_on_east(0).await;
    // The stand-in knows only Jobs.
    let gate = |pod: Value| {
        pod.with_spec(json!({ "schedulingGates": [{ "name": "kueue.x-k8s.io/admission" }] }))
    };
    let _kueue = s.east.mutate(PODS, gate).await;
    let origin = s.submit(asking_one_cpu("serve")).await;
    s.until_told(&origin, "QueuedOnWorker", &[Queue::NAME]).await;
}

#[tokio::test]
async fn a_copy_that_its_workers_queue_does_not_admit_moves_on() {
    let (s, _queue) = with_kueue_on_east(0).await;
    let origin = s.submit(job("unadmitted").asking(1)).await;
    s.until_reason(&origin, "QueuedOnWorker").await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "startTimeout": "1s" })).await;
    s.west.running_pod(&origin).await;
}

#[tokio::test]
async fn at_both_ends_an_eviction_in_the_manager_stops_the_copy_through_its_workload() {
    let (s, _on_worker) = with_kueue_on_east(1).await;
    let _in_manager = open(&s, &s.manager, 1).await;
    let origin = s.submit(queued(job("both"))).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    set_active(&s.manager, "both", false).await;
    s.until_reason(&origin, "Suspended").await;
    workload(&s.manager, "both", |workload| !is(workload, "Admitted")).await;

    set_active(&s.manager, "both", true).await;
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Suspended", "Succeeded"]);
}

/// The stand-in knows only Jobs, so this test plays Kueue.
#[tokio::test]
async fn a_queued_jobset_is_paused_and_resumed_through_its_workload() {
    let s = Scenario::prepared().await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "kueue": { "queueName": "any" } })).await;
    let s = s.launch().await;
    let origin = s.submit(jobset("train", &[replicated_job("w", 1, 1)])).await;
    let copy = s
        .east
        .until(JOBSETS, "train", |copy| copy["metadata"]["labels"][QUEUE_LABEL] == "any")
        .await;
    s.east.add(workload_for(&copy)).await;

    for suspend in [true, false] {
        s.suspend(&origin, suspend).await;
        workload(&s.east, "train", |workload| workload["spec"]["active"] == !suspend).await;
    }
    assert_eq!(s.east.read(JOBSETS, "train").await["spec"]["suspend"], true);
}
