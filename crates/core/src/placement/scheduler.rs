use std::collections::{HashMap, HashSet};

/// What placement knows across origins: who holds a place on which worker, and who waits for one.
/// A choice counts from the moment that it is made, so a burst of jobs spreads out.
#[derive(Debug, Default)]
pub struct Scheduler {
    worker_of: HashMap<String, String>,
    jobs_on: HashMap<String, usize>,
    waiting: HashSet<String>,
}

impl Scheduler {
    /// The UIDs of the origins that a change in the fleet might let start.
    pub fn waiting(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(String::as_str)
    }

    /// The UIDs of the origins that hold a place on `worker`.
    pub fn assigned_to(&self, worker: &str) -> impl Iterator<Item = &str> {
        self.worker_of.iter().filter(move |(_, held)| *held == worker).map(|(uid, _)| uid.as_str())
    }

    pub(crate) fn assign(&mut self, origin_uid: &str, worker: &str) {
        if self.assignment(origin_uid) != Some(worker) {
            self.forget(origin_uid);
            self.worker_of.insert(origin_uid.into(), worker.into());
            *self.jobs_on.entry(worker.into()).or_default() += 1;
        }
    }

    pub(crate) fn wait(&mut self, origin_uid: &str) {
        self.forget(origin_uid);
        self.waiting.insert(origin_uid.into());
    }

    pub(crate) fn forget(&mut self, origin_uid: &str) {
        self.waiting.remove(origin_uid);
        if let Some(jobs) = self.worker_of.remove(origin_uid).and_then(|w| self.jobs_on.get_mut(&w))
        {
            *jobs -= 1;
        }
    }

    pub(crate) fn assignment(&self, origin_uid: &str) -> Option<&str> {
        self.worker_of.get(origin_uid).map(String::as_str)
    }

    pub(crate) fn jobs_on(&self, worker: &str) -> usize {
        self.jobs_on.get(worker).copied().unwrap_or(0)
    }
}
