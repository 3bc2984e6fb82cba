//! What happens to an attempt whose worker is not Ready.

use jiff::Timestamp;
use jobferry_api::{Attempt, FailoverMode, FailoverTerms, Outcome};

use super::{Context, decision::Decision, lease, withdraw};
use crate::action::Confirm;
use crate::model::{Cause, Failover, Job, Manager, Origin, Worker};
use crate::placement::Placement;
use crate::rules::{failover_mode, volumes};
use crate::scheduler::Scheduler;
use crate::util::time;

/// The terms of an attempt that begins now. They stay with it, whatever becomes of the pool.
pub(super) fn terms(manager: &Manager, origin: &Origin) -> Option<FailoverTerms> {
    let pool = &manager.pool_spec()?.failover;
    let mode = failover_mode::stricter(origin, pool.mode);
    (mode != FailoverMode::Never).then(|| FailoverTerms { mode, after: pool.after.clone() })
}

pub(super) fn wait_or_leave(
    context: &Context,
    scheduler: &mut Scheduler,
    attempt: &Attempt,
    worker: &Worker,
) -> Decision {
    let Context { job: job @ Job { origin, .. }, placer, .. } = context;
    let leave = || {
        let decision = withdraw::close(job, worker, None, Outcome::WorkerLost);
        Decision { confirm: Confirm::Manager, seeks_worker: true, ..decision }
    };
    let wait = |failover| {
        let (worker, readiness) = (worker.name.clone(), worker.link.readiness);
        Decision::saying(Cause::WorkerNotReady { worker, readiness, failover })
    };
    match due(context, attempt, worker) {
        _ if worker.spec.abandoned => leave(),
        _ if worker.link.is_connecting() => Decision::default(),
        Err(why_not) => wait(why_not),
        Ok(due) if due > job.now => wait(Failover::IfItLasts).waking_at(Some(due)),
        Ok(_) if origin.spec.is_suspended || origin.is_deleting() => leave(),
        Ok(_) if origin.status.announced.is_some() => leave(),
        // Until another worker has room, this one may yet return with the job still running.
        Ok(_) => match placer.choose(scheduler, |other| other.name != worker.name) {
            Placement::On(_) => leave(),
            Placement::Nowhere { retry_at, .. } => {
                wait(Failover::WhenAnotherHasRoom).waking_at(retry_at).seeking_worker(true)
            }
        },
    }
}

/// When the attempt may be given up, or why it may not.
fn due(context: &Context, attempt: &Attempt, worker: &Worker) -> Result<Timestamp, Failover> {
    let Context { job: Job { origin, record, fleet, .. }, manager, mass_outage_ended, .. } =
        context;
    let terms = attempt.failover.as_ref().ok_or(Failover::ModeIsNever)?;
    let mode = failover_mode::stricter(origin, terms.mode);
    let since = match worker.unreachable_since {
        _ if mode == FailoverMode::Never => Err(Failover::ModeIsNever),
        None => Err(Failover::WorkerAnswers),
        _ if volumes::needs_its_data(origin, *record) => Err(Failover::PinnedByData),
        _ if failover_mode::is_mass_outage(manager.pool_spec(), fleet.workers) => {
            Err(Failover::MassOutage)
        }
        Some(since) => Ok(since.max(mass_outage_ended.unwrap_or(since))),
    };
    let waited = time::after(since?, terms.after.length());
    match mode {
        FailoverMode::Timeout => Ok(waited),
        _ => Ok(waited.max(lease::fenced_at(origin, attempt).ok_or(Failover::NotFenced)?)),
    }
}
