//! What a pod event costs in a small and in a large Indexed Job.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::MissedTickBehavior;

use crate::load::{self, Load};
use crate::rig::{JOBFERRY, Rig, Setup};
use crate::{millis, scale::each, size};

const PODS: &str = "v1/pods";
/// Of these many pods each becomes ready and unready in turn, in Jobs of any size.
const CHANGING: usize = 300;
const EVENTS: usize = 2000;
const PER_SECOND: usize = 100;

pub(crate) fn run() -> Result<()> {
    let sizes = [CHANGING, size("SWEEP_PODS", 30_000)?];
    Setup { load: Load::Small, ..JOBFERRY }.measure(async |rig| {
        let costs = [cost(rig, sizes[0]).await?, cost(rig, sizes[1]).await?];
        println!(
            "CPU per pod event with {sizes:?} pods: {costs:.2?} ms, {:.1} times",
            costs[1] / costs[0]
        );
        Ok(())
    })
}

async fn cost(rig: &Rig<'_>, pods: usize) -> Result<f64> {
    let indexed = json!({ "spec": { "completionMode": "Indexed", "completions": pods, "parallelism": pods } });
    let job = rig.driver.submit(&indexed).await?;
    let (template, worker) =
        (load::pod_of(&rig.driver.begin(&job).await?), rig.driver.worker_of(&job).await?);
    let name = |index| format!("{}-{index}", job.name);
    each(0..pods, async |index| {
        let mut pod = template.clone();
        pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"] =
            index.to_string().into();
        (pod["metadata"]["name"], pod["spec"]["nodeName"]) = (name(index).into(), "node".into());
        Ok(worker.create(pod).await.map(drop)?)
    })
    .await?;
    rig.settle().await?;

    let before = rig.footprint()?.cpu;
    let mut pace = tokio::time::interval(Duration::from_secs(1) / PER_SECOND as u32);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for event in 0..EVENTS {
        pace.tick().await;
        let mut status = load::pod_status("Running");
        if event / CHANGING % 2 == 1 {
            status["conditions"][3]["status"] = "False".into();
        }
        worker
            .patch(PODS, &format!("{}/status", name(event % CHANGING)), json!({ "status": status }))
            .await?;
        // The Job controller counts its pods once a second.
        if event % PER_SECOND == 0 {
            let status = json!({ "status": { "active": pods, "ready": event / PER_SECOND } });
            worker.patch("batch/v1/jobs", &format!("{}/status", job.name), status).await?;
        }
    }
    rig.settle().await?;
    Ok(millis(rig.footprint()?.cpu - before) / EVENTS as f64)
}
