//! The one rule: a copy that is not the recorded attempt of a living origin is deleted.

use jiff::Timestamp;
use jobferry_api::{Attempt, ClusterPoolSpec, Outcome};

use super::snapshot::Snapshot;
use crate::action::{Confirm, Purpose, Request, Step};
use crate::copy::{edits, predecessor};
use crate::model::{Copy, Job, Manager, Record};
use crate::rules::volumes;
use crate::util::time;

#[derive(Default)]
pub(super) struct Cleanup {
    pub deletions: Vec<Step>,
    /// When a finished copy's time will be up.
    pub wake_at: Option<Timestamp>,
    /// Whether one stays past its time, with the claims that it owns.
    pub keeps_copy: bool,
}

/// A deleted origin leaves its Dispatch behind until we have seen it. A restored one does not, and
/// its copy is spared.
pub(super) fn without_origin(snapshot: &Snapshot, has_seen_dispatch: bool) -> Vec<Step> {
    let is_spared = |copy: &Copy| {
        snapshot.successor.iter().filter(|_| !has_seen_dispatch).any(|(origin, dispatch)| {
            predecessor::precedes(copy, origin, Record(dispatch.as_deref()), &snapshot.installation)
        })
    };
    snapshot.copies.iter().filter(|it| !it.is_deleting() && !is_spared(it)).map(delete).collect()
}

/// `chosen` is the worker on which the next attempt is being prepared.
pub(super) fn for_origin(job: &Job, manager: &Manager, chosen: Option<&str>) -> Cleanup {
    let mut cleanup = Cleanup::default();
    for copy in
        job.fleet.copies.iter().filter(|it| !it.is_deleting() && !is_needed(job, it, chosen))
    {
        match kept_until(job, manager, copy) {
            Some(expiry) if expiry > job.now => cleanup.wake_at = Some(expiry),
            _ => match holds_results(job, copy) {
                Some(false) => cleanup.deletions.push(delete(copy)),
                holds => cleanup.keeps_copy |= holds.is_some(),
            },
        }
    }
    cleanup
}

fn is_needed(job: &Job, copy: &Copy, chosen: Option<&str>) -> bool {
    let is_recorded = match job.record.open() {
        Some(attempt) => attempt.copy_uid == copy.uid(),
        None if !job.origin.has_ended() && job.record.lacks(copy) => true,
        None => chosen == Some(&copy.worker) && edits::is_usable(job.origin, job.record, copy),
    };
    is_recorded || job.awaits_success_of(copy)
}

/// As in one cluster, a finished job's claims last as long as the job. `None` until that is known.
fn holds_results(job: &Job, copy: &Copy) -> Option<bool> {
    let is_last_word = copy.ending().is_some() || finished_attempt(job.record, copy).is_some();
    match job.origin.has_ended() && is_last_word {
        true => volumes::owns_claims(job.origin, job.fleet.worker_named(&copy.worker)?, copy),
        false => Some(false),
    }
}

fn finished_attempt<'a>(record: Record<'a>, copy: &Copy) -> Option<&'a Attempt> {
    let is_finished = matches!(record.last_outcome(), Some(Outcome::Succeeded | Outcome::Failed));
    record.last().filter(|last| is_finished && last.copy_uid == copy.uid())
}

/// The copy that finished the job stays a while for its logs, unless it is about to be out of reach.
fn kept_until(job: &Job, manager: &Manager, copy: &Copy) -> Option<Timestamp> {
    let last = finished_attempt(job.record, copy)?;
    let worker = job.fleet.worker_of(last)?;
    let keep = match manager.pool_spec() {
        _ if worker.is_leaving || !worker.serves_namespace(job.origin.namespace()) => return None,
        Some(pool) => pool.keep_finished.length(),
        None => ClusterPoolSpec::default().keep_finished.length(),
    };
    Some(time::after(last.ended_at.as_ref()?.0, keep))
}

fn delete(copy: &Copy) -> Step {
    let foreground = copy.was_released() && copy.ending().is_none();
    let request = Request::Delete { uid: copy.uid().into(), foreground };
    copy.step(Purpose::DeleteCopy, request).confirmed(Confirm::Manager)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Purpose::*, testing::*, *};

    #[test]
    fn only_the_recorded_copy_of_a_living_origin_stays() {
        let inert = || World::job().taking(&[CreateCopy]);
        let finished = || {
            let done = json!({ "status": { "conditions": conditions(&["Complete"]) } });
            World::job().running().copy(done).taking(&[WriteStatus, WriteDispatch])
        };
        for (why, mut world, is_deleted) in [
            ("recorded", World::job().running(), false),
            ("about to be recorded", inert(), false),
            ("finished a while ago", finished().at(86_409), false),
            ("finished a day ago", finished().at(86_410), true),
            ("finished, origin gone", finished().without_origin(), true),
            ("running, origin gone", World::job().running().without_origin(), true),
            (
                "another UID",
                World::job().running().copy(json!({ "metadata": { "uid": "x" } })),
                true,
            ),
            ("no longer wanted", inert().suspended(), true),
            ("outdated", inert().origin(json!({ "spec": { "template": { "x": 1 } } })), true),
        ] {
            let confirm = world.step(DeleteCopy).map(|step| step.confirm);
            assert_eq!(confirm, is_deleted.then_some(Confirm::Manager), "{why}");
        }
        assert_eq!(finished().decide().wake_at, Some(at(86_410)));
    }
}
