//! The life of a preemption. It is planned here and recorded in the waiting job's Dispatch, and only
//! then are its victims told. So a new leader finds it, and holds the same room for the same job.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jobferry_api::{Ground, Preemption};

use super::shares::{OpenAttempt, SharedPool};
use super::{Scheduler, WaitingJob, worker_state::WorkerState};
use crate::capacity::Demand;
use crate::model::Charge;

#[derive(Debug, Default)]
pub(super) struct Preemptions {
    /// By the UID of the origin that waits.
    plans: BTreeMap<String, Plan>,
    /// The worker of each recorded one that cannot be judged yet.
    unjudged: HashMap<String, String>,
    /// Those that a Dispatch may still have, and that no longer hold.
    given_up: HashSet<String>,
    /// The jobs whose victims are yet to be looked for, one in each pass.
    to_try: VecDeque<String>,
    /// Something has changed since those were chosen.
    pub is_due: bool,
}

#[derive(Debug)]
struct Plan {
    record: Preemption,
    is_recorded: bool,
}

impl Preemptions {
    /// For a new leader. As a standby it may have heard of two preemptions in the wrong order.
    pub(super) fn trust_records(&mut self) {
        self.given_up.clear();
    }

    pub(super) fn has_more_to_try(&self) -> bool {
        self.is_due || !self.to_try.is_empty()
    }

    pub(super) fn holders(&self) -> Vec<String> {
        self.plans.keys().cloned().collect()
    }
}

impl Scheduler {
    /// What the origin's Dispatch should record.
    pub(crate) fn preemption_by(&self, origin_uid: &str) -> Option<&Preemption> {
        self.preemptions.plans.get(origin_uid).map(|plan| &plan.record)
    }

    pub(crate) fn has_given_up_preempting(&self, origin_uid: &str) -> bool {
        self.preemptions.given_up.contains(origin_uid)
    }

    /// Why the origin's open attempt is to stop, if it is.
    pub(crate) fn preemption_of(&self, origin_uid: &str) -> Option<Ground> {
        let victim = self.shares.attempts.get(origin_uid).filter(|_| self.is_open)?;
        let mut plans = self.preemptions.plans.iter();
        let (uid, _) = plans
            .find(|(_, it)| it.is_recorded && it.record.copy_uids.contains(&victim.copy_uid))?;
        let [own, other] = [&victim.charge, &self.waiting(uid)?.charge]
            .map(|it| self.team_of(&it.pool, &it.namespace));
        Some(if own == other { Ground::Priority } else { Ground::Share })
    }

    /// Brings the job's plan into line with what its Dispatch has, and with what it now asks for.
    pub(super) fn follow_record(&mut self, job: &WaitingJob, recorded: Option<&Preemption>) {
        let uid = &job.rank.origin_uid;
        if self.has_given_up_preempting(uid) {
            if recorded.is_none() {
                self.preemptions.given_up.remove(uid);
                self.preemptions.is_due = true;
            }
            return;
        }
        let known = self.preemptions.plans.get(uid);
        let unrecorded = known.filter(|plan| !plan.is_recorded).map(|plan| &plan.record);
        let was_recorded =
            known.is_some_and(|plan| plan.is_recorded && Some(&plan.record) == recorded);
        let record = recorded.or(unrecorded).filter(|_| self.grant(uid).is_none()).cloned();
        let Some(record) = record else { return self.forget_preemption(uid) };
        if !job.may_preempt
            || !self.hold(job, Plan { record: record.clone(), is_recorded: recorded.is_some() })
        {
            return self.give_up(uid);
        }
        self.preemptions.is_due = true;
        if recorded.is_some() && !was_recorded {
            self.woken.extend(
                self.victims_of(&record).map(|it| it.rank.origin_uid.clone()).collect::<Vec<_>>(),
            );
        }
    }

