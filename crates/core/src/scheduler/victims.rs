//! Whom a waiting job displaces: on one worker, the fewest and youngest that let it start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::Timestamp;
use jobferry_api::Preemption;

use super::shares::{Loss, OpenAttempt, Share, SharedPool, Team};
use super::worker_state::WorkerState;
use super::{Scheduler, WaitingJob, order::Contender};
use crate::capacity::{Demand, OriginPods, Resources, SharedCapacity, Trial};
use crate::model::Charge;

/// Attempts that stop together: one, or the members of a group that must start together.
struct Victim<'a> {
    cost: Cost,
    team: &'a Team,
    attempts: Vec<&'a OpenAttempt>,
}

/// Of one victim or several. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    worst_loss: Option<Loss>,
    jobs: usize,
    highest_priority: Option<i32>,
    oldest: Option<Reverse<(Timestamp, Timestamp)>>,
}

/// What holds on every worker.
struct Search<'a> {
    scheduler: &'a Scheduler,
    job: &'a WaitingJob,
    charge: Charge,
    pool: &'a SharedPool,
    team: &'a Team,
    /// The attempts that are stopping or are about to, and what they request.
    going: Vec<&'a OpenAttempt>,
    going_by_team: HashMap<&'a str, Resources>,
}

impl Cost {
    fn of<'a>(attempts: impl Iterator<Item = &'a OpenAttempt> + Clone) -> Self {
        Self {
            worst_loss: attempts.clone().filter_map(|it| it.loss).max(),
            jobs: attempts.clone().count(),
            highest_priority: attempts.clone().map(|it| it.rank.priority.0).max(),
            oldest: attempts.map(|it| Reverse((it.placed_at, it.rank.created))).max(),
        }
    }

    fn of_all(victims: &[&Victim]) -> Self {
        Self::of(attempts(victims))
    }
}

fn attempts<'a, 'b>(
    victims: &'b [&'b Victim<'a>],
) -> impl Iterator<Item = &'a OpenAttempt> + Clone + 'b {
    victims.iter().flat_map(|victim| victim.attempts.iter().copied())
}

impl Scheduler {
    pub(super) fn find_victims(&self, job: &WaitingJob) -> Option<Preemption> {
        let (search, contender) = (Search::new(self, job)?, self.contender(job));
        let (joint, own) = (self.joint(job)?, self.queues.get(&job.queue)?);
        let request = &joint.narrowed.as_ref().map_or(own, |(narrowed, _)| narrowed).request;
        let mut by_worker = search.candidates();
        let mut options: Vec<_> = request
            .options
            .iter()
            .filter_map(|option| {
                let worker = self.workers.get(&option.worker)?;
                let is_free =
                    worker.is_open && !worker.is_opening && !self.is_kept_from(worker, &contender);
                let all = by_worker.remove(&*option.worker).filter(|_| is_free).unwrap_or_default();
                let needs_none = worker
                    .leaving(self.shares.now)
                    .next()
                    .is_some()
                    .then(|| Cost::of([].into_iter()));
                let least = needs_none.or(all.iter().map(|it| Cost::of([*it].into_iter())).min());
                Some((least.filter(|_| is_free)?, option, worker, all))
            })
            .collect();
        options.sort_by_key(|(least, ..)| *least);
        let mut best: Option<(Cost, Preemption)> = None;
        for (least, option, worker, all) in options {
            if best.as_ref().is_some_and(|(cost, _)| *cost <= least) {
                break;
            }
            let all = search.as_victims(all, worker);
            let Some(chosen) = search.on(worker, &option.demand, &all) else { continue };
            // Pods that are stopping anyway will do. Their room goes to whoever is first then.
            chosen.first()?;
            let cost = Cost::of_all(&chosen);
            if best.as_ref().is_none_or(|(best, _)| cost < *best) {
                let copy_uids = attempts(&chosen).map(|it| it.copy_uid.clone()).collect();
                best = Some((cost, Preemption { cluster: option.worker.clone(), copy_uids }));
            }
        }
        best.map(|(_, preemption)| preemption)
    }

