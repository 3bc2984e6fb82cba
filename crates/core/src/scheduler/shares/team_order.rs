//! One pass over a shared pool: the next job is from the team with the smallest share, and on a tie
//! from the one that was served longest ago.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::owed::Owed;
use super::pool::{Share, SharedPool, Team};
use super::{Backlog, Shares};
use crate::model::Charge;
use crate::scheduler::{order::Rank, queue::Queue, serving::Served, worker_state::Workers};

/// So many of a backlog's jobs hear at once that it has reached a limit, or left it. A team that
/// hovers at its limit would otherwise have all its Dispatches rewritten with each job that ends.
const TOLD_AT_ONCE: usize = 32;

pub(in crate::scheduler) struct TeamOrder {
    pool: String,
    teams: BinaryHeap<Reverse<Place>>,
    /// The queues that have no room, whichever team asks.
    unserved: HashMap<u64, Served>,
    /// Those, and the queues whose room is withheld from every team with a share of `closed_from`.
    closed: HashSet<u64>,
    closed_from: Share,
    /// Except for these teams: they have room kept, which their most urgent jobs may use.
    nominees: HashSet<Arc<str>>,
    tried: HashSet<u64>,
    /// How many queues might have room. Past that, only a team with a limit has anything to learn.
    queues: usize,
    owed: Owed,
    /// The backlog and the queue of the job that is being tried.
    current: (u64, u64),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    share: Share,
    served: Option<(Timestamp, u64)>,
    /// Of its oldest job, so that teams which have never been served go by who came first.
    waiting_since: Option<(Timestamp, u64)>,
    team: Arc<str>,
    /// The share includes a starving job.
    counts_starving: bool,
}

/// What a look through one team's backlogs has found.
#[derive(Default)]
struct Found {
    /// With its backlog and its queue.
    next: Option<(Rank, (u64, u64))>,
    starving: Option<(Rank, Arc<Charge>)>,
    /// Whether that one waits for room, and not for a limit.
    lacks_room: bool,
    /// The backlogs that have reached a limit, or left it.
    crossed: Vec<u64>,
}

impl Shares {
    pub(in crate::scheduler) fn orders(&self, workers: &Workers, queues: usize) -> Vec<TeamOrder> {
        let order = |(name, pool): (&String, &SharedPool)| {
            let waiting = pool.teams.values().filter(|team| !team.backlogs.is_empty());
            let nominees =
                workers.values().filter_map(|it| it.nominated.as_ref()?.job.team.as_ref());
            TeamOrder {
                pool: name.clone(),
                teams: waiting.map(|team| self.place(pool, team, None)).collect(),
                unserved: HashMap::default(),
                closed: HashSet::default(),
                closed_from: Share::default(),
                nominees: nominees
                    .filter(|team| *team.pool == **name)
                    .map(|team| team.name.clone())
                    .collect(),
                tried: HashSet::default(),
                queues,
                owed: Owed::default(),
                current: (0, 0),
            }
        };
        self.pools.iter().map(order).collect()
    }

    fn place(&self, pool: &SharedPool, team: &Team, starving: Option<&Charge>) -> Reverse<Place> {
        let oldest = || {
            self.backlogs_of(team)
                .filter_map(|(_, it)| it.jobs.keys().next())
                .map(|it| (it.created, it.version))
                .min()
        };
        Reverse(Place {
            share: pool.share(team, |resource| starving.map_or(0, |it| it.requests.get(resource))),
            served: team.served,
            waiting_since: team.served.is_none().then(oldest).flatten(),
            team: team.id.name.clone(),
            counts_starving: starving.is_some(),
        })
    }

    pub(in crate::scheduler) fn backlogs_of<'a>(
        &'a self,
        team: &'a Team,
    ) -> impl Iterator<Item = (u64, &'a Backlog)> {
        team.backlogs.iter().filter_map(|key| Some((*key, self.backlogs.get(key)?)))
    }
}

