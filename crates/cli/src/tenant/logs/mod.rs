//! `logs`: the log of one slot or of many, through the controller.

mod cursor;
pub(crate) mod follow;
mod lines;
mod many;
mod source;

use anyhow::Result;
use jiff::Timestamp;
use jobferry_api::{Duration, view::LogQuery};
use source::Source;

use super::{job_pods::JobPods, job_ref::JobRef, slot::Slot};
use crate::{
    cluster::Access,
    failure::{self, Exit},
};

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
    /// Every slot, with its pod's name before each line
    #[arg(long)]
    all: bool,
    /// Every pod that has failed or keeps crashing, with its name before each line
    #[arg(long, conflicts_with_all = ["all", "follow"])]
    failed: bool,
    /// Begin with this many of the last lines, or with -1 all of them
    #[arg(long, value_name = "LINES", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: i64,
    /// Only lines that are younger than this, such as 90s or 1h30m
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| Duration::try_from(text.to_owned()))]
    since: Option<Duration>,
    /// Put its time before each line
    #[arg(long)]
    timestamps: bool,
    /// The container's last run before this one, or else the slot's earlier pod
    #[arg(short, long, conflicts_with_all = ["follow", "all", "failed"])]
    previous: bool,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let pods = JobPods::of(access, &args.job).await?;
    let source = Source { pods, is_prefixed: args.all || args.failed };
    // As with kubectl, zero is no limit.
    let since = args.since.map(|since| since.length()).filter(|length| !length.is_zero());
    let since = since.and_then(|length| Timestamp::now().checked_sub(length).ok());
    let query = LogQuery {
        container: args.container,
        tail_lines: args.tail.try_into().ok(),
        since_time: since.map(|time| time.max(Timestamp::UNIX_EPOCH).to_string()),
        timestamps: args.timestamps,
        ..LogQuery::default()
    };
    match (args.follow, args.all) {
        (true, true) => many::follow_all(&source, &args.slot, query).await,
        (true, false) => source.follow(args.slot, query).await,
        (false, true) => many::print_all(&source, &args.slot, &query).await,
        _ if args.failed => many::print_failed(&source, &args.slot, &query).await,
        _ => print_one(&source, args.slot, &query, args.previous).await,
    }
}

async fn print_one(
    source: &Source,
    mut slot: Slot,
    query: &LogQuery,
    previous: bool,
) -> Result<()> {
    let run = source.pods.once_started(|run| slot.is_starting(run)).await?;
    let pods = slot.pods(&run);
    let Some((latest, earlier)) = pods.split_last() else {
        return Err(Exit::NotFound.because(slot.why_no_pod(&run)));
    };
    if !previous {
        return source.print(latest, query).await;
    }
    match source.print(latest, &LogQuery { previous: true, ..query.clone() }).await {
        Err(error) if failure::status(&error).is_some_and(|status| status.code == 400) => {
            let none = || {
                Exit::NotFound.because("the container has not restarted, and the worker has no earlier pod of the slot")
            };
            source.print(earlier.last().ok_or_else(none)?, query).await
        }
        printed => printed,
    }
}