    /// For a job that has recorded a preemption on a worker whose caches are still being filled, as
    /// after a restart. Jobs that need fewer of those would take its room meanwhile.
    pub(crate) fn hold_without_asking(
        &mut self,
        origin_uid: &str,
        worker: &str,
        (demand, charge): (Arc<Demand>, Arc<Charge>),
    ) {
        self.cancel(origin_uid);
        if let Some(state) = self.workers.get_mut(worker).filter(|it| !it.is_held()) {
            state.hold(Some((origin_uid.into(), demand)));
            self.shares.promise(origin_uid, Some(charge));
            self.preemptions.unjudged.insert(origin_uid.into(), worker.into());
        }
    }

    /// Fails if the job can no longer use the worker, or another has its room.
    fn hold(&mut self, job: &WaitingJob, plan: Plan) -> bool {
        let (uid, name) = (&job.rank.origin_uid, &plan.record.cluster);
        let is_renewal = self.preemption_by(uid).is_some_and(|known| known.cluster == *name);
        if !is_renewal {
            self.forget_preemption(uid);
        }
        // A group's other members may be yet to ask, after a restart.
        let own = || Some(self.queues.get(&job.queue)?.request.option(name)?.demand.clone());
        let Some(demand) = self.demand_on(job, name).or_else(own) else { return false };
        let Some(worker) = self.workers.get_mut(name).filter(|it| is_renewal || !it.is_held())
        else {
            return false;
        };
        worker.hold(Some((uid.clone(), demand)));
        self.shares.promise(uid, Some(self.joint_charge(job).into()));
        self.preemptions.plans.insert(uid.clone(), plan);
        true
    }

    pub(super) fn forget_preemption(&mut self, origin_uid: &str) {
        self.preemptions.given_up.remove(origin_uid);
        let planned = self.preemptions.plans.remove(origin_uid).map(|plan| plan.record.cluster);
        if let Some(name) = planned.or_else(|| self.preemptions.unjudged.remove(origin_uid)) {
            self.workers.entry(name).and_modify(|worker| worker.hold(None));
            self.shares.promise(origin_uid, None);
        }
    }

    pub(super) fn forget_unrecorded_preemptions(&mut self) {
        let unrecorded = self.preemptions.plans.iter().filter(|(_, plan)| !plan.is_recorded);
        Vec::from_iter(unrecorded.map(|(uid, _)| uid.clone()))
            .iter()
            .for_each(|uid| self.forget_preemption(uid));
    }

    fn give_up(&mut self, origin_uid: &str) {
        self.forget_preemption(origin_uid);
        self.preemptions.given_up.insert(origin_uid.into());
        self.woken.push(origin_uid.into());
    }

    fn demand_on(&self, job: &WaitingJob, worker: &str) -> Option<Arc<Demand>> {
        let (joint, own) = (self.joint(job)?, self.queues.get(&job.queue)?);
        let queue = joint.narrowed.as_ref().map_or(own, |(narrowed, _)| narrowed);
        Some(queue.request.option(worker)?.demand.clone())
    }

    /// Those that have yet to end.
    fn victims_of<'a>(&'a self, record: &'a Preemption) -> impl Iterator<Item = &'a OpenAttempt> {
        let origins = self.workers.get(&record.cluster).into_iter().flat_map(WorkerState::origins);
        let there = origins.filter_map(|uid| self.shares.attempts.get(uid));
        there
            .map(|attempt| &**attempt)
            .filter(|attempt| record.copy_uids.contains(&attempt.copy_uid))
    }

    /// The attempts that are stopping in good time, or are about to for some plan.
    pub(super) fn going(&self) -> Vec<&OpenAttempt> {
        let victims =
            self.preemptions.plans.values().flat_map(|plan| self.victims_of(&plan.record));
        let leaving = self.workers.values().flat_map(|worker| worker.leaving(self.shares.now));
        let stopping = leaving
            .filter_map(|it| Some(&**self.shares.attempts.get(it.uid)?))
            .filter(|it| it.is_stopping);
        victims
            .filter(|victim| !victim.is_stopping && !victim.is_protected)
            .chain(stopping)
            .collect()
    }

