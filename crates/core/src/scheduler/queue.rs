//! Waiting jobs that ask for the same thing. If the first cannot be placed then none can, so the
//! cost of a change depends on the number of queues and not on the number of jobs.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{order::Contender, order::Rank, worker_state::Rejection, worker_state::Workers};
use crate::capacity::{Demand, Shortfall, WhenEmpty};

/// What a job asks of the scheduler.
#[derive(Clone, Debug)]
pub(crate) struct JobRequest {
    /// The workers that passed the filters.
    pub options: Vec<WorkerOption>,
    pub packs: bool,
    /// Its pool is shared, so the teams' order says who is next.
    pub is_shared: bool,
    /// Equal for equal requests.
    pub key: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkerOption {
    pub worker: String,
    pub demand: Arc<Demand>,
    /// The job has failed to start there before, so any other worker is better.
    pub is_last_resort: bool,
    /// How many of the objects that the job names would not be as the manager has them.
    pub mismatches: usize,
}

/// The least is the best, whatever room the workers have.
type Drawbacks = (bool, usize);

impl JobRequest {
    /// For the workers that are open to all of these jobs, with their pods taken together.
    pub(super) fn together_with(&self, others: &[&Self]) -> Self {
        let join = |own: &WorkerOption| {
            let same = others.iter().map(|other| other.option(&own.worker));
            let all: Vec<_> = same.chain([Some(own)]).collect::<Option<_>>()?;
            Some(WorkerOption {
                worker: own.worker.clone(),
                demand: Demand::together(&Vec::from_iter(all.iter().map(|it| &*it.demand))).into(),
                is_last_resort: all.iter().any(|it| it.is_last_resort),
                mismatches: all.iter().map(|it| it.mismatches).sum(),
            })
        };
        match others {
            [] => self.clone(),
            _ => Self { options: self.options.iter().filter_map(join).collect(), ..*self },
        }
    }

    pub(super) fn only(&self, worker: &str) -> Self {
        Self { options: self.option(worker).into_iter().cloned().collect(), ..*self }
    }

    pub(super) fn option(&self, worker: &str) -> Option<&WorkerOption> {
        self.options.iter().find(|option| option.worker == worker)
    }
}

impl WorkerOption {
    fn drawbacks(&self) -> Drawbacks {
        (self.is_last_resort, self.mismatches)
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    pub request: JobRequest,
    pub jobs: BTreeSet<Rank>,
    /// For each option: its last rejection, and the worker's generation up to which that stays true.
    rejections: Vec<Option<(Rejection, u64)>>,
}

impl Queue {
    pub(super) fn new(request: JobRequest) -> Self {
        Self { rejections: vec![None; request.options.len()], request, jobs: BTreeSet::new() }
    }

    pub(super) fn rejections(&self) -> Vec<(String, Rejection)> {
        let options = self.request.options.iter().zip(&self.rejections);
        options.filter_map(|(it, known)| Some((it.worker.clone(), known.clone()?.0))).collect()
    }

    /// For a job that waits in a shared pool. Where it fits, the room is for a team that is owed it.
    pub(super) fn rejections_or_kept(&self) -> Vec<(String, Rejection)> {
        let options = self.request.options.iter().zip(&self.rejections);
        options
            .map(|(it, known)| {
                (it.worker.clone(), known.clone().map_or(Rejection::Nominated, |it| it.0))
            })
            .collect()
    }

    /// Whether it waits only for others to end, as far as is known.
    pub(super) fn could_fit(&self) -> bool {
        let is_never = |(rejection, _): &(Rejection, _)| rejection.when_empty() == WhenEmpty::Never;
        self.rejections.iter().any(|known| !known.as_ref().is_some_and(is_never))
    }

    /// Takes the rejections that `narrowed` has met, and `otherwise` for the workers that it left out.
    pub(super) fn learn_from(&mut self, narrowed: &Self, otherwise: &Rejection) {
        for (own, known) in self.request.options.iter().zip(&mut self.rejections) {
            let tried = narrowed.request.options.iter().position(|it| it.worker == own.worker);
            *known =
                tried.map_or(Some((otherwise.clone(), 0)), |it| narrowed.rejections[it].clone());
        }
    }

