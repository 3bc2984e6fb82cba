//! The same Jobs through each system.

use std::time::Duration;

use anyhow::Result;
use jobferry_testbed::real_kueue;
use serde_json::{Value, json};

use crate::{
    ARGS, chart,
    driver::NAMESPACES,
    median, millis,
    rig::{JOBFERRY, Rig, Setup, System},
};

pub(crate) const BURST: usize = 200;
pub(crate) const BURSTS: usize = 3;
const PROBES: usize = 21;

pub(crate) const MEASURES: [&str; 7] = [
    "Submit to runnable on a worker (ms)",
    "Finish on the worker to Complete (ms)",
    "Whole lives per second, in a burst",
    "Writes by the controllers, per Job",
    "Reads by the controllers, per Job",
    "Controller CPU per Job (ms)",
    "Peak memory in the manager (MiB)",
];

pub(crate) struct Figures {
    pub name: &'static str,
    pub values: [f64; MEASURES.len()],
}

pub(crate) fn run() -> Result<()> {
    let mut systems = vec![("floor", System::Floor), ("jobferry", System::Jobferry)];
    if real_kueue::binary().is_some() {
        systems.push(("MultiKueue", System::MultiKueue));
    } else {
        println!("MultiKueue is SKIPPED: KUEUE_BINARY is not set.");
    }
    let measured = systems.into_iter().map(|(name, system)| {
        Ok(Figures { name, values: Setup { system, ..JOBFERRY }.measure(measure)? })
    });
    let all = measured.collect::<Result<Vec<_>>>()?;

    let line = |first: &str, cell: &dyn Fn(&Figures) -> String| {
        println!("| {first} | {} |", all.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    line("", &|figures| figures.name.into());
    line("---", &|_| "---".into());
    for (row, measure) in MEASURES.iter().enumerate() {
        line(measure, &|figures| format!("{:.1}", figures.values[row]));
    }
    Ok(std::fs::write(&ARGS[1], chart::draw(&all))?)
}

async fn measure(rig: &mut Rig<'_>) -> Result<[f64; MEASURES.len()]> {
    let (to_runnable, to_complete) = idle_latency(rig, &json!({})).await?;
    let (before, cpu_before) = (rig.settle().await?, rig.footprint()?.cpu);
    let rate = throughput(rig).await?;
    let (after, footprint, jobs) = (rig.settle().await?, rig.footprint()?, (BURST * BURSTS) as f64);
    Ok([
        to_runnable,
        to_complete,
        rate,
        (after.writes - before.writes) as f64 / jobs,
        (after.reads - before.reads) as f64 / jobs,
        millis(footprint.cpu - cpu_before) / jobs,
        footprint.peak_kib as f64 / 1024.0,
    ])
}

/// The medians, in milliseconds.
pub(crate) async fn idle_latency(rig: &Rig<'_>, patch: &Value) -> Result<(f64, f64)> {
    let mut times = Vec::new();
    for _ in 0..PROBES {
        times.push(rig.driver.probe(NAMESPACES[0], patch).await?);
        // The last Job's clean-up must not be part of the next one's time.
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok((
        millis(median(times.iter().map(|time| time.0))),
        millis(median(times.iter().map(|time| time.1))),
    ))
}

/// The median of a few bursts, in whole lives per second.
pub(crate) async fn throughput(rig: &Rig<'_>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..BURSTS {
        times.push(rig.driver.burst(BURST).await?);
        rig.settle().await?;
    }
    Ok(BURST as f64 / median(times).as_secs_f64())
}
