//! Workflow engines from PyPI run a task with only `managedBy` or `schedulerName` added, and show its log.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jobferry_testbed::{items, repository};

use crate::{Suite, jobs::TEAM};

/// What each task prints. Its command, which an engine may log too, does not contain it.
const LOG: &str = "the answer is 42";

const TASKS: [&str; 6] = [
    "airflow_task",
    "airflow_pod",
    "airflow_deferred_pod",
    "prefect_task",
    "dagster_task",
    "dagster_pod",
];

pub(crate) async fn run_each_engine(suite: &Suite) -> Result<()> {
    let environments =
        std::env::var_os("E2E_CLIENTS").map(PathBuf::from).context("set E2E_CLIENTS")?;
    suite.manager.run("jobferry cordon west").await?;
    for task in TASKS {
        let engine = task.split('_').next().unwrap_or_default();
        let (python, script) = (
            environments.join(engine).join("bin/python"),
            repository().join(format!("test/clients/{task}.py")),
        );
        for has_to_queue in [false, true] {
            let home =
                format!("HOME=$PWD/{engine} TASK_NAMESPACE={TEAM} TASK_IMAGE={}", suite.job_image);
            let line =
                format!("env {home} timeout 240 {} {} 2>&1", python.display(), script.display());
            if has_to_queue {
                suite.manager.run("jobferry cordon east").await?;
            }
            let (output, ()) =
                futures::try_join!(suite.manager.run(&line), make_room(suite, has_to_queue))?;
            ensure!(output.contains(LOG), "{task} did not show the log:\n{output}");
            let pods = suite.manager.list(&format!("pods -n {TEAM}")).await?;
            ensure!(
                pods.iter().all(|pod| pod["spec"]["nodeName"] == "jobferry"),
                "it ran in the manager"
            );
            println!("test {task}{} ... ok", if has_to_queue { ", after queueing" } else { "" });
        }
    }
    Ok(())
}

async fn make_room(suite: &Suite, is_needed: bool) -> Result<()> {
    if is_needed {
        let waits = |list: &serde_json::Value| {
            items(&list["items"]).iter().any(|it| it["status"]["reason"] == "NoWorkerAvailable")
        };
        suite.manager.until(&format!("dispatches -n {TEAM}"), waits).await?;
        // The job queues for longer than each engine takes between two looks at it.
        tokio::time::sleep(std::time::Duration::from_secs(12)).await;
        suite.manager.run("jobferry uncordon east").await?;
    }
    Ok(())
}
