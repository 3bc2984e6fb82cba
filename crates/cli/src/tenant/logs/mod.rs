//! `logs`: the log of one slot, through the controller.

mod cursor;
mod follow;
mod slot;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{AsyncBufRead, AsyncBufReadExt};
use jobferry_api::view::{JobRun, LogQuery, RunPod};
use slot::Slot;

use super::job_ref::{JobRef, LOOK_AGAIN_AFTER, run_path};
use crate::{
    cluster::{Access, Cluster, view_url},
    failure::{self, Exit},
    output,
};

/// As long as kubectl waits for a job's pod.
const WAIT_FOR_START: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job, as KIND/NAME or NAME
    job: JobRef,
    /// Go on printing, also from the pod's replacement and from the next worker
    #[arg(short, long)]
    follow: bool,
    /// The container [default: the pod's default one]
    #[arg(short, long)]
    container: Option<String>,
    #[command(flatten)]
    slot: Slot,
    /// Begin with this many of the last lines, or with -1 all of them
    #[arg(long, value_name = "LINES", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: i64,
    /// The container's last run before this one, or else the slot's earlier pod
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
}

struct Source {
    manager: Cluster,
    path: String,
}

impl Source {
    async fn run(&self) -> Result<JobRun> {
        self.manager.view(&self.path).await.context("cannot find the job's pods")
    }

    async fn open(
        &self,
        pod: &RunPod,
        query: &LogQuery,
    ) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let query = LogQuery { pod: pod.slot.uid.clone().unwrap_or_default(), ..query.clone() };
        let url = format!("{}/log?{}", view_url(&self.path), serde_urlencoded::to_string(query)?);
        let log =
            self.manager.client.request_stream(http::Request::get(url).body(Vec::new())?).await;
        Ok(Box::pin(
            log.map_err(failure::of_view)
                .with_context(|| format!("cannot read the log of {}", slot::name(pod)))?,
        ))
    }

    async fn print(&self, pod: &RunPod, query: &LogQuery) -> Result<()> {
        let mut log = self.open(pod, query).await?;
        loop {
            let chunk = log.fill_buf().await.map_err(cut_off)?;
            if chunk.is_empty() {
                return Ok(());
            }
            output::print_raw(chunk)?;
            let length = chunk.len();
            log.consume_unpin(length);
        }
    }
}

fn cut_off(error: std::io::Error) -> anyhow::Error {
    Exit::Unavailable.because(format!("the log was cut off: {error}"))
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let source = Source { path: run_path(&args.job.find(&manager).await?), manager };
    let query = LogQuery {
        container: args.container,
        tail_lines: args.tail.try_into().ok(),
        ..LogQuery::default()
    };
    let mut slot = args.slot;
    if args.follow {
        return follow::run(&source, slot, query).await;
    }

    let (mut run, deadline) = (source.run().await?, Instant::now() + WAIT_FOR_START);
    while run.starting && slot.pods(&run).is_empty() && Instant::now() < deadline {
        tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        run = source.run().await?;
    }
    let pods = slot.pods(&run);
    let Some((latest, earlier)) = pods.split_last() else {
        return Err(Exit::NotFound.because(slot.why_no_log(&run)));
    };
    if !args.previous {
        return source.print(latest, &query).await;
    }
    match source.print(latest, &LogQuery { previous: true, ..query.clone() }).await {
        Err(error) if failure::status(&error).is_some_and(|status| status.code == 400) => {
            let none = || {
                Exit::NotFound.because("the container has not restarted, and the worker has no earlier pod of the slot")
            };
            source.print(earlier.last().ok_or_else(none)?, &query).await
        }
        printed => printed,
    }
}
