//! A job that has written to a volume is pinned to that worker, and its claims last as long as it.

use jobferry_api::{Attempt, Outcome, keys};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::core::ApiResource;

use crate::model::{Copy, Origin, Record, Worker};

/// Whether the job's pods write to a volume that outlasts them, and it may not leave that behind.
pub(crate) fn needs_its_data(origin: &Origin, record: Record) -> bool {
    let has_claims = origin.spec.has_claim_templates
        || origin.spec.templates().any(|template| template.mounts_claim)
        || record.attempts().iter().any(|attempt| attempt.used_claims);
    has_claims && origin.annotation(keys::PORTABLE) != Some("true")
}

/// The attempt that last ran, or may have: one that was lost may have started unseen.
pub(crate) fn last_run(attempts: &[Attempt]) -> Option<&Attempt> {
    attempts.iter().rfind(|attempt| {
        attempt.started_at.is_some() || attempt.used_claims || attempt.ended_as(Outcome::WorkerLost)
    })
}

/// The attempt whose worker has the origin's data.
pub(crate) fn pinned_to<'a>(origin: &Origin, record: Record<'a>) -> Option<&'a Attempt> {
    last_run(record.attempts()).filter(|_| needs_its_data(origin, record))
}

/// Whether deleting `copy` may delete a claim. `None` until the worker's claims are listed.
pub(crate) fn owns_claims(origin: &Origin, worker: &Worker, copy: &Copy) -> Option<bool> {
    let is_ephemeral = copy.spec.templates().any(|template| template.has_ephemeral_volume);
    // A runtime's claims belong to a JobSet in between, and the runtime may have changed since.
    if copy.spec.has_claim_templates || is_ephemeral || copy.kind.has_runtime() {
        return Some(true);
    }
    let claims = ApiResource::erase::<PersistentVolumeClaim>(&());
    Some(!worker.inventory().dependents(&claims, copy.uid(), origin.uid())?.is_empty())
}
