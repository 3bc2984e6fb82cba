//! What the scheduler knows of one worker: whether it is open, and what is reserved on it.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;
use jiff::Timestamp;

use super::order::Contender;
use crate::capacity::{
    Demand, Fit, OriginPods, PodBatch, Resources, SharedCapacity, Shortfall, WhenEmpty,
};
use crate::model::Worker;
use crate::util::{Labels, time};

/// Pods that take longer to stop are not waited for, or one tenant could keep a worker closed.
const LONGEST_STOP_SECONDS: i64 = 600;

#[derive(Debug, Default)]
pub(super) struct WorkerState {
    pub is_open: bool,
    pub is_ready: bool,
    pub labels: Labels,
    /// It has just opened, and not every waiting job has asked for it yet.
    pub is_opening: bool,
    pub priority: i32,
    max_jobs: Option<usize>,
    /// `None` if the worker's capacity is not checked.
    pub room: Option<SharedCapacity>,
    /// The pods that each active origin wants to run there.
    reservations: HashMap<String, Vec<PodBatch>>,
    pub nominated: Option<Nomination>,
    /// The job for which others are being preempted here, and its pods.
    held_for: Option<(String, Arc<Demand>)>,
    /// The origins whose pods have been told to stop, with their namespace and since when.
    leaving: HashMap<String, (String, Timestamp)>,
    changes: u64,
}

/// A job that has been overtaken for too long, and for whose pods the room is kept.
#[derive(Debug)]
pub(super) struct Nomination {
    pub job: Contender,
    pub queue: u64,
    pub demand: Arc<Demand>,
}

/// By name.
pub(super) type Workers = HashMap<String, WorkerState>;

/// Why a worker that passed the filters does not get a job now.
#[derive(Clone, Debug)]
pub(crate) enum Rejection {
    /// It has closed since the job asked.
    Closed,
    AtMaxJobs,
    Short(Shortfall),
    /// The job would fit, but the room is kept for one that has waited too long.
    Nominated,
    /// Likewise, for one that preempts.
    Held,
    /// Its group is on this other worker.
    GroupElsewhere(String),
    /// Another job that must start with it cannot go there.
    NotForWholeGroup,
}

impl Rejection {
    pub(super) fn when_empty(&self) -> WhenEmpty {
        if let Self::Short(short) = self { short.when_empty } else { WhenEmpty::Whole }
    }
}

/// How good a worker is for a job. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    needs_new_nodes: bool,
    priority: Reverse<i32>,
    is_unchecked: bool,
    room_then_jobs: (i128, i128),
}

impl Score {
    pub(super) fn is_sure(&self) -> bool {
        !self.needs_new_nodes && !self.is_unchecked
    }
}

impl WorkerState {
    pub(super) fn describe(&mut self, worker: Option<&Worker>) {
        let room = worker.and_then(|worker| worker.room.clone());
        if room.as_ref().map(Arc::as_ptr) != self.room.as_ref().map(Arc::as_ptr) {
            for (uid, batches) in &self.reservations {
                self.room.iter().for_each(|old| old.lock().reserve(uid, batches, &[]));
                room.iter().for_each(|new| new.lock().reserve(uid, &[], batches));
            }
            self.changes = self.generation() + 1;
            self.room = room;
        }
        let is_open =
            worker.is_some_and(|worker| worker.link.is_ready() && worker.closure().is_none());
        let max_jobs = worker.and_then(|worker| worker.spec.max_jobs?.try_into().ok());
        self.changes += u64::from((self.is_open, self.max_jobs) != (is_open, max_jobs));
        self.is_opening |= is_open && !self.is_open;
        self.is_ready = worker.is_some_and(|worker| worker.link.is_ready());
        (self.is_open, self.max_jobs) = (is_open, max_jobs);
        if let Some(worker) = worker {
            self.priority = worker.spec.priority;
            self.labels.clone_from(&worker.labels);
            self.room.iter().for_each(|room| room.lock().set_addable(&worker.spec.node_shapes));
        }
    }

    pub(super) fn finish_opening(&mut self) {
        self.changes += u64::from(std::mem::take(&mut self.is_opening));
    }

    /// Rises whenever a job that was rejected might now fit.
    pub(super) fn generation(&self) -> u64 {
        self.changes + self.room.as_ref().map_or(0, |room| room.lock().generation())
    }

    /// `None` ends the origin's reservation.
    pub(super) fn reserve(&mut self, origin_uid: &str, batches: Option<&[PodBatch]>) {
        if self.reservations.get(origin_uid).map(Vec::as_slice) == batches {
            return;
        }
        let old = match batches {
            Some(batches) => self.reservations.insert(origin_uid.into(), batches.into()),
            None => self.reservations.remove(origin_uid),
        };
        self.changes += u64::from(batches.is_none() && self.max_jobs.is_some());
        if let Some(room) = &self.room {
            room.lock().reserve(origin_uid, &old.unwrap_or_default(), batches.unwrap_or_default());
        }
    }

