use jobferry_api::keys;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use crate::{Origin, Presence, Purpose, Request, Site, Snapshot, Step, Target, Worker};

const POD_SECURITY: &str = "pod-security.kubernetes.io/";

pub(crate) fn is_missing(snapshot: &Snapshot, origin: &Origin, worker: &Worker) -> bool {
    snapshot.find_on(worker, &Target::typed::<Namespace>(None, origin.namespace()))
        == Presence::Absent
}

/// A tenant gets no more privilege on a worker than in the manager, and none by default.
pub(crate) fn create(snapshot: &Snapshot, origin: &Origin, worker: &Worker) -> Option<Step> {
    is_missing(snapshot, origin, worker).then(|| {
        let mut labels = snapshot.namespace_labels.as_deref().cloned().unwrap_or_default();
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