    /// Looks for one job's victims.
    pub(super) fn preempt(&mut self) {
        if self.preemptions.to_try.is_empty() && std::mem::take(&mut self.preemptions.is_due) {
            self.give_up_what_would_not_help();
            let pools = self.shares.pools.values().filter(|pool| pool.preempts());
            self.preemptions.to_try =
                pools.flat_map(|pool| self.would_be_preemptors(pool)).collect();
        }
        let job = self.preemptions.to_try.pop_front().and_then(|uid| self.waiting(&uid).cloned());
        if let Some(job) = job.filter(|job| self.is_free_to_preempt(job))
            && let Some(record) = self.find_victims(&job)
        {
            self.hold(&job, Plan { record, is_recorded: false });
            self.woken.push(job.rank.origin_uid);
            self.preemptions.is_due = true;
        }
    }

    fn give_up_what_would_not_help(&mut self) {
        self.workers.values_mut().for_each(|worker| worker.prune_leaving());
        let going = self.going();
        let would_help = |uid: &str, name: &str| {
            let (job, worker) = (self.waiting(uid)?, self.workers.get(name)?);
            let is_wanted = self.shares.pools.get(&job.charge.pool)?.preempts() && worker.is_open;
            Some(is_wanted && self.would_start(job, name, &*self.demand_on(job, name)?, &going))
        };
        let plans = self.preemptions.plans.iter();
        let useless =
            plans.filter(|(uid, plan)| would_help(uid, &plan.record.cluster) != Some(true));
        useless
            .map(|(uid, _)| uid.clone())
            .collect::<Vec<_>>()
            .iter()
            .for_each(|uid| self.give_up(uid));
    }

    fn is_free_to_preempt(&self, job: &WaitingJob) -> bool {
        let uid = &job.rank.origin_uid;
        let has_plan =
            |uid: &str| self.preemption_by(uid).is_some() || self.has_given_up_preempting(uid);
        let group = self.groups.id_of(uid);
        let is_for_group = |other: &String| group.is_some() && self.groups.id_of(other) == group;
        job.may_preempt && !has_plan(uid) && !self.preemptions.plans.keys().any(is_for_group)
    }

    /// Each job that has a higher priority than one of its team's, and from each queue the one with
    /// the best claim to other teams' room.
    fn would_be_preemptors(&self, pool: &SharedPool) -> Vec<String> {
        let mut teams: Vec<_> =
            pool.teams.values().map(|team| (pool.share(team, |_| 0), team.served, team)).collect();
        teams.sort_by_key(|(share, served, _)| (*share, *served));
        let mut largest_first = teams.iter().rev();
        let largest =
            largest_first.find(|(.., team)| team.attempts.values().any(|it| it.loss.is_some()));
        let Some((largest, ..)) = largest.copied() else { return Vec::new() };
        let (mut chosen, mut best_claims) = (Vec::new(), HashMap::default());
        for (share, _, team) in teams.into_iter().filter(|(.., team)| !team.backlogs.is_empty()) {
            let lowest = team
                .attempts
                .values()
                .filter(|it| it.loss.is_some())
                .map(|it| it.rank.priority)
                .max();
            let backlogs = self.shares.backlogs_of(team).filter(|(_, it)| it.model.may_preempt);
            let mut own = Vec::from_iter(
                backlogs.filter_map(|(_, it)| Some((self.shares.first_of(it)?.0, &it.model))),
            );
            own.sort_by_key(|(rank, _)| *rank);
            own.retain(|(rank, job)| {
                let best = best_claims.entry(job.queue).or_insert(largest);
                let reached = (share < *best)
                    .then(|| pool.share(team, |resource| job.charge.requests.get(resource)));
                let claim = reached.filter(|it| {
                    *it < *best && self.shares.breaches(team, &job.charge, &[]).next().is_none()
                });
                *best = claim.unwrap_or(*best);
                claim.is_some() || lowest.is_some_and(|lowest| rank.priority < lowest)
            });
            chosen.extend(own.into_iter().map(|(rank, _)| rank.origin_uid.clone()));
        }
        chosen
    }
}
