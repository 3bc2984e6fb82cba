//! What each team of a shared pool uses and waits for. All of it follows from the origins'
//! decisions, so a restart changes nothing.

mod limits;
mod owed;
mod pool;
mod team_order;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jobferry_api::{ClusterPool, Sharing};

pub use self::pool::ResourceSeconds;
pub(super) use self::pool::{Share, SharedPool, Team};
pub(super) use self::team_order::TeamOrder;
use super::{WaitingJob, order::Rank, order::TeamId, worker_state::Workers};
use crate::capacity::OriginPods;
use crate::model::{Charge, Quota, QuotaUsage};
use crate::util::{Labels, json};

#[derive(Debug, Default)]
pub(super) struct Shares {
    /// The time of the latest decision.
    pub now: Timestamp,
    /// Whether a waiting job might now be served, or find victims, though no room has appeared.
    pub has_changed: bool,
    pub woken: Vec<String>,
    pub pools: HashMap<String, SharedPool>,
    namespaces: HashMap<String, Namespace>,
    /// How many those have.
    quotas: usize,
    /// In every pool, since a quota bounds them all. Both are by the origin's UID.
    pub attempts: HashMap<String, Arc<OpenAttempt>>,
    /// For those that have been granted room, or have it held. An open attempt counts instead.
    promised: HashMap<String, Arc<Charge>>,
    pub backlogs: HashMap<u64, Backlog>,
    /// The open attempts that a limit keeps from growing.
    restricted: HashSet<String>,
    /// Only the leader counts resource-seconds, so that the replicas' add up.
    is_counting: bool,
    services: u64,
}

#[derive(Debug, Default)]
struct Namespace {
    labels: Arc<Labels>,
    quotas: Vec<Quota>,
    usage: QuotaUsage,
    /// By pool: when it was last given room, and which service that was.
    served: HashMap<String, (Timestamp, u64)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct OpenAttempt {
    pub rank: Rank,
    pub worker: String,
    pub copy_uid: String,
    pub placed_at: Timestamp,
    pub charge: Charge,
    pub is_stopping: bool,
    /// What a preemption would cost it. `None` if it may not be preempted now.
    pub loss: Option<Loss>,
    /// Its stop or eviction has lately been refused.
    pub is_protected: bool,
}

/// From the least to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Loss {
    /// It continues from its progress, on any worker.
    RunningPods,
    /// It starts again, or has to wait for the same worker.
    ProgressOrPlace,
    /// It is a Pod that nothing would replace.
    Everything,
}

/// One namespace's jobs in one queue, with the same charge. If the first has to wait then all do.
#[derive(Debug)]
pub(super) struct Backlog {
    /// Any of them, for what they have in common.
    pub model: WaitingJob,
    /// With whether each is starving.
    pub jobs: BTreeMap<Rank, bool>,
    was_over_limit: bool,
}

impl Namespace {
    fn is_in_use(&self) -> bool {
        !self.quotas.is_empty() || self.usage != QuotaUsage::default()
    }
}

impl OpenAttempt {
    pub(super) fn pods(&self) -> OriginPods<'_> {
        OriginPods { uid: &self.rank.origin_uid, namespace: &self.charge.namespace }
    }
}

impl Shares {
    pub(super) fn set_pool(&mut self, name: &str, pool: Option<&Arc<ClusterPool>>) {
        let pool = pool.filter(|pool| pool.spec.sharing.is_some());
        let is_known = match (self.pools.get_mut(name), pool) {
            (Some(known), Some(pool)) => known.is_as(pool),
            (known, pool) => known.is_none() && pool.is_none(),
        };
        if !is_known {
            self.form_teams(name, pool.cloned());
            let own = self.attempts.iter().filter(|(_, attempt)| attempt.charge.pool == name);
            self.woken.extend(own.map(|(uid, _)| uid.clone()));
        }
    }

