//! Creates an origin's namespace on a worker.

use jobferry_api::keys;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use crate::action::{Purpose, Request, Step, Target};
use crate::model::{Manager, Origin, Presence, Worker};

const POD_SECURITY: &str = "pod-security.kubernetes.io/";

pub(super) fn target(origin: &Origin) -> Target {
    Target::typed::<Namespace>(None, origin.namespace())
}

pub(crate) fn is_missing(origin: &Origin, worker: &Worker) -> bool {
    worker.find(&target(origin), origin) == Presence::Absent
}

/// A tenant gets no more privilege on a worker than in the manager, and none by default.
pub(crate) fn create(manager: &Manager, origin: &Origin, worker: &Worker) -> Step {
    let mut labels = manager.namespace_labels.cloned().unwrap_or_default();
    labels.retain(|key, _| key.starts_with(POD_SECURITY));
    labels.entry(format!("{POD_SECURITY}enforce")).or_insert_with(|| "baseline".into());
    labels.insert(keys::MANAGER_ID.into(), manager.installation.manager_id.clone());
    let metadata = json!({ "name": origin.namespace(), "labels": labels });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    worker.step(Purpose::CreateNamespace, target(origin), Request::Create(namespace))
}
