//! Ending an attempt early: stop the copy, wait for its pods, store its progress. Closing the
//! attempt leaves the copy unrecorded, so clean-up deletes it.

use jobferry_api::{Attempt, Outcome, Progress, Reason};

use super::{Change, Decision, launch, run::Stay};
use crate::{
    Confirm, Copy, Origin, Snapshot, Worker,
    copy::State,
    json,
    report::Report,
    status::{job, progress},
};

pub(super) fn proceed(stay: &Stay, cause: Outcome) -> Decision {
    let Stay { snapshot, origin, copy, .. } = *stay;
    let steps = Vec::from_iter(stay.gate.stop(State::Stopped(cause), Vec::new()));
    if !steps.is_empty() || !has_stopped(snapshot, copy) {
        return Decision { steps, ..Decision::saying(stopping(&copy.worker, cause)) };
    }
    close(snapshot, origin, &copy.worker, Some(copy), cause)
}

/// Stops the copy because an earlier one has succeeded. The attempt stays open until the origin has
/// that result. If the result is lost first, this ends as any other withdrawal.
pub(super) fn make_way(stay: &Stay) -> Decision {
    let steps = Vec::from_iter(stay.gate.stop(State::Stopped(Outcome::Contested), Vec::new()));
    Decision { steps, ..Decision::saying(stopping(&stay.copy.worker, Outcome::Superseded)) }
}

/// Whether the open attempt's copy is within reach, and could still start a pod.
pub(crate) fn is_awaited(snapshot: &Snapshot) -> bool {
    let is_within_reach = |attempt: &&Attempt| {
        snapshot.worker_of(attempt).is_some_and(|worker| worker.link.is_ready())
    };
    let copy = snapshot.open_attempt().filter(is_within_reach).and_then(|a| snapshot.copy_of(a));
    copy.is_some_and(|copy| {
        let is_withdrawn = matches!(copy.state(), State::Stopped(_)) && has_stopped(snapshot, copy);
        copy.result(snapshot).is_none() && !is_withdrawn
    })
}

fn has_stopped(snapshot: &Snapshot, copy: &Copy) -> bool {
    (copy.is_shut() || copy.ending().is_some())
        && !snapshot.has_live_pods(&copy.worker)
        && (!copy.kind.is_job() || has_settled(snapshot, copy))
}

pub(super) fn stopping(worker: &str, cause: Outcome) -> Report {
    let why = match cause {
        Outcome::Suspended => "it was suspended",
        Outcome::StartTimeout => "it has not started in time",
        Outcome::Drained => "the worker is draining",
        Outcome::LeaseLapsed => "its lease was not renewed in time",
        Outcome::Contested => "something else runs it",
        Outcome::Superseded => "an earlier copy has succeeded",
        _ => "it was edited",
    };
    Report::new(Reason::Withdrawing, format!("Stopping the job's pods on {worker}, because {why}."))
}

/// Someone else has deleted the copy, or the cache has not seen it yet. A live read tells which.
pub(super) fn after_deletion(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    deleting: Option<&Copy>,
    last_seen: Option<&Copy>,
) -> Decision {
    if deleting.is_some() || snapshot.has_live_pods(&worker.name) {
        // Pods without a copy may only mean that one watch is ahead of the other.
        let report = launch::awaiting_cleanup(&worker.name).once_it_lasts();
        return Decision { confirm: Confirm::ManagerAndWorker, ..Decision::saying(report) };
    }
    close(snapshot, origin, &worker.name, last_seen, Outcome::CopyDeleted)
}

/// Whether the worker's Job controller has stopped the copy and counted all its pods. One that has
/// announced its ending is about to deliver a result instead.
fn has_settled(snapshot: &Snapshot, copy: &Copy) -> bool {
    let status = copy.status();
    let untouched = status["startTime"].is_null() && json::items(&status["conditions"]).is_empty();
    let is_quiet = (untouched || json::condition(status, "Suspended").is_some())
        && job::count(status, "active") + job::count(status, "terminating") == 0
        && !job::has_uncounted_pods(status)
        && !snapshot.pods.iter().any(|pod| pod.worker == copy.worker && pod.is_uncounted);
    copy.ending().is_some() || (is_quiet && job::announced(status).is_none())
}

pub(super) fn close(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &str,
    copy: Option<&Copy>,
    outcome: Outcome,
) -> Decision {
    let progress = Some(progress::total(snapshot, origin, copy))
        .filter(|p| origin.kind.is_job() && *p != Progress::default());
    let report =
        if origin.is_suspended() { launch::suspended() } else { launch::awaiting_cleanup(worker) };
    let change = Change::Close { outcome, progress };
    Decision {
        change: Some(change),
        confirm: Confirm::ManagerAndWorker,
        ..Decision::saying(report)
    }
}
