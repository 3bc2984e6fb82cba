//! Why a job is in its present state. The aggregated API serves these values, so their names stay.

use std::time::Duration;

use jobferry_api::{Ground, Outcome, PodSlot, Readiness, Reason, Requirement, SpecPath};
use serde::Serialize;

use self::Cause::*;
use super::charge::Excess;
use super::verdict::{Dependency, Verdict, Verdicts};
use crate::action::{FailedWrite, FailureClass, Purpose, Site};

/// A job that is `Restricted` has a copy, and may ask no more of its worker. A worker is `Draining`
/// of all jobs or of one `namespace`'s; the job stays for what the `others` say, or else for its data.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub(crate) enum Cause {
    Starting { worker: String, caveats: Vec<Dependency> },
    Running { worker: String, caveats: Vec<Dependency> },
    Succeeded { kind: String },
    Failed { kind: String, message: Option<String> },
    Suspended,
    Withdrawing { worker: String, outcome: Outcome },
    AwaitingCleanup { worker: String, is_brief: bool },

    NotOptedIn { managed_by: Option<SpecPath> },
    SchedulerNotNamed,
    Unsupported(Requirement),
    Unreadable,
    TooLarge { limit: Limit, size: usize, most: usize },
    InvalidSelector { error: String },
    InvalidFailoverMode { value: String },
    InvalidGroupSize { value: String, most: usize },
    GroupNotNamed,
    AwaitingGroup(Headcount),
    StartedLocally { kind: String, operator: String },
    ClaimedByMultiKueue,
    AwaitingWorkload { kind: String },
    AwaitingAdmission { of_all_groups: bool },
    PredecessorFound { worker: String },
    EditsLost { worker: String },
    AdoptedElsewhere { worker: String },

    NamespaceReserved { namespace: String },
    PoolNotFound { pool: String },
    InvalidPool { pool: String, error: String },
    NamespaceNotInPool { pool: String, namespace: String },
    WorkerNotInPool { pool: String, worker: String },
    NamespaceClosed { worker: String, namespace: String },
    Restricted { worker: String, is_running: bool, by: Box<Cause> },

    NoWorkers { pool: String },
    NotPlaced { verdicts: Verdicts },
    Draining { worker: String, namespace: Option<String>, others: Option<Box<Cause>> },
    OverLimit(Excess),
    Preempting { worker: String, jobs: usize },
    Preempted { worker: String, ground: Ground },
    AfterPreemption { worker: String, ground: Ground, now: Box<Cause> },

    QueuedOnWorker { worker: String, queue: String, message: Option<String> },
    SuspendedOnWorker { worker: String },
    PodStuck { worker: String, pod: Box<PodSlot>, termination_message: Option<Box<str>> },
    PodRefused { worker: String, message: String },
    WriteFailed { site: Site, write: FailedWrite },

    WorkerNotReady { worker: String, readiness: Readiness, failover: Failover },
    WorkerRemoved { worker: String },
    NamespaceNotWatched { worker: String, namespace: String },
    KindNotWatchable { worker: String, error: String },
    KindNotServed { worker: String, kind: String, api_version: String },
    RecordLost { unseen_worker: String },
    DataLocationLost,
    NodeUnusable { error: String },
    LeftToFinish { worker: String },
    Evicting { worker: String },
    Terminating { worker: String },
}

/// How many of the `size` origins that start together are `ready` to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Headcount {
    pub group: String,
    pub size: usize,
    pub ready: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Limit {
    SpecBytes,
    PodTemplates,
    References,
}

/// When a job leaves a worker that is not Ready, or why it does not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Failover {
    IfItLasts,
    WhenAnotherHasRoom,
    ModeIsNever,
    WorkerAnswers,
    PinnedByData,
    MassOutage,
    NotFenced,
}

/// A waiting job's reason is that of the worker that comes nearest to taking it.
const NEAREST_FIRST: [Reason; 6] = {
    use Reason::*;
    [CopyRefused, NoCapacity, WorkerError, MissingDependency, NeverFits, PinnedByData]
};

impl Cause {
    pub(crate) fn not_placed(pool: &str, verdicts: Verdicts) -> Self {
        if verdicts.is_empty() { NoWorkers { pool: pool.into() } } else { NotPlaced { verdicts } }
    }

