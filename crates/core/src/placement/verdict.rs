//! How a waiting job's Dispatch words each worker's verdict.

use jiff::Timestamp;
use jobferry_api::Reason;

use super::berth::Miss;
use crate::{fit::Ever, report::Report};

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

impl From<Miss> for Objection {
    fn from(miss: Miss) -> Self {
        let (reason, words) = match miss {
            Miss::Closed => return Self::unsure(),
            Miss::AtMaxJobs => (Reason::NoCapacity, "runs its maxJobs (busy)".into()),
            Miss::Held => (Reason::NoCapacity, "its room is kept for an older job (busy)".into()),
            Miss::Short(short) if short.ever == Ever::Never => {
                (Reason::NeverFits, short.words + " (can never fit)")
            }
            Miss::Short(short) => (Reason::NoCapacity, short.words + " (busy)"),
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
