//! A shared pool's teams, and their shares of its resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jobferry_api::ClusterPool;

use super::OpenAttempt;
use crate::capacity::Resources;
use crate::model::Charge;
use crate::rules::teams::team_name;
use crate::scheduler::order::{Rank, TeamId};
use crate::scheduler::worker_state::Workers;
use crate::util::{Labels, selector};

#[derive(Debug)]
pub(in crate::scheduler) struct SharedPool {
    name: Arc<str>,
    pub object: Arc<ClusterPool>,
    pub teams: BTreeMap<Arc<str>, Team>,
    /// By namespace.
    team_names: HashMap<String, Arc<str>>,
    /// Those that are Ready. `None` once the fleet has changed.
    workers: Option<Vec<String>>,
    pub usage: Resources,
    /// What the workers can allocate. Where that is not known, what is in use stands in for it.
    pub size: Resources,
    /// Of the teams that have jobs.
    active_weight: f64,
    unreported: Vec<ResourceSeconds>,
}

#[derive(Debug)]
pub(in crate::scheduler) struct Team {
    pub id: TeamId,
    pub weight: u32,
    pub limit: Vec<(String, i64)>,
    pub usage: Resources,
    /// By their origin's UID.
    pub attempts: HashMap<String, Arc<OpenAttempt>>,
    pub backlogs: HashSet<u64>,
    pub served: Option<(Timestamp, u64)>,
    /// A job that has been overtaken for too long. The team's later jobs leave it its part of a limit.
    pub starving: Option<(Rank, Arc<Charge>)>,
    accrued: BTreeMap<String, f64>,
    accrued_until: Option<Timestamp>,
}

/// A team's largest fraction of any resource, divided by its weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::scheduler) struct Share(u64);

/// What a team has used since this was last asked: cores for CPU, and whole units otherwise.
#[derive(Debug)]
pub struct ResourceSeconds {
    pub pool: String,
    pub team: String,
    pub resource: String,
    pub seconds: f64,
}

impl Share {
    /// The bits of numbers that are not negative are in the same order.
    fn new(value: f64) -> Self {
        Self(value.max(0.0).to_bits())
    }