    /// A team that has more than its share cannot keep room from a job that may preempt it.
    fn is_kept_from(&self, worker: &WorkerState, job: &Contender) -> bool {
        let binds = |nominee: &Contender| {
            nominee.keeps_out(job)
                && nominee.team.as_ref().is_none_or(|team| {
                    Some(team) == job.team.as_ref() || self.shares.is_below_entitlement(team)
                })
        };
        worker.is_held() || worker.nominated.as_ref().is_some_and(|it| binds(&it.job))
    }

    /// Whether the job could start on a worker once the attempts that are `going` have gone.
    pub(super) fn would_start(
        &self,
        job: &WaitingJob,
        name: &str,
        demand: &Demand,
        going: &[&OpenAttempt],
    ) -> bool {
        let (Some(worker), Some(team)) =
            (self.workers.get(name), self.shares.team(&job.charge.pool, &job.charge.namespace))
        else {
            return false;
        };
        let doomed =
            going.iter().filter(|it| it.worker == name && !it.is_stopping).map(|it| it.pods());
        let gone: Vec<_> = worker.leaving(self.shares.now).chain(doomed).collect();
        let fits = |room: &SharedCapacity| {
            room.lock().trial(demand).is_some_and(|it| it.lack(&gone).is_none())
        };
        self.is_allowed(job, (&self.joint_charge(job), team), (worker, demand), (&gone, going))
            && worker.room.as_ref().is_none_or(fits)
    }

    /// Whether limits and `maxJobs` would let it start, once some origins are `gone` from the worker
    /// and those that are `going` from any.
    fn is_allowed(
        &self,
        job: &WaitingJob,
        (charge, team): (&Charge, &Team),
        (worker, demand): (&WorkerState, &Demand),
        (gone, going): (&[OriginPods], &[&OpenAttempt]),
    ) -> bool {
        let all: BTreeSet<_> =
            gone.iter().map(|it| it.uid).chain(going.iter().map(|it| it.pods().uid)).collect();
        let freed = all.into_iter().filter_map(|uid| Some(&team.attempts.get(uid)?.charge));
        let promised = self.shares.charge_of(&job.rank.origin_uid);
        let kept =
            team.starving.as_ref().filter(|(older, _)| promised.is_none() && *older < job.rank);
        let changes: Vec<_> = freed
            .chain(promised)
            .map(|it| (it, -1))
            .chain(kept.map(|(_, it)| (&**it, 1)))
            .collect();
        worker
            .has_place_for(demand, gone.iter().filter(|it| worker.has_reservation(it.uid)).count())
            && self.shares.breaches(team, charge, &changes).next().is_none()
    }
}

impl<'a> Search<'a> {
    fn new(scheduler: &'a Scheduler, job: &'a WaitingJob) -> Option<Self> {
        let shares = &scheduler.shares;
        let pool = shares.pools.get(&job.charge.pool).filter(|pool| pool.preempts())?;
        let team = shares.team(&job.charge.pool, &job.charge.namespace)?;
        let (going, mut going_by_team) = (scheduler.going(), HashMap::<_, Resources>::default());
        for OpenAttempt { charge, .. } in
            going.iter().filter(|it| it.charge.pool == job.charge.pool)
        {
            let name =
                shares.team(&charge.pool, &charge.namespace).map_or("", |team| &team.id.name);
            going_by_team.entry(name).or_default().add(&charge.requests, 1);
        }
        Some(Self {
            scheduler,
            job,
            charge: scheduler.joint_charge(job),
            pool,
            team,
            going,
            going_by_team,
        })
    }

