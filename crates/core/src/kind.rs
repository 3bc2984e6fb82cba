use kube::core::ApiResource;
use serde_json::Value;

use crate::json;

/// A kind of job, as the paths at which jobferry finds what it needs.
#[derive(Debug, PartialEq)]
pub struct Kind {
    pub resource: ApiResource,
    pub(crate) managed_by: &'static str,
    pub(crate) suspend: &'static str,
    pub(crate) ttl: &'static str,
    pub(crate) template: &'static str,
    /// Fields that a copy cannot follow once it exists.
    pub(crate) frozen: &'static [&'static str],
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
}

impl Kind {
    pub fn job() -> Self {
        Self {
            resource: ApiResource::erase::<k8s_openapi::api::batch::v1::Job>(&()),
            managed_by: "/spec/managedBy",
            suspend: "/spec/suspend",
            ttl: "/spec/ttlSecondsAfterFinished",
            template: "/spec/template",
            frozen: &["/spec/template"],
        }
    }

    pub(crate) fn is_suspended(&self, object: &Value) -> bool {
        object.pointer(self.suspend).is_some_and(|suspend| suspend == true)
    }

    pub(crate) fn ending(&self, object: &Value) -> Option<Ending> {
        let has = |kind| json::condition(&object["status"], kind);
        has("Complete").map(|_| Ending::Succeeded).or(has("Failed").map(|_| Ending::Failed))
    }
}
