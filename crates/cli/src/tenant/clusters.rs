//! `get clusters`.

use anyhow::{Context, Result};
use jobferry_api::view::{List, Usage, WorkerView};
use kube::core::{Selector, SelectorExt};

use crate::{
    cluster::Access,
    failure::Exit,
    output::{self, BAD, Cell, GOOD, Output, PLAIN, Table, WAITING},
};

const BAR_WIDTH: i128 = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this worker
    name: Option<String>,
    /// List every worker, whichever namespaces it is open to
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the workers with these labels
    #[arg(short = 'l', long, value_parser = jobferry_core::parse_selector)]
    selector: Option<Selector>,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let place = if args.all_namespaces {
        String::new()
    } else {
        format!(" for the namespace {}", manager.namespace)
    };
    let mut workers: List<WorkerView> = manager
        .views("workerviews", args.all_namespaces)
        .await
        .context("cannot list the workers")?;
    workers.items.retain(|WorkerView { metadata, .. }| {
        let labels = metadata.labels.clone().unwrap_or_default();
        (args.name.is_none() || args.name == metadata.name)
            && args.selector.as_ref().is_none_or(|s| s.matches(&labels))
    });
    match (&args.name, workers.items.is_empty()) {
        (Some(name), true) => {
            return Err(Exit::NotFound.because(format!("there is no worker {name}{place}")));
        }
        (None, true) => output::progress(format!("No workers found{place}.")),
        _ => {}
    }
    args.output
        .show(&workers, |wide| Table::of(workers.items.iter().map(|worker| row(worker, wide))))
}

fn row(worker: &WorkerView, wide: bool) -> Vec<Cell> {
    let (status, style) = match (worker.ready, &worker.closed) {
        (true, None) => ("Ready".into(), GOOD),
        (true, Some(closure)) => (format!("Ready, {closure}"), WAITING),
        (false, None) => (worker.reason.clone(), BAD),
        (false, Some(closure)) => (format!("{}, {closure}", worker.reason), BAD),
    };
    let gauge = |header, is_wanted: fn(&str) -> bool, unit, suffix| {
        let all = worker.usage.iter().filter(|(name, _)| is_wanted(name)).map(|(_, usage)| *usage);
        let total = all.reduce(|a, b| Usage {
            requested: a.requested.saturating_add(b.requested),
            allocatable: a.allocatable.saturating_add(b.allocatable),
        });
        total
            .filter(|total| total.allocatable > 0)
            .map_or(Cell::new(header, ""), |total| bar(header, total, unit, suffix))
    };
    let mut row = vec![
        Cell::maybe("NAME", worker.metadata.name.as_ref()),
        Cell::new("STATUS", status).styled(style),
        Cell::maybe("VERSION", worker.version.as_ref()),
        Cell::new("JOBS", worker.jobs),
        gauge("CPU", |name| name == "cpu", 1000.0, ""),
        gauge("MEMORY", |name| name == "memory", f64::from(1 << 30), "Gi"),
        gauge("GPU", |name| name.ends_with("/gpu"), 1.0, ""),
    ];
    if wide {
        let labels: Vec<_> = worker
            .metadata
            .labels
            .iter()
            .flatten()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        row.push(Cell::new("PRIORITY", worker.priority));
        row.push(Cell::new("POOLS", worker.pools.join(",")));
        row.push(Cell::new("LABELS", labels.join(",")));
    }
    row
}

/// It is empty or full only if the worker is.
fn bar(
    header: &'static str,
    Usage { requested, allocatable }: Usage,
    unit: f64,
    suffix: &str,
) -> Cell {
    let filled = (i128::from(requested) * BAR_WIDTH / i128::from(allocatable))
        .clamp((requested > 0).into(), BAR_WIDTH);
    let bar: String = (0..BAR_WIDTH).map(|n| if n < filled { '█' } else { '░' }).collect();
    let [requested, allocatable] =
        [requested, allocatable].map(|amount| (amount as f64 / unit * 10.0).round() / 10.0);
    let style = if filled >= BAR_WIDTH - 1 { WAITING } else { PLAIN };
    Cell::new(header, format!("{bar} {requested}/{allocatable}{suffix}")).styled(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_are_as_in_the_golden_files() {
        let workers: Vec<WorkerView> =
            serde_saphyr::from_str(include_str!("../../golden/workers.yaml")).unwrap();
        for (file, wide) in [("get-clusters.txt", false), ("get-clusters-wide.txt", true)] {
            output::assert_golden(file, &Table::of(workers.iter().map(|worker| row(worker, wide))));
        }
    }
}
