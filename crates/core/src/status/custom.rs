//! The status of a kind other than Job. Its API server sets no rules, so it is copied whole.

use serde_json::{Value, json};

use super::Source;
use crate::{
    Copy, Origin, Snapshot,
    copy::{State, follow::Edits},
    json,
};

pub(super) fn next(snapshot: &Snapshot, origin: &Origin, source: Source) -> Value {
    let mut status = match source {
        Source::Finished(copy, _) => return translated(origin, copy),
        // With no replicas, a copy says that all is available.
        Source::Running(copy)
            if matches!(copy.state(), State::Stopped(_)) || copy.is_deleting() =>
        {
            json!({})
        }
        Source::Running(copy) if speaks_for(snapshot, origin, copy) => {
            let mut job = json!({ "status": translated(origin, copy) });
            if !origin.is_suspended() {
                origin.kind.drop_signs_of_suspension(&mut job);
            }
            job["status"].take()
        }
        Source::Running(_) | Source::Unknown | Source::Departed(_) => origin.status().clone(),
        // Progress cannot be carried, so nothing that an ended attempt said is true any more.
        Source::Nothing => json!({}),
    };
    if origin.is_suspended() {
        json::unset(&mut status, "/startTime");
    }
    status
}

/// Whether the copy's status is about the state that the origin is in.
fn speaks_for(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> bool {
    let (kind, theirs) = (&copy.kind, &copy.object.data);
    if origin.is_suspended() {
        let is_acknowledged = kind.spec.suspended.is_empty() || kind.shows_suspended(theirs);
        return copy.is_suspended() && is_acknowledged && !snapshot.has_live_pods(&copy.worker);
    }
    // Just after its release, a copy still has the status of its inert self. With no replicas,
    // that says that all is available.
    let is_left_over = match &kind.spec.replicas {
        Some(_) => {
            copy.status()["replicas"].as_i64().unwrap_or(0) == 0
                && !kind.is_shut(&origin.object.data)
        }
        None => kind.shows_suspended(theirs),
    };
    !is_left_over && copy.state() == State::Released
}

/// The copy's status, with the copy's generations turned into the origin's.
fn translated(origin: &Origin, copy: &Copy) -> Value {
    let is_current = Edits::between(origin, copy).is_empty();
    let generation = origin.object.metadata.generation.unwrap_or(1);
    let translate = |holder: &mut Value| {
        if let Some(observed) = holder.get_mut("observedGeneration") {
            let has_caught_up = is_current && observed.as_i64() == copy.object.metadata.generation;
            *observed = if has_caught_up { generation } else { generation - 1 }.into();
        }
    };
    let mut status = copy.status().as_object().cloned().unwrap_or_default().into();
    translate(&mut status);
    status
        .get_mut("conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(translate);
    status
}
