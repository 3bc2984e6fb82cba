//! The one rule: a copy that is not the recorded attempt of a living origin is deleted.

use jiff::Timestamp;
use jobferry_api::{ClusterPoolSpec, Outcome};

use crate::{
    Confirm, Copy, Memory, Purpose, Request, Snapshot, Step, attempt::launch, restore, status,
    time::after,
};

/// The deletions that are due, and when a finished copy's time will be up. `chosen` is the worker
/// on which the next attempt is being prepared.
pub(crate) fn sweep(
    snapshot: &Snapshot,
    memory: &Memory,
    chosen: Option<&str>,
) -> (Vec<Step>, Option<Timestamp>) {
    let mut steps = Vec::new();
    let mut wake_at = None;
    for copy in snapshot.copies.iter().filter(|copy| !copy.is_deleting()) {
        if is_needed(snapshot, copy, chosen) || restore::spares(snapshot, memory, copy) {
            continue;
        }
        match kept_until(snapshot, copy) {
            Some(expiry) if expiry > snapshot.now => wake_at = Some(expiry),
            _ => steps.push(delete(copy)),
        }
    }
    (steps, wake_at)
}

fn is_needed(snapshot: &Snapshot, copy: &Copy, chosen: Option<&str>) -> bool {
    snapshot.origin.as_ref().is_some_and(|origin| {
        let recorded = match snapshot.open_attempt() {
            Some(attempt) => attempt.copy_uid == copy.uid(),
            None => chosen == Some(&copy.worker) && launch::is_usable(snapshot, origin, copy),
        };
        recorded || status::holds_wanted_success(snapshot, origin, copy)
    })
}

/// The copy that finished the job stays a while for its logs, unless its worker is being removed.
fn kept_until(snapshot: &Snapshot, copy: &Copy) -> Option<Timestamp> {
    snapshot.origin.as_ref()?;
    let last = snapshot.attempts().last().filter(|last| last.copy_uid == copy.uid())?;
    snapshot.worker_of(last).filter(|worker| !worker.is_leaving)?;
    let outcome = Outcome::parse(last.outcome.as_ref()?)?;
    let keep = match &snapshot.pool {
        Some(Ok(pool)) => pool.spec.keep_finished.length(),
        _ => ClusterPoolSpec::default().keep_finished.length(),
    };
    let ended = last.ended_at.as_ref()?.0;
    matches!(outcome, Outcome::Succeeded | Outcome::Failed).then(|| after(ended, keep))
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