    pub(in crate::scheduler) fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl SharedPool {
    pub(super) fn new(
        name: &str,
        object: Arc<ClusterPool>,
        unreported: Vec<ResourceSeconds>,
    ) -> Self {
        let name: Arc<str> = name.into();
        let teams = object.spec.sharing.iter().flat_map(|sharing| &sharing.teams).map(|spec| {
            let limit = spec
                .limit
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), Resources::amount(name, it)?)));
            let team = Team {
                weight: spec.weight.max(1),
                limit: limit.collect(),
                ..Team::new(&name, spec.name.as_str().into())
            };
            (team.id.name.clone(), team)
        });
        let (teams, (usage, size)) = (teams.collect(), Default::default());
        Self {
            name,
            object,
            teams,
            team_names: HashMap::default(),
            workers: None,
            usage,
            size,
            active_weight: 0.0,
            unreported,
        }
    }

    /// If so, it keeps the new object, which is then quicker to compare.
    pub(super) fn is_as(&mut self, object: &Arc<ClusterPool>) -> bool {
        let is_same = Arc::ptr_eq(&self.object, object) || self.object.spec == object.spec;
        if is_same {
            self.object = object.clone();
        }
        is_same
    }

    pub(in crate::scheduler) fn preempts(&self) -> bool {
        self.object.spec.sharing.as_ref().is_some_and(|sharing| sharing.preempt)
    }

    fn team_name(&self, namespace: &str, labels: &Labels) -> Arc<str> {
        team_name(&self.object, namespace, labels)
    }

    pub(super) fn would_move(&self, namespace: &str, labels: &Labels) -> bool {
        self.team_names
            .get(namespace)
            .is_some_and(|name| *name != self.team_name(namespace, labels))
    }

    pub(super) fn team_of(&self, namespace: &str) -> Option<&Team> {
        self.teams.get(self.team_names.get(namespace)?)
    }

    /// The namespace's team, which may be a new one.
    pub(super) fn admit(&mut self, namespace: &str, labels: &Labels) -> &mut Team {
        let name = self.team_names.get(namespace).cloned().unwrap_or_else(|| {
            let name = self.team_name(namespace, labels);
            self.team_names.insert(namespace.into(), name.clone());
            name
        });
        self.teams.entry(name.clone()).or_insert_with(|| Team::new(&self.name, name))
    }

    pub(super) fn forget_workers(&mut self) {
        self.workers = None;
    }

    pub(super) fn measure(&mut self, all: &Workers) {
        let names = self.workers.get_or_insert_with(|| {
            let own = all.iter().filter(|(_, it)| {
                it.is_ready && selector::selects(&self.object.spec.cluster_selector, &it.labels)
            });
            own.map(|(name, _)| name.clone()).collect()
        });
        self.size = Resources::default();
        names
            .iter()
            .filter_map(|name| all.get(name))
            .for_each(|it| it.add_allocatable_to(&mut self.size));
        let unknown = self.usage.only(|resource| self.size.get(resource) == 0);
        self.size.add(&unknown, 1);
        self.active_weight =
            self.teams.values().filter(|it| it.is_active()).map(|it| f64::from(it.weight)).sum();
    }

    /// The team's share if its usage were greater by `change` of each resource, and which resource sets it.
    pub(in crate::scheduler) fn dominant(
        &self,
        team: &Team,
        change: impl Fn(&str) -> i64,
    ) -> (Share, Option<&str>) {
        let shares = self.size.iter().map(|(resource, size)| {
            let amount = team.usage.get(resource).saturating_add(change(resource));
            // One division, so that equal fractions are equal numbers.
            (Share::new(amount as f64 / (size as f64 * f64::from(team.weight))), Some(resource))
        });
        shares
            .filter(|(share, _)| share.value() > 0.0)
            .max_by_key(|(share, _)| *share)
            .unwrap_or_default()
    }

    pub(in crate::scheduler) fn share(&self, team: &Team, change: impl Fn(&str) -> i64) -> Share {
        self.dominant(team, change).0
    }

    /// The resource of which `wanted` is the largest fraction.
    pub(super) fn scarcest_for(&self, wanted: &Resources) -> Option<&str> {
        let fractions = self
            .size
            .iter()
            .map(|(name, size)| (Share::new(wanted.get(name) as f64 / size as f64), name));
        fractions.max().map(|(_, name)| name)
    }

    pub(in crate::scheduler) fn entitlement(&self, team: &Team) -> f64 {
        let weight = f64::from(team.weight);
        weight / (self.active_weight + if team.is_active() { 0.0 } else { weight }).max(weight)
    }

    pub(super) fn is_below_entitlement(&self, name: &str) -> bool {
        let is_below = |team: &Team| {
            self.share(team, |_| 0).value() * f64::from(team.weight) < self.entitlement(team)
        };
        self.teams.get(name).is_some_and(is_below)
    }

    pub(super) fn into_unreported(mut self, until: Option<Timestamp>) -> Vec<ResourceSeconds> {
        self.teams.values_mut().for_each(|team| team.accrue(until));
        self.take_unreported()
    }

    pub(super) fn take_unreported(&mut self) -> Vec<ResourceSeconds> {
        let mut all = std::mem::take(&mut self.unreported);
        for Team { id, accrued, .. } in self.teams.values_mut() {
            all.extend(std::mem::take(accrued).into_iter().map(|(resource, seconds)| {
                ResourceSeconds {
                    pool: id.pool.to_string(),
                    team: id.name.to_string(),
                    resource,
                    seconds,
                }
            }));
        }
        all
    }
}

impl Team {
    fn new(pool: &Arc<str>, name: Arc<str>) -> Self {
        Self {
            id: TeamId { pool: pool.clone(), name },
            weight: 1,
            limit: Vec::new(),
            usage: Resources::default(),
            attempts: HashMap::default(),
            backlogs: HashSet::default(),
            served: None,
            starving: None,
            accrued: BTreeMap::new(),
            accrued_until: None,
        }
    }

    pub(in crate::scheduler) fn is_active(&self) -> bool {
        !self.backlogs.is_empty() || self.usage != Resources::default()
    }

    pub(super) fn count(
        &mut self,
        requests: &Resources,
        attempt: Option<Arc<OpenAttempt>>,
        sign: i64,
        until: Option<Timestamp>,
    ) {
        self.accrue(until);
        self.usage.add(requests, sign);
        match attempt {
            Some(attempt) if sign > 0 => {
                self.attempts.insert(attempt.rank.origin_uid.clone(), attempt)
            }
            Some(attempt) => self.attempts.remove(&attempt.rank.origin_uid),
            None => None,
        };
    }

    /// With no time, counting stops.
    pub(super) fn accrue(&mut self, until: Option<Timestamp>) {
        let since = std::mem::replace(&mut self.accrued_until, until);
        let Some((since, until)) = since.zip(until).filter(|(since, until)| since < until) else {
            return;
        };
        for (resource, amount) in self.usage.iter() {
            let units = amount as f64 / if resource == "cpu" { 1000.0 } else { 1.0 };
            *self.accrued.entry(resource.into()).or_default() +=
                units * until.duration_since(since).as_secs_f64();
        }
    }
}
