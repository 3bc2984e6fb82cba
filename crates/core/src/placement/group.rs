//! What the scheduler is told of an origin's place in its group.

#[cfg(test)]
mod tests;

use crate::kind::Ending;
use crate::model::{CopyState, Job, Origin};
use crate::rules::group;
use crate::scheduler::{GroupId, Member, Stage};

pub(super) fn id(origin: &Origin) -> Option<GroupId> {
    Some((origin.namespace().into(), group::name(origin)?.into()))
}

/// It `is_ready` if nothing but its group keeps its copy from being released.
pub(crate) fn member(job: &Job, is_ready: bool) -> Option<Member> {
    let Job { origin, record, fleet, .. } = *job;
    let group = id(origin)?;
    let was_seen_to_start = || record.open().is_some_and(|attempt| attempt.started_at.is_some());
    let is_released =
        job.copy().map_or_else(was_seen_to_start, |it| it.state == CopyState::Released);
    let stage = match origin.status.ending {
        _ if origin.is_deleting() => Stage::Failed,
        Some(Ending::Succeeded) => Stage::Succeeded,
        Some(Ending::Failed) => Stage::Failed,
        None if is_released || origin.is_bound() => Stage::Started,
        None if is_ready => Stage::Ready,
        None => Stage::Waiting,
    };
    let is_over = origin.has_ended() || origin.is_deleting();
    let has_run = !is_over
        && (stage == Stage::Started || record.attempts().iter().any(|it| it.started_at.is_some()));
    let attempt = if is_over { record.last() } else { record.open() };
    let worker =
        attempt.map(|it| fleet.worker_of(it).map_or(&it.cluster, |worker| &worker.name).clone());
    Some(Member { group, size: group::size(origin).unwrap_or(1), stage, has_run, worker })
}
