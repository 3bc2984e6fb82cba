//! What placement knows across origins: who holds room on which worker, and who waits for it.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap, HashSet},
};

use super::{
    berth::{Berth, Miss},
    line::{Choice, Hold, Line, Rank, Request},
};
use crate::{Worker, fit::Batch};

#[derive(Debug, Default)]
pub struct Scheduler {
    /// It grants nothing until it has heard from every origin, or the first to ask would win.
    is_open: bool,
    berths: HashMap<String, Berth>,
    /// The worker of each open attempt.
    holdings: HashMap<String, String>,
    /// Origins that a change in the fleet might let start.
    unplaced: HashSet<String>,
    /// The waiting origins that have yet to ask again since a worker opened. Until they have, its
    /// room would go to whichever came first.
    unheard: HashSet<String>,
    tickets: HashMap<String, Ticket>,
    lines: HashMap<u64, Line>,
    holds: HashMap<String, Hold>,
    /// The workers' total growth at the last pass. `None` calls for a pass whatever it is.
    passed_at: Option<u64>,
    woken: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Ticket {
    Waiting {
        line: u64,
        rank: Rank,
        is_starving: bool,
    },
    /// The room is reserved from now on, so that a burst does not overbook.
    Granted(Choice),
}

pub(super) enum Answer {
    Granted(String),
    Waiting(Vec<(String, Miss)>),
    NotYetOpen,
}

impl Scheduler {
    pub fn set_fleet(&mut self, workers: &[Worker]) {
        let by_name: HashMap<_, _> = workers.iter().map(|worker| (&worker.name, worker)).collect();
        for name in by_name.keys() {
            self.berths.entry((*name).clone()).or_default();
        }
        self.berths.iter_mut().for_each(|(name, berth)| berth.describe(by_name.get(name).copied()));
        if self.berths.values().any(Berth::is_opening) && self.unheard.is_empty() {
            let waiting = self.lines.values().flat_map(|line| &line.queue);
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
            self.berths.values_mut().for_each(Berth::finish_opening);
        }
    }

    pub fn open(&mut self) {
        (self.is_open, self.passed_at) = (true, None);
        self.pass();
    }

    /// For a standby, which keeps its books but places nothing.
    pub fn close(&mut self) {
        self.is_open = false;
        let granted = self.tickets.keys().filter(|uid| self.grant(uid).is_some());
        granted.cloned().collect::<Vec<_>>().iter().for_each(|uid| self.cancel(uid));
    }

    /// Whether no job is on `worker`, or on its way there.
    pub fn is_idle(&self, worker: &str) -> bool {
        self.berths.get(worker).is_none_or(Berth::is_empty)
    }