    pub(crate) fn reason(&self) -> Reason {
        match self {
            Starting { .. } => Reason::Starting,
            Running { .. } => Reason::Running,
            Succeeded { .. } => Reason::Succeeded,
            Failed { .. } => Reason::Failed,
            Suspended => Reason::Suspended,
            Withdrawing { .. } | Terminating { .. } | Preempted { .. } => Reason::Withdrawing,
            OverLimit(_) => Reason::OverLimit,
            Preempting { .. } => Reason::NoCapacity,
            AfterPreemption { now, .. } => now.reason(),
            AwaitingCleanup { .. } => Reason::AwaitingCleanup,
            NotOptedIn { .. } | SchedulerNotNamed | Unsupported(_) => Reason::Unsupported,
            Unreadable | TooLarge { .. } => Reason::TooLarge,
            InvalidSelector { .. } => Reason::InvalidSelector,
            InvalidFailoverMode { .. } | InvalidGroupSize { .. } | GroupNotNamed => {
                Reason::InvalidAnnotation
            }
            AwaitingGroup(_) => Reason::AwaitingGroup,
            StartedLocally { .. } => Reason::StartedLocally,
            ClaimedByMultiKueue => Reason::ClaimedByMultiKueue,
            AwaitingWorkload { .. } | AwaitingAdmission { .. } => Reason::AwaitingKueue,
            PredecessorFound { .. } | EditsLost { .. } => Reason::PredecessorFound,
            AdoptedElsewhere { .. } => Reason::AdoptedElsewhere,
            PoolNotFound { .. } => Reason::PoolNotFound,
            InvalidPool { .. } => Reason::InvalidPool,
            NamespaceReserved { .. } | NamespaceNotInPool { .. } => Reason::NamespaceForbidden,
            WorkerNotInPool { .. } | NamespaceClosed { .. } => Reason::NamespaceForbidden,
            Restricted { by, .. } => by.reason(),
            NoWorkers { .. } => Reason::NoWorkerAvailable,
            NotPlaced { verdicts } => (NEAREST_FIRST.into_iter())
                .find(|reason| verdicts.values().any(|verdict| verdict.reason() == *reason))
                .unwrap_or(Reason::NoWorkerAvailable),
            Draining { others: Some(_), .. } | Evicting { .. } => Reason::AwaitingMove,
            LeftToFinish { .. } => Reason::AwaitingFinish,
            Draining { others: None, .. } | DataLocationLost => Reason::PinnedByData,
            QueuedOnWorker { .. } => Reason::QueuedOnWorker,
            SuspendedOnWorker { .. } => Reason::SuspendedOnWorker,
            PodStuck { .. } => Reason::PodStuck,
            PodRefused { .. } => Reason::PodRefused,
            WriteFailed { write, .. } if write.purpose == Purpose::EvictOrigin => {
                Reason::AwaitingMove
            }
            WriteFailed { site: Site::Manager, .. } | NodeUnusable { .. } => Reason::StatusRefused,
            WriteFailed { write, .. } => match write.failure.class {
                FailureClass::Passing => Reason::WorkerError,
                _ => Reason::CopyRefused,
            },
            WorkerNotReady { .. }
            | WorkerRemoved { .. }
            | NamespaceNotWatched { .. }
            | KindNotWatchable { .. }
            | KindNotServed { .. }
            | RecordLost { .. } => Reason::WorkerUnavailable,
        }
    }

    /// How long it must last to be written. Some states often pass before anyone could read of them.
    pub(crate) fn delay(&self) -> Duration {
        use Reason::{PodRefused, PodStuck, PredecessorFound, QueuedOnWorker, WorkerUnavailable};
        Duration::from_secs(match (self, self.reason()) {
            // A worker that is silent does not keep the others' verdicts from being told for long.
            (NotPlaced { verdicts }, _) if verdicts.values().any(Verdict::is_unsure) => 10,
            (RecordLost { .. }, _) => 0,
            (AfterPreemption { now, .. }, _) => now.delay().as_secs(),
            (AwaitingGroup(_) | Evicting { .. } | Terminating { .. }, _) => 1,
            (AwaitingCleanup { is_brief: true, .. }, _)
            | (_, PodRefused | PodStuck | PredecessorFound | QueuedOnWorker) => 2,
            (_, WorkerUnavailable) => 2,
            _ => 0,
        })
    }

    /// The workers that have not taken the copy, and will be asked again.
    pub(crate) fn refused_by(&self) -> Vec<String> {
        match self {
            Draining { others: Some(inner), .. } | AfterPreemption { now: inner, .. } => {
                inner.refused_by()
            }
            NotPlaced { verdicts } => {
                let refusing = verdicts.iter().filter(|(_, verdict)| verdict.retry_at().is_some());
                refusing.map(|(worker, _)| worker.clone()).collect()
            }
            _ => Vec::new(),
        }
    }
}
