//! The status of a kind other than Job. Its API server sets no rules, so it is copied whole.

use serde_json::{Value, json};

use super::Source;
use crate::copy::Edits;
use crate::model::{Copy, CopyState, Fleet, Job, Origin};
use crate::util::json;

pub(super) fn next(job: &Job, source: Source) -> Value {
    let origin = job.origin;
    let is_leaving =
        |copy: &Copy| matches!(copy.state, CopyState::Stopped(_)) || copy.is_deleting();
    let mut status = match source {
        Source::Finished(copy, _) => return translated(origin, copy),
        // With no replicas, a copy says that all is available.
        Source::Running(copy) if is_leaving(copy) => json!({}),
        Source::Running(copy) if speaks_for(origin, copy, job.fleet) => {
            let mut job = json!({ "status": translated(origin, copy) });
            if !origin.spec.is_suspended {
                origin.kind.drop_signs_of_suspension(&mut job);
            }
            job["status"].take()
        }

        // Progress cannot be carried, so nothing that an ended attempt said is true any more.
        Source::Nothing => json!({}),
        _ => super::raw(&origin.object).clone(),
    };
    if origin.spec.is_suspended {
        json::unset(&mut status, "/startTime");
    }
    status
}

/// Whether the copy's status is about the state that the origin is in.
fn speaks_for(origin: &Origin, copy: &Copy, fleet: Fleet) -> bool {
    if origin.spec.is_suspended {
        let is_acknowledged = copy.kind.spec.suspended.is_empty() || copy.status.shows_suspended;
        return copy.spec.is_suspended && is_acknowledged && !fleet.has_live_pods(&copy.worker);
    }
    // Just after its release, a copy still has the status of its inert self.
    let is_left_over = match &copy.kind.spec.replicas {
        Some(_) => copy.status.replicas == 0 && !origin.spec.is_shut,
        None => copy.status.shows_suspended,
    };
    !is_left_over && copy.state == CopyState::Released
}

/// The copy's status, with the copy's generations turned into the origin's.
pub(super) fn translated(origin: &Origin, copy: &Copy) -> Value {
    let is_current = Edits::between(origin, copy).is_empty();
    let generation = origin.object.metadata.generation.unwrap_or(1);
    let translate = |holder: &mut Value| {
        if let Some(observed) = holder.get_mut("observedGeneration") {
            let has_caught_up = is_current && observed.as_i64() == copy.object.metadata.generation;
            *observed = if has_caught_up { generation } else { generation - 1 }.into();
        }
    };
    let mut status = super::raw(&copy.object).as_object().cloned().unwrap_or_default().into();
    translate(&mut status);
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
    conditions.into_iter().flatten().for_each(translate);
    status
}
