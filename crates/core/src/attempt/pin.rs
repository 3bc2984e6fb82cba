//! A job that has written to a volume stays with it.

use jobferry_api::{Attempt, Outcome, keys};

use crate::{Origin, Snapshot, data, json};

pub(super) fn uses_data(snapshot: &Snapshot, origin: &Origin) -> bool {
    let has_claims = data::has_claims(&origin.kind, &origin.object.data)
        || snapshot.attempts().iter().any(|attempt| attempt.used_claims);
    has_claims && json::annotation(&origin.object, keys::PORTABLE) != Some("true")
}

/// The attempt that last ran, or may have: one that was lost may have started unseen.
pub(crate) fn last_run(attempts: &[Attempt]) -> Option<&Attempt> {
    attempts.iter().rfind(|attempt| {
        attempt.started_at.is_some() || attempt.used_claims || attempt.ended_as(Outcome::WorkerLost)
    })
}

/// The attempt whose worker has the origin's data.
pub(crate) fn home<'a>(snapshot: &'a Snapshot, origin: &Origin) -> Option<&'a Attempt> {
    last_run(snapshot.attempts()).filter(|_| uses_data(snapshot, origin))
}

pub(crate) fn remedy() -> String {
    format!("annotate the job {}=true to let it move", keys::PORTABLE)
}