    /// For each option. Only a change in this is worth telling the whole queue about.
    pub(super) fn never_fits(&self) -> Vec<bool> {
        let is_never = |(rejection, _): &(Rejection, _)| rejection.when_empty() == WhenEmpty::Never;
        self.rejections.iter().map(|known| known.as_ref().is_some_and(is_never)).collect()
    }

    /// Where one of its jobs can go now.
    pub(super) fn choose(&mut self, workers: &Workers, job: &Contender) -> Option<WorkerOption> {
        let whole = self.best_for_all_pods(workers, job);
        whole.or_else(|| self.is_too_large().then(|| self.best_for_some_pods(workers, job))?)
    }

    fn best_for_all_pods(&mut self, workers: &Workers, job: &Contender) -> Option<WorkerOption> {
        let (options, packs) = (&self.request.options, self.request.packs);
        let scored = options.iter().zip(&mut self.rejections).filter_map(|(option, known)| {
            let worker = workers.get(&option.worker)?;
            let generation = worker.generation();
            let lasting = known
                .as_ref()
                .filter(|(why, _)| !matches!(why, Rejection::Nominated | Rejection::Held));
            if lasting.is_some_and(|(_, until)| *until == generation) {
                return None;
            }
            let consider = |older| worker.consider(&option.demand, packs, older);
            let score = consider(None).and_then(|score| match worker.kept_from(job) {
                None => Ok(score),
                Some((kept, rejection)) => consider(Some(kept)).or(Err(rejection)),
            });
            *known = score.as_ref().err().map(|rejection| (rejection.clone(), generation));
            Some(((option.drawbacks(), score.ok()?), option))
        });
        scored.min_by(|(a, _), (b, _)| a.cmp(b)).map(|(_, option)| option.clone())
    }

    /// The worker that can run the most of its pods.
    fn best_for_some_pods(&mut self, workers: &Workers, job: &Contender) -> Option<WorkerOption> {
        let options = self.request.options.iter().zip(&mut self.rejections);
        let parts = options.filter_map(|(option, known)| {
            let Some((Rejection::Short(short @ Shortfall { placed: 1.., .. }), _)) = known else {
                return None;
            };
            // Room may have been taken since the rejection, which leaves the generation as it is.
            let worker = workers.get(&option.worker)?;
            let older = worker.kept_from(job).map(|(kept, _)| kept);
            let Err(Rejection::Short(now)) = worker.consider(&option.demand, false, older) else {
                return None;
            };
            let part = (Reverse(option.drawbacks()), now.placed, worker.priority);
            if older.is_none() {
                *short = now;
            }
            (part.1 > 0).then_some((part, option))
        });
        parts.rev().max_by_key(|(part, _)| *part).map(|(_, option)| option.clone())
    }

    /// The worker whose room should be kept for the first job, since it would come free.
    pub(super) fn worker_to_nominate(&self, workers: &Workers) -> Option<&WorkerOption> {
        let in_part = self.is_too_large();
        let options =
            self.request.options.iter().filter_map(|it| Some((it, workers.get(&it.worker)?)));
        let mut options: Vec<_> =
            options.filter(|(_, worker)| worker.nominated.is_none()).collect();
        options.sort_by_key(|(option, worker)| (option.drawbacks(), Reverse(worker.priority)));
        let worthy = options
            .into_iter()
            .find(|(it, worker)| worker.is_worth_nominating(&it.demand, in_part));
        worthy.map(|(option, _)| option)
    }

    /// Whether no worker could ever run all of its pods at once, and one could run some.
    pub(super) fn is_too_large(&self) -> bool {
        let fits = || self.rejections.iter().flatten().map(|(rejection, _)| rejection.when_empty());
        fits().all(|fit| fit != WhenEmpty::Whole) && fits().any(|fit| fit == WhenEmpty::Part)
    }
}
