//! An attempt is closed only after the origin has its result, so no crash can come between them
//! and lose it.

use jobferry_api::Outcome;

use super::decision::{Change, Decision};
use crate::action::Confirm;
use crate::kind::Ending;
use crate::model::{Cause, Copy, Job};

pub(super) fn close(job: &Job, ending: Ending) -> Decision {
    let Job { origin, record, fleet, .. } = *job;
    let (kind, status) = (origin.kind.resource.kind.clone(), &origin.status);
    let (cause, outcome) = match ending {
        Ending::Succeeded => (Cause::Succeeded { kind }, Outcome::Succeeded),
        Ending::Failed => {
            let message =
                status.conditions.when_true("Failed").map_or(&status.message, |c| &c.message);
            (Cause::Failed { kind, message: message.clone() }, Outcome::Failed)
        }
    };
    let Some(attempt) = record.open() else { return Decision::saying(record.0.and(Some(cause))) };
    let has_the_result = |copy: &Copy| job.result_of(copy) == Some(ending);
    let (outcome, confirm) = match (job.last_seen_copy(), fleet.worker_of(attempt)) {
        (Some(copy), _) if has_the_result(copy) => (outcome, Confirm::No),
        (Some(copy), _) if copy.kind.is_pod() => (Outcome::CopyDeleted, Confirm::No),
        (Some(_), _) => (Outcome::Superseded, Confirm::ManagerAndWorker),
        _ if fleet.copies.iter().any(has_the_result) => (Outcome::Superseded, Confirm::Manager),
        (_, Some(worker)) if worker.shows(&origin.target) => (outcome, Confirm::ManagerAndWorker),
        // The result may be another copy's, while this one runs on.
        (_, Some(worker)) if !worker.spec.abandoned => return Decision::saying(cause),
        _ => (Outcome::WorkerLost, Confirm::Manager),
    };
    Decision::recording(Change::Close(outcome, None)).because(cause).confirmed(confirm)
}
