//! The state across origins: who holds room on which worker, and who waits for it.

mod answers;
mod groups;
mod order;
mod preemption;
mod queue;
mod replacements;
mod serving;
mod shares;
mod shortlist;
mod standings;
mod victims;
mod worker_state;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jobferry_api::ClusterPool;

pub(crate) use self::answers::Answer;
pub(crate) use self::groups::{GroupId, Member, Stage};
use self::groups::{Groups, Terms};
pub(crate) use self::order::Rank;
use self::preemption::Preemptions;
use self::queue::Queue;
pub(crate) use self::queue::{JobRequest, WorkerOption};
use self::replacements::HeldRoom;
pub use self::shares::ResourceSeconds;
use self::shares::Shares;
pub(crate) use self::shares::{Loss, OpenAttempt};
use self::shortlist::Rotation;
pub(crate) use self::worker_state::Rejection;
use self::worker_state::{WorkerState, Workers};
use crate::capacity::{OriginPods, PodBatch};
use crate::model::{Charge, Excess, Headcount, Quota, Worker};
use crate::util::Labels;

#[derive(Debug, Default)]
pub struct Scheduler {
    /// It grants nothing until it has heard from every origin, or the first to ask would win.
    is_open: bool,
    workers: Workers,
    rotation: Rotation,
    /// Origins that a change in the fleet might let start.
    unplaced: HashSet<String>,
    /// The waiting origins that have yet to ask again since a worker opened. Until they have, its
    /// room would go to whichever came first.
    unheard: HashSet<String>,
    entries: HashMap<String, Entry>,
    queues: HashMap<u64, Queue>,
    groups: Groups,
    held: HeldRoom,
    shares: Shares,
    preemptions: Preemptions,
    /// The workers' total generation at the last pass. `None` calls for a pass whatever it is.
    passed_at: Option<u64>,
    /// False if no worker has a nomination, which spares a look at each.
    may_have_nominations: bool,
    woken: Vec<String>,
}

/// A job that wants a worker. A grant reserves room at once, so that a burst does not overbook.
#[derive(Debug, PartialEq)]
enum Entry {
    Waiting(WaitingJob),
    Granted(WorkerOption),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WaitingJob {
    /// The key of its request.
    pub queue: u64,
    pub rank: Rank,
    pub charge: Arc<Charge>,
    pub is_starving: bool,
    pub may_preempt: bool,
    /// It has an open attempt, which counts already.
    pub is_moving: bool,
}

impl Scheduler {
    pub fn set_fleet(&mut self, workers: &[Worker]) {
        let by_name: HashMap<_, _> = workers.iter().map(|worker| (&worker.name, worker)).collect();
        for name in by_name.keys() {
            self.workers.entry((*name).clone()).or_default();
        }
        self.workers.iter_mut().for_each(|(name, it)| it.describe(by_name.get(name).copied()));
        self.shares.fleet_changed();
        self.rotation.set_fleet(workers);
        if self.workers.values().any(|worker| worker.is_opening) && self.unheard.is_empty() {
            let waiting = self.queues.values().flat_map(|queue| &queue.jobs);
            self.unheard = waiting.map(|rank| rank.origin_uid.clone()).collect();
            self.finish_opening();
        }
    }

    /// `None` for a pool that is gone or does not parse.
    pub fn set_pool(&mut self, name: &str, pool: Option<&Arc<ClusterPool>>) {
        self.shares.set_pool(name, pool);
    }

    /// `None` for a namespace that is gone.
    pub fn set_namespace(&mut self, name: &str, labels: Option<&Arc<Labels>>) {
        self.shares.set_namespace(name, labels);
    }

    /// Finds the namespace's team, for a review of a job that is yet to be created.
    pub fn introduce(&mut self, pool: &str, namespace: &str) {
        self.shares.introduce(pool, namespace);
    }

    pub fn change_quota(&mut self, namespace: &str, old: Option<&Quota>, new: Option<&Quota>) {
        self.shares.change_quota(namespace, old, new);
    }

    pub(crate) fn set_time(&mut self, now: Timestamp) {
        self.shares.now = self.shares.now.max(now);
    }

    fn hear_from(&mut self, origin_uid: &str) {
        if self.unheard.remove(origin_uid) {
            self.finish_opening();
        }
    }

