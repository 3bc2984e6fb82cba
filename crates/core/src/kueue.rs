//! Kueue's vocabulary.

use kube::core::{ApiResource, GroupVersionKind};

use crate::Object;

pub(crate) const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// While a job has this annotation, Kueue does not admit it, not even through a default queue.
pub(crate) const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission-gated-by";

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
