//! Someone has deleted the Dispatch of a job that is not over. What it recorded is found again,
//! from its last state or from the copy, before any new attempt begins.

use jobferry_api::{Attempt, DispatchStatus, FailoverMode, FailoverTerms, Lease, Reason, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Change, Decision, launch, pin};
use crate::{
    Confirm, Copy, Origin, OriginState, Snapshot, Worker,
    report::Report,
    status::{deadline, job},
};

/// For an unfinished origin with no open attempt. `None` if the record is whole.
pub(crate) fn decision(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
) -> Option<Decision> {
    let change = match (&memory.deleted_record, unrecorded(snapshot)) {
        (Some(record), _) if snapshot.attempts().is_empty() => Change::Restore(disarmed(record)),
        (_, Some((copy, worker))) => {
            let remark = " Its copy was there already, and its record was lost.".into();
            Change::Open(attempt_of(snapshot, origin, worker, copy).into(), remark)
        }
        _ => return doubt(snapshot, origin).map(Decision::saying),
    };
    Some(Decision { change: Some(change), confirm: Confirm::Manager, ..Decision::default() })
}

/// Whether `copy` has been released for a later attempt than any on record.
pub(crate) fn is_unrecorded(snapshot: &Snapshot, copy: &Copy) -> bool {
    copy.was_released() && copy.attempt_number() >= Some(snapshot.next_attempt_number())
}

fn unrecorded(snapshot: &Snapshot) -> Option<(&Copy, &Worker)> {
    let copies = snapshot.copies.iter().filter(|copy| is_unrecorded(snapshot, copy));
    let copy = copies.max_by_key(|copy| copy.attempt_number())?;
    Some((copy, snapshot.worker_named(&copy.worker)?))
}

/// The lease may have been extended after the state that we saw last.
fn disarmed(record: &DispatchStatus) -> Box<DispatchStatus> {
    let mut record = Box::new(record.clone());
    record.attempts.iter_mut().flat_map(|a| &mut a.lease).for_each(|lease| lease.armed = false);
    record
}

fn attempt_of(snapshot: &Snapshot, origin: &Origin, worker: &Worker, copy: &Copy) -> Attempt {
    let number = copy.attempt_number().unwrap_or(1);
    let attempt =
        Attempt { number, failover: None, ..launch::attempt(snapshot, origin, worker, copy) };
    let pool = snapshot.pool_spec().map(|pool| pool.failover.clone()).unwrap_or_default();
    let is_leased = origin.kind.is_job()
        && (pool.mode != FailoverMode::Never || origin.spec()["activeDeadlineSeconds"].is_null());
    let Some((seconds, start)) =
        deadline::of(copy).zip(deadline::start_time(copy.status())).filter(|_| is_leased)
    else {
        return attempt;
    };
    // A lease counts from a time that is certainly before the copy's start, by our own clock.
    let (start_time, observed_at) = (Time(start), Time(snapshot.now));
    Attempt {
        placed_at: origin.object.metadata.creation_timestamp.clone().unwrap_or(attempt.placed_at),
        failover: Some(FailoverTerms { mode: FailoverMode::Fenced, after: pool.after }),
        lease: Some(Lease { seconds, start_time, observed_at, armed: false, grace_seconds: None }),
        ..attempt
    }
}

/// The status shows that the job has run, and nothing says where.
fn doubt(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    if !snapshot.attempts().is_empty() {
        return None;
    }
    let (status, was_told) = (origin.status(), snapshot.record().map(|record| &*record.reason));
    let counts = |fields: [&str; 2]| fields.iter().any(|field| job::count(status, field) > 0);
    // Suspension clears the startTime, so the Dispatch has to remember.
    let may_run = was_told == Some(Reason::WorkerUnavailable.as_str())
        || match origin.kind.is_job() {
            true => status["startTime"].is_string() || counts(["active", "terminating"]),
            false => status.as_object().is_some_and(|status| !status.is_empty()),
        };
    let has_run = may_run || counts(["succeeded", "failed"]);
    if !has_run || origin.local_operator.is_some() {
        return None;
    }
    let target = origin.target();
    let is_unseen = |worker: &&Worker| {
        let may_have_it = worker.cluster_uid.is_some() && !worker.spec.abandoned;
        let is_looked_for = worker.kinds.contains_key(&target.resource);
        may_have_it && !(worker.link.is_ready() && is_looked_for)
    };
    if let Some(Worker { name, .. }) = snapshot.workers.iter().find(is_unseen).filter(|_| may_run) {
        let message = format!(
            "The job's status shows that it has run, and its Dispatch was deleted. Waiting for {name}, where it may still be running. Mark the worker abandoned if nothing runs there any more."
        );
        return Some(Report::new(Reason::WorkerUnavailable, message));
    }
    let message = format!(
        "The job has run with a PersistentVolumeClaim, and its Dispatch, which said where, was deleted. Choose that worker with the annotation {}, and annotate the job {}=true.",
        keys::CLUSTER_SELECTOR,
        keys::PORTABLE
    );
    pin::uses_data(snapshot, origin).then(|| Report::new(Reason::PinnedByData, message))
}
