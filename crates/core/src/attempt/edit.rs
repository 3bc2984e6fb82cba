//! Edits that cannot simply be sent to the copy.

use super::run::Stay;
use crate::{
    Copy, DryRun, Origin, OriginState, Purpose, Snapshot, Worker, access,
    copy::{State, build, follow::Edits},
    data, json, limits, ownership,
    report::Report,
};

/// An edit or a release asks something new of a worker, so it must pass what a new job must.
pub(super) fn restraint(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    copy: &Copy,
    edits: &Edits,
) -> Option<Report> {
    let is_running = copy.state() == State::Released;
    if is_running && edits.is_empty() {
        return None;
    }
    let refusal = access::lost_to(snapshot, origin, worker)
        .or_else(|| edits.change_spec().then(|| limits::refusal(origin)).flatten())
        .or_else(|| ownership::unadmitted(snapshot, origin))
        .filter(|_| !is_running || edits.ask_for_more())?;
    let state = match is_running {
        true => {
            format!("runs on {} without its last edit, and can only shrink or stop", worker.name)
        }
        false => format!("stays stopped on {}", worker.name),
    };
    Some(Report::new(refusal.reason, format!("The job {state}. {}", refusal.message)))
}

/// Whether the worker refuses the edits to this copy, and would take a new copy that has them.
pub(super) fn needs_new_copy(stay: &Stay, memory: &OriginState) -> bool {
    let Stay { snapshot, origin, worker, copy, .. } = *stay;
    let is_refused = [Purpose::UpdateCopy, Purpose::ReleaseCopy]
        .into_iter()
        .any(|purpose| memory.backoff.is_refused(purpose, &copy.target()));
    if !is_refused || !stay.edits.change_spec() || stay.restraint.is_some() {
        return false;
    }
    let new = build::inert(snapshot, origin, worker);
    let answer = snapshot.dry_run_on(worker, json::fingerprint(&new), Some((copy.target(), new)));
    matches!(answer, DryRun::Exists | DryRun::Admitted(_))
        && (!copy.was_released() || data::goes_with(snapshot, copy) == Some(false))
}
