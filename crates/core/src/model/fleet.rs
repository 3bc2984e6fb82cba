//! The workers, and what they show of one origin.

use std::sync::Arc;

use jobferry_api::Attempt;

use super::{copy::Copy, pod::Pod, worker::Worker};
use crate::action::Target;

#[derive(Clone, Copy)]
pub(crate) struct Fleet<'a> {
    pub workers: &'a [Worker],
    /// The origin's copies, and their pods, on every Ready worker.
    pub copies: &'a [Copy],
    pub pods: &'a [Arc<Pod>],
    /// Those that have outlasted their copies, for their logs. They are not among `pods`.
    pub kept_pods: &'a [Arc<Pod>],
    /// Whether the owners of some of `pods` are still being looked up.
    pub has_unproved_pods: bool,
    /// For an unfinished origin with no copy on record: any manager's copies of its name.
    pub namesakes: &'a [Copy],
}

impl<'a> Fleet<'a> {
    pub(crate) fn worker_of(self, attempt: &Attempt) -> Option<&'a Worker> {
        let named = self.worker_named(&attempt.cluster);
        named.filter(|worker| worker.had(attempt) && worker.link.is_ready()).or_else(|| {
            let same = self.workers.iter().filter(|worker| worker.had(attempt));
            same.max_by_key(|worker| worker.link.is_ready())
        })
    }

    /// Whether the attempt's copy would be seen at `target`. If not, its absence says nothing.
    pub(crate) fn shows(self, attempt: &Attempt, target: &Target) -> bool {
        self.worker_of(attempt).is_some_and(|worker| worker.shows(target))
    }

    /// Quick if they are in the order of their names, as the controller has them.
    pub(crate) fn worker_named(self, name: &str) -> Option<&'a Worker> {
        match self.workers.binary_search_by(|worker| worker.name.as_str().cmp(name)) {
            Ok(position) => self.workers.get(position),
            Err(_) => self.workers.iter().find(|worker| worker.name == name),
        }
    }

    pub(crate) fn copy_of(self, attempt: &Attempt) -> Option<&'a Copy> {
        self.copies.iter().find(|copy| copy.uid() == attempt.copy_uid)
    }

    pub(crate) fn copy_on(self, worker: &Worker) -> Option<&'a Copy> {
        self.copies.iter().find(|copy| copy.worker == worker.name)
    }

    pub(crate) fn pods_of(self, copy: &'a Copy) -> impl Iterator<Item = &'a Pod> + Clone {
        self.pods.iter().map(|pod| &**pod).filter(|pod| pod.belongs_to(copy))
    }

    pub(crate) fn kept_pods_of(self, attempt: &Attempt) -> impl Iterator<Item = &'a Pod> {
        let (worker, number) = (self.worker_of(attempt).map(|it| &*it.name), Some(attempt.number));
        let kept = self.kept_pods.iter().map(|pod| &**pod);
        kept.filter(move |pod| Some(pod.worker()) == worker && pod.attempt_number() == number)
    }

    pub(crate) fn has_live_pods(self, worker: &str) -> bool {
        self.pods.iter().any(|pod| pod.worker == worker && pod.may_run())
    }

    /// Whether `copy` runs no pod, and will start none.
    pub(crate) fn has_stopped(self, copy: &Copy) -> bool {
        let is_shut = copy.spec.is_shut && (!copy.kind.is_job() || self.has_counted_all(copy));
        (is_shut || copy.ending().is_some()) && !self.has_live_pods(&copy.worker)
    }

    /// Whether the worker's Job controller has suspended the copy and counted all its pods. One that
    /// has announced its ending is about to deliver a result instead.
    fn has_counted_all(self, copy: &Copy) -> bool {
        let status = &copy.status;
        let is_untouched = status.start_time.is_none() && status.conditions.0.is_empty();
        (is_untouched || status.conditions.when_true("Suspended").is_some())
            && (status.active, status.terminating, status.announced) == (0, 0, None)
            && !status.has_uncounted_pods
            && !self.pods.iter().any(|pod| pod.worker == copy.worker && pod.is_uncounted)
    }
}
