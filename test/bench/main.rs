//! Measures jobferry beside the floor and MultiKueue. docs/performance.md has the method.
//!
//! Usage: `bench PATH_TO_JOBFERRY CHART.svg [PART...]`. With no part it runs them all.

#![allow(clippy::unwrap_used, reason = "a benchmark")]

mod bare;
mod ceiling;
mod chart;
mod compare;
mod driver;
mod growth;
mod link;
mod load;
mod multikueue;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../offline.rs"]
mod offline;
mod origins;
mod page;
mod rig;
mod scale;
mod sharing;
mod simulated;
mod sweep;
mod trace;

use std::{sync::LazyLock, time::Duration};

use anyhow::{Context, Result};

/// As the controller's, so that the stand-ins and the bare writes cost no more than they must.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 18] = [
    ("mixed", compare::mixed),
    ("compare", compare::small),
    ("ceiling", ceiling::run),
    ("memory", ceiling::memory),
    ("sweep", sweep::run),
    ("origins", origins::run),
    ("tenfold", growth::tenfold),
    ("distance", growth::distance),
    ("fairness", growth::fairness),
    ("others", scale::other_peoples_objects),
    ("live", scale::live_jobs),
    ("idle", scale::idle_traffic),
    ("workers", growth::many_workers),
    ("simulated", simulated::run),
    ("shares", sharing::shares),
    ("queue", sharing::long_queue),
    ("newcomer", sharing::newcomer),
    ("page", page::many_jobs),
];

/// The longest wait for anything.
const PATIENCE: Duration = Duration::from_mins(20);

static ARGS: LazyLock<Vec<String>> = LazyLock::new(|| std::env::args().skip(1).collect());

fn main() -> Result<()> {
    if let [flag, kubeconfigs @ ..] = &ARGS[..]
        && flag == bare::FLAG
    {
        return runtime()?.block_on(bare::run(kubeconfigs));
    }
    let wanted = ARGS.get(2..).context("usage: bench PATH_TO_JOBFERRY CHART.svg [PART...]")?;
    let all = PARTS.map(|(name, _)| name.to_owned());
    for name in if wanted.is_empty() { &all } else { wanted } {
        let part = PARTS.iter().find(|(known, _)| known == name);
        let (_, run) = part.with_context(|| format!("{name} is none of {}", all.join(", ")))?;
        println!("\n## {name}");
        run().with_context(|| format!("{name} failed"))?;
    }
    Ok(())
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// A size that the environment may override.
fn size(variable: &str, default: usize) -> Result<usize> {
    std::env::var(variable).map_or(Ok(default), |text| text.parse().context(variable.to_owned()))
}

fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap());
    values[values.len() / 2]
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
