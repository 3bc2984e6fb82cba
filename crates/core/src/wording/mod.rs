//! The sentences in Dispatches, Events and reviews. Other layers deal only in values.

mod causes;
pub(crate) mod verdicts;

use jobferry_api::{Attempt, Outcome};

use crate::action::{FailedWrite, Notice, Purpose};
use crate::attempt::Change;
use crate::model::Cause;
use crate::restore::adoption::NotAdopted;
use crate::util::json;

const LONGEST_MESSAGE: usize = 2048;
const LONGEST_EVENT: usize = 1000;

/// What may go into an Event or a log.
pub(crate) fn message(cause: &Cause) -> String {
    json::shorten(causes::sentence(cause), LONGEST_MESSAGE)
}

/// Only a Dispatch also quotes a job's own words.
pub(crate) fn dispatch_message(cause: &Cause) -> String {
    match cause {
        Cause::PodStuck { termination_message: Some(words), .. } => {
            format!("{}; termination message: {words}", message(cause))
        }
        _ => message(cause),
    }
}

/// The Event that tells of a change to the record, in which `attempt` is now the last.
pub(crate) fn notice(change: &Change, attempt: &Attempt) -> Option<Notice> {
    use Outcome::*;
    let Attempt { number, cluster, .. } = attempt;
    let remark = match change {
        Change::Open(_, caveats) => verdicts::caveats(cluster, caveats),
        Change::Reopen(it) if !it.adopted_from.is_empty() => " Its copy was adopted.".into(),
        Change::Reopen(_) => " Its copy was there already, and its record was lost.".into(),
        Change::Restore(_) | Change::Lease(_) => return None,
        Change::Preempt(ground) => {
            let message = message(&Cause::Preempted { worker: cluster.clone(), ground: *ground });
            return Some(Notice { warning: true, reason: "Preempted", message });
        }
        Change::Close(Succeeded | Failed, _) => return None,
        Change::Close(outcome, _) => {
            let warning = matches!(outcome, CopyDeleted | WorkerLost | LeaseLapsed);
            let message = format!("Attempt {number} on {cluster} has ended: {outcome}.");
            return Some(Notice { warning, reason: "Withdrawn", message });
        }
    };
    let message = format!("Placed on {cluster} (attempt {number}).{remark}");
    let message = json::shorten(message, LONGEST_EVENT);
    Some(Notice { warning: false, reason: "Placed", message })
}

pub(crate) fn mirror_refused(FailedWrite { purpose, failure, .. }: &FailedWrite) -> Notice {
    let message = format!(
        "The job is not delayed, but kubectl may not show its pods. Use `jobferry logs` and \
         `jobferry exec`. Could not {}: {}",
        purpose.verb(),
        failure.message
    );
    Notice {
        warning: true,
        reason: "MirrorRefused",
        message: json::shorten(message, LONGEST_EVENT),
    }
}

/// For a mirror whose job has a worker, and no pod there yet.
pub(crate) fn awaiting_pod(worker: &str) -> String {
    format!("Waiting for {worker} to create the pod.")
}

impl NotAdopted {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NoOrigin => "No job here has its name. Create that, or delete the copy.",
            Self::OtherTemplates => "The job of its name has other pod templates.",
            Self::OriginHasStarted => "The job of its name has started a copy of its own.",
            Self::OriginHasEnded => "The job of its name has ended.",
            Self::OriginIsSuspended => {
                "The job is suspended, which would stop it. Resume it first."
            }
            Self::Ambiguous => {
                "Another worker has a different run of it. Delete one of the copies."
            }
            Self::TakenFromOrigin => "Another manager has adopted it from this one.",
        }
    }
}

impl Purpose {
    /// Completes "could not …".
    pub fn verb(self) -> &'static str {
        match self {
            Self::CreateNamespace => "create the namespace",
            Self::CreateServiceAccount => "create the ServiceAccount",
            Self::CreateCopy => "create the copy",
            Self::Propagate => "send an object that the pods need",
            Self::SeedCopy => "give the copy its progress",
            Self::ReleaseCopy => "release the copy",
            Self::UpdateCopy => "update the copy",
            Self::RenewLease => "renew the copy's lease",
            Self::StopCopy => "stop the copy",
            Self::DeleteCopy => "delete the copy",
            Self::AdoptCopy => "adopt the copy",
            Self::WriteStatus => "write the origin's status",
            Self::WriteDispatch => "write the Dispatch",
            Self::DeleteDispatch => "delete the Dispatch",
            Self::DeleteOrigin => "delete the origin",
            Self::UpdateOrigin => "lift the time limit of the pod's tolerations",
            Self::BindOrigin => "bind the pod",
            Self::EvictOrigin => "evict the pod",
            Self::ResizeCopy => "resize the copy",
            Self::AddEphemeralContainer => "add an ephemeral container",
            Self::KeepPod => "keep an ended pod for its log",
            Self::DeleteKeptPod => "delete a pod that was kept for its log",
            Self::CreateMirror => "create a mirror pod",
            Self::UpdateMirror => "update a mirror pod",
            Self::DeleteMirror => "delete a mirror pod",
            Self::CreateEvent => "publish an Event",
        }
    }
}
