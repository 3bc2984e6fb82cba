//! Waiting jobs that ask for the same thing. If the first cannot be placed then none can, so the
//! cost of a change depends on the number of lines and not on the number of jobs.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::berth::{Berth, Merit, Miss};
use crate::fit::{Demand, Ever};

/// What a job asks of the scheduler.
#[derive(Debug)]
pub(super) struct Request {
    /// The workers that passed the filters.
    pub options: Vec<Choice>,
    pub packs: bool,
    /// Equal for equal requests.
    pub key: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Choice {
    pub worker: String,
    pub demand: Arc<Demand>,
    /// The job has failed to start there before, so any other worker is better.
    pub is_last_resort: bool,
    /// How many of the objects that the job names would not be as the manager has them.
    pub flaws: usize,
}

/// The least is the best, whatever room the workers have.
type Drawbacks = (bool, usize);

impl Choice {
    fn drawbacks(&self) -> Drawbacks {
        (self.is_last_resort, self.flaws)
    }
}

/// A job's place among all that wait. The least goes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub priority: Reverse<i32>,
    pub created: Timestamp,
    /// Orders the jobs that were created in the same second.
    pub version: u64,
    pub origin_uid: String,
}

/// A worker's room, kept for a job that has been overtaken for too long.
#[derive(Debug)]
pub(super) struct Hold {
    pub rank: Rank,
    pub demand: Arc<Demand>,
}

#[derive(Debug)]
pub(super) struct Line {
    pub request: Request,
    pub queue: BTreeSet<Rank>,
    /// For each option: its last miss, and the worker's growth up to which that stays true.
    misses: Vec<Option<(Miss, u64)>>,
}

impl Line {
    pub(super) fn new(request: Request) -> Self {
        Self { misses: vec![None; request.options.len()], request, queue: BTreeSet::new() }
    }

    pub(super) fn misses(&self) -> impl Iterator<Item = (&str, &Miss)> {
        let options = self.request.options.iter().zip(&self.misses);
        options.filter_map(|(option, miss)| Some((option.worker.as_str(), &miss.as_ref()?.0)))
    }

    /// The workers where the job can never fit. Only a change in these is worth telling the whole
    /// line about.
    pub(super) fn outlook(&self) -> Vec<String> {
        let hopeless = self
            .misses()
            .filter(|(_, miss)| matches!(miss, Miss::Short(short) if short.ever == Ever::Never));
        hopeless.map(|(worker, _)| worker.into()).collect()
    }

    /// Where the first job in the line can go now.
    pub(super) fn choose(
        &mut self,
        berths: &HashMap<String, Berth>,
        holds: &HashMap<String, Hold>,
    ) -> Option<Choice> {
        let rank = self.queue.first()?;
        let held_for = |worker: &str| {
            holds.get(worker).filter(|hold| hold.rank < *rank).map(|hold| &*hold.demand)
        };
        let mut best: Option<((Drawbacks, Merit), &Choice)> = None;
        for (option, known) in self.request.options.iter().zip(&mut self.misses) {
            let Some(berth) = berths.get(&option.worker) else { continue };
            let growth = berth.growth();
            if known
                .as_ref()
                .is_some_and(|(miss, until)| *until == growth && !matches!(miss, Miss::Held))
            {
                continue;
            }
            let mut verdict = berth.consider(&option.demand, self.request.packs, None);
            if let Some(older) = held_for(&option.worker).filter(|_| verdict.is_ok()) {
                verdict = berth
                    .consider(&option.demand, self.request.packs, Some(older))
                    .map_err(|_| Miss::Held);
            }
            *known = verdict.as_ref().err().map(|miss| (miss.clone(), growth));
            if let Ok(merit) = verdict {
                let merit = (option.drawbacks(), merit);
                best = best.filter(|(best, _)| *best <= merit).or(Some((merit, option)));
            }
        }
        if let Some((_, option)) = best {
            return Some(option.clone());
        }
        if !self.is_larger_than_any_worker() {
            return None;
        }

        let shares =
            self.request.options.iter().zip(&mut self.misses).filter_map(|(option, known)| {
                // Room may have been taken since the miss, which does not change the growth.
                let (Miss::Short(short), _) = known
                    .as_mut()
                    .filter(|(miss, _)| matches!(miss, Miss::Short(s) if s.placed > 0))?
                else {
                    return None;
                };
                let berth = berths.get(&option.worker)?;
                let held_for = held_for(&option.worker);
                let Err(Miss::Short(now)) = berth.consider(&option.demand, false, held_for) else {
                    return None;
                };
                let share = (Reverse(option.drawbacks()), now.placed, berth.priority());
                if held_for.is_none() {
                    *short = now;
                }
                (share.1 > 0).then_some((share, option))
            });
        shares.rev().max_by_key(|(share, _)| *share).map(|(_, option)| option.clone())
    }

    /// The worker whose room should be kept for the first job, since it would come free.
    pub(super) fn worker_to_hold(
        &self,
        berths: &HashMap<String, Berth>,
        holds: &HashMap<String, Hold>,
    ) -> Option<&Choice> {
        let in_part = self.is_larger_than_any_worker();
        let free = self.request.options.iter().filter(|option| !holds.contains_key(&option.worker));
        let berths = free.filter_map(|option| Some((option, berths.get(&option.worker)?)));
        let worthy =
            berths.filter(|(option, berth)| berth.is_worth_holding_for(&option.demand, in_part));
        worthy
            .min_by_key(|(option, berth)| (option.drawbacks(), Reverse(berth.priority())))
            .map(|(option, _)| option)
    }

    fn is_larger_than_any_worker(&self) -> bool {
        let ever =
            |miss: &Miss| if let Miss::Short(short) = miss { short.ever } else { Ever::Whole };
        self.misses().all(|(_, miss)| ever(miss) != Ever::Whole)
            && self.misses().any(|(_, miss)| ever(miss) == Ever::Part)
    }
}
