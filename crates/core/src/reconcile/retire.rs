//! The end of an origin: its time to live, its deletion, or its opting out.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::Dispatch;
use serde_json::json;

use super::{dispatch, snapshot::Snapshot};
use crate::action::{Confirm, Purpose, Request, Step, Target};
use crate::model::{Cause, Copy, Job, Origin, Record, Serving, Worker};
use crate::util::time;

/// Deletes a finished origin when its time is up, which its operator does not do for a job that
/// someone else manages. Otherwise, when that will be.
pub(super) fn expire(job: &Job) -> (Option<Step>, Option<Timestamp>) {
    match expiry(job.origin, job.record) {
        Some(expiry) if expiry <= job.now => {
            let request = Request::delete(&job.origin.object.metadata);
            let step = job.origin.step(Purpose::DeleteOrigin, request);
            (Some(step.confirmed(Confirm::Manager)), None)
        }
        expiry => (None, expiry),
    }
}

fn expiry(origin: &Origin, record: Record) -> Option<Timestamp> {
    let is_ours_to_delete = origin.has_ended() && !origin.kind.is_job();
    let ttl = origin.spec.ttl_seconds_after_finished.filter(|_| is_ours_to_delete)?;
    let ended = match record.last() {
        Some(attempt) => attempt.ended_at.as_ref()?.0,
        None => origin.status.conditions.0.iter().filter_map(|c| c.last_transition_time).max()?,
    };
    Some(time::after(ended, Duration::from_secs(ttl)))
}

/// A kubelet removes a deleted pod once its containers have stopped. A namesake may follow at once,
/// so the copy must be gone too.
pub(super) fn finish_deletion(&Job { origin, fleet, .. }: &Job) -> Option<Step> {
    let is_leaving = |copy: &Copy| copy.is_deleting() || copy.ending().is_none();
    let is_due = origin.has_ended()
        && origin.deletion_grace().is_some()
        && !fleet.copies.iter().any(is_leaving);
    is_due.then(|| {
        let request = Request::DeletePod { uid: origin.uid().into(), grace_seconds: 0 };
        origin.step(Purpose::DeleteOrigin, request)
    })
}

/// The next step for an origin that is gone or has opted out. Clean-up sees to its copy.
pub(super) fn let_go(snapshot: &Snapshot, is_terminating: bool) -> Option<Step> {
    let (dispatch, record, fleet) =
        (snapshot.dispatch.as_ref()?, snapshot.record(), snapshot.fleet());
    let leftovers = fleet.copies.len() + fleet.pods.iter().filter(|pod| pod.may_run()).count();
    let is_unseen = |attempt| !fleet.shows(attempt, &Target::origin_of(dispatch));
    let may_run = leftovers > 0 || record.open().is_some_and(is_unseen);
    if let Some(worker) = record.last().and_then(|attempt| fleet.worker_of(attempt))
        && (is_terminating && may_run && (leftovers > 0 || !worker.spec.abandoned))
    {
        let cause = Cause::AwaitingCleanup { worker: worker.name.clone(), is_brief: true };
        return dispatch::say(dispatch, &cause);
    }
    // The Dispatch is what shows the next controller that the origin was deleted.
    let open = record.open().filter(|_| record.is_original());
    let worker = open.and_then(|attempt| fleet.worker_of(attempt));
    let copy = open.and_then(|attempt| fleet.copy_of(attempt));
    if let Some(worker) = worker
        && copy.map_or_else(|| will_show_copy(worker, dispatch), |copy| !copy.is_deleting())
    {
        let cause = Cause::AwaitingCleanup { worker: worker.name.clone(), is_brief: true };
        return dispatch::say(dispatch, &cause).filter(|_| copy.is_some());
    }
    let may_miss_copy = copy.is_none() && open.is_some_and(|attempt| !is_unseen(attempt));
    let confirm = if may_miss_copy { Confirm::ManagerAndWorker } else { Confirm::Manager };
    match &snapshot.opted_out {
        // It could opt in again, so the record stays for as long as the copy may run.
        Some(_) if may_run => None,
        Some(origin) if claims_pods(origin) => {
            let request = Request::set_status(&origin.object.metadata, json!({}));
            Some(origin.step(Purpose::WriteStatus, request))
        }
        // The caches cannot tell an opted-out origin from a deleted one: ask again as leftovers go.
        _ => dispatch::discard(dispatch).map(|step| Step {
            basis: leftovers.to_string(),
            confirm,
            ..step
        }),
    }
}

/// Whether a copy that cannot be seen could appear with no sign that its worker was away.
fn will_show_copy(worker: &Worker, dispatch: &Dispatch) -> bool {
    let serving = worker.kinds.get(&Target::origin_of(dispatch).resource);
    let is_unwatched = matches!(serving, Some(Serving::Unwatchable(_)));
    worker.link.is_connecting()
        || (worker.link.is_ready() && is_unwatched && !worker.spec.abandoned)
}

/// Whether its status still tells of our copy, and nothing else will correct it.
fn claims_pods(origin: &Origin) -> bool {
    let is_unattended =
        origin.local_operator.is_none() && !origin.kind.is_job() && !origin.kind.is_pod();
    is_unattended && !origin.status.is_empty && !origin.has_ended()
}
