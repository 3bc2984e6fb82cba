//! Writes again what a Dispatch has lost, from its last state or from the copy.

use jobferry_api::{Attempt, FailoverMode, FailoverTerms, Lease};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Context, decision, decision::Change, decision::Decision};
use crate::action::Confirm;
use crate::model::{Copy, Worker};
use crate::rules::LostRecord;

pub(super) fn record_again(context: &Context, lost: LostRecord) -> Decision {
    let change = match lost {
        LostRecord::Remembered(record) => {
            let mut record = Box::new(record.clone());
            // The lease may have been extended after the state that we saw last.
            record.attempts.iter_mut().flat_map(|it| &mut it.lease).for_each(|it| it.armed = false);
            Change::Restore(record)
        }
        LostRecord::FoundOn(worker, copy) => {
            Change::Reopen(attempt_of(context, worker, copy).into())
        }
        LostRecord::Unknown(cause) => return Decision::saying(cause),
    };
    Decision::recording(change).confirmed(Confirm::Manager)
}

fn attempt_of(Context { job, manager, .. }: &Context, worker: &Worker, copy: &Copy) -> Attempt {
    let number = copy.attempt_number.unwrap_or(1);
    let adopted_from = copy.former_owners();
    let attempt = Attempt { number, adopted_from, ..decision::new_attempt(job, worker, copy) };
    let pool = manager.pool_spec().map(|pool| pool.failover.clone()).unwrap_or_default();
    let is_leased = copy.kind.is_job()
        && (pool.mode != FailoverMode::Never || job.origin.spec.active_deadline_seconds.is_none());
    let deadline = copy.spec.active_deadline_seconds.zip(copy.status.start_time);
    let Some((seconds, start)) = deadline.filter(|_| is_leased) else { return attempt };
    // A lease counts from a time that is certainly before the copy's start, by our own clock.
    let (start_time, observed_at) = (Time(start), Time(job.now));
    Attempt {
        placed_at: Time(job.origin.created_at().unwrap_or(job.now)),
        failover: Some(FailoverTerms { mode: FailoverMode::Fenced, after: pool.after }),
        lease: Some(Lease { seconds, start_time, observed_at, armed: false, grace_seconds: None }),
        ..attempt
    }
}