    /// The attempts that it could displace at all, by worker.
    fn candidates(&self) -> HashMap<&'a str, Vec<&'a OpenAttempt>> {
        let (mut by_worker, own) =
            (HashMap::<_, Vec<_>>::default(), self.share_without(self.team, &[]));
        for team in self.pool.teams.values() {
            let is_own = team.id == self.team.id;
            if !is_own && self.share_without(team, &[]) <= own {
                continue;
            }
            let all = team.attempts.values().filter(|it| it.loss.is_some());
            for attempt in all.filter(|it| !is_own || it.rank.priority > self.job.rank.priority) {
                by_worker.entry(&*attempt.worker).or_default().push(&**attempt);
            }
        }
        by_worker
    }

    /// The cheapest first. A group is a victim only if all its members are candidates.
    fn as_victims(
        &self,
        candidates: Vec<&'a OpenAttempt>,
        worker: &WorkerState,
    ) -> Vec<Victim<'a>> {
        let Scheduler { groups, shares, .. } = self.scheduler;
        let (mut units, mut by_group) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for attempt in candidates {
            let uid = &attempt.rank.origin_uid;
            match groups
                .id_of(uid)
                .filter(|id| groups.get(id).is_some_and(|group| group.size() > 1))
            {
                Some(id) => by_group.entry(id).or_default().push(attempt),
                None => units.push(vec![attempt]),
            }
        }
        for (id, members) in by_group {
            let there = worker.origins().filter(|uid| groups.id_of(uid) == Some(id));
            units.extend(
                (there.count() == members.len()
                    && groups.id_of(&self.job.rank.origin_uid) != Some(id))
                .then_some(members),
            );
        }
        let mut victims: Vec<_> = units
            .into_iter()
            .filter_map(|attempts| {
                let Charge { pool, namespace, .. } = &attempts.first()?.charge;
                Some(Victim {
                    cost: Cost::of(attempts.iter().copied()),
                    team: shares.team(pool, namespace)?,
                    attempts,
                })
            })
            .collect();
        victims.sort_by_key(|victim| (victim.cost, &victim.attempts[0].rank.origin_uid));
        victims
    }

    /// The team's share without its `victims`, and for the job's own team, with the job.
    fn share_without(&self, team: &Team, victims: &[&Victim]) -> Share {
        let going = self.going_by_team.get(&*team.id.name);
        self.pool.share(team, |resource| {
            let own = victims.iter().filter(|it| it.team.id == team.id).flat_map(|it| &it.attempts);
            let freed: i64 =
                own.fold(0, |sum, it| sum.saturating_add(it.charge.requests.get(resource)));
            let gained =
                if team.id == self.team.id { self.charge.requests.get(resource) } else { 0 };
            gained.saturating_sub(freed).saturating_sub(going.map_or(0, |it| it.get(resource)))
        })
    }

    /// Each other team keeps at least the share that the job's team reaches, so none can preempt back.
    fn is_fair(&self, victims: &[&Victim]) -> bool {
        let reached = self.share_without(self.team, victims);
        victims
            .iter()
            .all(|it| it.team.id == self.team.id || self.share_without(it.team, victims) >= reached)
    }

    fn on<'v>(
        &self,
        worker: &WorkerState,
        demand: &Demand,
        all: &'v [Victim<'a>],
    ) -> Option<Vec<&'v Victim<'a>>> {
        let mut room = worker.room.as_ref().map(|room| room.lock());
        let trial = room.as_mut().and_then(|room| room.trial(demand));
        let gone = |victims: &[&Victim<'a>]| {
            let named = attempts(victims).map(OpenAttempt::pods);
            Vec::from_iter(worker.leaving(self.scheduler.shares.now).chain(named))
        };
        let is_allowed = |victims: &[&Victim<'a>]| {
            self.scheduler.is_allowed(
                self.job,
                (&self.charge, self.team),
                (worker, demand),
                (&gone(victims), &self.going),
            )
        };
        let suffice = |victims: &[&Victim<'a>]| {
            is_allowed(victims)
                && trial.as_ref().is_none_or(|it| it.lack(&gone(victims)).is_none())
                && self.is_fair(victims)
        };

        let mut chosen = Vec::new();
        for victim in all {
            if is_allowed(&chosen) {
                break;
            }
            chosen.push(victim);
            if !self.is_fair(&chosen) {
                chosen.pop();
            }
        }
        spare(&mut chosen, is_allowed);
        while let Some((trial, lack)) =
            trial.as_ref().and_then(|it| Some((it, it.lack(&gone(&chosen))?)))
        {
            let more = self.for_one_more_pod(trial, |node| lack.on(node), all, &chosen)?;
            chosen.extend(more);
        }
        spare(&mut chosen, suffice);
        // One job with pods on several nodes may do what several have done, node by node.
        let cost = Cost::of_all(&chosen);
        let cheaper = all.iter().take_while(|it| cost.jobs > 1 && it.cost < cost);
        let mut spread = cheaper.filter(|it| {
            it.attempts.iter().map(|it| it.charge.requests.get("pods")).sum::<i64>() > 1
        });
        spread.find(|it| suffice(&[it])).map(|it| vec![it]).or(suffice(&chosen).then_some(chosen))
    }

    /// The cheapest further victims that free what is `lacking` on one node.
    fn for_one_more_pod<'v, 'l>(
        &self,
        trial: &Trial,
        lacking: impl Fn(&str) -> Option<Vec<(&'l str, i64)>>,
        all: &'v [Victim<'a>],
        chosen: &[&'v Victim<'a>],
    ) -> Option<Vec<&'v Victim<'a>>> {
        let mut by_node = BTreeMap::<_, Vec<(&Victim, Resources)>>::new();
        for victim in all.iter().filter(|it| !chosen.iter().any(|known| std::ptr::eq(*known, *it)))
        {
            for (node, requests, count) in
                victim.attempts.iter().flat_map(|it| trial.pods_of(it.pods()))
            {
                let there = by_node.entry(node).or_default();
                if there.last().is_none_or(|(last, _)| !std::ptr::eq(*last, victim)) {
                    there.push((victim, Resources::default()));
                }
                there
                    .iter_mut()
                    .last()
                    .into_iter()
                    .for_each(|(_, freed)| freed.add(requests, count));
            }
        }
        let is_fair = |more: &[&Victim<'a>]| self.is_fair(&[chosen, more].concat());
        let by_node = by_node.into_iter().filter_map(|(node, there)| {
            let missing = lacking(node)?;
            let is_enough = |some: &[&Victim]| {
                let freed =
                    there.iter().filter(|(it, _)| some.iter().any(|own| std::ptr::eq(*own, *it)));
                missing.iter().all(|(name, amount)| {
                    freed.clone().map(|(_, it)| it.get(name)).sum::<i64>() >= *amount
                })
            };
            let helping = there
                .iter()
                .filter(|(_, freed)| missing.iter().any(|(name, _)| freed.get(name) > 0));
            let alone =
                helping.clone().map(|(it, _)| vec![*it]).find(|it| is_enough(it) && is_fair(it));
            let mut several = Vec::new();
            for (victim, _) in helping {
                if !is_enough(&several) && is_fair(&[&several[..], &[*victim]].concat()) {
                    several.push(*victim);
                }
            }
            spare(&mut several, is_enough);
            let several = (is_enough(&several) && !several.is_empty()).then_some(several);
            alone.into_iter().chain(several).min_by_key(|it| Cost::of_all(it))
        });
        by_node.min_by_key(|more| Cost::of_all(more))
    }
}

/// Leaves out those without which the rest still `suffice`, the costliest first.
fn spare<'v, 'a>(victims: &mut Vec<&'v Victim<'a>>, suffice: impl Fn(&[&Victim<'a>]) -> bool) {
    victims.sort_by_key(|victim| victim.cost);
    for at in (0..victims.len()).rev() {
        let spared = victims.remove(at);
        if !suffice(victims) {
            victims.insert(at, spared);
        }
    }
}
