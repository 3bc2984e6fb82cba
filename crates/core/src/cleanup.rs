//! The one rule: a copy that is not the recorded attempt of a living origin is deleted.

use jiff::Timestamp;
use jobferry_api::{Attempt, ClusterPoolSpec, Outcome};

use crate::{
    Confirm, Copy, OriginState, Purpose, Request, Snapshot, Step,
    attempt::{launch, recover},
    data, restore, status,
    time::after,
};

#[derive(Default)]
pub(crate) struct Sweep {
    pub deletions: Vec<Step>,
    /// When a finished copy's time will be up.
    pub wake_at: Option<Timestamp>,
    /// Whether one stays past its time, with the claims that it owns.
    pub keeps_copy: bool,
}

/// `chosen` is the worker on which the next attempt is being prepared.
pub(crate) fn sweep(snapshot: &Snapshot, memory: &OriginState, chosen: Option<&str>) -> Sweep {
    let mut sweep = Sweep::default();
    for copy in snapshot.copies.iter().filter(|copy| !copy.is_deleting()) {
        if is_needed(snapshot, copy, chosen) || restore::spares(snapshot, memory, copy) {
            continue;
        }
        match kept_until(snapshot, copy) {
            Some(expiry) if expiry > snapshot.now => sweep.wake_at = Some(expiry),
            _ => match holds_results(snapshot, copy) {
                Some(false) => sweep.deletions.push(delete(copy)),
                holds => sweep.keeps_copy |= holds.is_some(),
            },
        }
    }
    sweep
}

fn is_needed(snapshot: &Snapshot, copy: &Copy, chosen: Option<&str>) -> bool {
    snapshot.origin.as_ref().is_some_and(|origin| {
        let recorded = match snapshot.open_attempt() {
            Some(attempt) => attempt.copy_uid == copy.uid(),
            None if origin.ending().is_none() && recover::is_unrecorded(snapshot, copy) => true,
            None => chosen == Some(&copy.worker) && launch::is_usable(snapshot, origin, copy),
        };
        recorded || status::holds_wanted_success(snapshot, origin, copy)
    })
}

/// As in one cluster, the claims of a finished job last as long as the job. `None` until that is known.
fn holds_results(snapshot: &Snapshot, copy: &Copy) -> Option<bool> {
    let has_ended = snapshot.origin.as_ref().is_some_and(|origin| origin.ending().is_some());
    let is_last_word = copy.ending().is_some() || finished_attempt(snapshot, copy).is_some();
    if has_ended && is_last_word { data::goes_with(snapshot, copy) } else { Some(false) }
}

fn finished_attempt<'a>(snapshot: &'a Snapshot, copy: &Copy) -> Option<&'a Attempt> {
    let last = snapshot.attempts().last().filter(|last| last.copy_uid == copy.uid());
    last.filter(|last| last.ended_as(Outcome::Succeeded) || last.ended_as(Outcome::Failed))
}

/// The copy that finished the job stays a while for its logs, unless it is about to be out of reach.
fn kept_until(snapshot: &Snapshot, copy: &Copy) -> Option<Timestamp> {
    let (origin, last) = (snapshot.origin.as_ref()?, finished_attempt(snapshot, copy)?);
    let worker = snapshot.worker_of(last)?;
    let keep = match &snapshot.pool {
        _ if worker.is_leaving || !worker.serves_namespace(origin.namespace()) => return None,
        Some(Ok(pool)) => pool.spec.keep_finished.length(),
        _ => ClusterPoolSpec::default().keep_finished.length(),
    };
    Some(after(last.ended_at.as_ref()?.0, keep))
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
