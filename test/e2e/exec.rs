//! `jobferry exec`, and a worker that has no right to it.

use anyhow::{Result, ensure};
use jobferry_testbed::{items, repository};
use serde_json::json;

use crate::jobs::{TEAM, UNTIL_RELEASED};
use crate::{Suite, cluster::Cluster};

impl Cluster {
    /// `exec` is a command line up to its `--`, that asks for stdin and a terminal.
    pub(crate) async fn check_terminal(&self, exec: &str) -> Result<()> {
        let script = repository().join("test/e2e/resize_terminal.py");
        self.run(&format!("python3 {} {exec}", script.display())).await.map(drop)
    }

    /// `exec` is a command line up to its `--`, that asks for stdin.
    pub(crate) async fn check_stdin_and_exit_code(&self, exec: &str) -> Result<()> {
        let output = self
            .output(&format!("{exec} -- sh -c 'tr a-z A-Z; echo aside >&2; exit 7'"), "loud")
            .await?;
        let has_streams =
            output.stdout == b"LOUD" && output.stderr.windows(5).any(|it| it == b"aside");
        ensure!(has_streams && output.status.code() == Some(7), "{exec} gave {output:?}");
        Ok(())
    }
}

pub(crate) async fn it_reaches_a_slot_past_the_cap_with_stdin_a_terminal_and_the_exit_code(
    suite: &Suite,
) -> Result<()> {
    let manager = &suite.manager;
    let pool = json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": "ClusterPool", "metadata": { "name": "one" }, "spec": { "mirrorPods": 1 } });
    let mut job = suite.indexed_job("wide", 2, UNTIL_RELEASED);
    job["metadata"]["labels"] = json!({ "jobferry.dev/pool": "one" });
    manager.create(&pool).await?;
    manager.create(&job).await?;

    let exec = |flags: &str| format!("jobferry exec -n {TEAM} job/wide {flags}");
    let index = "-- sh -c 'echo $JOB_COMPLETION_INDEX'";
    manager.wait("jsonpath={.status.ready}=2", &format!("-n {TEAM} job/wide")).await?;
    manager.expect(&[(exec(&format!("--index 1 {index}")), "1\n"), (exec(index), "0\n")]).await?;
    suite.mirrors_in("job-name=wide", &["Running"]).await?;
    manager.check_stdin_and_exit_code(&exec("--index 1 -i")).await?;
    manager.check_terminal(&exec("--index 1 -it")).await?;
    manager
        .expect_refusals(&[
            (exec("--index 2 -- true"), "index 2"),
            (exec("-c absent -- true"), "choose from main"),
            (exec("-- absent"), "executable file not found"),
            ("jobferry exec job/hello -- true".into(), "has ended"),
        ])
        .await?;
    manager.run(&format!("kubectl delete -n {TEAM} job/wide clusterpool/one")).await.map(drop)
}

pub(crate) async fn a_worker_that_was_joined_earlier_stays_ready_and_says_to_join_it_again(
    suite: &Suite,
) -> Result<()> {
    let Suite { manager, east, .. } = suite;
    let released =
        std::fs::read_to_string(repository().join("test/integration/released/3e461d6.jsonl"))?;
    let released: serde_json::Value =
        serde_json::from_str(released.lines().next().unwrap_or_default())?;
    let rules = json!({ "rules": items(&released["object"]["rules"]) });
    east.run(&format!("kubectl patch clusterrole jobferry-worker --type merge -p '{rules}'"))
        .await?;

    let pod = suite.start_waiting_job("earlier").await?;
    manager.running_pod("earlier").await?;
    manager.expect(&[(format!("kubectl logs -n {TEAM} job/earlier"), "")]).await?;
    let refusals = ["kubectl", "jobferry"]
        .map(|it| (format!("{it} exec -n {TEAM} job/earlier -- true"), "`jobferry join east`"));
    manager.expect_refusals(&refusals).await?;
    let check = manager.run("jobferry check").await?;
    ensure!(
        check.lines().any(|it| it.contains("pods/exec") && it.contains("Join it again")),
        "{check}"
    );

    manager.run("jobferry join east --worker-kubeconfig east.kubeconfig").await?;
    suite.until_reachable("earlier").await?;
    suite.finish("earlier", &pod).await
}