    /// Offers any room that has appeared to the waiting jobs, in their order.
    pub fn pass(&mut self) {
        let growth = Some(self.berths.values().map(Berth::growth).sum());
        if !self.is_open || std::mem::replace(&mut self.passed_at, growth) == growth {
            return;
        }
        self.holds.clear();
        let head = |key: u64, line: &Line| Some(Reverse((line.queue.first()?.clone(), key)));
        let mut heads: BinaryHeap<_> =
            self.lines.iter().filter_map(|(key, line)| head(*key, line)).collect();
        while let Some(Reverse((_, key))) = heads.pop() {
            if self.serve(key) {
                heads.extend(self.lines.get(&key).and_then(|line| head(key, line)));
            }
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.lines.is_empty()
    }

    /// The origins that have been granted room, or have something new to report.
    pub fn take_woken(&mut self) -> Vec<String> {
        std::mem::take(&mut self.woken)
    }

    pub fn unplaced(&self) -> impl Iterator<Item = &str> {
        self.unplaced.iter().map(String::as_str)
    }

    pub fn holders_of(&self, worker: &str) -> impl Iterator<Item = &str> {
        self.holdings.iter().filter(move |(_, held)| *held == worker).map(|(uid, _)| uid.as_str())
    }

    pub(crate) fn set_unplaced(&mut self, origin_uid: &str, is_unplaced: bool) {
        if is_unplaced {
            self.unplaced.insert(origin_uid.into());
        } else {
            self.unplaced.remove(origin_uid);
        }
    }

    /// Records an open attempt. With no `batches` it is suspended, and counts for nothing.
    pub(crate) fn occupy(&mut self, origin_uid: &str, worker: &str, batches: Option<&[Batch]>) {
        if self.holdings.get(origin_uid).is_none_or(|held| held != worker) {
            self.vacate(origin_uid);
            self.holdings.insert(origin_uid.into(), worker.into());
        }
        if self.grant(origin_uid) == Some(worker) {
            self.tickets.remove(origin_uid);
        }
        self.claim(origin_uid, worker, batches);
    }

    pub(crate) fn vacate(&mut self, origin_uid: &str) {
        if let Some(worker) = self.holdings.remove(origin_uid) {
            self.claim(origin_uid, &worker, None);
        }
    }

    pub(crate) fn grant(&self, origin_uid: &str) -> Option<&str> {
        match self.tickets.get(origin_uid)? {
            Ticket::Granted(choice) => Some(&choice.worker),
            Ticket::Waiting { .. } => None,
        }
    }

    /// The origin no longer looks for a worker.
    pub(crate) fn cancel(&mut self, origin_uid: &str) {
        self.tear_up(origin_uid);
        self.hear_from(origin_uid);
    }

    fn tear_up(&mut self, origin_uid: &str) {
        match self.tickets.remove(origin_uid) {
            Some(Ticket::Granted(choice)) => self.claim(origin_uid, &choice.worker, None),
            Some(Ticket::Waiting { line, rank, is_starving }) => {
                self.leave(line, &rank);
                self.passed_at.take_if(|_| is_starving);
            }
            None => {}
        }
    }

    pub(super) fn ask(&mut self, request: Request, rank: Rank, is_starving: bool) -> Answer {
        let (uid, key) = (rank.origin_uid.clone(), request.key);
        let ticket = Ticket::Waiting { line: key, rank: rank.clone(), is_starving };
        let is_new = match self.tickets.get(&uid) {
            Some(Ticket::Granted(choice)) => !request.options.contains(choice),
            known => known != Some(&ticket),
        };
        if is_new {
            self.tear_up(&uid);
            self.tickets.insert(uid.clone(), ticket);
            self.lines.entry(key).or_insert_with(|| Line::new(request)).queue.insert(rank.clone());
            self.passed_at.take_if(|_| is_starving);
        }
        self.hear_from(&uid);
        // Room that has just appeared goes to those who were first.
        self.pass();
        if is_new
            && self.is_open
            && self.lines.get(&key).is_some_and(|line| line.queue.first() == Some(&rank))
        {
            self.serve(key);
        }
        self.woken.retain(|woken| *woken != uid);
        match (self.grant(&uid), self.lines.get(&key).filter(|_| self.is_open)) {
            (Some(worker), _) => Answer::Granted(worker.into()),
            (None, Some(line)) => Answer::Waiting(
                line.misses().map(|(worker, miss)| (worker.into(), miss.clone())).collect(),
            ),
            (None, None) => Answer::NotYetOpen,
        }
    }

    /// The worker that a job would get if it came now, and why each of the others would miss.
    pub(super) fn try_out(&self, request: Request) -> (Option<String>, Vec<(String, Miss)>) {
        let mut line = Line::new(request);
        line.queue.insert(Rank { created: jiff::Timestamp::MAX, ..Rank::default() });
        let worker = line.choose(&self.berths, &self.holds).map(|choice| choice.worker);
        (worker, line.misses().map(|(worker, miss)| (worker.into(), miss.clone())).collect())
    }

    /// Grants the first job of a line a place, if there is one.
    fn serve(&mut self, key: u64) -> bool {
        let Some(line) = self.lines.get_mut(&key) else { return false };
        let Some(rank) = line.queue.first().cloned() else { return false };
        let outlook = line.outlook();
        if let Some(choice) = line.choose(&self.berths, &self.holds) {
            self.leave(key, &rank);
            self.claim(&rank.origin_uid, &choice.worker, Some(choice.demand.current()));
            self.tickets.insert(rank.origin_uid.clone(), Ticket::Granted(choice));
            self.woken.push(rank.origin_uid);
            return true;
        }
        if line.outlook() != outlook {
            self.woken.extend(line.queue.iter().map(|rank| rank.origin_uid.clone()));
        }
        if matches!(
            self.tickets.get(&rank.origin_uid),
            Some(Ticket::Waiting { is_starving: true, .. })
        ) && !self.holds.values().any(|hold| hold.rank == rank)
            && let Some(choice) = line.worker_to_hold(&self.berths, &self.holds)
        {
            self.holds.insert(choice.worker.clone(), Hold { rank, demand: choice.demand.clone() });
        }
        false
    }

    fn leave(&mut self, key: u64, rank: &Rank) {
        if self
            .lines
            .get_mut(&key)
            .is_some_and(|line| line.queue.remove(rank) && line.queue.is_empty())
        {
            self.lines.remove(&key);
        }
    }

    fn claim(&mut self, origin_uid: &str, worker: &str, batches: Option<&[Batch]>) {
        if let Some(berth) = self.berths.get_mut(worker) {
            berth.claim(origin_uid, batches);
        }
    }
}