    pub(super) fn consider(
        &self,
        demand: &Demand,
        packs: bool,
        held_for: Option<&Demand>,
    ) -> Result<Score, Rejection> {
        if !self.is_open || self.is_opening {
            return Err(Rejection::Closed);
        }
        if held_for.is_some() && self.is_held() && !self.has_place_beside_held(demand) {
            return Err(Rejection::Held);
        }
        let is_at_max = !self.has_place_for(demand, 0);
        let (needs_new_nodes, headroom) =
            match self.room.as_ref().map(|room| room.lock().fit(demand, held_for)) {
                Some(Fit::Short(short)) if is_at_max && short.when_empty != WhenEmpty::Whole => {
                    return Err(Rejection::Short(Shortfall { placed: 0, ..short }));
                }
                _ if is_at_max => return Err(Rejection::AtMaxJobs),
                Some(Fit::Short(short)) => return Err(Rejection::Short(short)),
                Some(Fit::Whole { needs_new_nodes, headroom }) => (needs_new_nodes, headroom),
                None => (false, 0),
            };
        let (headroom, jobs) = (i128::from(headroom), self.reservations.len() as i128);
        Ok(Score {
            needs_new_nodes,
            priority: Reverse(self.priority),
            is_unchecked: self.room.is_none(),
            room_then_jobs: if packs { (headroom, -jobs) } else { (-headroom, jobs) },
        })
    }

    /// Whether `maxJobs` allows it, once so many others are `gone`.
    pub(super) fn has_place_for(&self, demand: &Demand, gone: usize) -> bool {
        self.max_jobs.is_none_or(|most| self.reservations.len() + demand.jobs <= most + gone)
    }

    fn has_place_beside_held(&self, demand: &Demand) -> bool {
        let held = self.held_for.as_ref().map_or(0, |(_, held)| held.jobs);
        self.max_jobs.is_none_or(|most| self.reservations.len() + held + demand.jobs <= most)
    }

    pub(super) fn origins(&self) -> impl Iterator<Item = &str> {
        self.reservations.keys().map(String::as_str)
    }

    pub(super) fn has_reservation(&self, origin_uid: &str) -> bool {
        self.reservations.contains_key(origin_uid)
    }

    /// The pods of another job for which the room is kept from this one, and what it is told of that.
    pub(super) fn kept_from(&self, job: &Contender) -> Option<(&Demand, Rejection)> {
        match (&self.held_for, &self.nominated) {
            (Some((uid, demand)), _) => {
                (*uid != job.rank.origin_uid).then_some((demand, Rejection::Held))
            }
            (_, Some(it)) => it.job.keeps_out(job).then_some((&it.demand, Rejection::Nominated)),
            _ => None,
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.held_for.is_some()
    }

    pub(super) fn hold(&mut self, held_for: Option<(String, Arc<Demand>)>) {
        self.changes += u64::from(self.held_for != held_for);
        self.held_for = held_for;
    }

    /// Tells whether that is news.
    pub(super) fn set_leaving(
        &mut self,
        origin: OriginPods,
        is_leaving: bool,
        now: Timestamp,
    ) -> bool {
        if !is_leaving {
            return self.leaving.remove(origin.uid).is_some();
        }
        let is_new = !self.leaving.contains_key(origin.uid);
        if is_new {
            self.leaving.insert(origin.uid.into(), (origin.namespace.into(), now));
        }
        is_new
    }

    /// Forgets those that have left.
    pub(super) fn prune_leaving(&mut self) {
        let room = self.room.as_ref().map(|room| room.lock());
        self.leaving.retain(|uid, (namespace, _)| {
            self.reservations.contains_key(uid)
                || room.as_ref().is_some_and(|room| room.has_pods_of(OriginPods { uid, namespace }))
        });
    }

    /// Those whose room can be counted on.
    pub(super) fn leaving(&self, now: Timestamp) -> impl Iterator<Item = OriginPods<'_>> {
        let timely = self
            .leaving
            .iter()
            .filter(move |(_, (_, since))| now < time::plus(*since, LONGEST_STOP_SECONDS));
        timely.map(|(uid, (namespace, _))| OriginPods { uid, namespace })
    }

    pub(super) fn add_allocatable_to(&self, total: &mut Resources) {
        self.room.iter().for_each(|room| total.add(room.lock().allocatable(), 1));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.reservations.is_empty()
    }

    pub(super) fn is_worth_nominating(&self, demand: &Demand, in_part: bool) -> bool {
        let fits = |room: &SharedCapacity| room.lock().fits_when_drained(demand, in_part);
        self.is_open && self.room.as_ref().is_some_and(fits)
    }
}
