//! A shared pool, as one team meets it: limits, quotas, and preemption for priority. A controller here
//! sees one namespace, so `test/cli/teams.rs` has those that take several teams.

use crate::harness::*;

const QUOTAS: &str = "v1/resourcequotas";

impl Scenario {
    async fn share(&self, sharing: Value) {
        self.manager.edit_spec(POOLS, &self.id, json!({ "sharing": sharing })).await;
    }

    async fn limit_to(&self, cpu: u32) {
        self.share(json!({ "teams": [{ "name": self.id, "limit": { "cpu": cpu } }] })).await;
    }

    /// East has one node of `cpu`, and the pool preempts at once.
    async fn preempting(cpu: u32) -> Self {
        let s = Self::with_nodes(&[cpu], &[]).await;
        s.share(json!({ "preempt": true, "minRuntime": "0" })).await;
        s
    }

    /// Gives the job a PriorityClass that only the manager has.
    async fn urgent(&self, job: Value, policy: &str) -> Value {
        let name = format!("{}-{}", self.id, name(&job));
        let class = json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": name } });
        self.manager.add(class.with(json!({ "value": 100, "preemptionPolicy": policy }))).await;
        job.with_pod_spec(json!({ "priorityClassName": name }))
    }

    async fn submit_urgent(&self, cpu: u32) -> Value {
        self.submit(self.urgent(job("urgent").asking(cpu), "PreemptLowerPriority").await).await
    }

    async fn run(&self, job: Value) -> Value {
        let origin = self.submit(job).await;
        self.until_dispatch(&origin, |it| it["status"]["attempts"][0]["startedAt"].is_string())
            .await;
        origin
    }

    async fn outcomes_of(&self, origin: &Value) -> String {
        outcomes(&self.until_dispatch(origin, |_| true).await).join(",")
    }
}

#[tokio::test]
async fn a_team_stays_within_its_limit_also_when_a_job_grows() {
    let s = Scenario::prepared().await;
    s.limit_to(4).await;
    let s = s.launch().await;
    let first = s.run(indexed_job("first", 8, 1).asking(3)).await;
    let second = s.submit(job("second").asking(2)).await;
    s.until_told(&second, "OverLimit", &["limit of 4 cpu", "asks for 2", "have 3"]).await;
    s.until_told(&s.submit(job("huge").asking(20)).await, "OverLimit", &["alone asks for 20"])
        .await;
    s.run(job("small").asking(1)).await;

    s.manager.edit_spec(JOBS, "first", json!({ "parallelism": 4 })).await;
    s.until_reason(&first, "OverLimit").await;
    assert_eq!(s.east.read(JOBS, "first").await["spec"]["parallelism"], 1);
    s.limit_to(15).await;
    s.east.running_pods(&first, 4).await;
    s.until_reason(&second, "Running").await;
}

#[tokio::test]
async fn a_resource_quota_bounds_requests_and_limits_only_in_a_shared_pool() {
    let s = Scenario::prepared().await;
    let quota = |name, spec| object("v1", "ResourceQuota", name, spec);
    s.manager
        .add(quota("compute", json!({ "hard": { "requests.cpu": "4", "limits.memory": "1Gi" } })))
        .await;
    s.manager
        .add(quota("timed", json!({ "hard": { "cpu": "0" }, "scopes": ["Terminating"] })))
        .await;
    let s = s.launch().await;
    let first = s.run(job("first").asking(5)).await;

    s.share(json!({})).await;
    let hungry =
        container("sleep infinity").with(json!({ "resources": { "limits": { "memory": "2Gi" } } }));
    let hungry = s.submit(job("hungry").with_pod_spec(json!({ "containers": [hungry] }))).await;
    s.until_told(&hungry, "OverLimit", &["ResourceQuota compute allows 1Gi limits.memory"]).await;
    let second = s.submit(job("second").asking(4)).await;
    s.until_told(&second, "OverLimit", &["4 requests.cpu", "have 5"]).await;
    s.east.exit(&s.east.running_pod(&first).await, 0).await;
    s.until_reason(&second, "Running").await;
    s.manager.edit_spec(QUOTAS, "compute", json!({ "hard": { "limits.memory": "2Gi" } })).await;
    s.until_reason(&hungry, "Running").await;
}

#[tokio::test]
async fn a_preempted_job_says_why_and_resumes_elsewhere_with_its_progress() {
    let s = Scenario::preempting(4).await.launch().await;
    let small = s.run(job("small").asking(1)).await;
    let sweep =
        s.run(indexed_job("sweep", 2, 1).asking(3).with_spec(json!({ "backoffLimit": 0 }))).await;
    s.east.exit(&s.east.running_pod(&sweep).await, 0).await;
    s.until(&sweep, |status| status["completedIndexes"] == "0" && status["ready"] == 1).await;
    let patient = s.submit(s.urgent(job("patient").asking(4), "Never").await).await;
    s.until_reason(&patient, "NoCapacity").await;

    let urgent = s.submit_urgent(2).await;
    assert!(s.east.running_pod(&urgent).await["spec"]["priorityClassName"].is_null());
    let waiting = s.until_told(&sweep, "NoCapacity", &["Preempted on", "higher priority"]).await;
    assert_eq!(waiting["status"]["attempts"][0]["preemptedFor"], "Priority");
    assert_mentions(&s.until_event(&sweep, "Preempted").await["message"], &["higher priority"]);

    s.west.add_node("new", json!({}), "3").await;
    let resumed = s.west.running_pod(&sweep).await;
    assert_eq!(index(&resumed), 1);
    s.west.exit(&resumed, 0).await;
    assert_eq!(outcomes(&s.until_reason(&sweep, "Succeeded").await), ["Preempted", "Succeeded"]);
    assert_eq!([s.outcomes_of(&small).await, s.outcomes_of(&patient).await], ["", ""]);
}

