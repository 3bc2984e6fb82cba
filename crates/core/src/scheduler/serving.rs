//! Gives the room that has appeared to the waiting jobs, in their order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::groups::Terms;
use super::order::{Contender, Rank};
use super::queue::Queue;
use super::shares::TeamOrder;
use super::worker_state::{Nomination, Rejection, WorkerState};
use super::{Entry, Scheduler, WaitingJob};
use crate::model::{Charge, Excess};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Served {
    Granted,
    /// It waits for other jobs to end.
    NoRoom,
    NotReady,
}

/// Where the next job in a pass comes from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Queue(u64),
    /// By its place among the pass's orders.
    SharedPool(usize),
}

/// What a job's group makes of its request.
pub(super) struct Joint {
    /// With why it leaves out a worker that the job could use by itself.
    pub narrowed: Option<(Queue, Rejection)>,
    pub companions: Vec<(Rank, u64)>,
}

impl Scheduler {
    /// Between pools, the next jobs of each go by their rank.
    pub(super) fn offer_room(&mut self) {
        let generation = Some(self.workers.values().map(WorkerState::generation).sum());
        let has_changed = (std::mem::replace(&mut self.passed_at, generation) != generation)
            | std::mem::take(&mut self.shares.has_changed);
        if !self.is_open || !has_changed {
            return;
        }
        self.preemptions.is_due = true;
        self.shares.measure_pools(&self.workers);
        self.review_nominations();
        for uid in self.preemptions.holders() {
            self.serve(&uid);
        }
        let shared = self.queues.values().filter(|queue| queue.request.is_shared).count();
        let mut orders = self.shares.orders(&self.workers, shared);
        let plain = self.queues.iter().filter(|(_, queue)| !queue.request.is_shared);
        let sources: Vec<_> = plain
            .map(|(key, _)| Source::Queue(*key))
            .chain((0..orders.len()).map(Source::SharedPool))
            .collect();
        let mut heads: BinaryHeap<_> =
            sources.into_iter().filter_map(|it| self.head(it, &mut orders)).collect();
        while let Some(Reverse((rank, source))) = heads.pop() {
            let served = self.serve(&rank.origin_uid);
            if let Source::SharedPool(at) = source {
                orders[at].note(&self.shares, served);
            } else if served != Served::Granted {
                continue;
            }
            heads.extend(self.head(source, &mut orders));
        }
        // Grants only take room, so they call for no further pass. A group's news may.
        self.shares.has_changed = false;
    }

    fn head(
        &mut self,
        source: Source,
        orders: &mut [TeamOrder],
    ) -> Option<Reverse<(Rank, Source)>> {
        let rank = match source {
            Source::Queue(key) => self.queues.get(&key)?.jobs.first()?.clone(),
            Source::SharedPool(at) => orders[at].next(&mut self.shares, &self.queues)?,
        };
        Some(Reverse((rank, source)))
    }

    /// Each pass nominates anew, in its order. But a team below its share keeps what it has, or the
    /// small jobs of teams that are further below would take that room again and again.
    fn review_nominations(&mut self) {
        let lasts = |name: &str, worker: &WorkerState, it: &Nomination| {
            let (job, queue) =
                (self.waiting(&it.job.rank.origin_uid)?, self.queues.get(&it.queue)?);
            let holds = job.queue == it.queue
                && self.shares.is_below_entitlement(it.job.team.as_ref()?)
                && queue.request.option(name).is_some()
                && self.excess(job).is_none()
                && worker.is_worth_nominating(&it.demand, queue.is_too_large());
            holds.then(|| name.to_owned())
        };
        let lasting: Vec<_> = self
            .workers
            .iter()
            .filter_map(|(name, it)| lasts(name, it, it.nominated.as_ref()?))
            .collect();
        for (name, worker) in &mut self.workers {
            worker.nominated.take_if(|_| !lasting.contains(name));
        }
        self.may_have_nominations = !lasting.is_empty();
    }

    pub(super) fn serve_first(&mut self, key: u64) {
        if let Some(rank) = self.queues.get(&key).and_then(|queue| queue.jobs.first().cloned()) {
            self.serve(&rank.origin_uid);
        }
    }

