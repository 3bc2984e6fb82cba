//! Starts a manager and two workers, runs the sample jobs, and shows where and how they ended.
//!
//! Usage: `demo PATH_TO_JOBFERRY [--stay]`. With `--stay` it keeps running until Ctrl-C.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, bail, ensure};
use jobferry_testbed::{Cluster, Fleet, Ui, WITH_NODE, eventually, exit_pod, node, text};
use serde_json::json;

const DISPATCHES: &str = "jobferry.dev/v1alpha1/dispatches";

fn main() -> ExitCode {
    println!("Starting a manager and two workers: real control planes, simulated kubelets.");
    let (error, fleet) = match Fleet::start(&["east", "west"]).context("the clusters did not start")
    {
        Ok(fleet) => match perform(&fleet) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (error, Some(fleet)),
        },
        Err(error) => (error, None),
    };
    let cause = error.to_string();
    eprintln!(
        "\nThe demo failed: {}.",
        cause.lines().next().unwrap_or_default().trim_end_matches(['.', ':'])
    );
    match save_logs(&error, fleet.as_ref()) {
        Ok(directory) => eprintln!("Logs: {}", directory.display()),
        Err(error) => eprintln!("Its logs could not be saved: {error}"),
    }
    ExitCode::FAILURE
}

fn save_logs(error: &anyhow::Error, fleet: Option<&Fleet>) -> Result<PathBuf> {
    let directory = std::env::temp_dir().join(format!("jobferry-demo-{}", std::process::id()));
    std::fs::create_dir(&directory)?;
    std::fs::write(directory.join("failure.log"), format!("{error:?}\n"))?;
    fleet.map(|fleet| fleet.save_logs(&directory)).transpose()?;
    Ok(directory)
}

fn perform(fleet: &Fleet) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let _controller = fleet.start_serving_controller(&binary()?, &WITH_NODE).await?;
        run_jobs(fleet).await?;
        replace_a_pod(fleet).await?;
        drain(fleet).await?;
        preempt(fleet).await?;
        sweep(fleet).await?;
        if std::env::args().any(|arg| arg == "--stay") {
            let _ui = invite(fleet).await?;
            tokio::signal::ctrl_c().await?;
        }
        Ok(())
    })
}

fn binary() -> Result<String> {
    let path = std::env::args().nth(1).context("usage: demo PATH_TO_JOBFERRY [--stay]")?;
    Ok(std::path::absolute(path)?.display().to_string())
}

async fn run_jobs(fleet: &Fleet) -> Result<()> {
    let manager = &fleet.manager;
    for worker in &fleet.workers {
        for number in 1..=2 {
            worker
                .admin()?
                .create(node(&format!("{}-{number}", worker.name), json!({}), "16", "64Gi"))
                .await?;
        }
        let name = &worker.name;
        jobferry(fleet, &format!("join {name} --worker-context {name} --label region={name}"))?;
    }

    show(manager, "apply -f config/samples/hello.yaml -f config/samples/jobs.yaml").await?;
    wait(manager, "condition=Complete", "job/hello job/shards").await?;
    wait(manager, "condition=Failed", "job/broken").await?;
    let api = manager.admin()?;
    eventually("the attempts to be closed", async || {
        let dispatches = api.list(DISPATCHES, "").await.ok()?;
        dispatches.iter().all(|dispatch| dispatch["metadata"]["finalizers"].is_null()).then_some(())
    })
    .await?;
    show(manager, "get jobs").await?;
    jobferry(fleet, "get jobs")?;
    for worker in &fleet.workers {
        show(worker, "get pods").await?;
    }
    let pods = api.list("v1/pods", "").await?;
    ensure!(
        pods.iter().all(|pod| pod["spec"]["nodeName"] == "jobferry"),
        "a pod ran in the manager"
    );
    Ok(())
}

async fn replace_a_pod(fleet: &Fleet) -> Result<()> {
    let (manager, west) = (&fleet.manager, &fleet.workers[1]);
    show(manager, "apply -f config/samples/serving.yaml").await?;
    until_serving(manager, 0).await?;
    show(west, "delete pod serve-0-1").await?;
    until_serving(manager, 1).await?;
    jobferry(fleet, "explain lws/serve")
}

async fn until_serving(manager: &Cluster, replacements: u32) -> Result<()> {
    let api = manager.admin()?;
    eventually("three ready pods", async || {
        let dispatches = api.list(DISPATCHES, "").await.ok()?;
        let totals = &dispatches.iter().find(|d| d["spec"]["origin"]["name"] == "serve")?["status"]
            ["podTotals"];
        (totals["ready"] == 3 && totals["replacements"] == replacements).then_some(())
    })
    .await
}

