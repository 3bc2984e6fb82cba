//! Typed views of what the clusters hold, and the values that decisions are explained by.
//!
//! An origin, a copy or a pod is parsed once, when it arrives. A CRD can hold anything, so a field
//! of another form than expected reads as absent.

mod cause;
mod charge;
mod checkpoints;
mod copy;
pub(crate) mod deadline;
mod fleet;
mod inventory;
mod job;
pub(crate) mod kueue;
mod manager;
mod mirror;
mod origin;
pub(crate) mod pod;
mod pod_warning;
pub(crate) mod progress;
mod quota;
mod record;
mod references;
pub(crate) mod shown;
mod spec;
mod status;
pub(crate) mod tolerations;
mod verdict;
mod worker;

pub(crate) use self::cause::{Cause, Failover, Headcount, Limit};
pub(crate) use self::charge::{Ceiling, Charge, Excess};
pub use self::checkpoints::{Checkpoints, Stamp};
pub use self::copy::Copy;
pub(crate) use self::copy::CopyState;
pub(crate) use self::fleet::Fleet;
pub(crate) use self::inventory::Always;
pub use self::inventory::{DryRun, Inventory, Presence};
pub(crate) use self::job::Job;
pub(crate) use self::kueue::{ADMISSION_GATE, INERT_QUEUE, QUEUE_LABEL, Workload};
pub use self::kueue::{Admission, Workloads};
pub use self::manager::Installation;
pub(crate) use self::manager::Manager;
pub(crate) use self::mirror::Binding;
pub use self::mirror::Mirror;
pub use self::origin::{Origin, UNREADABLE};
pub use self::pod::{Owner, Pod};
pub use self::pod_warning::{PodEvent, PodWarning};
pub use self::quota::Quota;
pub(crate) use self::quota::QuotaUsage;
pub(crate) use self::record::Record;
pub(crate) use self::references::{Reference, ReferenceKind};
pub(crate) use self::spec::{DEFAULT_GRACE_SECONDS, JobSpec, PodTemplate, Priority};
pub(crate) use self::status::JobStatus;
pub(crate) use self::verdict::{Dependency, DroppedFields, NotSent, OnWorker, Verdict, Verdicts};
pub use self::worker::{Link, Serving, Worker};
