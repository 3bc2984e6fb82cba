//! Which jobs have data on a worker.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::core::ApiResource;
use serde_json::Value;

use crate::{Copy, Kind, Snapshot, json};

/// The claims that a JobSet's and a LeaderWorkerSet's operators make.
const CLAIM_TEMPLATES: [&str; 2] =
    ["/spec/volumeClaimPolicies", "/spec/leaderWorkerTemplate/volumeClaimTemplates"];

/// Whether the job's pods write to a volume that outlasts them.
pub(crate) fn has_claims(kind: &Kind, job: &Value) -> bool {
    has_claim_templates(job) || has_volume(kind, job, "persistentVolumeClaim")
}

/// Whether deleting `copy` may delete a claim. `None` until the worker's claims are listed.
pub(crate) fn goes_with(snapshot: &Snapshot, copy: &Copy) -> Option<bool> {
    let (kind, job) = (&copy.kind, &copy.object.data);
    // A runtime's claims belong to a JobSet in between, and the runtime may have changed since.
    if has_claim_templates(job) || has_volume(kind, job, "ephemeral") || kind.has_runtime() {
        return Some(true);
    }
    let claims = ApiResource::erase::<PersistentVolumeClaim>(&());
    let owned =
        snapshot.dependents_on(snapshot.worker_named(&copy.worker)?, &claims, copy.uid())?;
    Some(!owned.is_empty())
}

fn has_claim_templates(job: &Value) -> bool {
    CLAIM_TEMPLATES
        .iter()
        .filter_map(|path| json::at(job, path))
        .any(|list| !json::items(list).is_empty())
}

fn has_volume(kind: &Kind, job: &Value, source: &str) -> bool {
    let sets = kind.pod_sets(job);
    let mut volumes = sets.iter().flat_map(|set| json::items(&set.template["spec"]["volumes"]));
    volumes.any(|volume| volume[source].is_object())
}
