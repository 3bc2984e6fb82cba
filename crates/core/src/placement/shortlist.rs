//! Spares a job the look at every worker of a large fleet, where a few will do.

use jobferry_api::Strategy;

use super::{Placer, filter::Passed, group};
use crate::model::{Job, OnWorker, Verdict};
use crate::rules::Grant;
use crate::scheduler::{JobRequest, Scheduler};

/// Up to so many workers, each is looked at.
const SMALL_FLEET: usize = 32;
const SHORTLIST: usize = 8;

impl<'a> Placer<'a> {
    /// A request for a few workers, of which one has room now. `None` if all the workers have to be asked.
    pub(super) fn shortlist(&self, grant: &Grant, scheduler: &mut Scheduler) -> Option<JobRequest> {
        let Job { origin, record, fleet, .. } = self.job;
        if fleet.workers.len() <= SMALL_FLEET
            || record.open().is_some()
            || group::id(origin).is_some()
        {
            return None;
        }
        if let Some(granted) = scheduler.grant(origin.uid()) {
            let worker = fleet
                .worker_named(granted)
                .filter(|it| fleet.copies.iter().all(|copy| copy.worker == it.name))?;
            let (passed, _) = self.filter(grant, [worker]);
            return Some(self.request(&passed, grant.pool))
                .filter(|it| scheduler.stays_granted(origin.uid(), it));
        }
        let is_newcomer =
            fleet.copies.is_empty() && record.preempting().is_none() && !scheduler.has_waiting();
        if !is_newcomer || grant.pool.strategy == Strategy::Pack {
            return None;
        }
        let request = self.request(&self.preferred(grant, scheduler)?, grant.pool);
        scheduler.has_room_now(&request).then_some(request)
    }

    /// Some of the workers of the highest priority that pass the filters, and have no drawback.
    fn preferred(&self, grant: &Grant, scheduler: &mut Scheduler) -> Option<Vec<Passed<'a>>> {
        let Job { record, fleet, .. } = self.job;
        let mut passed = Vec::<Passed>::new();
        for name in scheduler.next_by_priority(SHORTLIST) {
            let worker = fleet.worker_named(name)?;
            let is_lower =
                passed.first().is_some_and(|it| worker.spec.priority < it.0.spec.priority);
            if is_lower || passed.len() == SHORTLIST {
                break;
            }
            let (passing, verdicts) = self.filter(grant, [worker]);
            if verdicts.values().any(|verdict| *verdict == Verdict::Awaited) {
                return None;
            }
            passed.extend(passing);
        }
        passed.retain(|(worker, caveats)| {
            caveats.iter().all(|it| it.on_worker == OnWorker::Own)
                && !record.start_timeouts().any(|attempt| worker.had(attempt))
        });
        Some(passed)
    }
}
