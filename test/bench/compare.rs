//! The same Jobs through each system.

use std::time::Duration;

use anyhow::Result;
use jobferry_testbed::real_kueue;
use serde_json::{Value, json};

use crate::{
    ARGS, chart,
    load::Load,
    median, millis,
    rig::{JOBFERRY, Rig, Setup, System, released_binary},
};

pub(crate) const BURST: usize = 200;
pub(crate) const BURSTS: usize = 3;
const PROBES: usize = 31;
const STEADY_JOBS: usize = 200;

pub(crate) const MEASURES: [&str; 12] = [
    "Submit to runnable on a worker (ms)",
    "Finish on the worker to Complete (ms)",
    "Whole lives per second, in a burst",
    "Writes by the controllers, per Job",
    "Reads by the controllers, per Job",
    "Controller CPU per Job (ms)",
    "Peak memory in the manager (MiB)",
    "Submit to runnable at half that rate: median (ms)",
    "The same: 99th percentile (ms)",
    "Submit to runnable, times the floor",
    "Finish to Complete, times the floor",
    "The floor's lives per second, divided by its own",
];

pub(crate) struct Figures {
    pub name: &'static str,
    pub values: [f64; MEASURES.len()],
}

pub(crate) fn mixed() -> Result<()> {
    compare(Load::Mixed).map(drop)
}

pub(crate) fn small() -> Result<()> {
    let mut all = compare(Load::Small)?;
    all.retain(|figures| ["floor", "jobferry", "MultiKueue"].contains(&figures.name));
    Ok(std::fs::write(&ARGS[1], chart::draw(&all))?)
}

fn systems(load: Load) -> Vec<(&'static str, System)> {
    let mut systems = vec![
        ("floor", System::Floor),
        ("bare writes", System::BareWrites),
        ("jobferry", System::Jobferry),
    ];
    let mut add_if = |is_there: bool, name, system, variable| match is_there {
        true => systems.push((name, system)),
        false => println!("{name} is SKIPPED: {variable} is not set."),
    };
    add_if(released_binary().is_some(), "released", System::Released, "RELEASED_BINARY");
    match load {
        Load::Small => {
            add_if(real_kueue::binary().is_some(), "MultiKueue", System::MultiKueue, "KUEUE_BINARY")
        }
        Load::Mixed => systems.push(("everything on", System::Everything)),
    }
    let wanted = std::env::var("SYSTEMS").ok();
    systems
        .retain(|(name, _)| wanted.as_ref().is_none_or(|it| it.split(',').any(|it| it == *name)));
    systems
}

fn compare(load: Load) -> Result<Vec<Figures>> {
    let measured = systems(load).into_iter().map(|(name, system)| {
        let values = Setup { system, load, ..JOBFERRY }.measure(measure)?;
        // Each takes minutes, and a later one may fail.
        eprintln!("{name}: {values:.2?}");
        Ok(Figures { name, values })
    });
    let all = measured.collect::<Result<Vec<_>>>()?;

    let line = |first: &str, cell: &dyn Fn(&Figures) -> String| {
        println!("| {first} | {} |", all.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    line("", &|figures| figures.name.into());
    line("---", &|_| "---".into());
    for (row, measure) in MEASURES.iter().enumerate() {
        line(measure, &|figures| format!("{:.2}", figures.values[row]));
    }
    Ok(all)
}

async fn measure(rig: &mut Rig<'_>) -> Result<[f64; MEASURES.len()]> {
    let [(to_runnable, to_complete), floor] = idle_latency(rig, &json!({})).await?;
    let before = rig.settle().await?;
    let [mut own_time, mut floor_time, mut cpu] = [Duration::ZERO; 3];
    for _ in 0..BURSTS {
        let cpu_before = rig.footprint()?.cpu;
        own_time += rig.driver.burst(BURST).await?;
        rig.settle().await?;
        cpu += rig.footprint()?.cpu - cpu_before;
        floor_time += rig.driver.burst_on(System::Floor, BURST).await?;
        rig.settle().await?;
    }
    let (after, footprint, jobs) =
        (rig.requests().await?, rig.footprint()?, (BURST * BURSTS) as f64);
    let rate = jobs / own_time.as_secs_f64();
    let mut steady = rig.driver.steadily(STEADY_JOBS, rate / 2.0).await?;
    steady.sort();
    Ok([
        to_runnable,
        to_complete,
        rate,
        (after.writes - before.writes) as f64 / jobs,
        (after.reads - before.reads) as f64 / jobs,
        millis(cpu) / jobs,
        footprint.peak_kib as f64 / 1024.0,
        millis(steady[STEADY_JOBS / 2]),
        millis(steady[STEADY_JOBS * 99 / 100 - 1]),
        to_runnable / floor.0,
        to_complete / floor.1,
        own_time.div_duration_f64(floor_time),
    ])
}

/// The medians in milliseconds, and the floor's on the same servers.
pub(crate) async fn idle_latency(rig: &Rig<'_>, patch: &Value) -> Result<[(f64, f64); 2]> {
    let mut pairs = Vec::new();
    for _ in 0..PROBES {
        pairs.push(rig.driver.probe_beside_floor(patch).await?);
    }
    Ok([0, 1].map(|side| medians(&Vec::from_iter(pairs.iter().map(|pair| pair[side])))))
}

pub(crate) fn medians(times: &[(Duration, Duration)]) -> (f64, f64) {
    (millis(median(times.iter().map(|it| it.0))), millis(median(times.iter().map(|it| it.1))))
}
