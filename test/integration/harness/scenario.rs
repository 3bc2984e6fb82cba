//! One test's namespace, pool, workers and controller.

use std::sync::{
    LazyLock,
    atomic::{AtomicU32, Ordering},
};

use jobferry_testbed::{Api, Controller, Fleet, Injection, SCOPE_LABEL};

use super::*;

static FLEET: LazyLock<Result<Fleet, String>> = LazyLock::new(|| {
    let start = || Fleet::start(&["east", "west"]).map_err(|error| format!("{error:#}"));
    std::thread::spawn(start).join().unwrap()
});

/// One test's share of the fleet. East has the higher priority, so jobs go there unless they can't.
pub(crate) struct Scenario {
    /// Names the test's namespace and pool.
    pub id: String,
    pub manager: Site,
    pub east: Site,
    pub west: Site,
    /// For the controllers that start from now on.
    pub flags: Vec<&'static str>,
    /// The resources that a role is meant to lack. Any other denial fails the test.
    pub denied: &'static [&'static str],
    controller: Option<Controller>,
    past_logs: String,
    hidden_node: Option<Injection>,
}

impl Scenario {
    /// With both workers Ready and the controller running.
    pub(crate) async fn start() -> Self {
        Self::prepared().await.launch().await
    }

    /// As `start`, with mirror pods and Pod origins. A manager has only one virtual Node, which the tests would fight
    /// over, so here there is none. `test/cli` has it.
    pub(crate) async fn with_mirrors() -> Self {
        Self::prepared().await.launch_with_node().await
    }

    pub(crate) async fn launch_with_node(mut self) -> Self {
        self.flags.extend(jobferry_testbed::WITH_NODE);
        let is_for_node = |call: &Call| call.is_write() && call.resource() == "nodes";
        self.hidden_node = Some(self.manager.proxy.inject(Fault::Refuse(503), is_for_node));
        self.launch().await
    }

    /// Waits until the Pod origin is in this phase, and gives the whole of it.
    pub(crate) async fn until_phase(&self, origin: &Value, phase: &str) -> Value {
        self.manager.until(PODS, name(origin), |pod| pod["status"]["phase"] == phase).await
    }

    /// Waits until the origin's mirrors, sorted by name, are as expected.
    pub(crate) async fn until_mirrors(
        &self,
        origin: &Value,
        hold: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let selector = format!("jobferry.dev/origin-uid={}", uid(origin));
        eventually(&format!("the mirrors of {} to be as expected", name(origin)), async || {
            Some(self.manager.list(PODS, &selector).await.unwrap()).filter(|all| hold(all))
        })
        .await
    }

    /// Waits until the origin's mirrors have exactly these phases.
    pub(crate) async fn mirrors_in(&self, origin: &Value, phases: &[&str]) -> Vec<Value> {
        self.until_mirrors(origin, |all| all.iter().map(|it| &it["status"]["phase"]).eq(phases))
            .await
    }

    /// All that `start` sets up, but no controller yet.
    pub(crate) async fn prepared() -> Self {
        let scenario = Self::without_nodes().await;
        for worker in [&scenario.east, &scenario.west] {
            worker.add_node("node", json!({ "disk": "ssd" }), "64").await;
        }
        scenario
    }

    pub(crate) async fn without_nodes() -> Self {
        let scenario = Self::empty("").await;
        let prepare = async |worker: &Site, priority| {
            worker.create_namespace().await;
            scenario.join(worker, priority).await;
        };
        futures::join!(prepare(&scenario.east, 1), prepare(&scenario.west, 0));
        scenario.add_pool(&scenario.id, json!({})).await;
        scenario
    }

    /// East and west have one node for each of these numbers of CPUs.
    pub(crate) async fn with_nodes(east: &[u32], west: &[u32]) -> Self {
        let s = Self::without_nodes().await;
        for (worker, nodes) in [(&s.east, east), (&s.west, west)] {
            for (number, cpu) in nodes.iter().enumerate() {
                worker.add_node(&number.to_string(), json!({}), &cpu.to_string()).await;
            }
        }
        s
    }

    pub(crate) async fn launch(mut self) -> Self {
        self.start_controller().await;
        for worker in [&self.east, &self.west] {
            self.until_worker(worker, "Connected").await;
        }
        self
    }

