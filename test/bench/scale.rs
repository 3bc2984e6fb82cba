//! What many objects cost in memory, and at a restart.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use jobferry_testbed::{Api, eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    load::{self, small_pod},
    millis,
    rig::{JOBFERRY, Rig, Setup},
    size,
};

const OTHERS: usize = 5000;

pub(crate) fn other_peoples_objects() -> Result<()> {
    JOBFERRY.measure(async |rig| {
        let report = async |what: &str, add: &mut (dyn Future<Output = Result<()>> + Unpin)| {
            let before = rig.footprint()?;
            add.await?;
            rig.settle().await?;
            let after = rig.footprint()?;
            let (bytes, cpu) = (
                after.resident_kib.saturating_sub(before.resident_kib) * 1024,
                millis(after.cpu - before.cpu),
            );
            println!(
                "{OTHERS} {what}: {} bytes and {:.2} ms of CPU each",
                bytes / OTHERS as u64,
                cpu / OTHERS as f64
            );
            anyhow::Ok(())
        };
        let (unmanaged, worker) = (
            json!({ "spec": { "managedBy": null } }),
            rig.driver.workers[0].within(&load::namespace(0)),
        );
        let jobs = async { rig.driver.submit_many(OTHERS, &unmanaged).await.map(drop) };
        report("Jobs that are not ours", &mut Box::pin(jobs)).await?;
        let pods = each(0..OTHERS, async |number| {
            Ok(worker.create(pod(&format!("other-{number}"))).await.map(drop)?)
        });
        report("other pods on a worker", &mut Box::pin(pods)).await
    })
}

pub(crate) fn live_jobs() -> Result<()> {
    let jobs = size("LIVE_JOBS", 20_000)?;
    JOBFERRY.measure(async |rig| {
        fill(rig, jobs).await?;
        let before = rig.settle().await?;
        println!(
            "{jobs} running Jobs, each with a pod: at most {} MiB",
            rig.footprint()?.peak_kib / 1024
        );

        rig.controller = None;
        rig.controller = Some(rig.start_controller().await?);
        let writes = rig.settle().await?.writes - before.writes;
        println!("a restart: {writes} writes, at most {} MiB", rig.footprint()?.peak_kib / 1024);

        rig.controller = None;
        let listing = time_to_list(rig).await?;
        let (job, began) = (rig.driver.submit(&json!({})).await?, Instant::now());
        let (_controller, (runnable, _)) =
            futures::try_join!(rig.start_controller(), job.runnable())?;
        println!(
            "a new Job can run {:.1?} after the start; listing takes {listing:.1?}",
            runnable - began
        );
        Ok(())
    })
}

/// It is measured over one round of the worker's watches, once they have slowed down.
pub(crate) fn idle_traffic() -> Result<()> {
    Setup { workers: 1, has_links: true, ..JOBFERRY }.measure(async |rig| {
        tokio::time::sleep(Duration::from_secs(150)).await;
        let (before, span) = (rig.links[0].bytes(), Duration::from_mins(10));
        tokio::time::sleep(span).await;
        let per_day = (rig.links[0].bytes() - before) as f64 / span.as_secs_f64() * 86_400.0;
        println!("to and from an idle worker: {:.1} MB a day", per_day / 1e6);
        Ok(())
    })
}

/// Ends when every Dispatch lists its pod, which is the last write that a running Job needs.
async fn fill(rig: &Rig<'_>, jobs: usize) -> Result<()> {
    let (driver, plain) = (&rig.driver, json!({}));
    let submitted = futures::stream::iter(0..jobs).map(async |_| {
        let job = driver.submit(&plain).await?;
        driver.begin(&job).await?;
        job.active().await.map(|()| job.name)
    });
    let names: Vec<_> = submitted.buffer_unordered(32).try_collect().await?;
    ensure!(!names.is_empty(), "LIVE_JOBS must not be 0");
    // Those writes yield to all others, so most of them are still to come.
    let began = Instant::now();
    rig.settle().await?;
    println!("the Dispatches catch up {:.0?} after the last Job is active", began.elapsed());
    let manager = rig.fleet.manager.admin()?;
    let last = format!(
        "/apis/jobferry.dev/v1alpha1/dispatches?fieldSelector=spec.origin.name%3D{}",
        names[names.len() - 1]
    );
    eventually("the last pod to be listed", async || {
        manager.text(&last).await.ok()?.contains("podTotals").then_some(())
    })
    .await
}

/// The Jobs, Dispatches, copies and pods, one kind after another in pages of 500, as kubectl would.
async fn time_to_list(rig: &Rig<'_>) -> Result<Duration> {
    let (began, manager) = (Instant::now(), rig.fleet.manager.admin()?);
    for path in ["/apis/batch/v1/jobs", "/apis/jobferry.dev/v1alpha1/dispatches"] {
        list(&manager, path).await?;
    }
    for worker in &rig.driver.workers {
        list(worker, "/apis/batch/v1/jobs").await?;
        list(worker, "/api/v1/pods").await?;
    }
    Ok(began.elapsed())
}

async fn list(api: &Api, path: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Page {
        metadata: Value,
    }
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page: Page =
            serde_json::from_str(&api.text(&format!("{path}?limit=500&continue={token}")).await?)?;
        next = page.metadata["continue"].as_str().filter(|token| !token.is_empty()).map(Into::into);
    }
    Ok(())
}

fn pod(name: &str) -> Value {
    let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": small_pod() });
    pod["spec"]["nodeName"] = "node".into();
    pod
}

pub(crate) async fn each(
    numbers: std::ops::Range<usize>,
    action: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    futures::stream::iter(numbers)
        .map(|number| action(number))
        .buffer_unordered(8)
        .try_collect()
        .await
}
