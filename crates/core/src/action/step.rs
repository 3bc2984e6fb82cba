//! One write, with when it may be made and what follows from it.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{Ground, Outcome};
use serde::Serialize;

use super::notice::Notice;
use super::request::{Request, Site, Target};

/// One write. The steps of a plan do not depend on each other, and each is safe if it comes late.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub purpose: Purpose,
    pub site: Site,
    pub target: Target,
    pub request: Request,
    pub confirm: Confirm,
    /// An Event for the origin, once the write has succeeded.
    pub notice: Option<Notice>,
    pub tally: MetricsDelta,
    /// How long the write waits for a later one that would make it needless.
    pub(crate) delay: Duration,
    pub(crate) not_before: Timestamp,
    /// A lease is running out, so it is retried every second.
    pub(crate) is_urgent: bool,
    /// The version of the object that the step was derived from.
    pub(crate) basis: String,
}

impl Step {
    pub(crate) fn new(purpose: Purpose, site: Site, target: Target, request: Request) -> Self {
        Self {
            purpose,
            site,
            target,
            request,
            confirm: Confirm::No,
            notice: None,
            tally: MetricsDelta::default(),
            delay: Duration::ZERO,
            not_before: Timestamp::MIN,
            is_urgent: purpose == Purpose::RenewLease,
            basis: String::new(),
        }
    }

    pub fn urgency(&self) -> Urgency {
        match self.purpose {
            _ if self.is_urgent => Urgency::Lease,
            Purpose::WriteStatus | Purpose::StopCopy => Urgency::Status,
            // Some clients look for a job's pods only once, right after they have created it.
            Purpose::CreateMirror => Urgency::Status,
            Purpose::CreateNamespace | Purpose::CreateCopy | Purpose::UpdateOrigin => Urgency::New,
            Purpose::DeleteKeptPod | Purpose::CreateEvent => Urgency::Chore,
            Purpose::DeleteCopy | Purpose::DeleteDispatch | Purpose::DeleteOrigin => Urgency::Chore,
            _ if !self.delay.is_zero() => Urgency::Chore,
            _ => Urgency::Begun,
        }
    }

    /// Whether the answer must stay out of the cache. A new Dispatch counts only once the watch
    /// delivers it, since the watch has by then told of any earlier one.
    pub fn awaits_watch(&self) -> bool {
        self.purpose == Purpose::WriteDispatch && matches!(self.request, Request::Create(_))
    }

    pub(crate) fn confirmed(self, confirm: Confirm) -> Self {
        Self { confirm, ..self }
    }
}

/// The order in which a busy server is given writes. What has begun is finished first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Lease,
    Status,
    Begun,
    Chore,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Purpose {
    CreateNamespace,
    CreateCopy,
    Propagate,
    SeedCopy,
    ReleaseCopy,
    UpdateCopy,
    RenewLease,
    StopCopy,
    DeleteCopy,
    WriteStatus,
    WriteDispatch,
    DeleteDispatch,
    DeleteOrigin,
    KeepPod,
    DeleteKeptPod,
    CreateMirror,
    UpdateMirror,
    DeleteMirror,
    CreateEvent,
    UpdateOrigin,
    BindOrigin,
    EvictOrigin,
    ResizeCopy,
    AddEphemeralContainer,
    CreateServiceAccount,
    AdoptCopy,
}

impl Purpose {
    /// Whether it comes before an attempt is on record.
    pub(crate) fn is_launch(self) -> bool {
        matches!(self, Self::CreateNamespace | Self::CreateServiceAccount | Self::CreateCopy)
    }

    /// Whether the write makes a copy this manager's, and so needs a stamp.
    pub fn needs_stamp(self) -> bool {
        matches!(self, Self::CreateCopy | Self::AdoptCopy)
    }

    /// Whether only a log depends on it.
    pub fn is_for_logs(self) -> bool {
        matches!(self, Self::KeepPod | Self::DeleteKeptPod)
    }
}

/// What must be read from a server, not a cache, before a step is taken. The step is taken only
/// if it is decided again on that reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirm {
    #[default]
    No,
    /// The origin and its Dispatch.
    Manager,
    /// Those, and the copy and pods on the open attempt's worker.
    ManagerAndWorker,
}

/// What a write to a Dispatch adds to the metrics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricsDelta {
    pub worker: String,
    /// For a new attempt, how long the job has wanted a worker.
    pub waited: Option<Duration>,
    /// For a new attempt on another worker than the last, how that one ended.
    pub moved_after: Option<Outcome>,
    pub replacements: u32,
    /// In a pool that is shared, that pool and the job's team.
    pub team: Option<(String, String)>,
    pub preempted_for: Option<Ground>,
}