    fn finish_opening(&mut self) {
        if self.unheard.is_empty() {
            self.workers.values_mut().for_each(WorkerState::finish_opening);
        }
    }

    pub fn open(&mut self) {
        (self.is_open, self.passed_at) = (true, None);
        self.shares.set_counting(true);
        self.preemptions.trust_records();
        self.offer_room();
    }

    /// For a standby, which keeps track but places nothing.
    pub fn close(&mut self) {
        self.is_open = false;
        self.shares.set_counting(false);
        self.forget_unrecorded_preemptions();
        let granted = self.entries.keys().filter(|uid| self.grant(uid).is_some());
        granted.cloned().collect::<Vec<_>>().iter().for_each(|uid| self.cancel(uid));
    }

    /// Whether no job is on `worker`, or on its way there.
    pub fn is_idle(&self, worker: &str) -> bool {
        self.workers.get(worker).is_none_or(WorkerState::is_empty)
    }

    /// Offers any room that has appeared to the waiting jobs, in their order, and looks for one
    /// job's victims.
    pub fn pass(&mut self) {
        self.offer_room();
        if self.is_open {
            self.preempt();
        }
    }

    /// Whether another pass has more to do, even if nothing changes.
    pub fn has_more_to_try(&self) -> bool {
        self.is_open && self.preemptions.has_more_to_try()
    }

    pub fn has_waiting(&self) -> bool {
        !self.queues.is_empty()
    }

    /// The origins that have been granted room, or have something new to report.
    pub fn take_woken(&mut self) -> Vec<String> {
        self.woken.append(&mut self.shares.woken);
        std::mem::take(&mut self.woken)
    }

    pub fn unplaced(&self) -> impl Iterator<Item = &str> {
        self.unplaced.iter().map(String::as_str)
    }

    pub fn holders_of(&self, worker: &str) -> impl Iterator<Item = &str> {
        let held = self.shares.attempts.iter().filter(move |(_, it)| it.worker == worker);
        held.map(|(uid, _)| uid.as_str())
    }

    pub(crate) fn set_unplaced(&mut self, origin_uid: &str, is_unplaced: bool) {
        if is_unplaced {
            self.unplaced.insert(origin_uid.into());
        } else {
            self.unplaced.remove(origin_uid);
        }
    }

    /// Records the origin's place in its group, if it has one.
    pub(crate) fn set_member(&mut self, origin_uid: &str, member: Option<Member>) {
        if let Some(left) = self.groups.set(origin_uid, member) {
            self.announce(&left);
        }
    }

    /// Tells the origin's group what has become of it, once that is decided.
    pub(crate) fn tell_group_of(&mut self, origin_uid: &str) {
        if let Some(group) = self.groups.id_of(origin_uid).cloned() {
            self.announce(&group);
        }
    }

    fn announce(&mut self, group: &GroupId) {
        if let Some(concerned) = self.groups.news(group, &self.entries) {
            self.woken.extend(concerned);
            self.passed_at = None;
        }
    }

    /// Who is missing before the origin's copy may be released.
    pub(crate) fn awaited_by(&self, origin_uid: &str) -> Option<Headcount> {
        self.groups.of(origin_uid)?.awaited_by(origin_uid)
    }

    /// Records an open attempt. With no `batches` it is suspended, and holds no room.
    pub(crate) fn occupy(&mut self, attempt: OpenAttempt, batches: Option<&[PodBatch]>) {
        let attempt = Arc::new(attempt);
        let (origin_uid, worker) = (&*attempt.rank.origin_uid, &*attempt.worker);
        if self.shares.attempts.get(origin_uid).is_some_and(|held| held.worker != worker) {
            self.vacate(origin_uid);
        }
        if self.grant(origin_uid) == Some(worker) {
            self.entries.remove(origin_uid);
            self.shares.promise(origin_uid, None);
        }
        self.reserve(origin_uid, worker, batches);
        self.note_leaving(worker, attempt.pods(), attempt.is_stopping);
        self.shares.set_attempt(origin_uid, Some(attempt.clone()));
    }

    pub(crate) fn vacate(&mut self, origin_uid: &str) {
        if let Some(attempt) = self.shares.set_attempt(origin_uid, None) {
            self.reserve(origin_uid, &attempt.worker, None);
            self.note_leaving(&attempt.worker, attempt.pods(), true);
        }
    }