#[tokio::test]
async fn the_room_is_held_across_a_restart_and_no_one_else_is_preempted() {
    let mut s = Scenario::preempting(4).await.launch().await;
    let slow = |name| {
        job(name)
            .asking_and_running(2, "trap : TERM; sleep infinity")
            .with_pod_spec(json!({ "terminationGracePeriodSeconds": 300 }))
    };
    let jobs = [s.run(slow("one")).await, s.run(slow("two")).await];
    let queued = s.submit(job("queued").asking(1)).await;
    s.until_reason(&queued, "NoCapacity").await;
    let urgent = s.submit_urgent(2).await;
    s.until_told(&urgent, "NoCapacity", &["Preempting 1 job"]).await;
    let is_stopping = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_string();
    let pod = eventually("a pod to be stopping", async || {
        s.east.all(PODS).await.into_iter().find(is_stopping)
    })
    .await;

    s.start_controller().await;
    s.east.two_probes().await;
    s.kill_controller();
    s.east.exit(&pod, 143).await;
    s.start_controller().await;
    s.east.running_pod(&urgent).await;
    assert!(s.until_reason(&urgent, "Running").await["status"]["preempting"].is_null());
    let (victim, other): (Vec<_>, Vec<_>) =
        jobs.iter().partition(|it| pod["metadata"]["labels"]["job-name"] == name(it));
    assert_eq!(outcomes(&s.until_reason(victim[0], "NoCapacity").await), ["Preempted"]);
    assert_eq!(s.east.read(JOBS, name(other[0])).await["spec"]["suspend"], false);
    assert_eq!(s.until_reason(&queued, "NoCapacity").await["status"]["attempts"], Value::Null);
}

#[tokio::test]
async fn nothing_is_preempted_for_a_job_that_the_worker_refuses_or_before_its_min_runtime() {
    let s = Scenario::preempting(2).await.launch().await;
    let low = s.run(job("low").asking(2)).await;
    s.east.add(job("urgent").with_spec(json!({ "suspend": true }))).await;
    let urgent = s.submit_urgent(2).await;
    s.until_told(&urgent, "NeverFits", &["another Job named urgent"]).await;

    s.share(json!({ "minRuntime": "1h" })).await;
    s.east.remove(JOBS, "urgent").await;
    s.until_told(&urgent, "NoCapacity", &["insufficient cpu"]).await;
    s.east.two_probes().await;
    assert_eq!(s.outcomes_of(&low).await, "");
    s.share(json!({ "minRuntime": "1s" })).await;
    s.until_reason(&urgent, "Running").await;
}

#[tokio::test]
async fn a_job_goes_before_a_kind_that_loses_its_progress_and_that_before_a_pod_without_an_owner() {
    let s = Scenario::preempting(3).await.launch_with_node().await;
    let mut role = replicated_job("main", 1, 1);
    role["template"] = role["template"].clone().asking(1);
    let victims = [
        s.run(job("job").asking(1)).await,
        s.run(jobset("set", &[role])).await,
        s.run(bare(job("pod").asking(1))).await,
    ];
    for (turn, victim) in victims.iter().enumerate() {
        let urgent = s
            .submit(
                s.urgent(job(&format!("urgent-{turn}")).asking(1), "PreemptLowerPriority").await,
            )
            .await;
        s.east.running_pod(&urgent).await;
        s.until_event(victim, "Preempted").await;
        for spared in &victims[turn + 1..] {
            assert_eq!(s.outcomes_of(spared).await, "");
        }
    }
    assert_eq!(s.manager.writes("pods/eviction").len(), 1);
}

#[tokio::test]
async fn a_pod_whose_budget_refuses_stays_and_holds_no_room_for_its_preemptor() {
    let s = Scenario::preempting(3).await.launch_with_node().await;
    let budget = json!({ "minAvailable": 1, "selector": { "matchLabels": { "app": "server" } } });
    s.manager.add(object("policy/v1", "PodDisruptionBudget", "server", budget)).await;
    let server = s.run(bare(job("server").asking(2)).with_label("app", "server")).await;
    s.until_phase(&server, "Running").await;
    let urgent = s.submit_urgent(3).await;
    eventually("an eviction", async || s.manager.writes("pods/eviction").pop()).await;
    s.until_told(&urgent, "NoCapacity", &["insufficient cpu"]).await;
    s.run(job("small").asking(1)).await;
    assert_eq!(s.outcomes_of(&server).await, "");
}

#[tokio::test]
async fn two_pools_with_a_worker_in_common_count_and_preempt_only_their_own_jobs() {
    let s = Scenario::preempting(4).await;
    let other = format!("{}-other", s.id);
    let sharing = json!({ "preempt": true, "minRuntime": "0", "teams": [{ "name": s.id, "limit": { "cpu": 3 } }] });
    s.add_pool(&other, json!({ "sharing": sharing })).await;
    let s = s.launch().await;
    let own = s.run(job("own").asking(1)).await;
    let foreign = s.run(job("foreign").asking(3).with_label("jobferry.dev/pool", &other)).await;
    // It stays in the pool that it was placed in.
    s.manager.edit(JOBS, "foreign", json!({}).with_label("jobferry.dev/pool", &s.id)).await;
    s.until_reason(
        &s.submit(job("more").asking(1).with_label("jobferry.dev/pool", &other)).await,
        "OverLimit",
    )
    .await;
    s.until_reason(&s.submit_urgent(2).await, "NoCapacity").await;
    s.east.two_probes().await;
    assert_eq!([s.outcomes_of(&own).await, s.outcomes_of(&foreign).await], ["", ""]);
}
