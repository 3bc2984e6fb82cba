//! A job that has written to a volume stays with it.

use jobferry_api::{Attempt, Outcome, keys};

use crate::{Origin, Snapshot, json};

/// The claims that a JobSet's and a LeaderWorkerSet's operators make.
const CLAIM_TEMPLATES: [&str; 2] =
    ["/spec/volumeClaimPolicies", "/spec/leaderWorkerTemplate/volumeClaimTemplates"];

pub(super) fn uses_data(origin: &Origin) -> bool {
    let job = &origin.object.data;
    let sets = origin.kind.pod_sets(job);
    let mut volumes = sets.iter().flat_map(|set| json::items(&set.template["spec"]["volumes"]));
    let has_claims = volumes.any(|volume| volume["persistentVolumeClaim"].is_object())
        || CLAIM_TEMPLATES
            .iter()
            .filter_map(|path| job.pointer(path))
            .any(|list| !json::items(list).is_empty());
    has_claims && json::annotation(&origin.object, keys::PORTABLE) != Some("true")
}

/// The attempt whose worker has the origin's data. One that was lost may have started unseen.
pub(crate) fn home<'a>(snapshot: &'a Snapshot, origin: &Origin) -> Option<&'a Attempt> {
    let mut attempts = snapshot.attempts().iter();
    let started = attempts
        .rfind(|attempt| attempt.started_at.is_some() || attempt.ended_as(Outcome::WorkerLost));
    started.filter(|_| uses_data(origin))
}

pub(crate) fn remedy() -> String {
    format!("annotate the job {}=true to let it move", keys::PORTABLE)
}
