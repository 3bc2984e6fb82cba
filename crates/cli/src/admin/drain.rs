//! `jobferry drain`.

use anyhow::{Context, Result, ensure};
use jobferry_api::{Duration, Remaining, WorkerCluster};

use super::worker::{Handle, Progress, Switch, duration, readiness, unseen};
use crate::{
    cluster::{Access, object_name},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The worker
    #[arg(value_parser = object_name)]
    name: String,
    /// How long to wait, or 0 for as long as it takes. The drain goes on afterwards, until uncordon
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    timeout: Duration,
}

pub(crate) async fn run(access: &Access, Args { name, timeout }: Args) -> Result<()> {
    let worker = Handle::new(&access.manager().await?, &name);
    worker.set(Switch::Drain.spec()).await?;
    worker
        .wait(&timeout, |worker| {
            let worker = worker.context("the WorkerCluster has been deleted")?;
            ensure!(worker.spec.draining, "someone has called the drain off");
            Ok(progress(worker))
        })
        .await?;
    output::result(format!("workercluster/{name} drained"))
}

/// Done when no job is left.
pub(crate) fn progress(worker: &WorkerCluster) -> Progress {
    match readiness(worker).zip(worker.status.as_ref().and_then(|status| status.remaining.as_ref()))
    {
        None => unseen(),
        Some((_, Remaining { jobs: 0, .. })) => Progress::Done,
        Some((ready, remaining)) if ready.status == "True" => Progress::Waiting(words(remaining)),
        Some((ready, remaining)) => Progress::Waiting(format!(
            "{} left, out of reach ({}). If nothing runs there any more, abandon the worker.",
            output::count(remaining.jobs, "job"),
            ready.reason
        )),
    }
}

fn words(Remaining { jobs, pinned_by_data, no_room, suspended, finishing }: &Remaining) -> String {
    let moving = jobs.saturating_sub(pinned_by_data + no_room + suspended + finishing);
    let parts = [
        (moving, "moving"),
        (*no_room, "running on until another worker has room"),
        (*pinned_by_data, "pinned by data"),
        (*suspended, "suspended in place"),
        (*finishing, "left to finish"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(jobs, _)| *jobs > 0)
        .map(|(jobs, why)| format!("{jobs} {why}"))
        .collect();
    format!("{} left: {}.", output::count(*jobs, "job"), parts.join(", "))
}
