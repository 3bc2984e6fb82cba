//! The state across origins: who holds room on which worker, and who waits for it.

mod groups;
mod order;
mod queue;
mod replacements;
mod worker_state;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

pub(crate) use self::groups::{GroupId, Member, Stage};
use self::groups::{Groups, Terms};
pub(crate) use self::order::Rank;
use self::queue::Queue;
pub(crate) use self::queue::{JobRequest, WorkerOption};
use self::replacements::HeldRoom;
pub(crate) use self::worker_state::Rejection;
use self::worker_state::{WorkerState, Workers};
use crate::capacity::PodBatch;
use crate::model::{Headcount, Worker};

#[derive(Debug, Default)]
pub struct Scheduler {
    /// It grants nothing until it has heard from every origin, or the first to ask would win.
    is_open: bool,
    workers: Workers,
    /// The worker of each open attempt.
    placed: HashMap<String, String>,
    /// Origins that a change in the fleet might let start.
    unplaced: HashSet<String>,
    /// The waiting origins that have yet to ask again since a worker opened. Until they have, its
    /// room would go to whichever came first.
    unheard: HashSet<String>,
    entries: HashMap<String, Entry>,
    queues: HashMap<u64, Queue>,
    groups: Groups,
    held: HeldRoom,
    /// The workers' total generation at the last pass. `None` calls for a pass whatever it is.
    passed_at: Option<u64>,
    woken: Vec<String>,
}

/// A job that wants a worker. A grant reserves room at once, so that a burst does not overbook.
#[derive(Debug, PartialEq)]
enum Entry {
    Waiting { queue: u64, rank: Rank, is_starving: bool },
    Granted(WorkerOption),
}

pub(crate) enum Answer {
    Granted(String),
    Waiting(Vec<(String, Rejection)>),
    AwaitingGroup(Headcount),
    NotYetOpen,
}

impl Scheduler {
    pub fn set_fleet(&mut self, workers: &[Worker]) {
        let by_name: HashMap<_, _> = workers.iter().map(|worker| (&worker.name, worker)).collect();
        for name in by_name.keys() {
            self.workers.entry((*name).clone()).or_default();
        }
        self.workers.iter_mut().for_each(|(name, it)| it.describe(by_name.get(name).copied()));
        if self.workers.values().any(|worker| worker.is_opening) && self.unheard.is_empty() {
            let waiting = self.queues.values().flat_map(|queue| &queue.jobs);
            self.unheard = waiting.map(|rank| rank.origin_uid.clone()).collect();
            self.finish_opening();
        }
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
        self.pass();
    }

    /// For a standby, which keeps track but places nothing.
    pub fn close(&mut self) {
        self.is_open = false;
        let granted = self.entries.keys().filter(|uid| self.grant(uid).is_some());
        granted.cloned().collect::<Vec<_>>().iter().for_each(|uid| self.cancel(uid));
    }

    /// Whether no job is on `worker`, or on its way there.
    pub fn is_idle(&self, worker: &str) -> bool {
        self.workers.get(worker).is_none_or(WorkerState::is_empty)
    }

