//! Pods with `schedulerName: jobferry`, and their real containers.

use anyhow::{Result, ensure};
use jobferry_testbed::{eventually, items};
use serde_json::{Value, json};

use crate::Suite;
use crate::jobs::{TEAM, UNTIL_RELEASED};

impl Suite {
    pub(crate) fn pod(&self, name: &str, script: &str) -> Value {
        let spec = json!({ "schedulerName": "jobferry", "restartPolicy": "Never", "containers": [self.container("main", script)] });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "namespace": TEAM }, "spec": spec })
    }

    /// A Pod that runs on east until it is released.
    pub(crate) async fn start_waiting_pod(&self, name: &str) -> Result<Value> {
        self.manager.create(&self.pod(name, UNTIL_RELEASED)).await?;
        self.manager.wait("condition=Ready", &format!("-n {TEAM} pod/{name}")).await?;
        self.manager.get(&format!("-n {TEAM} pod/{name}")).await
    }

    pub(crate) async fn until_phase(&self, name: &str, phase: &str) -> Result<Value> {
        self.manager
            .until(&format!("-n {TEAM} pod/{name}"), |it| it["status"]["phase"] == phase)
            .await
    }
}

fn kubectl(line: &str) -> String {
    format!("kubectl -n {TEAM} {line}")
}

pub(crate) async fn kubectl_run_attaches_a_terminal_gives_the_exit_code_and_removes_the_pod(
    suite: &Suite,
) -> Result<()> {
    let run = |flags: &str| {
        let overrides = r#"'{"spec":{"schedulerName":"jobferry"}}'"#;
        kubectl(&format!(
            "run {flags} --rm --restart=Never --image {} --overrides {overrides}",
            suite.job_image
        ))
    };
    suite.manager.check_terminal(&run("shell -it")).await?;
    let output = suite
        .manager
        .output(&(run("code -i") + " -- sh -c 'read code; exit $code'"), "7\n")
        .await?;
    ensure!(output.status.code() == Some(7), "{output:?}");
    for cluster in [&suite.manager, &suite.east] {
        let is_gone = |list: &Value| items(&list["items"]).is_empty();
        cluster.until(&format!("pods -n {TEAM} -l run"), is_gone).await?;
    }
    Ok(())
}

pub(crate) async fn its_status_is_its_copys_and_logs_exec_debug_and_ports_reach_it(
    suite: &Suite,
) -> Result<()> {
    let manager = &suite.manager;
    let script = format!(
        "[ -e /dev/shm/once ] || {{ touch /dev/shm/once; echo oops >/dev/termination-log; exit 5; }}; \
         echo hello | tee /dev/shm/page; httpd -p 8000 -h /dev/shm; {UNTIL_RELEASED}"
    );
    let (mut pod, mut sidecar) = (
        suite.pod("whole", &script),
        suite.container("side", "trap exit TERM; while sleep 0.2; do :; done"),
    );
    sidecar["restartPolicy"] = "Always".into();
    let spec = json!({ "restartPolicy": "OnFailure", "initContainers": [suite.container("setup", "echo first"), sidecar] });
    json_patch::merge(&mut pod["spec"], &spec);
    manager.create(&pod).await?;

    let is_back = |it: &Value| {
        let main = &it["status"]["containerStatuses"][0];
        main["ready"] == true && main["lastState"]["terminated"]["message"] == "oops\n"
    };
    let origin = manager.until(&format!("-n {TEAM} pod/whole"), is_back).await?;
    let [setup, side] = [0, 1].map(|it| &origin["status"]["initContainerStatuses"][it]["state"]);
    ensure!(setup["terminated"]["exitCode"] == 0 && side["running"].is_object(), "{origin}");
    ensure!(
        origin["status"]["podIP"].is_null(),
        "a Service would route to {}",
        origin["status"]["podIP"]
    );
    let is_serving = async || manager.run(&kubectl("exec whole -c main -- pidof httpd")).await.ok();
    eventually("the server", is_serving).await?;
    manager
        .expect(&[
            (kubectl("logs whole -c main"), "hello\n"),
            (kubectl("logs whole -c setup"), "first\n"),
            (format!("jobferry -n {TEAM} logs pod/whole"), "hello\n"),
            (format!("jobferry -n {TEAM} exec po/whole -- hostname"), "whole\n"),
        ])
        .await?;
    let (_forward, port) = manager.forward(&format!("-n {TEAM} whole :8000")).await?;
    let fetch = format!(
        "import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/page').read())"
    );
    ensure!(manager.feed("python3 -", &fetch).await?.contains("hello"));
    manager
        .run(&kubectl(&format!(
            "debug whole -c probe --profile baseline --image {} -- hostname",
            suite.job_image
        )))
        .await?;
    eventually("the debugger's log", async || {
        manager.run(&kubectl("logs whole -c probe")).await.ok().filter(|log| log == "whole\n")
    })
    .await?;

    manager.release(&origin).await?;
    let (origin, copy) = (
        suite.until_phase("whole", "Succeeded").await?,
        suite.east.get(&format!("-n {TEAM} pod/whole")).await?,
    );
    let main = |pod: &Value| pod["status"]["containerStatuses"][0].clone();
    ensure!(main(&origin) == main(&copy) && main(&origin)["restartCount"] == 1, "{origin}");
    manager.run(&kubectl("delete pod whole")).await.map(drop)
}

pub(crate) async fn deleting_it_lets_its_container_finish_within_the_grace_period(
    suite: &Suite,
) -> Result<()> {
    let script = "trap 'sleep 3; echo saved >/dev/termination-log; exit 9' TERM; touch /dev/shm/armed; while sleep 0.2; do :; done";
    let (manager, mut pod) = (&suite.manager, suite.pod("tidy", script));
    pod["metadata"]["finalizers"] = json!(["example.com/read-the-status"]);
    manager.create(&pod).await?;
    eventually("the trap", async || {
        manager.run(&kubectl("exec tidy -- ls /dev/shm/armed")).await.ok()
    })
    .await?;
    manager.run(&kubectl("delete pod tidy --wait=false")).await?;
    let ended = suite.until_phase("tidy", "Failed").await?;
    let exit = &ended["status"]["containerStatuses"][0]["state"]["terminated"];
    ensure!(exit["exitCode"] == 9 && exit["message"] == "saved\n", "{ended}");
    manager.run(&kubectl(r#"patch pod tidy -p '{"metadata":{"finalizers":null}}'"#)).await?;
    manager.wait("delete", &format!("-n {TEAM} pod/tidy")).await?;
    ensure!(suite.east.run(&kubectl("get pod tidy --ignore-not-found")).await?.is_empty());
    Ok(())
}