impl TeamOrder {
    pub(in crate::scheduler) fn next(
        &mut self,
        shares: &mut Shares,
        queues: &HashMap<u64, Queue>,
    ) -> Option<Rank> {
        loop {
            let Reverse(place) = self.teams.peek()?;
            let (pool, name) = (shares.pools.get(&self.pool)?, place.team.clone());
            let team = pool.teams.get(&name)?;
            let is_bounded = !team.limit.is_empty() || shares.quotas > 0;
            // A place that counts a starving job has more than its team's share.
            let closed = if place.counts_starving || place.share < self.closed_from {
                self.unserved.len()
            } else {
                self.closed.len()
            };
            if closed >= self.queues && !is_bounded && !self.nominees.contains(&name) {
                self.teams.pop();
                continue;
            }
            let counts_starving = place.counts_starving;

            let Found { next, starving, lacks_room, crossed } =
                self.look_through(pool, team, shares, queues);
            if let Some((_, charge)) = starving.as_ref().filter(|_| lacks_room) {
                self.owed.note(pool, team, &charge.requests);
            }
            let rank = match (next, &starving) {
                // Its later jobs wait as if the starving one ran, or they could keep the team above
                // its share for ever.
                (Some(_), Some((_, charge))) if !counts_starving => {
                    self.teams.pop();
                    self.teams.push(shares.place(pool, team, Some(charge)));
                    continue;
                }
                (Some((rank, current)), _) => {
                    self.current = current;
                    Some(rank)
                }
                (None, _) => {
                    self.teams.pop();
                    crossed.into_iter().for_each(|key| tell_of_limit(shares, key));
                    None
                }
            };
            shares.pools.get_mut(&self.pool)?.teams.get_mut(&name)?.starving = starving;
            if rank.is_some() {
                return rank;
            }
        }
    }

    /// Takes what has become of the job that `next` gave.
    pub(in crate::scheduler) fn note(&mut self, shares: &Shares, served: Served) {
        let (backlog, queue) = self.current;
        if served != Served::Granted {
            self.tried.insert(backlog);
            self.unserved.insert(queue, served);
            self.closed.insert(queue);
        } else if let Some((Reverse(place), pool)) =
            self.teams.pop().zip(shares.pools.get(&self.pool))
        {
            self.teams
                .extend(pool.teams.get(&place.team).map(|team| shares.place(pool, team, None)));
        }
    }

    fn look_through(
        &mut self,
        pool: &SharedPool,
        team: &Team,
        shares: &Shares,
        queues: &HashMap<u64, Queue>,
    ) -> Found {
        let firsts =
            shares.backlogs_of(team).filter_map(|(key, it)| Some((shares.first_of(it)?, key, it)));
        let mut firsts: Vec<_> = firsts.collect();
        firsts.sort_unstable_by_key(|((rank, _), ..)| *rank);
        let (mut found, is_nominee) = (Found::default(), self.nominees.contains(&team.id.name));
        for ((rank, is_starving), key, Backlog { model, was_over_limit, .. }) in firsts {
            let is_bounded = !model.is_moving && shares.is_bounded(team, &model.charge.namespace);
            let kept = found.starving.as_ref().map(|(_, charge)| (&**charge, 1));
            let is_too_large = is_bounded
                .then(|| {
                    shares
                        .breaches(team, &model.charge, kept.as_slice())
                        .map(|it| it.is_too_large())
                        .max()
                })
                .flatten();
            found.crossed.extend((is_too_large.is_some() != *was_over_limit).then_some(key));
            let unserved = self
                .unserved
                .get(&model.queue)
                .filter(|_| !is_nominee || self.tried.contains(&key));
            let waits_for_others = match (is_too_large, unserved) {
                (None, None)
                    if !(is_nominee && is_starving)
                        && self.owed.withholds(pool, team, &model.charge.requests) =>
                {
                    let share = pool.share(team, |_| 0);
                    if self.owed.withholds_from(share, &model.charge.requests)
                        && self.closed.insert(model.queue)
                    {
                        self.closed_from = self.closed_from.max(share);
                    }
                    false
                }
                (None, None) => {
                    found.next = Some((rank.clone(), (key, model.queue)));
                    break;
                }
                (None, Some(served)) => *served == Served::NoRoom,
                (Some(is_too_large), _) => {
                    !is_too_large
                        && is_starving
                        && queues.get(&model.queue).is_some_and(Queue::could_fit)
                }
            };
            if is_starving && waits_for_others && !model.is_moving && found.starving.is_none() {
                found.starving = Some((rank.clone(), model.charge.clone()));
                found.lacks_room = is_too_large.is_none();
            }
        }
        found
    }
}

pub(super) fn tell_of_limit(shares: &mut Shares, key: u64) {
    if let Some(backlog) = shares.backlogs.get_mut(&key) {
        backlog.was_over_limit ^= true;
        shares
            .woken
            .extend(backlog.jobs.keys().take(TOLD_AT_ONCE).map(|rank| rank.origin_uid.clone()));
    }
}
