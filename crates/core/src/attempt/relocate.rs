//! Moving a job to another worker. It is not stopped while nowhere else can take it.

use jobferry_api::Outcome;

use super::{Context, decision::Decision, placed::Placed};
use crate::model::{Cause, Worker};
use crate::placement::Placement;
use crate::pods::started;
use crate::rules::volumes;
use crate::scheduler::Scheduler;

impl Placed<'_> {
    pub(super) fn drain(&self, scheduler: &mut Scheduler) -> Decision {
        let Self { context: Context { job, placer, .. }, attempt, worker, copy, .. } = *self;
        let draining = |others| {
            let namespace = (!worker.sheds_work()).then(|| job.origin.namespace().into());
            Cause::Draining { worker: worker.name.clone(), namespace, others }
        };
        if volumes::needs_its_data(job.origin, job.record)
            && (attempt.started_at.is_some() || started::has_started(copy, job.fleet, job.record))
        {
            return self.stay().because(draining(None));
        }
        if job.origin.is_bound() && job.origin.controller_uid().is_none() {
            return self.stay().because(Cause::LeftToFinish { worker: worker.name.clone() });
        }
        let decision = match placer.choose(scheduler, |_| true) {
            Placement::On(_) if job.origin.is_bound() => self.evict(),
            Placement::On(_) => self.withdraw(Outcome::Drained),
            Placement::Nowhere { cause, retry_at } => {
                self.stay().because(cause.map(|it| draining(Some(it.into())))).waking_at(retry_at)
            }
        };
        decision.seeking_worker(true)
    }

    /// For a job that has not started in time. It never goes back to where that has happened.
    pub(super) fn try_another_worker(&self, scheduler: &mut Scheduler) -> Decision {
        let Context { job, placer, .. } = self.context;
        let is_untried = |other: &Worker| {
            other.name != self.worker.name && !job.record.start_timeouts().any(|it| other.had(it))
        };
        let decision = match placer.choose(scheduler, is_untried) {
            Placement::On(_) => self.withdraw(Outcome::StartTimeout),
            Placement::Nowhere { retry_at, .. } => self.stay().waking_at(retry_at),
        };
        decision.seeking_worker(true)
    }
}
