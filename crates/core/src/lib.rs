//! Every decision that jobferry makes, as functions with no client, no async and no clock.
//!
//! [`decide`] takes a [`Snapshot`] of one origin and returns the writes that should follow, as
//! [`Step`]s. The caller carries them out, notes each result in the origin's [`OriginState`], and asks
//! again until nothing is left to do.

mod access;
mod attempt;
mod cleanup;
mod copy;
mod data;
mod decide;
mod dispatch;
mod failure;
mod fit;
mod fleet;
mod inventory;
mod json;
mod kind;
mod kueue;
mod limits;
mod lookalike;
mod memory;
mod origin;
mod ownership;
mod pacing;
mod placement;
mod pod;
#[cfg(test)]
mod promises;
mod propagate;
mod ready;
mod report;
mod reservation;
mod restore;
mod retire;
mod selector;
mod slots;
mod snapshot;
mod status;
mod step;
mod summary;
mod tally;
#[cfg(test)]
mod testing;
mod time;
mod worker_removal;
mod worker_status;

pub use access::offers;
pub use copy::Copy;
pub use decide::{Plan, decide};
pub use dispatch::name as dispatch_name;
pub use failure::{Failure, FailureClass};
pub use fit::{Capacity, Node, Occupant, SharedCapacity};
pub use fleet::{Link, Serving, Worker};
pub use inventory::{DryRun, Inventory, Presence};
pub use kind::{Kind, check_kind};
pub use kueue::{workload_owner, workload_resources};
pub use limits::UNREADABLE;
pub use lookalike::Owner;
pub use memory::OriginState;
pub use origin::Origin;
pub use ownership::{Admission, Workloads};
pub use placement::{Scheduler, review};
pub use pod::{Pod, PodWarning};
pub use ready::Ready;
pub use selector::{InvalidTerm, is_label_key, is_label_name, parse as parse_selector};
pub use slots::{PodRefusal, job_run};
pub use snapshot::{Installation, Snapshot};
pub use step::{Confirm, Notice, Purpose, Request, Site, Step, Target, Urgency};
pub use summary::Summary;
pub use tally::MetricsDelta;
pub use worker_removal::{finalizer_change, former_namespaces, remaining};
pub use worker_status::{Connection, worker_link, worker_status};

/// Any Kubernetes object, with all its fields, also those that our types do not know.
pub type Object = kube::core::DynamicObject;

pub type Labels = std::collections::BTreeMap<String, String>;

// The names that these had in an earlier release.
pub use {
    Capacity as Room, MetricsDelta as Tally, OriginState as Memory, SharedCapacity as SharedRoom,
};
