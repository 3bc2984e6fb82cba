//! Kueue's labels and Workloads.

use kube::core::{ApiResource, GroupVersionKind, ObjectMeta};

use crate::action::Target;
use crate::util::{Conditions, Object, json};

pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// While a job has this annotation, Kueue does not admit it, not even through a default queue.
pub(crate) const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission-gated-by";
/// The scheduling gate by which Kueue holds the pods of a kind that cannot be suspended.
pub(crate) const POD_GATE: &str = "kueue.x-k8s.io/admission";
/// An inert copy names this queue, which does not exist. With no name it would be given to the
/// queue `default`, which could admit it before Kueue has seen its real one.
pub(crate) const INERT_QUEUE: &str = "jobferry-inert";

/// The versions of Workload, the preferred one first.
pub fn workload_resources() -> [ApiResource; 2] {
    ["v1beta2", "v1beta1"].map(|version| {
        ApiResource::from_gvk(&GroupVersionKind::gvk("kueue.x-k8s.io", version, "Workload"))
    })
}

/// The UID of the job that a Workload is for.
pub fn workload_owner(workload: &Object) -> Option<&str> {
    Some(&workload.metadata.owner_references.as_ref()?.first()?.uid)
}

/// What Kueue in the manager has made of an origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Admission {
    NoKueue,
    Pending,
    Admitted,
    ByMultiKueue,
}

impl Admission {
    /// The UID of the job that a Workload is for, and how far it has got.
    pub fn of_workload(workload: &Object) -> Option<(String, Self)> {
        let status = &workload.data["status"];
        let admission = if status["clusterName"].is_string()
            || !json::items(&status["nominatedClusterNames"]).is_empty()
        {
            Self::ByMultiKueue
        } else if json::condition(status, "Admitted").is_some() {
            Self::Admitted
        } else {
            Self::Pending
        };
        Some((workload_owner(workload)?.into(), admission))
    }
}

/// An origin's Workloads in the manager. A LeaderWorkerSet has one for each group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Workloads {
    pub admitted: u32,
    pub waiting: u32,
}

/// A copy's Workload on a worker.
pub(crate) struct Workload {
    pub target: Target,
    pub metadata: ObjectMeta,
    pub is_active: bool,
    /// Why it has no quota, in Kueue's words.
    pub pending_message: Option<String>,
}

impl Workload {
    pub(crate) fn parse(resource: &ApiResource, workload: &Object) -> Self {
        let conditions = Conditions::of(&workload.data["status"]);
        let message = conditions.when_false("QuotaReserved").and_then(|c| c.message.clone());
        Self {
            target: Target::of(resource, &workload.metadata),
            metadata: workload.metadata.clone(),
            is_active: workload.data["spec"]["active"] != false,
            // Kueue does not always replace what it said before the release.
            pending_message: message.filter(|message| !message.contains(INERT_QUEUE)),
        }
    }
}
