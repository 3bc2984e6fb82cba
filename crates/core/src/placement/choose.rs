//! Asks the scheduler for one of the workers that have passed the filters.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{ClusterPoolSpec, Strategy, view::Standing};

use super::{Placer, admission, demand, filter::Passed, group};
use crate::capacity::WhenEmpty;
use crate::model::{Cause, Charge, Job, OnWorker, Verdict, Verdicts, Worker};
use crate::rules::access;
use crate::scheduler::{Answer, JobRequest, Rank, Rejection, Scheduler, WaitingJob, WorkerOption};
use crate::util::{json, time};

/// There is no cause while something is still being read.
pub(crate) enum Placement<'a> {
    /// For a job with no open attempt, other jobs may first have to be preempted there.
    On(&'a Worker),
    Nowhere {
        cause: Option<Cause>,
        retry_at: Option<Timestamp>,
    },
}

impl<'a> Placer<'a> {
    /// Only the workers that `is_wanted` are considered.
    pub(crate) fn choose(
        &self,
        scheduler: &mut Scheduler,
        is_wanted: impl Fn(&Worker) -> bool + Copy,
    ) -> Placement<'a> {
        let Job { origin, fleet, now, .. } = self.job;
        let access = self.manager.namespace_labels.map(|_| access::check(&self.manager, origin));
        let (grant, rank) = match (access, self.rank()) {
            (Some(Ok(grant)), Some(rank)) => (grant, rank),
            (access, _) => {
                scheduler.cancel(origin.uid());
                return Placement::Nowhere { cause: access.and_then(Result::err), retry_at: None };
            }
        };
        let shortlist = self.shortlist(&grant, scheduler);
        let asked = if shortlist.is_some() { &[] } else { fleet.workers };
        let (mut passed, mut verdicts) =
            self.filter(&grant, asked.iter().filter(|it| is_wanted(it)));
        let charge = Arc::new(Charge {
            pool: origin.pool().into(),
            ..demand::charge(&self.job, None, true)
        });
        let recorded = self.job.record.preempting();
        let is_unsure =
            |worker: &&Worker| verdicts.get(&worker.name).is_some_and(Verdict::is_unsure);
        if let Some(worker) =
            recorded.and_then(|it| fleet.worker_named(&it.cluster)).filter(is_unsure)
        {
            let demand = demand::of(&self.job, &self.manager, worker, None);
            scheduler.hold_without_asking(origin.uid(), &worker.name, (demand.into(), charge));
            return Placement::Nowhere { cause: None, retry_at: Some(time::plus(now, 1)) };
        }
        let is_awaited = verdicts.values().any(|verdict| *verdict == Verdict::Awaited);
        if is_awaited && recorded.is_none() && scheduler.grant(origin.uid()).is_none() {
            scheduler.cancel(origin.uid());
            return Placement::Nowhere { cause: None, retry_at: Some(time::plus(now, 1)) };
        }
        // A copy from before a restart is used, so that the job is not created twice.
        let has_copy = |(worker, _): &Passed| fleet.copy_on(worker).is_some();
        if passed.iter().any(has_copy) {
            passed.retain(has_copy);
        }
        let starves_at = self.starves_at();
        let controller = origin.controller_uid().filter(|_| origin.kind.is_pod());
        let rank = match controller {
            Some(controller) if !origin.is_bound() => scheduler.replace(controller, rank),
            _ => rank,
        };
        let is_starving = starves_at <= now && !origin.is_bound();
        let is_shortlisted = shortlist.is_some();
        let request = shortlist.unwrap_or_else(|| self.request(&passed, grant.pool));
        let is_moving = self.job.record.open().is_some();
        let job = WaitingJob {
            queue: request.key,
            rank: rank.clone(),
            charge,
            is_starving,
            may_preempt: !is_moving && self.may_preempt(grant.pool),
            is_moving,
        };
        match scheduler.ask(request, job, recorded) {
            // Its limit, or a nomination. Now that it waits, it is not shortlisted again.
            ref answer if is_shortlisted && !matches!(answer, Answer::Granted(_)) => {
                self.choose(scheduler, is_wanted)
            }
            Answer::OverLimit(excess) => {
                let retry_at = (starves_at > now).then_some(starves_at);
                Placement::Nowhere { cause: Some(Cause::OverLimit(excess)), retry_at }
            }
            Answer::Preempting(name) if let Some(worker) = fleet.worker_named(&name) => {
                Placement::On(worker)
            }
            Answer::AwaitingGroup(headcount) => {
                Placement::Nowhere { cause: Some(Cause::AwaitingGroup(headcount)), retry_at: None }
            }
            Answer::Granted(name) if let Some(worker) = fleet.worker_named(&name) => {
                if let Some(controller) = controller.filter(|_| self.would_be_evicted()) {
                    scheduler.hold_for_replacement(controller, rank);
                }
                Placement::On(worker)
            }
            Answer::Waiting(rejections) => {
                verdicts.extend(rejections.into_iter().map(|rejection| self.verdict(rejection)));
                let retries = verdicts.values().filter_map(Verdict::retry_at);
                let retry_at = retries.chain((starves_at > now).then_some(starves_at)).min();
                let cause = Some(Cause::not_placed(origin.pool(), verdicts));
                Placement::Nowhere { cause, retry_at }
            }
            Answer::Granted(_) | Answer::Preempting(_) | Answer::NotYetOpen => {
                Placement::Nowhere { cause: None, retry_at: None }
            }
        }
    }

    /// Where the job would go now, and each worker's verdict. It reserves nothing.
    pub(crate) fn try_out(
        &self,
        scheduler: &Scheduler,
    ) -> Result<(Option<String>, Verdicts), Cause> {
        let Job { origin, fleet, record, .. } = self.job;
        let grant = self.refusal().map_or_else(|| access::check(&self.manager, origin), Err)?;
        let holder = record.open().and_then(|open| Some(fleet.worker_of(open)?.name.clone()));
        let (mut passed, mut verdicts) =
            self.filter(&grant, fleet.workers.iter().filter(|w| Some(&w.name) != holder.as_ref()));
        // Only the origin's own task has seen a refusal, and its Dispatch tells of it.
        let refused_by = record.status().map_or(&[][..], |status| &status.refused_by);
        let refusing = passed.extract_if(.., |(worker, _)| refused_by.contains(&worker.name));
        verdicts.extend(refusing.map(|(worker, _)| (worker.name.clone(), Verdict::Refused)));
        let (chosen, rejections) =
            scheduler.try_out(self.request(&passed, grant.pool), (origin.uid(), group::id(origin)));
        let fits = |(worker, caveats): Passed| (worker.name.clone(), Verdict::Fits { caveats });
        verdicts.extend(passed.into_iter().map(fits));
        verdicts.extend(rejections.into_iter().map(|rejection| self.verdict(rejection)));
        verdicts.extend(holder.clone().map(|holder| (holder, Verdict::HasJob)));
        Ok((holder.or(chosen), verdicts))
    }

    /// What the job asks for and where it stands, and the limit that it would go past if it waits.
    pub(crate) fn standing(&self, scheduler: &Scheduler) -> Option<(Standing, Option<Cause>)> {
        let (rank, charge) = (self.rank()?, demand::charge(&self.job, self.job.copy(), true));
        let is_waiting = self.job.record.open().is_none();
        let excess =
            is_waiting.then(|| scheduler.excess_if_new(&rank.origin_uid, &charge)).flatten();
        Some((scheduler.standing_in_full(&rank, &charge), excess.map(Cause::OverLimit)))
    }

    fn may_preempt(&self, pool: &ClusterPoolSpec) -> bool {
        let origin = self.job.origin;
        let allows = |template| {
            demand::priority(&self.manager, origin, template).is_some_and(|it| it.may_preempt)
        };
        pool.sharing.as_ref().is_some_and(|sharing| sharing.preempt)
            && origin.spec.templates().all(allows)
    }

    /// A lack of room is not sure while the worker is asked what its admission makes of the pods.
    fn verdict(&self, (name, rejection): (String, Rejection)) -> (String, Verdict) {
        let worker = self.job.fleet.worker_named(&name);
        let is_asked = |short| worker.is_some_and(|w| admission::ask(self.job.origin, w, short));
        let verdict = match &rejection {
            Rejection::Closed => Verdict::Unknown,
            Rejection::AtMaxJobs => Verdict::AtMaxJobs,
            Rejection::Nominated => Verdict::KeptForOlderJob,
            Rejection::Held => Verdict::KeptForPreemptor,
            Rejection::GroupElsewhere(home) => Verdict::GroupElsewhere { worker: home.clone() },
            Rejection::NotForWholeGroup => Verdict::NotForWholeGroup,
            Rejection::Short(short) if is_asked(short) => Verdict::Unknown,
            Rejection::Short(short) => match short.when_empty {
                WhenEmpty::Never => Verdict::NeverFits(short.counts.clone()),
                WhenEmpty::Whole | WhenEmpty::Part => Verdict::Busy(short.counts.clone()),
            },
        };
        (name, verdict)
    }

    pub(super) fn request(&self, passed: &[Passed], pool: &ClusterPoolSpec) -> JobRequest {
        let packs = pool.strategy == Strategy::Pack;
        let demand_on = |worker| {
            let demand = demand::of(&self.job, &self.manager, worker, None);
            (json::fingerprint(&demand), Arc::new(demand))
        };
        // A group has other terms for those that would move than for newcomers.
        let group = group::id(self.job.origin).map(|id| (id, self.job.record.open().is_some()));
        let shared_pool = pool.sharing.is_some().then(|| self.job.origin.pool());
        let (mut plain, mut key, mut options) =
            (None, json::fingerprint(&(packs, group, shared_pool)), Vec::new());
        for (worker, caveats) in passed {
            let (fingerprint, demand) = match demand::is_plain(self.job.origin, worker) {
                true => plain.get_or_insert_with(|| demand_on(worker)).clone(),
                false => demand_on(worker),
            };
            let is_last_resort =
                self.job.record.start_timeouts().any(|attempt| worker.had(attempt));
            let mismatches = caveats.iter().filter(|it| it.on_worker != OnWorker::Own).count();
            key = json::fingerprint(&(key, &worker.name, fingerprint, is_last_resort, mismatches));
            let worker = worker.name.clone();
            options.push(WorkerOption { worker, demand, is_last_resort, mismatches });
        }
        JobRequest { options, packs, is_shared: shared_pool.is_some(), key }
    }

    fn would_be_evicted(&self) -> bool {
        self.job.origin.is_bound() && self.job.copy().is_some()
    }

    /// An eviction loses work. So until the pool's `overtakeLimit`, room goes first to the jobs of the
    /// same priority that run nowhere.
    fn yields(&self) -> bool {
        self.would_be_evicted() && self.job.now < self.starves_at()
    }

    fn starves_at(&self) -> Timestamp {
        let since = match self.would_be_evicted() {
            true => self.seeking_since.unwrap_or(self.job.now),
            false => self.job.waiting_since(),
        };
        time::after(since, self.manager.pool_setting(|pool| pool.overtake_limit.length()))
    }

    fn rank(&self) -> Option<Rank> {
        let rank = demand::rank(&self.job, &self.manager)?;
        Some(if self.yields() { Rank { created: Timestamp::MAX, ..rank } } else { rank })
    }
}
