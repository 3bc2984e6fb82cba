//! `Fenced` failover. A copy's `activeDeadlineSeconds` is a lease that the controller keeps
//! extending. Cut off, the worker's own Job controller stops the pods.
//!
//! The deadline counts from the copy's start, on the worker's clock, which is never compared with
//! ours. We know only that the start came after the attempt's record and before we saw it.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{Attempt, FailoverMode, Lease, Outcome};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use super::{Change, Decision, run::Stay};
use crate::{
    Confirm, Copy, Origin, Purpose, Request, Snapshot,
    copy::State,
    json,
    kueue::QUEUE_LABEL,
    status::deadline,
    time::{after, plus},
};

/// Times are whole seconds, and a renewal that lands during the kill would disguise it.
const STOP_RENEWING_BEFORE: i64 = 2;
/// For the worker's Job controller and kubelets to act, and for two controllers' clocks to differ.
const MARGIN: Duration = Duration::from_secs(5);
const DEFAULT_GRACE_SECONDS: i64 = 30;

/// Kueue could restart a copy, and with it the deadline.
pub(crate) fn applies(attempt: &Attempt, copy: &Copy) -> bool {
    attempt.failover.as_ref().is_some_and(|terms| terms.mode == FailoverMode::Fenced)
        && copy.kind.is_job()
        && copy.was_released()
        && json::label(&copy.object, QUEUE_LABEL).is_none()
}

/// Each extension is recorded before it is sent, so the Dispatch always has the largest.
pub(super) fn renew(stay: &Stay) -> Decision {
    let Stay { snapshot, origin, attempt, copy, .. } = *stay;
    let terms = attempt.failover.as_ref().filter(|_| applies(attempt, copy));
    let (Some(terms), Some(start)) = (terms, deadline::start_time(copy.status())) else {
        return disarm(attempt);
    };
    let length = terms.after.length();
    let planned = snapshot.pool_spec().and_then(|pool| pool.failover.extend_leases_until.as_ref());
    let seconds_until =
        |time: Timestamp| time.duration_since(attempt.placed_at.0).as_secs().saturating_add(1);
    let wanted = seconds_until(
        after(snapshot.now, length).max(planned.map_or(Timestamp::MIN, |until| until.0)),
    );

    let observed = Lease {
        seconds: wanted,
        start_time: Time(start),
        observed_at: Time(snapshot.now),
        armed: false,
        grace_seconds: None,
    };
    let mut lease = match attempt.lease.clone() {
        Some(lease) if lease.start_time == observed.start_time => lease,
        Some(Lease { seconds, grace_seconds, .. }) => Lease { seconds, grace_seconds, ..observed },
        None => observed,
    };
    let period = i64::try_from(length.as_secs() / 4).unwrap_or(i64::MAX).max(1);
    if wanted >= lease.seconds.saturating_add(period) {
        lease.seconds = wanted;
    }
    let (own, current) = (deadline::left(snapshot, origin), deadline::of(copy));
    // A webhook may have changed the copy, or its pods. So only a pod tells how long one lasts.
    let of_pods =
        snapshot.pods_of(copy).map(|pod| pod.grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS));
    let seen = of_pods.max().map(|longest| longest.max(grace_seconds(&copy.object.data)));
    lease.grace_seconds = lease.grace_seconds.max(seen);
    lease.armed = !copy.is_suspended()
        && lease.grace_seconds.is_some()
        && current.is_some_and(|current| current <= lease.seconds);
    if attempt.lease.as_ref() != Some(&lease) {
        return Decision { change: Some(Change::Lease(lease)), ..Decision::default() };
    }

    let due = lease.seconds.min(own.unwrap_or(i64::MAX));
    let step = (current != Some(due)).then(|| {
        let patch = vec![
            json::add("/metadata/resourceVersion", json::version(&copy.object)),
            json::add(deadline::PATH, due),
        ];
        // A later deadline than the Dispatch's may mean that our Dispatch is behind.
        let confirm =
            if current > Some(due) && current != own { Confirm::Manager } else { Confirm::No };
        copy.step(Purpose::RenewLease, Request::Patch(patch)).confirmed(confirm)
    });
    let ends = plus(attempt.placed_at.0, lease.seconds.saturating_add(period - 1));
    let renew_at = ends.checked_sub(length).ok();
    Decision { renew_at, ..Decision::doing(step).waking_at(renew_at) }
}

fn grace_seconds(job: &Value) -> i64 {
    let seconds = job["spec"]["template"]["spec"]["terminationGracePeriodSeconds"].as_i64();
    seconds.unwrap_or(DEFAULT_GRACE_SECONDS)
}

/// Someone on the worker has suspended the copy, and could resume it while we are cut off.
fn disarm(attempt: &Attempt) -> Decision {
    let armed = attempt.lease.clone().filter(|lease| lease.armed);
    Decision {
        change: armed.map(|lease| Change::Lease(Lease { armed: false, ..lease })),
        ..Decision::default()
    }
}

/// Whether the lease may have run out. Time tells, since the reason on the copy may be any.
pub(crate) fn has_lapsed(snapshot: &Snapshot, copy: &Copy) -> bool {
    if copy.state() == State::Stopped(Outcome::LeaseLapsed) {
        return true;
    }
    let attempt = snapshot
        .attempts()
        .iter()
        .find(|attempt| attempt.copy_uid == copy.uid() && attempt.lease.is_some());
    let (Some(attempt), Some(origin), Some(seconds)) =
        (attempt, &snapshot.origin, deadline::of(copy))
    else {
        return false;
    };
    let is_the_jobs_own = deadline::left(snapshot, origin).is_some_and(|own| own <= seconds);
    let safe = seconds.saturating_sub(STOP_RENEWING_BEFORE);
    // Both of these times are the worker's.
    let failed_at = copy.condition_time("FailureTarget").or(copy.condition_time("Failed"));
    let failed_in_time = failed_at
        .zip(deadline::start_time(copy.status()))
        .is_some_and(|(at, start)| at < plus(start, safe));
    !is_the_jobs_own && !failed_in_time && snapshot.now >= plus(attempt.placed_at.0, safe)
}

/// When the copy's pods must have ended, whatever became of the renewals. `None` without a fence.
pub(super) fn fenced_at(origin: &Origin, attempt: &Attempt) -> Option<Timestamp> {
    let lease = attempt.lease.as_ref().filter(|lease| lease.armed)?;
    // An earlier release recorded no grace period.
    let grace = lease.grace_seconds.unwrap_or_else(|| grace_seconds(&origin.object.data));
    Some(after(plus(lease.observed_at.0, lease.seconds.saturating_add(grace)), MARGIN))
}
