use jobferry_api::keys;

use crate::{Object, json};

/// What jobferry keeps of a copy's pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub(crate) worker: String,
    pub(crate) origin_uid: String,
    pub(crate) name: String,
    pub(crate) phase: String,
}

impl Pod {
    pub fn trim(worker: &str, pod: &Object) -> Option<Self> {
        Some(Self {
            worker: worker.into(),
            origin_uid: json::label(pod, keys::ORIGIN_UID)?.into(),
            name: pod.metadata.name.clone()?,
            phase: pod.data["status"]["phase"].as_str().unwrap_or("Pending").into(),
        })
    }

    pub fn origin_uid(&self) -> &str {
        &self.origin_uid
    }

    pub fn worker(&self) -> &str {
        &self.worker
    }

    /// A pod that is being deleted may run until it is gone, or its kubelet says otherwise.
    pub(crate) fn may_run(&self) -> bool {
        !matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }
}
