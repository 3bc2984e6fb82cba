//! How it shows that the Dispatch of a job that is not over was deleted, or has lost writes.

use jobferry_api::{DispatchStatus, Reason};

use super::volumes;
use crate::model::{Cause, Copy, Job, Worker};

pub(crate) enum LostRecord<'a> {
    /// This controller saw its last state.
    Remembered(&'a DispatchStatus),
    /// A copy has been released for an attempt that is not on record.
    FoundOn(&'a Worker, &'a Copy),
    /// The status shows that the job has run, and nothing says where.
    Unknown(Cause),
}

/// For an unfinished origin with no open attempt. `None` if the record is whole.
pub(crate) fn find<'a>(job: &Job<'a>) -> Option<LostRecord<'a>> {
    let is_blank = job.record.last().is_none();
    // A Pod has no use for the record of an attempt that is over.
    let is_of_use = |it: &&DispatchStatus| {
        !job.origin.is_bound() || it.attempts.iter().any(|it| it.ended_at.is_none())
    };
    (job.deleted_record.filter(|_| is_blank).filter(is_of_use).map(LostRecord::Remembered))
        .or_else(|| found_on_worker(job))
        .or_else(|| is_blank.then(|| unexplained_status(job))?.map(LostRecord::Unknown))
}

/// For an open attempt that a restore has brought back, though another has followed it.
pub(crate) fn later_than_open<'a>(job: &Job<'a>) -> Option<LostRecord<'a>> {
    job.record.open().filter(|_| !job.origin.has_ended()).and_then(|_| found_on_worker(job))
}

fn found_on_worker<'a>(job: &Job<'a>) -> Option<LostRecord<'a>> {
    let unrecorded = job.fleet.copies.iter().filter(|copy| job.record.lacks(copy));
    let latest = unrecorded.max_by_key(|copy| copy.attempt_number)?;
    Some(LostRecord::FoundOn(job.fleet.worker_named(&latest.worker)?, latest))
}

fn unexplained_status(&Job { origin, record, fleet, .. }: &Job) -> Option<Cause> {
    let status = &origin.status;
    // Suspension clears the startTime, so the Dispatch has to remember.
    let may_run = record.reason() == Some(Reason::WorkerUnavailable)
        || match origin.kind.is_job() {
            true => status.start_time.is_some() || status.active > 0 || status.terminating > 0,
            false if origin.kind.is_pod() => origin.is_bound(),
            false => !status.is_empty,
        };
    let has_run = may_run || status.progress.succeeded > 0 || status.progress.failed > 0;
    if !has_run || origin.local_operator.is_some() {
        return None;
    }
    let is_unseen = |worker: &&Worker| {
        // A restored WorkerCluster has no status until it is reached.
        let is_known = worker.cluster_uid.is_some() || worker.link.is_connecting();
        let may_have_it = is_known && !worker.spec.abandoned;
        may_have_it && !(worker.link.is_ready() && worker.kinds.contains_key(&origin.kind.resource))
    };
    match fleet.workers.iter().find(is_unseen).filter(|_| may_run) {
        Some(worker) => Some(Cause::RecordLost { unseen_worker: worker.name.clone() }),
        None if origin.kind.is_pod() => None,
        None => volumes::needs_its_data(origin, record).then_some(Cause::DataLocationLost),
    }
}
