//! What users are shown of teams and of their jobs' places. It changes all the time, so it is worked
//! out on request and written nowhere.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashMap;
use jiff::Timestamp;
use jobferry_api::view::{Amounts, Standing, TeamView};

use super::shares::{ResourceSeconds, SharedPool};
use super::{Entry, Scheduler, WaitingJob, order::Rank};
use crate::capacity::Resources;
use crate::model::Charge;

impl Scheduler {
    /// Those that a shared pool lists, and those that have jobs there.
    pub fn teams(&mut self) -> Vec<TeamView> {
        self.shares.measure_pools(&self.workers);
        let mut views = Vec::new();
        for pool in self.shares.pools.values() {
            let listed = || pool.object.spec.sharing.iter().flat_map(|sharing| &sharing.teams);
            for team in pool.teams.values().filter(|it| {
                it.is_active()
                    || !it.attempts.is_empty()
                    || listed().any(|spec| spec.name == *it.id.name)
            }) {
                let (share, resource) = pool.dominant(team, |_| 0);
                let backlogs = self.shares.backlogs_of(team).filter(|(_, it)| !it.model.is_moving);
                views.push(TeamView {
                    name: team.id.name.to_string(),
                    pool: team.id.pool.to_string(),
                    weight: team.weight,
                    share: share.value(),
                    dominant_resource: resource.map(Into::into),
                    entitlement: pool.entitlement(team),
                    usage: amounts(&team.usage),
                    limit: team.limit.iter().cloned().collect(),
                    running: team.attempts.len(),
                    waiting: backlogs.map(|(_, backlog)| backlog.jobs.len()).sum(),
                });
            }
        }
        views.sort_by(|a, b| a.pool.cmp(&b.pool));
        views
    }

    pub fn take_resource_seconds(&mut self, now: Timestamp) -> Vec<ResourceSeconds> {
        self.set_time(now);
        self.shares.take_resource_seconds()
    }

    /// Of the running and waiting jobs in a namespace, or in all.
    pub fn standings(&self, namespace: Option<&str>) -> Vec<Standing> {
        let is_wanted = |charge: &Charge| namespace.is_none_or(|it| it == charge.namespace);
        let running = self.shares.attempts.values().filter(|it| is_wanted(&it.charge));
        let mut all: Vec<_> = running.map(|it| self.standing(&it.rank, &it.charge)).collect();
        for (pool, mut jobs) in self.waiting_by_pool() {
            if jobs.iter().any(|job| is_wanted(&job.charge)) {
                self.put_in_order(pool, &mut jobs);
                let mut by_team = HashMap::<_, usize>::default();
                for (position, job) in (1..).zip(jobs) {
                    let own = by_team.entry(self.team_of(pool, &job.charge.namespace)).or_default();
                    let standing = || Standing {
                        position: Some(position),
                        behind_own_team: *own,
                        ..self.standing(&job.rank, &job.charge)
                    };
                    all.extend(is_wanted(&job.charge).then(standing));
                    *own += 1;
                }
            }
        }
        all
    }

    /// For any job, also one that has yet to be created.
    pub(crate) fn standing_in_full(&self, rank: &Rank, charge: &Charge) -> Standing {
        let mut standing = self.standing(rank, charge);
        let mut jobs = self.waiting_by_pool().remove(&*charge.pool).unwrap_or_default();
        self.put_in_order(&charge.pool, &mut jobs);
        let before = jobs.iter().position(|job| job.rank.origin_uid == rank.origin_uid);
        standing.position = before.map(|before| before + 1);
        for job in &jobs[..before.unwrap_or(0)] {
            match self
                .team_of(&charge.pool, &job.charge.namespace)
                .filter(|it| Some(*it) != standing.team.as_deref())
            {
                Some(other) => *standing.behind_teams.entry(other.into()).or_default() += 1,
                None => standing.behind_own_team += 1,
            }
        }
        standing
    }

    fn standing(&self, rank: &Rank, charge: &Charge) -> Standing {
        Standing {
            origin_uid: rank.origin_uid.clone(),
            pool: charge.pool.clone(),
            team: self.team_of(&charge.pool, &charge.namespace).map(Into::into),
            priority: rank.priority.0,
            request: amounts(&charge.requests),
            ..Standing::default()
        }
    }

    fn waiting_by_pool(&self) -> BTreeMap<&str, Vec<&WaitingJob>> {
        let mut by_pool = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries.values() {
            if let Entry::Waiting(job @ WaitingJob { is_moving: false, .. }) = entry {
                by_pool.entry(&*job.charge.pool).or_default().push(job);
            }
        }
        by_pool
    }

    /// The order in which they would start if there were room for all, and none ended.
    fn put_in_order<'a>(&'a self, pool: &str, jobs: &mut Vec<&'a WaitingJob>) {
        jobs.sort_unstable_by_key(|job| &job.rank);
        if let Some(pool) = self.shares.pools.get(pool) {
            *jobs = self.by_shares(pool, jobs);
        }
    }

    fn by_shares<'a>(&'a self, pool: &SharedPool, jobs: &[&'a WaitingJob]) -> Vec<&'a WaitingJob> {
        let (mut order, mut by_team) = (Vec::new(), BTreeMap::<_, (Resources, Vec<_>)>::new());
        for job in jobs.iter().rev() {
            match self.team_of(&job.charge.pool, &job.charge.namespace) {
                Some(team) if self.preemption_by(&job.rank.origin_uid).is_none() => {
                    by_team.entry(team).or_default().1.push(*job)
                }
                _ => order.insert(0, *job),
            }
        }
        // A team that has reached its limit comes after all that have not.
        let place = |name, (gained, left): &(Resources, Vec<&'a WaitingJob>), served| {
            let (team, next) = (pool.teams.get::<str>(name)?, *left.last()?);
            let taken = |resource| team.usage.get(resource).saturating_add(gained.get(resource));
            let is_over = team.limit.iter().any(|(it, most)| {
                let wanted = next.charge.requests.get(it);
                wanted > 0 && taken(it).saturating_add(wanted) > *most
            });
            let since = (next.rank.created, next.rank.version);
            Some(Reverse((
                is_over,
                pool.share(team, |it| gained.get(it)),
                served,
                team.served,
                since,
                name,
            )))
        };
        let mut teams: BinaryHeap<_> =
            by_team.iter().filter_map(|(name, it)| place(*name, it, 0)).collect();
        while let Some(Reverse((.., name))) = teams.pop() {
            let Some(team) = by_team.get_mut(name) else { continue };
            order.extend(team.1.pop().inspect(|job| team.0.add(&job.charge.requests, 1)));
            teams.extend(place(name, team, order.len()));
        }
        order
    }
}

fn amounts(resources: &Resources) -> Amounts {
    resources.iter().map(|(name, amount)| (name.into(), amount)).collect()
}
