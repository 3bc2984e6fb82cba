//! What placement asks before it looks at only a few workers.

use std::cmp::Reverse;

use super::{Entry, JobRequest, Scheduler};
use crate::model::Worker;

/// The workers' names by priority, the highest first, and how far the jobs have gone round them.
#[derive(Debug, Default)]
pub(super) struct Rotation {
    by_priority: Vec<Vec<String>>,
    offset: usize,
}

impl Rotation {
    pub(super) fn set_fleet(&mut self, workers: &[Worker]) {
        let mut workers = Vec::from_iter(workers);
        workers.sort_by_key(|worker| Reverse(worker.spec.priority));
        let alike = workers.chunk_by(|a, b| a.spec.priority == b.spec.priority);
        self.by_priority =
            alike.map(|all| all.iter().map(|it| it.name.clone()).collect()).collect();
    }
}

impl Scheduler {
    /// Every worker, the highest priority first. Among equals, each call begins `step` further on.
    pub(crate) fn next_by_priority(&mut self, step: usize) -> impl Iterator<Item = &str> {
        let Rotation { by_priority, offset } = &mut self.rotation;
        *offset = offset.wrapping_add(step);
        let rotated = by_priority.iter().map(|names| names.split_at(*offset % names.len()));
        rotated.flat_map(|(last, first)| first.iter().chain(last)).map(String::as_str)
    }

    /// Whether one of the workers is known to have room on the nodes that it has.
    pub(crate) fn has_room_now(&self, request: &JobRequest) -> bool {
        request.options.iter().any(|option| {
            let score =
                self.workers.get(&option.worker).map(|it| it.consider(&option.demand, false, None));
            score.is_some_and(|score| score.is_ok_and(|score| score.is_sure()))
        })
    }

    pub(crate) fn stays_granted(&self, origin_uid: &str, request: &JobRequest) -> bool {
        matches!(self.entries.get(origin_uid), Some(Entry::Granted(it)) if request.options.contains(it))
    }
}