    pub(super) fn set_namespace(&mut self, name: &str, labels: Option<&Arc<Labels>>) {
        let known = self.namespaces.get(name).map(|namespace| &namespace.labels);
        if known == labels {
            return;
        }
        match labels {
            Some(labels) => self.namespaces.entry(name.into()).or_default().labels = labels.clone(),
            // After a list, this may be old news of a namesake, whose jobs and quotas must stay.
            None if self.namespaces.get(name).is_some_and(Namespace::is_in_use) => return,
            None => drop(self.namespaces.remove(name)),
        }
        let labels = labels.cloned().unwrap_or_default();
        let moved = self.pools.iter().filter(|(_, pool)| pool.would_move(name, &labels));
        for (name, pool) in
            Vec::from_iter(moved.map(|(name, it)| (name.clone(), it.object.clone())))
        {
            self.form_teams(&name, Some(pool));
        }
    }

    /// Sorts the pool's jobs into teams anew.
    fn form_teams(&mut self, name: &str, object: Option<Arc<ClusterPool>>) {
        let unreported =
            self.pools.remove(name).map(|old| old.into_unreported(self.counted_until()));
        self.has_changed = true;
        let Some(object) = object else { return };
        self.pools
            .insert(name.into(), SharedPool::new(name, object, unreported.unwrap_or_default()));
        let promised = self.promised.keys().filter(|uid| !self.attempts.contains_key(*uid));
        for uid in Vec::from_iter(self.attempts.keys().chain(promised).cloned()) {
            self.count_in_team(&uid, 1, Some(name));
        }
        let charges =
            Vec::from_iter(self.backlogs.iter().map(|(key, it)| (*key, it.model.charge.clone())));
        for (key, charge) in charges.into_iter().filter(|(_, charge)| charge.pool == name) {
            self.team_mut(&charge).map(|team| team.backlogs.insert(key));
        }
    }

    pub(super) fn fleet_changed(&mut self) {
        self.pools.values_mut().for_each(SharedPool::forget_workers);
    }

    pub(super) fn measure_pools(&mut self, workers: &Workers) {
        self.pools.values_mut().for_each(|pool| pool.measure(workers));
    }

    pub(super) fn terms_of(&self, pool: &str) -> Option<&Sharing> {
        self.pools.get(pool)?.object.spec.sharing.as_ref()
    }

    pub(super) fn preempts_anywhere(&self) -> bool {
        self.pools.values().any(SharedPool::preempts)
    }

    pub(super) fn team(&self, pool: &str, namespace: &str) -> Option<&Team> {
        self.pools.get(pool)?.team_of(namespace)
    }

    pub(super) fn is_below_entitlement(&self, team: &TeamId) -> bool {
        self.pools.get(&*team.pool).is_some_and(|pool| pool.is_below_entitlement(&team.name))
    }

    fn team_mut(&mut self, charge: &Charge) -> Option<&mut Team> {
        let (pool, known) =
            (self.pools.get_mut(&charge.pool)?, self.namespaces.get(&charge.namespace));
        let labels = known.map(|it| it.labels.clone()).unwrap_or_default();
        let team = pool.admit(&charge.namespace, &labels);
        team.served = team.served.max(known.and_then(|it| it.served.get(&charge.pool).copied()));
        Some(team)
    }

    pub(super) fn note_service(&mut self, pool: &str, namespace: &str, at: Timestamp) {
        let Some(known) = self.namespaces.get_mut(namespace) else { return };
        self.services += 1;
        let served = known.served.entry(pool.into()).or_default();
        *served = (at, self.services).max(*served);
        self.introduce(pool, namespace);
    }

    pub(super) fn introduce(&mut self, pool: &str, namespace: &str) {
        self.team_mut(&Charge {
            pool: pool.into(),
            namespace: namespace.into(),
            ..Charge::default()
        });
    }

    /// Gives the one that it had.
    pub(super) fn set_attempt(
        &mut self,
        origin_uid: &str,
        attempt: Option<Arc<OpenAttempt>>,
    ) -> Option<Arc<OpenAttempt>> {
        let old = self.attempts.get(origin_uid).cloned();
        if old != attempt {
            self.count(origin_uid, -1);
            match attempt {
                Some(attempt) => self.attempts.insert(origin_uid.into(), attempt),
                None => self.attempts.remove(origin_uid),
            };
            self.count(origin_uid, 1);
        }
        old
    }

