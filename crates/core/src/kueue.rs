//! Kueue's vocabulary.

use kube::core::{ApiResource, GroupVersionKind};

use crate::Object;

pub(crate) const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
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