    /// Grants a job a worker, if there is one, and so those that start with it.
    fn serve(&mut self, origin_uid: &str) -> Served {
        let Some(job) = self.waiting(origin_uid).cloned() else { return Served::NotReady };
        let Some(Joint { mut narrowed, companions }) = self.joint(&job) else {
            return Served::NotReady;
        };
        if self.excess(&job).is_some() {
            return Served::NotReady;
        }
        let contender = self.contender(&job);
        let Some(queue) = self.queues.get_mut(&job.queue) else { return Served::NotReady };
        let never_fits = queue.never_fits();
        let tried = narrowed.as_mut().map_or(&mut *queue, |(narrowed, _)| narrowed);
        if let Some(choice) = tried.choose(&self.workers, &contender) {
            for uid in companions.iter().map(|(rank, _)| &*rank.origin_uid).chain([origin_uid]) {
                self.give(uid, &choice.worker);
            }
            self.tell_group_of(origin_uid);
            return Served::Granted;
        }
        if job.is_starving
            && !self.workers.values().flat_map(|it| &it.nominated).any(|it| it.queue == job.queue)
            && let Some(choice) = tried.worker_to_nominate(&self.workers)
            && let Some(worker) = self.workers.get_mut(&choice.worker)
        {
            self.may_have_nominations = true;
            worker.nominated = Some(Nomination {
                job: contender,
                queue: job.queue,
                demand: choice.demand.clone(),
            });
        }
        if let Some((narrowed, otherwise)) = &narrowed {
            queue.learn_from(narrowed, otherwise);
        }
        if queue.never_fits() != never_fits {
            self.woken.extend(queue.jobs.iter().map(|rank| rank.origin_uid.clone()));
        }
        if queue.could_fit() { Served::NoRoom } else { Served::NotReady }
    }

    pub(super) fn contender(&self, job: &WaitingJob) -> Contender {
        let team = self.shares.team(&job.charge.pool, &job.charge.namespace);
        Contender { rank: job.rank.clone(), team: team.map(|team| team.id.clone()) }
    }

    /// `None` while too few of its group are there.
    pub(super) fn joint(&self, job: &WaitingJob) -> Option<Joint> {
        let own = &self.queues.get(&job.queue)?.request;
        let ((request, otherwise), companions) = match self.terms(&job.rank.origin_uid) {
            None => return Some(Joint { narrowed: None, companions: Vec::new() }),
            Some(Terms::TooFew(_)) => return None,
            Some(Terms::Only(home)) => {
                ((own.only(&home), Rejection::GroupElsewhere(home)), Vec::new())
            }
            Some(Terms::Together { others, used }) => {
                let requests =
                    others.iter().filter_map(|(_, key)| Some(&self.queues.get(key)?.request));
                let request = own.together_with(&Vec::from_iter(requests));
                match used.filter(|used| request.option(used).is_some()) {
                    Some(used) => ((request.only(&used), Rejection::GroupElsewhere(used)), others),
                    None => ((request, Rejection::NotForWholeGroup), others),
                }
            }
        };
        Some(Joint { narrowed: Some((Queue::new(request), otherwise)), companions })
    }

    /// With that of those that start with it.
    pub(super) fn joint_charge(&self, job: &WaitingJob) -> Charge {
        let mut charge = Charge::clone(&job.charge);
        if let Some(Terms::Together { others, .. }) = self.terms(&job.rank.origin_uid) {
            others
                .iter()
                .filter_map(|(rank, _)| self.waiting(&rank.origin_uid))
                .for_each(|it| charge.add(&it.charge));
        }
        charge
    }

    pub(super) fn excess(&self, job: &WaitingJob) -> Option<Excess> {
        let uid = &job.rank.origin_uid;
        self.shares.terms_of(&job.charge.pool).filter(|_| !job.is_moving)?;
        let rank = Some(&job.rank).filter(|_| self.preemption_by(uid).is_none());
        self.shares.excess(uid, &self.joint_charge(job), rank)
    }

    fn give(&mut self, origin_uid: &str, worker: &str) {
        let Some(job) = self.waiting(origin_uid).cloned() else { return };
        let Some(choice) =
            self.queues.get(&job.queue).and_then(|it| it.request.option(worker)).cloned()
        else {
            return;
        };
        self.leave(&job);
        self.forget_preemption(origin_uid);
        if self.may_have_nominations {
            for worker in self.workers.values_mut() {
                worker.nominated.take_if(|it| it.job.rank == job.rank);
            }
        }
        self.reserve(origin_uid, worker, Some(choice.demand.current()));
        self.shares.promise(origin_uid, Some(job.charge.clone()));
        self.shares.note_service(&job.charge.pool, &job.charge.namespace, self.shares.now);
        self.entries.insert(origin_uid.into(), Entry::Granted(choice));
        self.woken.push(origin_uid.into());
    }
}
