//! What the controller remembers of one origin's mirrors between decisions.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;
use jobferry_api::Dispatch;

use super::pairing::{Subject, View};
use crate::action::{Backoff, Failure, Purpose, Step};
use crate::model::{Job, pod};
use crate::pods::RecordedPod;
use crate::util::json;

#[derive(Debug, Default)]
pub struct MirrorState {
    pub(crate) backoff: Backoff,
    has_begun: bool,
    /// The Dispatch as this controller first saw it, until it has seen the pods too.
    first_record: Option<Arc<Dispatch>>,
    /// Ended pods that have had their mirror. If that is deleted, it does not come back.
    ended: HashSet<u64>,
    published: HashSet<u64>,
}

impl MirrorState {
    pub fn step_ended(&mut self, step: &Step, result: Result<(), Failure>, now: Timestamp) {
        match result {
            // An Event is a courtesy, and a lost one is not repeated.
            _ if step.purpose == Purpose::CreateEvent => {
                _ = self.published.insert(key(&step.target.name))
            }
            Ok(()) => self.backoff.succeeded(step, now),
            Err(failure) => self.backoff.failed(step, failure, now),
        }
    }

    pub(crate) fn begin(&mut self, record: Option<&Arc<Dispatch>>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.first_record = record.cloned();
        }
    }

    /// What an earlier controller had seen end, it had shown too.
    pub(super) fn remember_ended(&mut self, job: &Job, views: &[View]) {
        let was_shown = |view: &&View| {
            let Subject::Pod(recorded) = view.subject else { return false };
            let was_known = || self.first_record.as_ref().is_some_and(|it| had_ended(it, recorded));
            let is_remembered = self.ended.contains(&key(recorded.pod.uid()));
            let is_bound = view.mirror.is_some_and(|mirror| mirror.binding.is_some());
            !recorded.pod.may_run() && (is_bound || is_remembered || was_known())
        };
        let ended = views.iter().filter(was_shown).filter_map(|view| view.subject.pod());
        let ended: HashSet<_> = ended.map(|pod| key(pod.uid())).collect();
        let target = job.origin.target();
        let is_away = |it| job.fleet.worker_of(it).is_some_and(|worker| !worker.shows(&target));
        match job.record.attempts().iter().any(is_away) {
            true => self.ended.extend(ended),
            false => (self.ended, self.first_record) = (ended, None),
        }
    }

    pub(super) fn has_shown_end_of(&self, view: &View) -> bool {
        view.subject.pod().is_some_and(|pod| self.ended.contains(&key(pod.uid())))
    }

    /// Also forgets the Events that are no longer called for.
    pub(super) fn drop_published(&mut self, steps: &mut Vec<Step>) {
        let is_published = |step: &mut Step| self.published.contains(&key(&step.target.name));
        self.published =
            steps.extract_if(.., is_published).map(|step| key(&step.target.name)).collect();
    }
}

fn key(text: &str) -> u64 {
    json::fingerprint(&text)
}

/// A Dispatch lists only the latest pod of each slot, so an older one that it leaves out had ended.
fn had_ended(record: &Dispatch, RecordedPod { pod, attempt, .. }: &RecordedPod) -> bool {
    let Some(then) = record.attempts().iter().find(|it| it.number == attempt.number) else {
        return false;
    };
    let listed = || record.status.iter().flat_map(|status| &status.pods);
    then.ended_at.is_some()
        || match listed().find(|entry| entry.uid == pod.entry.uid) {
            Some(entry) => pod::has_ended(entry),
            None => listed().any(|entry| entry.created_at >= pod.entry.created_at),
        }
}
