//! When status is copied to an origin, and from which copy.

mod custom;
pub(crate) mod deadline;
mod indexes;
pub(crate) mod job;
pub(crate) mod progress;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::{
    Confirm, Copy, Origin, OriginState, Purpose, Request, Site, Snapshot, Step,
    attempt::{recover, withdraw},
    kind::Ending,
    ownership,
};

/// What the workers have to say about an origin.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// No attempt is open.
    Nothing,
    /// The open attempt's copy cannot be seen. What was last known stands.
    Unknown,
    Running(&'a Copy),
    /// The last state of the open attempt's copy, which someone has deleted.
    Departed(&'a Copy),
    Finished(&'a Copy, Ending),
}

impl<'a> Source<'a> {
    fn find(snapshot: &'a Snapshot, origin: &Origin, memory: &'a OriginState) -> Self {
        let attempt = snapshot.open_attempt();
        let copy = attempt.and_then(|attempt| snapshot.copy_of(attempt));
        let late = wanted_success(snapshot, origin);
        // A finished origin starts no pod, so the result waits for the newer copy to stop.
        if late.is_some() && withdraw::is_awaited(snapshot) {
            return Self::Unknown;
        }
        // The status may be all that is left to show that the job runs.
        if attempt.is_none()
            && late.is_none()
            && recover::decision(snapshot, origin, memory).is_some()
        {
            return Self::Unknown;
        }
        let candidates = [late, copy.or(memory.departed.as_ref())];
        if let Some(finished) = candidates
            .into_iter()
            .flatten()
            .find_map(|c| Some(Self::Finished(c, c.result(snapshot)?)))
        {
            return finished;
        }
        match (attempt, copy, &memory.departed) {
            (None, ..) => Self::Nothing,
            (_, Some(copy), _) if copy.was_released() => Self::Running(copy),
            (_, None, Some(departed)) => Self::Departed(departed),
            _ => Self::Unknown,
        }
    }

    fn copy(self) -> Option<&'a Copy> {
        match self {
            Self::Running(copy) | Self::Departed(copy) | Self::Finished(copy, _) => Some(copy),
            Self::Nothing | Self::Unknown => None,
        }
    }
}

/// A success counts from any released copy, whatever has become of its record, as long as the origin is undecided.
pub(crate) fn holds_wanted_success(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> bool {
    copy.result(snapshot) == Some(Ending::Succeeded)
        && origin.ending().is_none()
        && job::announced(origin.status()) != Some(Ending::Failed)
}

pub(crate) fn wanted_success<'a>(snapshot: &'a Snapshot, origin: &Origin) -> Option<&'a Copy> {
    snapshot.copies.iter().find(|copy| holds_wanted_success(snapshot, origin, copy))
}

/// The write that makes the origin's status true, if it is not.
pub(crate) fn sync(snapshot: &Snapshot, origin: &Origin, memory: &OriginState) -> Option<Step> {
    if origin.ending().is_some() || ownership::rival(snapshot, origin).is_some() {
        return None;
    }
    let source = Source::find(snapshot, origin, memory);
    let next = if origin.kind.is_job() { job::next } else { custom::next };
    let status = next(snapshot, origin, source);
    let is_empty = |status: &serde_json::Value| status.as_object().is_none_or(|s| s.is_empty());
    if status == *origin.status() || (is_empty(&status) && is_empty(origin.status())) {
        return None;
    }

    let is_final = origin.kind.ending(&serde_json::json!({ "status": status })).is_some();

    // This write fails if the origin has been suspended since it was seen, which closes the race.
    let request = Request::set_status(&origin.object.metadata, status);
    let mut step = Step::new(Purpose::WriteStatus, Site::Manager, origin.target(), request);
    match source {
        // The worker's next write is milliseconds away.
        Source::Running(copy) if job::has_uncounted_pods(copy.status()) => {
            step.delay = Duration::from_secs(1);
        }
        // A result that no copy gave rests on there being no attempt.
        Source::Nothing if is_final => step.confirm = Confirm::Manager,
        _ => {}
    }
    Some(step)
}