    pub(super) fn promise(&mut self, origin_uid: &str, charge: Option<Arc<Charge>>) {
        if self.promised.get(origin_uid) != charge.as_ref() {
            self.count(origin_uid, -1);
            match charge {
                Some(charge) => self.promised.insert(origin_uid.into(), charge),
                None => self.promised.remove(origin_uid),
            };
            self.count(origin_uid, 1);
        }
    }

    pub(super) fn charge_of(&self, origin_uid: &str) -> Option<&Charge> {
        let open = self.attempts.get(origin_uid).map(|attempt| &attempt.charge);
        open.or_else(|| self.promised.get(origin_uid).map(|charge| &**charge))
    }

    /// Adds what the origin counts for, or with -1 takes it off.
    fn count(&mut self, origin_uid: &str, sign: i64) {
        let open = self.attempts.get(origin_uid).map(|attempt| &attempt.charge);
        let Some(charge) = open.or_else(|| Some(&**self.promised.get(origin_uid)?)) else { return };
        let namespace = self.namespaces.entry(charge.namespace.clone()).or_default();
        namespace.usage.add(&charge.for_quotas, sign);
        if !self.pools.is_empty() {
            self.count_in_team(origin_uid, sign, None);
            self.has_changed = true;
        }
        if sign < 0 {
            self.woken.extend(self.restricted.extract_if(|uid| uid != origin_uid));
        }
    }

    fn count_in_team(&mut self, origin_uid: &str, sign: i64, only_in: Option<&str>) {
        let charge =
            self.charge_of(origin_uid).filter(|it| only_in.is_none_or(|pool| it.pool == pool));
        let (Some(charge), until) = (charge.cloned(), self.counted_until()) else { return };
        let attempt = self.attempts.get(origin_uid).cloned();
        let Some(team) = self.team_mut(&charge) else { return };
        team.count(&charge.requests, attempt, sign, until);
        self.pools.entry(charge.pool).and_modify(|pool| pool.usage.add(&charge.requests, sign));
    }

    pub(super) fn enter(&mut self, job: &WaitingJob) {
        let key = backlog_key(job);
        let new = || Backlog { model: job.clone(), jobs: BTreeMap::new(), was_over_limit: false };
        let backlog = self.backlogs.entry(key).or_insert_with(new);
        backlog.jobs.insert(job.rank.clone(), job.is_starving);
        // It may stand behind a job that has room held, which is passed over.
        self.has_changed |= backlog.jobs.keys().take(2).any(|rank| *rank == job.rank);
        self.team_mut(&job.charge).map(|team| team.backlogs.insert(key));
    }

    pub(super) fn leave(&mut self, job: &WaitingJob) {
        let key = backlog_key(job);
        let Some(backlog) = self.backlogs.get_mut(&key) else { return };
        self.has_changed |= backlog.jobs.keys().next() == Some(&job.rank);
        backlog.jobs.remove(&job.rank);
        if backlog.jobs.is_empty() {
            self.backlogs.remove(&key);
            self.team_mut(&job.charge).map(|team| team.backlogs.remove(&key));
        }
    }

    /// The first of its jobs that has no room held, and whether that one is starving.
    pub(super) fn first_of<'a>(&self, backlog: &'a Backlog) -> Option<(&'a Rank, bool)> {
        let is_free =
            |rank: &Rank| self.promised.is_empty() || !self.promised.contains_key(&rank.origin_uid);
        backlog
            .jobs
            .iter()
            .find(|(rank, _)| is_free(rank))
            .map(|(rank, is_starving)| (rank, *is_starving))
    }

    fn counted_until(&self) -> Option<Timestamp> {
        self.is_counting.then_some(self.now)
    }

    pub(super) fn set_counting(&mut self, is_counting: bool) {
        self.accrue();
        self.is_counting = is_counting;
        self.accrue();
    }

    fn accrue(&mut self) {
        let until = self.counted_until();
        self.pools
            .values_mut()
            .flat_map(|pool| pool.teams.values_mut())
            .for_each(|team| team.accrue(until));
    }

    pub(super) fn take_resource_seconds(&mut self) -> Vec<ResourceSeconds> {
        self.accrue();
        self.pools.values_mut().flat_map(SharedPool::take_unreported).collect()
    }
}

fn backlog_key(job: &WaitingJob) -> u64 {
    json::fingerprint(&(job.queue, &job.charge, job.may_preempt, job.is_moving))
}
