//! What more Jobs, more workers, distance and a greedy tenant do to jobferry's speed.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    compare::{BURST, BURSTS, idle_latency, medians},
    load::{self, Load},
    median, millis,
    rig::{JOBFERRY, Rig, Setup},
    size,
};

/// A worker's distance does not change at once, and the controller learns it from its last probes.
const FOR_PROBES: Duration = Duration::from_secs(21);

pub(crate) fn tenfold() -> Result<()> {
    JOBFERRY.measure(async |rig| {
        let few = BURST as f64 / throughput(rig).await?;
        let many = rig.driver.burst(10 * BURST).await?.as_secs_f64();
        println!(
            "{BURST} Jobs take {few:.1} s, and {} take {many:.1} s: {:.1} times as long",
            10 * BURST,
            many / few
        );
        Ok(())
    })
}

pub(crate) fn distance() -> Result<()> {
    // From one namespace, since each has turns of its own.
    Setup { has_links: true, load: Load::Small, ..JOBFERRY }.measure(async |rig| {
        let mut rates = Vec::new();
        // Near comes before and after, so that a drift of the machine is no effect of the delay.
        for each_way in [0, 50, 0] {
            rig.links.iter().for_each(|link| _ = link.delay.send(Some(Duration::from_millis(each_way))));
            tokio::time::sleep(FOR_PROBES).await;
            rates.push(throughput(rig).await?);
        }
        println!("lives per second near, with round trips of 100 ms to the workers, and near again: {rates:.1?}");

        let on = |worker| json!({ "metadata": { "annotations": { "jobferry.dev/cluster-selector": format!("region=worker-{worker}") } } });
        let before = few_probes(rig, &on(0)).await?;
        rig.links[1].delay.send(None)?;
        rig.driver.submit_many(100, &on(1)).await?;
        // These are over before the worker is given up, so its calls hang throughout.
        let during = few_probes(rig, &on(0)).await?;
        println!("ms to runnable, and to Complete: {before:.1?} before, {during:.1?} while 100 Jobs wait on a hung worker");
        Ok(())
    })
}

/// The median of a few bursts, in whole lives per second.
async fn throughput(rig: &Rig<'_>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..BURSTS {
        times.push(rig.driver.burst(BURST).await?);
        rig.settle().await?;
    }
    Ok(BURST as f64 / median(times).as_secs_f64())
}

/// The medians of both latencies, in milliseconds.
async fn few_probes(rig: &Rig<'_>, patch: &Value) -> Result<(f64, f64)> {
    let mut times = Vec::new();
    for _ in 0..21 {
        times.push(rig.driver.probe(patch).await?);
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
    Ok(medians(&times))
}

pub(crate) fn fairness() -> Result<()> {
    let jobs = size("BURST_JOBS", 5000)?;
    JOBFERRY.measure(async |rig| {
        let [plain, neighbour] = [0, 1].map(|it| json!({ "metadata": { "namespace": load::namespace(it) } }));
        let (driver, unmanaged) = (&rig.driver, json!({ "spec": { "managedBy": null } }));
        let running = driver.submit_many(200, &plain).await?;
        for job in &running {
            driver.begin(job).await?;
            job.active().await?;
        }

        let mut times = [const { Vec::new() }; 4];
        let burst = async {
            let all = driver.submit_many(jobs, &plain).await?;
            try_join_all(all.iter().map(|job| job.runnable())).await
        };
        let probe = async {
            for own in &running {
                let (to_runnable, to_complete) = driver.probe(&neighbour).await?;
                let one_write = driver.submit(&unmanaged).await?.at.elapsed();
                let measured = [to_runnable, to_complete, driver.finish(own).await?, one_write];
                times.iter_mut().zip(measured).for_each(|(times, time)| times.push(millis(time)));
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            std::future::pending::<Result<()>>().await
        };
        tokio::select! {
            done = burst => drop(done?),
            failed = probe => failed?,
        }
        let probes = ["another tenant's Job to be runnable", "its result", "a result of the bursting tenant's own", "one write to the manager, without jobferry"];
        for (what, times) in probes.iter().zip(times) {
            let (count, longest) = (times.len(), times.iter().copied().fold(0.0, f64::max));
            println!("during a burst of {jobs}, {what}: median {:.0} ms, longest {longest:.0} ms, of {count}", median(times));
        }
        Ok(())
    })
}

pub(crate) fn many_workers() -> Result<()> {
    let workers = size("WORKERS", 40)?;
    Setup { workers, ..JOBFERRY }.measure(async |rig| {
        let (latency, cpu_before) = (idle_latency(rig, &json!({})).await?[0], rig.footprint()?.cpu);
        let rate = throughput(rig).await?;
        let footprint = rig.footprint()?;
        println!(
            "{workers} workers: {latency:.1?} ms to runnable and to Complete, {rate:.1} lives per second, {:.1} ms of CPU per Job, {} MiB",
            millis(footprint.cpu - cpu_before) / (BURST * BURSTS) as f64,
            footprint.peak_kib / 1024
        );
        Ok(())
    })
}
