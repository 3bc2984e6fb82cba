//! What is created on a worker for a copy's sake.

use jobferry_api::keys;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use crate::{Labels, Origin, Presence, Purpose, Request, Site, Snapshot, Step, Target, Worker};

const POD_SECURITY: &str = "pod-security.kubernetes.io/";

pub(crate) fn lacks_namespace(origin: &Origin, worker: &Worker) -> bool {
    worker.find(&Target::typed::<Namespace>(None, origin.namespace())) == Presence::Absent
}

/// A tenant gets no more privilege on a worker than in the manager, and none by default.
pub(crate) fn namespace(
    snapshot: &Snapshot,
    origin: &Origin,
    manager_labels: &Labels,
    worker: &Worker,
) -> Option<Step> {
    lacks_namespace(origin, worker).then(|| {
        let mut labels = manager_labels.clone();
        labels.retain(|key, _| key.starts_with(POD_SECURITY));
        labels.entry(format!("{POD_SECURITY}enforce")).or_insert_with(|| "baseline".into());
        labels.insert(keys::MANAGER_ID.into(), snapshot.installation.manager_id.clone());
        let request = Request::Create(json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": { "name": origin.namespace(), "labels": labels },
        }));
        let target = Target::typed::<Namespace>(None, origin.namespace());
        Step::new(Purpose::CreateNamespace, Site::Worker(worker.name.clone()), target, request)
    })
}
