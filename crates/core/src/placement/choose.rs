//! Asks the scheduler for one of the workers that have passed the filters.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use jobferry_api::{ClusterPoolSpec, Strategy};

use super::{Placer, admission, demand, filter::Passed, group};
use crate::capacity::WhenEmpty;
use crate::model::{Cause, Job, OnWorker, Presence, Priority, Verdict, Verdicts, Worker};
use crate::rules::access;
use crate::scheduler::{Answer, JobRequest, Rank, Rejection, Scheduler, WorkerOption};
use crate::util::{json, time};

/// There is no cause while something is still being read.
pub(crate) enum Placement<'a> {
    On(&'a Worker),
    Nowhere { cause: Option<Cause>, retry_at: Option<Timestamp> },
}

impl<'a> Placer<'a> {
    /// Only the workers that `is_wanted` are considered.
    pub(crate) fn choose(
        &self,
        scheduler: &mut Scheduler,
        is_wanted: impl Fn(&Worker) -> bool,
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
        let (mut passed, mut verdicts) = self.filter(&grant, is_wanted);
        let is_awaited = verdicts.values().any(|verdict| *verdict == Verdict::Awaited);
        if is_awaited && scheduler.grant(origin.uid()).is_none() {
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
        match scheduler.ask(self.request(&passed, grant.pool), rank.clone(), is_starving) {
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
            Answer::Granted(_) | Answer::NotYetOpen => {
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
        let (mut passed, mut verdicts) = self.filter(&grant, |w| Some(&w.name) != holder.as_ref());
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

    /// A lack of room is not sure while the worker is asked what its admission makes of the pods.
    fn verdict(&self, (name, rejection): (String, Rejection)) -> (String, Verdict) {
        let worker = self.job.fleet.worker_named(&name);
        let is_asked = |short| worker.is_some_and(|w| admission::ask(self.job.origin, w, short));
        let verdict = match &rejection {
            Rejection::Closed => Verdict::Unknown,
            Rejection::AtMaxJobs => Verdict::AtMaxJobs,
            Rejection::Nominated => Verdict::KeptForOlderJob,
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

    fn request(&self, passed: &[Passed], pool: &ClusterPoolSpec) -> JobRequest {
        let packs = pool.strategy == Strategy::Pack;
        let demand_on = |worker| {
            let demand = demand::of(&self.job, &self.manager, worker, None);
            (json::fingerprint(&demand), Arc::new(demand))
        };
        // A group has other terms for those that would move than for newcomers.
        let group = group::id(self.job.origin).map(|id| (id, self.job.record.open().is_some()));
        let (mut plain, mut key, mut options) =
            (None, json::fingerprint(&(packs, group)), Vec::new());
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
        JobRequest { options, packs, key }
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

    /// With the highest of the pods' priorities. `None` until the manager's classes are read.
    fn rank(&self) -> Option<Rank> {
        let Job { origin, now, .. } = self.job;

        let priority = |template| match demand::priority_class(&self.manager, origin, template) {
            Presence::Present(class) => Some(Priority::of_class(&class).value),
            Presence::Pending | Presence::Late => None,
            _ => Some(0),
        };
        let priorities: Vec<_> = origin.spec.templates().map(priority).collect::<Option<_>>()?;
        Some(Rank {
            priority: Reverse(priorities.into_iter().max().unwrap_or(0)),
            created: if self.yields() {
                Timestamp::MAX
            } else {
                origin.created_at().unwrap_or(now)
            },
            version: json::version(&origin.object).parse().unwrap_or(0),
            origin_uid: origin.uid().into(),
        })
    }
}
