//! `Fenced` failover. A copy's `activeDeadlineSeconds` is a lease that the controller keeps
//! extending. Cut off, the worker's own Job controller stops the pods.
//!
//! The deadline counts from the copy's start, on the worker's clock, which is never compared with
//! ours. We know only that the start came after the attempt's record and before we saw it.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{Attempt, FailoverMode, Lease};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Context, decision::Change, decision::Decision, placed::Placed};
use crate::action::{Confirm, Purpose, Request};
use crate::model::{Copy, DEFAULT_GRACE_SECONDS, Origin, QUEUE_LABEL, deadline};
use crate::util::{json, time};

/// For the worker's Job controller and kubelets to act, and for two controllers' clocks to differ.
const MARGIN: Duration = Duration::from_secs(5);

/// Kueue could restart a copy, and with it the deadline.
pub(super) fn applies(attempt: &Attempt, copy: &Copy) -> bool {
    attempt.failover.as_ref().is_some_and(|terms| terms.mode == FailoverMode::Fenced)
        && copy.kind.is_job()
        && copy.was_released()
        && json::label(&copy.object, QUEUE_LABEL).is_none()
}

/// Each extension is recorded before it is sent, so the Dispatch always has the largest.
pub(super) fn renew(placed: &Placed) -> Decision {
    let Placed { context: Context { job, manager, .. }, attempt, copy, .. } = *placed;
    let terms = attempt.failover.as_ref().filter(|_| applies(attempt, copy));
    let (Some(terms), Some(start)) = (terms, copy.status.start_time) else {
        // Someone on the worker has suspended the copy, and could resume it while we are cut off.
        let armed = attempt.lease.clone().filter(|lease| lease.armed);
        return Decision::recording(armed.map(|it| Change::Lease(Lease { armed: false, ..it })));
    };
    let length = terms.after.length();
    let planned = manager.pool_spec().and_then(|pool| pool.failover.extend_leases_until.as_ref());
    let until = time::after(job.now, length).max(planned.map_or(Timestamp::MIN, |until| until.0));
    let wanted = until.duration_since(attempt.placed_at.0).as_secs().saturating_add(1);
    let (start_time, observed_at) = (Time(start), Time(job.now));
    let fresh =
        Lease { seconds: wanted, start_time, observed_at, armed: false, grace_seconds: None };
    let recorded = recorded(job.origin, attempt);
    let mut lease = match recorded.clone() {
        Some(lease) if lease.start_time == fresh.start_time => lease,
        Some(Lease { seconds, grace_seconds, .. }) => Lease { seconds, grace_seconds, ..fresh },
        None => fresh,
    };
    let period = i64::try_from(length.as_secs() / 4).unwrap_or(i64::MAX).max(1);
    if wanted >= lease.seconds.saturating_add(period) {
        lease.seconds = wanted;
    }
    let (own, current) =
        (deadline::left(job.origin, job.record), copy.spec.active_deadline_seconds);
    // A webhook may have changed the copy, or its pods. So only a pod tells how long one lasts.
    let of_pods =
        job.fleet.pods_of(copy).map(|pod| pod.grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS));
    let seen = of_pods.max().map(|longest| longest.max(copy.spec.grace_seconds()));
    lease.grace_seconds = lease.grace_seconds.max(seen);
    lease.armed = !copy.spec.is_suspended
        && lease.grace_seconds.is_some()
        && current.is_some_and(|current| current <= lease.seconds);
    if recorded.as_ref() != Some(&lease) {
        return Decision::recording(Change::Lease(lease));
    }

    let due = lease.seconds.min(own.unwrap_or(i64::MAX));
    let step = (current != Some(due)).then(|| {
        let patch =
            vec![json::unchanged_since(&copy.object.metadata), json::add(deadline::PATH, due)];
        // A later deadline than the Dispatch's may mean that our Dispatch is behind.
        let is_ahead = current > Some(due) && current != own;
        let confirm = if is_ahead { Confirm::Manager } else { Confirm::No };
        copy.step(Purpose::RenewLease, Request::Patch(patch)).confirmed(confirm)
    });
    let ends = time::plus(attempt.placed_at.0, lease.seconds.saturating_add(period - 1));
    let renew_at = ends.checked_sub(length).ok();
    Decision { renew_at, ..Decision::doing(step).waking_at(renew_at) }
}

/// When the copy's pods must have ended, whatever became of the renewals. `None` without a fence.
pub(super) fn fenced_at(origin: &Origin, attempt: &Attempt) -> Option<Timestamp> {
    let lease = recorded(origin, attempt).filter(|lease| lease.armed)?;
    let seconds = lease.seconds.saturating_add(lease.grace_seconds?);
    Some(time::after(time::plus(lease.observed_at.0, seconds), MARGIN))
}

/// An earlier release armed a lease without a grace period, and went by the origin's.
fn recorded(origin: &Origin, attempt: &Attempt) -> Option<Lease> {
    let lease = attempt.lease.clone()?;
    let assumed = lease.armed.then(|| origin.spec.grace_seconds());
    Some(Lease { grace_seconds: lease.grace_seconds.or(assumed), ..lease })
}