async fn drain(fleet: &Fleet) -> Result<()> {
    let (manager, [east, west]) = (&fleet.manager, &fleet.workers[..]) else {
        bail!("it takes two workers")
    };
    show(manager, r#"patch workercluster east --type=merge -p {"spec":{"priority":1}}"#).await?;
    wait(manager, "jsonpath={.status.conditions[0].observedGeneration}=2", "workercluster/east")
        .await?;
    run_half_of_long(manager, east).await?;
    show(east, "get pods -l job-name=long").await?;

    jobferry(fleet, "get clusters")?;
    jobferry(fleet, "drain east")?;
    finish_long(fleet, west).await?;
    jobferry(fleet, "uncordon east")
}

async fn preempt(fleet: &Fleet) -> Result<()> {
    let (manager, [east, west]) = (&fleet.manager, &fleet.workers[..]) else {
        bail!("it takes two workers")
    };
    show(manager, "delete job long --cascade=foreground").await?;
    let sharing = r#"{"spec":{"sharing":{"preempt":true,"minRuntime":"1s"}}}"#;
    show(manager, &format!("patch clusterpool default --type=merge -p {sharing}")).await?;
    run_half_of_long(manager, east).await?;
    jobferry(fleet, "get teams")?;
    show(manager, "apply -f config/samples/urgent.yaml").await?;
    finish_long(fleet, west).await?;
    wait(manager, "jsonpath={.status.ready}=2", "job/urgent").await?;
    show(manager, "delete job urgent --cascade=foreground").await
}

async fn run_half_of_long(manager: &Cluster, worker: &Cluster) -> Result<()> {
    show(manager, "apply -f config/samples/long.yaml").await?;
    finish_two_pods(worker).await?;
    wait(manager, "jsonpath={.status.completedIndexes}=0,1", "job/long").await?;
    wait(manager, "jsonpath={.status.ready}=2", "job/long").await
}

async fn finish_long(fleet: &Fleet, worker: &Cluster) -> Result<()> {
    finish_two_pods(worker).await?;
    wait(&fleet.manager, "condition=Complete", "job/long").await?;
    println!("\nThe Job has moved, and has run only the indexes that were left:");
    show(worker, "get pods -l job-name=long").await?;
    ensure!(
        worker.admin()?.list("v1/pods", "job-name=long").await?.len() == 2,
        "the progress did not move"
    );
    jobferry(fleet, "explain job/long")
}

/// Each worker holds 20 of its pods.
async fn sweep(fleet: &Fleet) -> Result<()> {
    let (manager, api) = (&fleet.manager, fleet.manager.admin()?);
    show(manager, "apply -f config/samples/sweep.yaml").await?;
    eventually("the first pods to succeed", async || {
        let job = api.get("batch/v1/jobs", "sweep").await.ok()??;
        (job["status"]["succeeded"].as_u64() >= Some(40)).then_some(())
    })
    .await?;
    jobferry(fleet, "get clusters")?;
    jobferry(fleet, "drain east")?;
    wait(manager, "condition=Complete", "job/sweep").await?;
    show(manager, "get job sweep").await?;

    let (mut indexes, mut by_worker) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    for worker in &fleet.workers {
        let pods = worker.admin()?.list("v1/pods", "job-name=sweep").await?;
        for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Succeeded") {
            let index =
                text(&pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"]);
            ensure!(indexes.insert(index.to_owned()), "the index {index} has completed twice");
            *by_worker.entry(&worker.name).or_default() += 1;
        }
    }
    ensure!(indexes.len() == 200 && by_worker.len() == 2, "the sweep has completed {by_worker:?}");
    let shares: Vec<_> =
        by_worker.iter().map(|(worker, count)| format!("{count} on {worker}")).collect();
    println!("\nEach index has completed once: {}.", shares.join(" and "));
    jobferry(fleet, "uncordon east")
}

/// Spares the wait for them, so that how far the Job has got does not depend on the machine's speed.
async fn finish_two_pods(worker: &Cluster) -> Result<()> {
    let api = worker.admin()?;
    let pods = eventually("two running pods", async || {
        let mut pods = api.list("v1/pods", "job-name=long").await.ok()?;
        pods.retain(|pod| pod["status"]["phase"] == "Running");
        (pods.len() == 2).then_some(pods)
    });
    for pod in pods.await? {
        exit_pod(&api, &pod, 0).await?;
    }
    Ok(())
}

fn jobferry(fleet: &Fleet, command: &str) -> Result<()> {
    println!("\nmanager$ jobferry {command}");
    let status = Command::new(binary()?)
        .args(command.split(' '))
        .env("KUBECONFIG", kubeconfigs(fleet)?)
        .status()?;
    ensure!(status.success(), "jobferry {command} failed");
    Ok(())
}

fn kubeconfigs(fleet: &Fleet) -> Result<OsString> {
    Ok(std::env::join_paths(fleet.clusters().map(|cluster| &cluster.kubeconfig))?)
}

async fn show(cluster: &Cluster, command: &str) -> Result<()> {
    println!("\n{}$ kubectl {command}", cluster.name);
    print!("{}", kubectl(cluster, command).await?);
    Ok(())
}

async fn wait(cluster: &Cluster, condition: &str, objects: &str) -> Result<()> {
    kubectl(cluster, &format!("wait --timeout=5m --for={condition} {objects}")).await.map(drop)
}

async fn kubectl(cluster: &Cluster, command: &str) -> Result<String> {
    cluster.kubectl(&command.split(' ').collect::<Vec<_>>()).await
}

async fn invite(fleet: &Fleet) -> Result<Ui> {
    let mut command = Command::new(binary()?);
    command.args(["ui", "--no-browser"]).env("KUBECONFIG", kubeconfigs(fleet)?);
    let ui = Ui::start(command).await?;
    println!("\nThe fleet stays up until Ctrl-C. Its contexts are manager, east and west.\n");
    println!("  export KUBECONFIG={}", kubeconfigs(fleet)?.display());
    println!("  alias kubectl={} jobferry={}", fleet.manager.kubectl_path().display(), binary()?);
    println!("\nIts web page is at\n\n  {}", ui.url);
    Ok(ui)
}
