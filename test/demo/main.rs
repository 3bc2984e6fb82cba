//! Starts a manager and two workers, runs the sample jobs, and shows where and how they ended.
//!
//! Usage: `demo PATH_TO_JOBFERRY [--stay]`. With `--stay` it keeps running until Ctrl-C.

use anyhow::{Context, Result, bail, ensure};
use jobferry_testbed::{Cluster, Fleet, eventually, node};
use serde_json::json;

const DISPATCHES: &str = "jobferry.dev/v1alpha1/dispatches";

fn main() -> Result<()> {
    let binary = std::env::args().nth(1).context("usage: demo PATH_TO_JOBFERRY [--stay]")?;
    println!("Starting a manager and two workers: real control planes, simulated kubelets.");
    let fleet = Fleet::start(&["east", "west"])?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let controller = fleet.start_controller(&binary).await?;
        run_jobs(&fleet).await.with_context(|| controller.log())?;
        replace_a_pod(&fleet).await.with_context(|| controller.log())?;
        drain(&fleet).await.with_context(|| controller.log())?;
        if std::env::args().any(|arg| arg == "--stay") {
            invite(&fleet)?;
            tokio::signal::ctrl_c().await?;
        }
        Ok(())
    })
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
        fleet.join(worker, worker.port).await?;
    }
    show(manager, "apply --server-side -f config/samples/fleet.yaml").await?;
    wait(manager, "condition=Ready", "workercluster/east workercluster/west").await?;
    show(manager, "get workerclusters").await?;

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
    show(manager, "get dispatches -o wide").await?;
    for worker in &fleet.workers {
        show(worker, "get pods").await?;
    }
    ensure!(api.list("v1/pods", "").await?.is_empty(), "a pod was made in the manager");
    Ok(())
}

async fn replace_a_pod(fleet: &Fleet) -> Result<()> {
    let (manager, west) = (&fleet.manager, &fleet.workers[1]);
    show(manager, "apply -f config/samples/serving.yaml").await?;
    show_slots(manager, 0).await?;
    show(west, "delete pod serve-0-1").await?;
    show_slots(manager, 1).await
}

async fn show_slots(manager: &Cluster, replacements: u32) -> Result<()> {
    let api = manager.admin()?;
    let status = eventually("three ready pods", async || {
        let dispatches = api.list(DISPATCHES, "").await.ok()?;
        let status =
            dispatches.into_iter().find(|d| d["spec"]["origin"]["name"] == "serve")?["status"]
                .take();
        let totals = &status["podTotals"];
        (totals["ready"] == 3 && totals["replacements"] == replacements).then_some(status)
    })
    .await?;
    println!(
        "\nThe slots in its Dispatch:\nGROUP  INDEX  NAME        UID       PHASE    REPLACEMENTS"
    );
    for slot in status["pods"].as_array().into_iter().flatten() {
        let [group, index, name, uid, phase, count] =
            ["group", "index", "name", "uid", "phase", "replacements"]
                .map(|field| slot[field].to_string().replace('"', ""));
        println!("{group:7}{index:7}{name:12}{uid:10.8}{phase:9}{count}");
    }
    Ok(())
}

async fn drain(fleet: &Fleet) -> Result<()> {
    let (manager, [east, west]) = (&fleet.manager, &fleet.workers[..]) else {
        bail!("it takes two workers")
    };
    let set = async |spec: &str| {
        show(manager, &format!("patch workercluster east --type=merge -p {{\"spec\":{{{spec}}}}}"))
            .await
    };
    set(r#""priority":1"#).await?;
    wait(manager, "jsonpath={.status.conditions[0].observedGeneration}=2", "workercluster/east")
        .await?;
    show(manager, "apply -f config/samples/long.yaml").await?;
    wait(manager, "jsonpath={.status.completedIndexes}=0,1", "job/long").await?;
    show(east, "get pods -l job-name=long").await?;

    set(r#""draining":true"#).await?;
    wait(manager, "condition=Complete", "job/long").await?;
    println!("\nThe Job has moved, and has run only the indexes that were left:");
    show(west, "get pods -l job-name=long").await?;
    ensure!(
        west.admin()?.list("v1/pods", "job-name=long").await?.len() == 2,
        "the progress did not move"
    );
    set(r#""draining":false"#).await
}

async fn show(cluster: &Cluster, command: &str) -> Result<()> {
    println!("\n{}$ kubectl {command}", cluster.name);
    print!("{}", kubectl(cluster, command).await?);
    Ok(())
}

async fn wait(cluster: &Cluster, condition: &str, objects: &str) -> Result<()> {
    kubectl(cluster, &format!("wait --timeout=90s --for={condition} {objects}")).await.map(drop)
}

async fn kubectl(cluster: &Cluster, command: &str) -> Result<String> {
    cluster.kubectl(&command.split(' ').collect::<Vec<_>>()).await
}

fn invite(fleet: &Fleet) -> Result<()> {
    let clusters = std::iter::once(&fleet.manager).chain(&fleet.workers);
    let kubeconfigs = std::env::join_paths(clusters.map(|cluster| &cluster.kubeconfig))?;
    println!("\nThe fleet stays up until Ctrl-C. Its contexts are manager, east and west.\n");
    println!("  export KUBECONFIG={}", kubeconfigs.display());
    println!("  alias kubectl={}", fleet.manager.kubectl_path().display());
    Ok(())
}
