//! The end of an origin: its time to live, its deletion, or its opting out.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::Attempt;
use serde_json::json;

use crate::{
    Confirm, Origin, OriginState, Purpose, Request, Site, Snapshot, Step, Target, Worker,
    attempt::launch, dispatch, json, time::after,
};

/// Deletes a finished origin when its time is up, which its operator does not do for a job that
/// someone else manages. Otherwise, when that will be.
pub(crate) fn expire(snapshot: &Snapshot, origin: &Origin) -> (Option<Step>, Option<Timestamp>) {
    match expiry(snapshot, origin) {
        Some(expiry) if expiry <= snapshot.now => {
            let request = Request::Delete { uid: origin.uid().into(), foreground: false };
            let step = Step::new(Purpose::DeleteOrigin, Site::Manager, origin.target(), request);
            (Some(step.confirmed(Confirm::Manager)), None)
        }
        expiry => (None, expiry),
    }
}

fn expiry(snapshot: &Snapshot, origin: &Origin) -> Option<Timestamp> {
    let path =
        origin.kind.spec.ttl_seconds_after_finished.as_ref().filter(|_| !origin.kind.is_job())?;
    let ttl = origin.ending().and(origin.object.data.pointer(path))?.as_u64()?;
    let conditions = json::items(&origin.status()["conditions"]).iter();
    let ended = match snapshot.attempts().last() {
        Some(attempt) => attempt.ended_at.as_ref()?.0,
        None => conditions.filter_map(|c| c["lastTransitionTime"].as_str()?.parse().ok()).max()?,
    };
    Some(after(ended, Duration::from_secs(ttl)))
}

/// The next step for an origin that is gone or has opted out. Clean-up sees to its copy.
pub(crate) fn let_go(snapshot: &Snapshot, memory: &OriginState) -> Option<Step> {
    let dispatch = snapshot.dispatch.as_ref()?;
    let leftovers =
        snapshot.copies.len() + snapshot.pods.iter().filter(|pod| pod.may_run()).count();
    let is_unseen = |attempt: &Attempt| {
        let worker = snapshot.worker_of(attempt);
        worker.is_none_or(|worker| !worker.shows(&Target::origin_of(dispatch)))
    };
    let may_run = leftovers > 0 || snapshot.open_attempt().is_some_and(is_unseen);
    let worker = snapshot.attempts().last().and_then(|attempt| snapshot.worker_of(attempt));
    let is_awaited = |worker: &&Worker| leftovers > 0 || !worker.spec.abandoned;
    if let Some(worker) = worker.filter(|_| memory.is_terminating && may_run).filter(is_awaited) {
        return dispatch::say(dispatch, launch::awaiting_cleanup(&worker.name).once_it_lasts());
    }
    if let Some(origin) = &snapshot.opted_out {
        // It could opt in again, so the record stays for as long as the copy may run.
        if may_run {
            return None;
        }
        let claims_pods = origin.status().as_object().is_some_and(|status| !status.is_empty());
        if claims_pods
            && origin.ending().is_none()
            && origin.local_operator.is_none()
            && !origin.kind.is_job()
        {
            let request = Request::set_status(&origin.object.metadata, json!({}));
            return Some(Step::new(Purpose::WriteStatus, Site::Manager, origin.target(), request));
        }
    }
    // The caches cannot tell an opted-out origin from a deleted one: ask again as leftovers go.
    dispatch::discard(dispatch).map(|step| Step { basis: leftovers.to_string(), ..step })
}
