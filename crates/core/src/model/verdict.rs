//! What one worker makes of a job. The aggregated API serves these values, so their names stay.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jobferry_api::{Readiness, Reason};
use serde::Serialize;

use crate::action::{FailedWrite, FailureClass};
use crate::capacity::NodeCounts;

/// Placement waits for a worker that is `Awaited`, since it may be the best, and not for one that is
/// `Unknown`. `Refused` is `DropsFields` or `CreateFailed`, as the Dispatch remembers it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub(crate) enum Verdict {
    Fits { caveats: Vec<Dependency> },
    HasJob,
    Awaited,
    Unknown,
    NotSelected,
    NamespaceClosed { namespace: String },
    DataElsewhere { worker: String },
    Closed { state: &'static str },
    NotReady { readiness: Readiness },
    KindNotServed { kind: String, api_version: String },
    KindNotWatchable { error: String },
    CapacityNotWatchable { error: String },
    EarlierCopy,
    Lacks { dependencies: Vec<Dependency> },
    DropsFields(DroppedFields),
    CreateFailed { kind: String, name: String, write: FailedWrite },
    Refused,
    AtMaxJobs,
    KeptForOlderJob,
    KeptForPreemptor,
    GroupElsewhere { worker: String },
    NotForWholeGroup,
    Busy(NodeCounts),
    NeverFits(NodeCounts),
}

/// What a worker's API server has left out of a copy.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct DroppedFields {
    pub fields: Vec<String>,
    /// The worker may have been upgraded by then.
    #[serde(skip)]
    pub retry_at: Timestamp,
}

/// An object that the pods name, and that a worker does not have as the manager has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dependency {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub on_worker: OnWorker,
    pub not_sent: Option<NotSent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum OnWorker {
    Missing,
    MissingButOptional,
    NotServed,
    Forbidden,
    /// The worker has one of its own, which is not compared with the manager's.
    Own,
    Different,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum NotSent {
    NotInManager,
    PoolForbids,
    /// Each cluster has its own objects of this kind.
    NeverTravels,
    Unreadable,
    ServiceAccountToken,
    NotHeadless,
}

impl Verdict {
    pub(crate) fn reason(&self) -> Reason {
        match self {
            Self::DataElsewhere { .. } => Reason::PinnedByData,
            Self::Lacks { .. } => Reason::MissingDependency,
            Self::DropsFields(_) | Self::Refused => Reason::CopyRefused,
            Self::CreateFailed { write, .. } => match write.failure.class {
                FailureClass::NameTaken => Reason::NoWorkerAvailable,
                FailureClass::Permanent => Reason::CopyRefused,
                FailureClass::Passing | FailureClass::Stale => Reason::WorkerError,
            },
            Self::AtMaxJobs | Self::KeptForOlderJob | Self::KeptForPreemptor | Self::Busy(_) => {
                Reason::NoCapacity
            }
            Self::NeverFits(_) => Reason::NeverFits,
            _ => Reason::NoWorkerAvailable,
        }
    }

    /// Whether it will probably pass in a moment, and so is not worth a report.
    pub(crate) fn is_unsure(&self) -> bool {
        matches!(self, Self::Awaited | Self::Unknown)
            || matches!(self, Self::CreateFailed { write, .. } if !write.is_worth_reporting())
    }

    /// For a worker that has not taken the copy, when it is asked again.
    pub(crate) fn retry_at(&self) -> Option<Timestamp> {
        match self {
            Self::DropsFields(dropped) => Some(dropped.retry_at),
            Self::CreateFailed { write, .. } => Some(write.retry_at),
            _ => None,
        }
    }
}

/// By worker.
pub(crate) type Verdicts = BTreeMap<String, Verdict>;