    /// Only the namespaces in the manager. The tenant's starts with `prefix`.
    pub(crate) async fn empty(prefix: &str) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let fleet = FLEET.as_ref().unwrap();
        let id = format!("{prefix}t{}", STARTED.fetch_add(1, Ordering::Relaxed));
        let scenario = Self {
            manager: Site::open(&fleet.manager, &id).await,
            east: Site::open(&fleet.workers[0], &id).await,
            west: Site::open(&fleet.workers[1], &id).await,
            id,
            flags: vec!["--leader-elect=false"],
            denied: &[],
            controller: None,
            past_logs: String::new(),
            hidden_node: None,
        };
        scenario.manager.create_namespace().await;
        scenario.create_system_namespace().await;
        scenario
    }

    /// With the shipped Role and its binding.
    async fn create_system_namespace(&self) {
        let metadata = json!({ "name": self.system_namespace() });
        self.manager
            .add(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }))
            .await;
        for plural in ["roles", "rolebindings"] {
            let resource = format!("rbac.authorization.k8s.io/v1/{plural}");
            let mut shipped = self
                .manager
                .within("jobferry-system")
                .get(&resource, "jobferry")
                .await
                .unwrap()
                .unwrap();
            shipped["metadata"] = json!({ "name": "jobferry" });
            self.system().create(shipped).await.unwrap();
        }
    }

    pub(crate) fn system_namespace(&self) -> String {
        format!("{}-system", self.id)
    }

    /// A client in the controller's namespace.
    pub(crate) fn system(&self) -> Api {
        self.manager.within(&self.system_namespace())
    }

    pub(crate) async fn join(&self, worker: &Site, priority: i32) {
        self.add_secret(&worker.name, &worker.kubeconfig().await).await;
        let spec = json!({ "kubeconfigSecret": { "name": worker.name }, "priority": priority });
        let cluster = self.ours("WorkerCluster", &worker.name, spec);
        self.manager.add(cluster.with_label("region", &worker.cluster.name)).await;
    }

    pub(crate) async fn add_secret(&self, name: &str, kubeconfig: &str) {
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name } });
        self.system()
            .create(secret.with(json!({ "stringData": { "kubeconfig": kubeconfig } })))
            .await
            .unwrap();
    }

    pub(crate) async fn set_kubeconfig(&self, worker: &Site, kubeconfig: &str) {
        let patch = json!({ "stringData": { "kubeconfig": kubeconfig } });
        self.system().patch(SECRETS, &worker.name, patch).await.unwrap();
    }

    pub(crate) async fn add_pool(&self, name: &str, spec: Value) -> Value {
        self.manager.add(self.ours("ClusterPool", name, spec)).await
    }

    /// A cluster-scoped object of jobferry's that this test's controller will see.
    pub(crate) fn ours(&self, kind: &str, name: &str, spec: Value) -> Value {
        json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec })
            .with_label(SCOPE_LABEL, &self.id)
    }

    pub(crate) async fn start_controller(&mut self) {
        self.kill_controller();
        self.controller = Some(self.spawn_controller().await.unwrap());
    }

    pub(crate) async fn spawn_controller(&self) -> anyhow::Result<Controller> {
        let manager = self.manager.cluster;
        let token = manager.token("jobferry-system", "jobferry").await?;
        let kubeconfig = manager.kubeconfig_for(self.manager.proxy.port, &token);
        let args = ["--namespace", &self.system_namespace(), "--manager-id", &self.id];
        Controller::start(JOBFERRY, manager, &kubeconfig, &[&args[..], &self.flags].concat()).await
    }

    pub(crate) fn kill_controller(&mut self) {
        self.past_logs.extend(self.controller.take().map(|controller| controller.log()));
    }

    pub(crate) fn controller(&mut self) -> &mut Controller {
        self.controller.as_mut().unwrap()
    }

    pub(crate) fn opt_in(&self, job: Value) -> Value {
        let spec = match text(&job["kind"]) {
            "Pod" => json!({ "schedulerName": "jobferry" }),
            "LeaderWorkerSet" => json!({}),
            _ => json!({ "managedBy": "jobferry.dev/controller" }),
        };
        let opted = json!({}).with_spec(spec);
        opted.with_label("jobferry.dev/pool", &self.id).with(job)
    }

    /// Creates the job in the manager, for jobferry, in the test's pool unless it names another.
    pub(crate) async fn submit(&self, job: Value) -> Value {
        self.manager.add(self.opt_in(job)).await
    }

    pub(crate) async fn suspend(&self, origin: &Value, suspend: bool) {
        self.manager
            .edit_spec(&resource_of(origin), name(origin), json!({ "suspend": suspend }))
            .await;
    }

    pub(crate) async fn cordon(&self, worker: &Site, cordoned: bool) {
        let edited =
            self.manager.edit_spec(WORKERS, &worker.name, json!({ "cordoned": cordoned })).await;
        let generation = &edited["metadata"]["generation"];
        let is_seen =
            |worker: &Value| condition(worker, "Ready")["observedGeneration"] == *generation;
        self.manager.until(WORKERS, &worker.name, is_seen).await;
    }

    pub(crate) async fn drain(&self, worker: &Site) {
        self.manager.edit_spec(WORKERS, &worker.name, json!({ "draining": true })).await;
    }

    /// Asks for the WorkerCluster's deletion, once it has the finalizer that holds that up.
    pub(crate) async fn delete_worker(&self, worker: &Site) {
        let is_held = |cluster: &Value| cluster["metadata"]["finalizers"].is_array();
        self.manager.until(WORKERS, &worker.name, is_held).await;
        self.manager.remove(WORKERS, &worker.name).await;
    }

    /// Waits for the origin's status.
    pub(crate) async fn until(&self, origin: &Value, holds: impl Fn(&Value) -> bool) -> Value {
        self.manager.until(&resource_of(origin), name(origin), |job| holds(&job["status"])).await["status"].take()
    }

    pub(crate) async fn until_is(&self, origin: &Value, kind: &str) -> Value {
        self.manager.until(&resource_of(origin), name(origin), |job| is(job, kind)).await
    }

    pub(crate) async fn until_dispatch(
        &self,
        origin: &Value,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        let selector = format!("jobferry.dev/origin-uid={}", uid(origin));
        eventually(&format!("the Dispatch of {} to be as expected", name(origin)), async || {
            self.manager.list(DISPATCHES, &selector).await.unwrap().pop().filter(&holds)
        })
        .await
    }

    pub(crate) async fn until_reason(&self, origin: &Value, reason: &str) -> Value {
        self.until_dispatch(origin, |dispatch| dispatch["status"]["reason"] == reason).await
    }

    /// Waits until the Dispatch has this reason, and a message with all these words.
    pub(crate) async fn until_told(&self, origin: &Value, reason: &str, words: &[&str]) -> Value {
        self.until_dispatch(origin, |dispatch| {
            let message = text(&dispatch["status"]["message"]);
            dispatch["status"]["reason"] == reason
                && words.iter().all(|word| message.contains(word))
        })
        .await
    }

    /// Waits until the worker's Ready condition has this reason, and returns the condition.
    pub(crate) async fn until_worker(&self, worker: &Site, reason: &str) -> Value {
        self.until_named_worker(&worker.name, reason).await
    }

    pub(crate) async fn until_named_worker(&self, name: &str, reason: &str) -> Value {
        let worker =
            self.manager.until(WORKERS, name, |w| condition(w, "Ready")["reason"] == reason).await;
        assert_eq!(is(&worker, "Ready"), reason == "Connected");
        condition(&worker, "Ready").clone()
    }

    pub(crate) async fn until_event(&self, origin: &Value, reason: &str) -> Value {
        eventually(&format!("a {reason} Event"), async || {
            let events = self.manager.all("v1/events").await;
            events
                .into_iter()
                .find(|e| e["involvedObject"]["uid"] == uid(origin) && e["reason"] == reason)
        })
        .await
    }

    /// All that the controller has asked of any cluster.
    pub(crate) fn calls(&self) -> Vec<Call> {
        [&self.manager, &self.east, &self.west].iter().flat_map(|site| site.proxy.calls()).collect()
    }
}

impl Drop for Scenario {
    /// Explains a failure. Otherwise checks what must hold in every test.
    fn drop(&mut self) {
        self.kill_controller();
        let mut faults = self.past_logs.lines().filter(|line| {
            let is_invalid_status = line.contains("origin's status") && line.contains("is invalid");
            let lacks_role = line.contains("system:serviceaccount:")
                && line.contains("cannot")
                && !self.denied.iter().any(|it| line.contains(it));
            is_invalid_status || lacks_role || line.contains("panicked")
        });
        let fault = faults.next();
        if std::thread::panicking() || fault.is_some() {
            self.manager
                .dump("jobs,jobsets,leaderworkersets,dispatches", "workerclusters,clusterpools");
            self.east.dump("jobs,jobsets,leaderworkersets", "nodes");
            self.west.dump("jobs,jobsets,leaderworkersets", "nodes");
            eprintln!("--- the controller's log\n{}", self.past_logs);
        }
        assert!(std::thread::panicking() || fault.is_none(), "the controller logged {fault:?}");
    }
}
