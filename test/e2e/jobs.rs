//! Jobs with real containers.

use anyhow::{Context, Result, ensure};
use jobferry_testbed::{eventually, items, text};
use serde_json::{Value, json};

use crate::{Suite, cluster::Cluster};

/// Where the tests' jobs are. Both workers are open to it.
pub(crate) const TEAM: &str = "jobferry-e2e";
/// A shell that is the first process ignores SIGTERM unless it traps it.
pub(crate) const UNTIL_RELEASED: &str =
    "trap 'exit 143' TERM; until [ -e /dev/shm/go ]; do sleep 0.2; done";

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

impl Suite {
    pub(crate) fn job(&self, name: &str, script: &str) -> Value {
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": name, "namespace": TEAM },
            "spec": { "managedBy": "jobferry.dev/controller" },
        });
        let containers = [self.container("main", script)];
        job["spec"]["template"]["spec"] =
            json!({ "restartPolicy": "Never", "containers": containers });
        job
    }

    pub(crate) fn container(&self, name: &str, script: &str) -> Value {
        json!({ "name": name, "image": self.job_image, "imagePullPolicy": "IfNotPresent", "command": ["sh", "-c", script] })
    }

    /// A Job that runs on east, which has the higher priority, until its pod is released.
    pub(crate) async fn start_waiting_job(&self, name: &str) -> Result<Value> {
        self.manager.create(&self.job(name, UNTIL_RELEASED)).await?;
        self.manager.wait("jsonpath={.status.ready}=1", &format!("-n {TEAM} job/{name}")).await?;
        self.east.running_pod(name).await
    }

    /// Waits until `kubectl exec` in the manager gets into the Job's pod, and gives the pod's mirror.
    pub(crate) async fn until_reachable(&self, name: &str) -> Result<Value> {
        let exec = format!("kubectl exec -n {TEAM} job/{name} -- true");
        eventually(&exec, async || self.manager.run(&exec).await.ok()).await?;
        self.manager.running_pod(name).await
    }

    /// Waits until the manager has a pod of the job in each of these phases, in the order of their names.
    pub(crate) async fn mirrors_in(&self, selector: &str, phases: &[&str]) -> Result<Vec<Value>> {
        let has =
            |list: &Value| items(&list["items"]).iter().map(|it| &it["status"]["phase"]).eq(phases);
        let list = self.manager.until(&format!("pods -n {TEAM} -l {selector}"), has).await?;
        Ok(items(&list["items"]).into())
    }

    /// An Indexed Job that runs all its pods at once.
    pub(crate) fn indexed_job(&self, name: &str, pods: u32, script: &str) -> Value {
        let mut job = self.job(name, script);
        json_patch::merge(
            &mut job["spec"],
            &json!({ "completionMode": "Indexed", "completions": pods, "parallelism": pods }),
        );
        job
    }

    pub(crate) async fn until_complete(&self, name: &str) -> Result<()> {
        self.manager.wait("condition=Complete", &format!("-n {TEAM} job/{name}")).await
    }

    /// Lets a waiting job's pod end, which shows that it has not been replaced.
    pub(crate) async fn finish(&self, name: &str, pod: &Value) -> Result<()> {
        self.east.release(pod).await?;
        self.until_complete(name).await?;
        let pods = self.east.list(&format!("pods -n {TEAM} -l job-name={name}")).await?;
        ensure!(pods.len() == 1 && pods[0]["metadata"]["uid"] == pod["metadata"]["uid"]);
        Ok(())
    }

    pub(crate) async fn dispatch(
        &self,
        name: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let own = format!("dispatches -n {TEAM} --field-selector spec.origin.name={name}");
        let mut list = self.manager.until(&own, |list| holds(&list["items"][0]["status"])).await?;
        Ok(list["items"][0]["status"].take())
    }
}

impl Cluster {
    pub(crate) async fn running_pod(&self, job: &str) -> Result<Value> {
        let runs = |pod: &&Value| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let running = |list: &Value| items(&list["items"]).iter().find(runs).cloned();
        let pods = format!("pods -n {TEAM} -l job-name={job}");
        running(&self.until(&pods, |list| running(list).is_some()).await?).context("no pod runs")
    }

    pub(crate) async fn release(&self, pod: &Value) -> Result<()> {
        let name = text(&pod["metadata"]["name"]);
        self.run(&format!("kubectl exec -n {TEAM} {name} -c main -- touch /dev/shm/go"))
            .await
            .map(drop)
    }
}

pub(crate) async fn a_failure_comes_back_with_its_exit_code(suite: &Suite) -> Result<()> {
    let settings = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings", "namespace": TEAM }, "data": { "CODE": "7" } });
    let mut job = suite.job("broken", "exit $CODE");
    job["spec"]["backoffLimit"] = 0.into();
    job["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{ "configMapRef": { "name": "settings" } }]);
    suite.manager.create(&settings).await?;
    suite.manager.create(&job).await?;
    suite.manager.wait("condition=Failed", &format!("-n {TEAM} job/broken")).await?;
    suite.dispatch("broken", |status| status["pods"][0]["exitCode"] == 7).await.map(drop)
}

pub(crate) async fn a_job_runs_on_while_the_leader_is_killed(suite: &Suite) -> Result<()> {
    const LEASE: &str = "-n jobferry-system lease/jobferry";
    let pod = suite.start_waiting_job("steady").await?;
    let holder = suite.manager.get(LEASE).await?["spec"]["holderIdentity"].take();
    let (leader, _) = text(&holder).split_once('_').context("no one leads")?;
    suite.manager.run(&format!("kubectl delete -n jobferry-system pod/{leader} --force")).await?;

    suite.manager.create(&suite.job("meanwhile", "true")).await?;
    let is_taken_over =
        |lease: &Value| ![text(&holder), ""].contains(&text(&lease["spec"]["holderIdentity"]));
    suite.manager.until(LEASE, is_taken_over).await?;
    suite.until_complete("meanwhile").await?;
    suite.until_reachable("steady").await?;
    suite.finish("steady", &pod).await
}