    /// Offers any room that has appeared to the waiting jobs, in their order.
    pub fn pass(&mut self) {
        let generation = Some(self.workers.values().map(WorkerState::generation).sum());
        if !self.is_open || std::mem::replace(&mut self.passed_at, generation) == generation {
            return;
        }
        self.workers.values_mut().for_each(|worker| worker.nominated = None);
        let head = |key: u64, queue: &Queue| Some(Reverse((queue.jobs.first()?.clone(), key)));
        let mut heads: BinaryHeap<_> =
            self.queues.iter().filter_map(|(key, queue)| head(*key, queue)).collect();
        while let Some(Reverse((_, key))) = heads.pop() {
            if self.serve(key) {
                heads.extend(self.queues.get(&key).and_then(|queue| head(key, queue)));
            }
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.queues.is_empty()
    }

    /// The origins that have been granted room, or have something new to report.
    pub fn take_woken(&mut self) -> Vec<String> {
        std::mem::take(&mut self.woken)
    }

    pub fn unplaced(&self) -> impl Iterator<Item = &str> {
        self.unplaced.iter().map(String::as_str)
    }

    pub fn holders_of(&self, worker: &str) -> impl Iterator<Item = &str> {
        self.placed.iter().filter(move |(_, held)| *held == worker).map(|(uid, _)| uid.as_str())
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

    /// Records an open attempt. With no `batches` it is suspended, and counts for nothing.
    pub(crate) fn occupy(&mut self, origin_uid: &str, worker: &str, batches: Option<&[PodBatch]>) {
        if self.placed.get(origin_uid).is_none_or(|held| held != worker) {
            self.vacate(origin_uid);
            self.placed.insert(origin_uid.into(), worker.into());
        }
        if self.grant(origin_uid) == Some(worker) {
            self.entries.remove(origin_uid);
        }
        self.reserve(origin_uid, worker, batches);
    }

    pub(crate) fn vacate(&mut self, origin_uid: &str) {
        if let Some(worker) = self.placed.remove(origin_uid) {
            self.reserve(origin_uid, &worker, None);
        }
    }

    pub(crate) fn grant(&self, origin_uid: &str) -> Option<&str> {
        match self.entries.get(origin_uid)? {
            Entry::Granted(choice) => Some(&choice.worker),
            Entry::Waiting { .. } => None,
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
        self.remove_entry(origin_uid);
        self.hear_from(origin_uid);
    }

    fn remove_entry(&mut self, origin_uid: &str) {
        match self.entries.remove(origin_uid) {
            Some(Entry::Granted(choice)) => {
                self.held.end(origin_uid);
                self.reserve(origin_uid, &choice.worker, None);
            }
            Some(Entry::Waiting { queue, rank, is_starving }) => {
                self.leave(queue, &rank);
                self.passed_at.take_if(|_| is_starving);
            }
            None => {}
        }
    }

    pub(crate) fn ask(&mut self, request: JobRequest, rank: Rank, is_starving: bool) -> Answer {
        let (uid, key) = (rank.origin_uid.clone(), request.key);
        let entry = Entry::Waiting { queue: key, rank: rank.clone(), is_starving };
        let is_new = match self.entries.get(&uid) {
            Some(Entry::Granted(choice)) => !request.options.contains(choice),
            known => known != Some(&entry),
        };
        if is_new {
            self.remove_entry(&uid);
            self.entries.insert(uid.clone(), entry);
            self.queues.entry(key).or_insert_with(|| Queue::new(request)).jobs.insert(rank.clone());
            self.passed_at.take_if(|_| is_starving);
        }
        self.hear_from(&uid);
        // Room that has just appeared goes to those who were first.
        self.pass();
        let first = self.queues.get(&key).and_then(|queue| queue.jobs.first());
        let is_member = self.groups.id_of(&uid).is_some();
        if self.is_open && (is_member || (is_new && first == Some(&rank))) {
            self.serve(key);
        }
        self.woken.retain(|woken| *woken != uid);
        match (self.grant(&uid), self.queues.get(&key).filter(|_| self.is_open)) {
            (Some(worker), _) => Answer::Granted(worker.into()),
            (None, Some(_)) if let Some(Terms::TooFew(headcount)) = self.terms(&uid) => {
                Answer::AwaitingGroup(headcount)
            }
            (None, Some(queue)) => Answer::Waiting(queue.rejections()),
            (None, None) => Answer::NotYetOpen,
        }
    }

    /// The worker that a job would get if it came now, and why each of the others would not take it.
    pub(crate) fn try_out(
        &self,
        job: JobRequest,
        (origin_uid, group): (&str, Option<GroupId>),
    ) -> (Option<String>, Vec<(String, Rejection)>) {
        let mut queue = Queue::new(job);
        queue.jobs.insert(Rank { created: jiff::Timestamp::MAX, ..Rank::default() });
        let home = group.and_then(|id| self.groups.get(&id)?.home(origin_uid, &self.entries));
        let choice = match home {
            Some(home) => {
                let mut narrowed = queue.narrowed(queue.request.only(home));
                let choice = narrowed.choose(&self.workers);
                queue.learn_from(&narrowed, &Rejection::GroupElsewhere(home.into()));
                choice
            }
            None => queue.choose(&self.workers),
        };
        (choice.map(|choice| choice.worker), queue.rejections())
    }

    fn terms(&self, origin_uid: &str) -> Option<Terms> {
        Some(self.groups.of(origin_uid)?.terms(origin_uid, &self.entries))
    }

    /// Grants the first job of a queue a worker, if there is one, and so those that start with it.
    fn serve(&mut self, key: u64) -> bool {
        let Some(queue) = self.queues.get(&key) else { return false };
        let Some(rank) = queue.jobs.first().cloned() else { return false };
        let (mut narrowed, companions) = match self.terms(&rank.origin_uid) {
            None => (None, Vec::new()),
            Some(Terms::TooFew(_)) => return false,
            Some(Terms::Only(home)) => {
                let narrowed = queue.narrowed(queue.request.only(&home));
                (Some((narrowed, Rejection::GroupElsewhere(home))), Vec::new())
            }
            Some(Terms::Together { others, used }) => {
                (Some(self.together(queue, &others, used)), others)
            }
        };
        let Some(queue) = self.queues.get_mut(&key) else { return false };
        let never_fits = queue.never_fits();
        let tried = narrowed.as_mut().map_or(&mut *queue, |(narrowed, _)| narrowed);
        if let Some(choice) = tried.choose(&self.workers) {
            let origin_uid = rank.origin_uid.clone();
            for (rank, key) in companions.into_iter().chain([(rank, key)]) {
                self.give(key, rank, &choice.worker);
            }
            self.tell_group_of(&origin_uid);
            return true;
        }
        let entry = self.entries.get(&rank.origin_uid);
        if matches!(entry, Some(Entry::Waiting { is_starving: true, .. }))
            && !self.workers.values().flat_map(|it| &it.nominated).any(|(own, _)| *own == rank)
            && let Some(choice) = tried.worker_to_nominate(&self.workers)
            && let Some(worker) = self.workers.get_mut(&choice.worker)
        {
            worker.nominated = Some((rank, choice.demand.clone()));
        }
        if let Some((narrowed, otherwise)) = &narrowed {
            queue.learn_from(narrowed, otherwise);
        }
        if queue.never_fits() != never_fits {
            self.woken.extend(queue.jobs.iter().map(|rank| rank.origin_uid.clone()));
        }
        false
    }

    /// The first job of `queue` with `others`, and why they leave out a worker that it could use.
    fn together(
        &self,
        queue: &Queue,
        others: &[(Rank, u64)],
        used: Option<String>,
    ) -> (Queue, Rejection) {
        let others = others.iter().filter_map(|(_, key)| Some(&self.queues.get(key)?.request));
        let request = queue.request.together_with(&Vec::from_iter(others));
        match used.filter(|used| request.option(used).is_some()) {
            Some(used) => (queue.narrowed(request.only(&used)), Rejection::GroupElsewhere(used)),
            None => (queue.narrowed(request), Rejection::NotForWholeGroup),
        }
    }

    fn give(&mut self, key: u64, rank: Rank, worker: &str) {
        let Some(choice) = self.queues.get(&key).and_then(|it| it.request.option(worker)).cloned()
        else {
            return;
        };
        self.leave(key, &rank);
        self.reserve(&rank.origin_uid, worker, Some(choice.demand.current()));
        self.entries.insert(rank.origin_uid.clone(), Entry::Granted(choice));
        self.woken.push(rank.origin_uid);
    }

    fn leave(&mut self, key: u64, rank: &Rank) {
        let queue = self.queues.get_mut(&key);
        if queue.is_some_and(|queue| queue.jobs.remove(rank) && queue.jobs.is_empty()) {
            self.queues.remove(&key);
        }
    }

    fn reserve(&mut self, origin_uid: &str, worker: &str, batches: Option<&[PodBatch]>) {
        if let Some(state) = self.workers.get_mut(worker) {
            state.reserve(origin_uid, batches);
        }
    }
}