    fn note_leaving(&mut self, worker: &str, origin: OriginPods, is_leaving: bool) {
        if let Some(state) = self.workers.get_mut(worker) {
            let is_leaving = is_leaving && self.shares.preempts_anywhere();
            self.shares.has_changed |= state.set_leaving(origin, is_leaving, self.shares.now);
            if is_leaving {
                state.prune_leaving();
            }
        }
    }

    /// What keeps an open attempt from growing from `held` to `wanted`. It is woken when that may change.
    pub(crate) fn excess_of_growth(
        &mut self,
        origin_uid: &str,
        held: &Charge,
        wanted: &Charge,
    ) -> Option<Excess> {
        self.shares.excess_of_growth(origin_uid, held, wanted)
    }

    /// The pool's terms, if it is shared.
    pub(crate) fn sharing_of(&self, pool: &str) -> Option<&jobferry_api::Sharing> {
        self.shares.terms_of(pool)
    }

    pub(crate) fn team_of(&self, pool: &str, namespace: &str) -> Option<&str> {
        Some(&self.shares.team(pool, namespace)?.id.name)
    }

    /// For breaking ties after a restart. A leader knows better than its Dispatches' whole seconds.
    pub(crate) fn recall_service(&mut self, pool: &str, namespace: &str, at: Timestamp) {
        if !self.is_open {
            self.shares.note_service(pool, namespace, at);
        }
    }

    pub(crate) fn grant(&self, origin_uid: &str) -> Option<&str> {
        match self.entries.get(origin_uid)? {
            Entry::Granted(choice) => Some(&choice.worker),
            Entry::Waiting(_) => None,
        }
    }

    /// The room that this Pod has been granted is for the next new pod of its controller.
    pub(crate) fn hold_for_replacement(&mut self, controller_uid: &str, rank: Rank) {
        self.held.hold(controller_uid, rank);
    }

    /// For a Pod that is being deleted or gone. Tells whether it still holds such room.
    pub(crate) fn awaits_replacement(&mut self, origin_uid: &str) -> bool {
        self.held.note_eviction(origin_uid)
    }

    /// Frees room that is held for this pod, if it is new, and gives the rank that comes first for it.
    pub(crate) fn replace(&mut self, controller_uid: &str, own: Rank) -> Rank {
        let is_new = !self.entries.contains_key(&own.origin_uid);
        let Some(holder) = self.held.next_for(controller_uid).filter(|_| is_new) else {
            return own;
        };
        self.cancel(&holder.origin_uid);
        self.woken.push(holder.origin_uid.clone());
        Rank { origin_uid: own.origin_uid.clone(), version: 0, ..holder }.min(own)
    }

    /// The origin no longer looks for a worker.
    pub(crate) fn cancel(&mut self, origin_uid: &str) {
        self.forget_preemption(origin_uid);
        self.remove_entry(origin_uid);
        self.hear_from(origin_uid);
    }

    fn remove_entry(&mut self, origin_uid: &str) {
        match self.entries.remove(origin_uid) {
            Some(Entry::Granted(choice)) => {
                self.held.end(origin_uid);
                self.shares.promise(origin_uid, None);
                self.reserve(origin_uid, &choice.worker, None);
            }
            Some(Entry::Waiting(job)) => {
                self.leave(&job);
                self.passed_at.take_if(|_| job.is_starving);
            }
            None => {}
        }
    }

    fn waiting(&self, origin_uid: &str) -> Option<&WaitingJob> {
        if let Entry::Waiting(job) = self.entries.get(origin_uid)? { Some(job) } else { None }
    }

    fn terms(&self, origin_uid: &str) -> Option<Terms> {
        Some(self.groups.of(origin_uid)?.terms(origin_uid, &self.entries))
    }

    fn leave(&mut self, job: &WaitingJob) {
        let Some(queue) = self.queues.get_mut(&job.queue) else { return };
        if queue.request.is_shared {
            self.shares.leave(job);
        }
        if queue.jobs.remove(&job.rank) && queue.jobs.is_empty() {
            self.queues.remove(&job.queue);
        }
    }

    fn reserve(&mut self, origin_uid: &str, worker: &str, batches: Option<&[PodBatch]>) {
        if let Some(state) = self.workers.get_mut(worker) {
            state.reserve(origin_uid, batches);
        }
    }
}
