//! Every decision that jobferry makes, as functions with no client, no async and no clock.
//!
//! [`decide`] takes a [`Snapshot`] of one origin and returns the writes that should follow, as
//! [`Step`]s. The caller carries them out, notes each result in the [`OriginState`], and asks again
//! until nothing is left to do.
//!
//! The modules are layers. Each uses only those before it, and `make lint` checks that:
//!
//! Layers: util, kind, capacity, action, model, rules, copy, restore, propagate, scheduler, pods,
//! placement, status, attempt, workers, wording, mirror, reconcile.

mod action;
mod attempt;
mod capacity;
mod copy;
mod kind;
mod mirror;
mod model;
mod placement;
mod pods;
#[cfg(test)]
mod promises;
mod propagate;
mod reconcile;
mod restore;
mod rules;
mod scheduler;
mod status;
#[cfg(test)]
mod testing;
mod util;
mod wording;
mod workers;

pub use action::{
    Confirm, Failure, FailureClass, MetricsDelta, Notice, Purpose, Request, Site, Step, Target,
    Urgency,
};
pub use capacity::{Capacity, DeviceRecord, Node, Occupant, SharedCapacity};
pub use copy::rerun::rerun;
pub use kind::{Kind, check::check_kind};
pub use mirror::{MirrorState, VirtualNode};
pub use model::kueue::{QUEUE_LABEL, workload_owner, workload_resources};
pub use model::{
    Admission, Checkpoints, Copy, DryRun, Installation, Inventory, Link, Mirror, Origin, Owner,
    Pod, PodEvent, PodWarning, Presence, Quota, Serving, Stamp, UNREADABLE, Worker, Workloads,
};
pub use pods::PodRefusal;
pub use propagate::namespace::{ManagerNamespace, follow_pod_security};
pub use reconcile::{
    OriginState, Plan, Snapshot, decide, dispatch::blank as blank_dispatch,
    dispatch::name as dispatch_name,
};
pub use reconcile::{job_run::job_run, mirrors::decide_mirrors, review::review};
pub use restore::adoption::{NotAdopted, Unclaimed};
pub use rules::{access::offers, teams::team_name};
pub use scheduler::{ResourceSeconds, Scheduler};
pub use util::quantity::spell as spell_quantity;
pub use util::selector::{is_label_key, is_label_name, parse as parse_selector, selects};
pub use util::{Indexes, InvalidTerm, Labels, Object};
pub use workers::removal::{finalizer_change, former_namespaces, remaining};
pub use workers::{Connection, Ready, Summary, status::worker_link, status::worker_status};
// The names that these had in an earlier release.
pub use {
    Capacity as Room, MetricsDelta as Tally, OriginState as Memory, SharedCapacity as SharedRoom,
};
