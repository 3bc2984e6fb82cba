//! Stopping a copy. To end its attempt: stop it, wait for its pods, store its progress. Closing the
//! attempt leaves the copy unrecorded, so clean-up deletes it.

use jobferry_api::{Outcome, Progress};

use super::{Context, decision::Change, decision::Decision, placed::Placed};
use crate::action::{Confirm, Step};
use crate::model::{Cause, Copy, CopyState, Job, Worker, progress};

impl Placed<'_> {
    pub(super) fn withdraw(&self, outcome: Outcome) -> Decision {
        let Self { context: Context { job, .. }, worker, copy, .. } = *self;
        match self.gate.stop(CopyState::Stopped(outcome), Vec::new()) {
            None if job.fleet.has_stopped(copy) => close(job, worker, Some(copy), outcome),
            step => self.stopping(step, outcome),
        }
    }

    /// The attempt stays open until the origin has the earlier copy's result. If that is lost
    /// first, this ends as any other withdrawal.
    pub(super) fn supersede(&self) -> Decision {
        let step = self.gate.stop(CopyState::Stopped(Outcome::Contested), Vec::new());
        self.stopping(step, Outcome::Superseded)
    }

    /// Stops the pods and keeps the attempt open. After an edit, the copy then starts again with it.
    pub(super) fn pause(&self, why: Outcome) -> Decision {
        let Self { context, worker, copy, .. } = *self;
        let step = self.gate.stop(CopyState::Paused, self.edits.catching_up());
        if step.is_some() || !copy.spec.is_shut || context.job.fleet.has_live_pods(&worker.name) {
            let is_doubtful = why == Outcome::Edited && copy.state == CopyState::Released;
            self.stopping(step, why).confirmed(if is_doubtful {
                self.edits.confirm
            } else {
                Confirm::No
            })
        } else if why == Outcome::Suspended {
            Decision::saying(Cause::Suspended)
        } else {
            // A pod that outlived the pause would keep the old template.
            self.release().confirmed(Confirm::ManagerAndWorker)
        }
    }

    fn stopping(&self, step: Option<Step>, outcome: Outcome) -> Decision {
        Decision::doing(step)
            .because(Cause::Withdrawing { worker: self.worker.name.clone(), outcome })
    }
}

/// A live read tells whether the copy is gone, or the cache behind.
pub(super) fn after_deletion(job: &Job, worker: &Worker) -> Decision {
    let decision = match job.copy().is_some() || job.fleet.has_live_pods(&worker.name) {
        // Pods without a copy may only mean that one watch is ahead of the other.
        true => {
            Decision::saying(Cause::AwaitingCleanup { worker: worker.name.clone(), is_brief: true })
        }
        false => close(job, worker, job.deleted_copy, Outcome::CopyDeleted),
    };
    decision.confirmed(Confirm::ManagerAndWorker)
}

pub(super) fn close(job: &Job, worker: &Worker, copy: Option<&Copy>, outcome: Outcome) -> Decision {
    let progress = job.origin.kind.is_job().then(|| progress::total(job, copy));
    let change = Change::Close(outcome, progress.filter(|it| *it != Progress::default()));
    let cause = match job.origin.spec.is_suspended {
        true => Cause::Suspended,
        false => Cause::AwaitingCleanup { worker: worker.name.clone(), is_brief: false },
    };
    Decision::recording(change).because(cause).confirmed(Confirm::ManagerAndWorker)
}
