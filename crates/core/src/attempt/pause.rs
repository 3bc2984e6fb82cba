//! Suspension in place, for kinds whose progress lives in the copy.

use jobferry_api::Outcome;

use super::{Decision, launch, run::Stay, withdraw};
use crate::{Confirm, copy::State};

/// Stops the copy's pods for `cause`. If that is an edit, the copy then starts again with it.
pub(super) fn proceed(stay: &Stay, cause: Outcome) -> Decision {
    let worker = &stay.worker.name;
    let steps = Vec::from_iter(stay.gate.stop(State::Paused, stay.edits.catching_up()));
    if !steps.is_empty() || !stay.copy.is_shut() || stay.snapshot.has_live_pods(worker) {
        let decision = Decision { steps, ..Decision::saying(withdraw::stopping(worker, cause)) };
        let is_doubtful = cause == Outcome::Edited && stay.copy.state() == State::Released;
        return decision.confirmed(if is_doubtful { stay.edits.confirm } else { Confirm::No });
    }
    if cause == Outcome::Suspended {
        return Decision::saying(launch::suspended());
    }
    // A pod that outlived the pause would keep the old template.
    stay.release().confirmed(Confirm::ManagerAndWorker)
}
