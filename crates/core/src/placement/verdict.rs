//! How a waiting job's Dispatch words each worker's verdict.

use jiff::Timestamp;
use jobferry_api::Reason;

use super::worker_state::Rejection;
use crate::{fit::WhenEmpty, report::Report};

/// Why a worker is passed over.
pub(super) struct Objection {
    pub reason: Reason,
    pub words: String,
    pub retry_at: Option<Timestamp>,
    /// It will probably pass in a moment, so it is not worth a report.
    pub is_unsure: bool,
    /// The worker's answer is awaited, since it may be the best.
    pub holds_up: bool,
}

impl Objection {
    pub(super) fn new(words: impl Into<String>) -> Self {
        Self {
            reason: Reason::NoWorkerAvailable,
            words: words.into(),
            retry_at: None,
            is_unsure: false,
            holds_up: false,
        }
    }

    pub(super) fn unsure() -> Self {
        Self { is_unsure: true, ..Self::new("being looked at") }
    }
}

impl From<Rejection> for Objection {
    fn from(rejection: Rejection) -> Self {
        let (reason, words) = match rejection {
            Rejection::Closed => return Self::unsure(),
            Rejection::AtMaxJobs => (Reason::NoCapacity, "runs its maxJobs (busy)".into()),
            Rejection::Nominated => {
                (Reason::NoCapacity, "its room is kept for an older job (busy)".into())
            }
            Rejection::Short(short) if short.when_empty == WhenEmpty::Never => {
                (Reason::NeverFits, short.words + " (can never fit)")
            }
            Rejection::Short(short) => (Reason::NoCapacity, short.words + " (busy)"),
        };
        Self { reason, ..Self::new(words) }
    }
}

/// The reason is that of the worker that comes nearest to taking the job.
const NEAREST_FIRST: [Reason; 6] = [
    Reason::CopyRefused,
    Reason::NoCapacity,
    Reason::WorkerError,
    Reason::MissingDependency,
    Reason::NeverFits,
    Reason::PinnedByData,
];

pub(super) fn explain(pool: &str, objections: &mut [(String, Objection)]) -> Report {
    if objections.is_empty() {
        let message = format!(
            "The ClusterPool {pool} has no workers. Add a WorkerCluster that its clusterSelector matches."
        );
        return Report::new(Reason::NoWorkerAvailable, message);
    }
    objections.sort_by(|(a, _), (b, _)| a.cmp(b));
    let verdicts: Vec<_> = objections
        .iter()
        .map(|(worker, objection)| format!("{worker}: {}", objection.words))
        .collect();
    let reason = NEAREST_FIRST
        .into_iter()
        .find(|reason| objections.iter().any(|(_, o)| o.reason == *reason));
    let remedy = if reason == Some(Reason::CopyRefused) {
        "Change the job or the worker's policy; it is tried again. "
    } else {
        ""
    };
    let report = Report::new(
        reason.unwrap_or(Reason::NoWorkerAvailable),
        format!("{remedy}{}", verdicts.join("; ")),
    );
    // A worker that is silent does not keep the others' verdicts from being told for long.
    if objections.iter().any(|(_, objection)| objection.is_unsure) {
        report.if_it_stays_unsure()
    } else {
        report
    }
}
