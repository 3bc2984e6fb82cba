//! Waiting jobs that ask for the same thing. If the first cannot be placed then none can, so the
//! cost of a change depends on the number of lines and not on the number of jobs.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::worker_state::{Rejection, Score, WorkerState};
use crate::fit::{Demand, WhenEmpty};

/// What a job asks of the scheduler.
#[derive(Debug)]
pub(super) struct Request {
    /// The workers that passed the filters.
    pub options: Vec<WorkerOption>,
    pub packs: bool,
    /// Equal for equal requests.
    pub key: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct WorkerOption {
    pub worker: String,
    pub demand: Arc<Demand>,
    /// The job has failed to start there before, so any other worker is better.
    pub is_last_resort: bool,
    /// How many of the objects that the job names would not be as the manager has them.
    pub mismatches: usize,
}

/// The least is the best, whatever room the workers have.
type Drawbacks = (bool, usize);

impl WorkerOption {
    fn drawbacks(&self) -> Drawbacks {
        (self.is_last_resort, self.mismatches)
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
pub(super) struct Nomination {
    pub rank: Rank,
    pub demand: Arc<Demand>,
}

#[derive(Debug)]
pub(super) struct Queue {
    pub request: Request,
    pub jobs: BTreeSet<Rank>,
    /// For each option: its last miss, and the worker's growth up to which that stays true.
    rejections: Vec<Option<(Rejection, u64)>>,
}

impl Queue {
    pub(super) fn new(request: Request) -> Self {
        Self { rejections: vec![None; request.options.len()], request, jobs: BTreeSet::new() }
    }

    pub(super) fn rejections(&self) -> impl Iterator<Item = (&str, &Rejection)> {
        let options = self.request.options.iter().zip(&self.rejections);
        options.filter_map(|(option, rejection)| {
            Some((option.worker.as_str(), &rejection.as_ref()?.0))
        })
    }

    /// The workers where the job can never fit. Only a change in these is worth telling the whole
    /// line about.
    pub(super) fn never_fits_on(&self) -> Vec<String> {
        let hopeless = self
            .rejections()
            .filter(|(_, rejection)| matches!(rejection, Rejection::Short(short) if short.when_empty == WhenEmpty::Never));
        hopeless.map(|(worker, _)| worker.into()).collect()
    }

    /// Where the first job in the line can go now.
    pub(super) fn choose(
        &mut self,
        workers: &HashMap<String, WorkerState>,
        nominations: &HashMap<String, Nomination>,
    ) -> Option<WorkerOption> {
        let rank = self.jobs.first()?;
        let held_for = |worker: &str| {
            nominations
                .get(worker)
                .filter(|nomination| nomination.rank < *rank)
                .map(|nomination| &*nomination.demand)
        };
        let mut best: Option<((Drawbacks, Score), &WorkerOption)> = None;
        for (option, known) in self.request.options.iter().zip(&mut self.rejections) {
            let Some(worker_state) = workers.get(&option.worker) else { continue };
            let generation = worker_state.generation();
            if known.as_ref().is_some_and(|(rejection, until)| {
                *until == generation && !matches!(rejection, Rejection::Nominated)
            }) {
                continue;
            }
            let mut verdict = worker_state.consider(&option.demand, self.request.packs, None);
            if let Some(older) = held_for(&option.worker).filter(|_| verdict.is_ok()) {
                verdict = worker_state
                    .consider(&option.demand, self.request.packs, Some(older))
                    .map_err(|_| Rejection::Nominated);
            }
            *known = verdict.as_ref().err().map(|rejection| (rejection.clone(), generation));
            if let Ok(score) = verdict {
                let score = (option.drawbacks(), score);
                best = best.filter(|(best, _)| *best <= score).or(Some((score, option)));
            }
        }
        if let Some((_, option)) = best {
            return Some(option.clone());
        }
        if !self.is_larger_than_any_worker() {
            return None;
        }

        let shares =
            self.request.options.iter().zip(&mut self.rejections).filter_map(|(option, known)| {
                // Room may have been taken since the miss, which does not change the growth.
                let (Rejection::Short(short), _) = known.as_mut().filter(
                    |(rejection, _)| matches!(rejection, Rejection::Short(s) if s.placed > 0),
                )?
                else {
                    return None;
                };
                let worker_state = workers.get(&option.worker)?;
                let held_for = held_for(&option.worker);
                let Err(Rejection::Short(now)) =
                    worker_state.consider(&option.demand, false, held_for)
                else {
                    return None;
                };
                let share = (Reverse(option.drawbacks()), now.placed, worker_state.priority());
                if held_for.is_none() {
                    *short = now;
                }
                (share.1 > 0).then_some((share, option))
            });
        shares.rev().max_by_key(|(share, _)| *share).map(|(_, option)| option.clone())
    }

    /// The worker whose room should be kept for the first job, since it would come free.
    pub(super) fn worker_to_nominate(
        &self,
        workers: &HashMap<String, WorkerState>,
        nominations: &HashMap<String, Nomination>,
    ) -> Option<&WorkerOption> {
        let in_part = self.is_larger_than_any_worker();
        let free =
            self.request.options.iter().filter(|option| !nominations.contains_key(&option.worker));
        let workers = free.filter_map(|option| Some((option, workers.get(&option.worker)?)));
        let worthy = workers.filter(|(option, worker_state)| {
            worker_state.is_worth_nominating(&option.demand, in_part)
        });
        worthy
            .min_by_key(|(option, worker_state)| {
                (option.drawbacks(), Reverse(worker_state.priority()))
            })
            .map(|(option, _)| option)
    }

    fn is_larger_than_any_worker(&self) -> bool {
        let when_empty = |rejection: &Rejection| {
            if let Rejection::Short(short) = rejection {
                short.when_empty
            } else {
                WhenEmpty::Whole
            }
        };
        self.rejections().all(|(_, rejection)| when_empty(rejection) != WhenEmpty::Whole)
            && self.rejections().any(|(_, rejection)| when_empty(rejection) == WhenEmpty::Part)
    }
}
