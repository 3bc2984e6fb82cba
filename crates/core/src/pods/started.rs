//! When an attempt has started, and when one that has not is given up.

use std::collections::HashMap;

use jiff::Timestamp;
use jobferry_api::Progress;

use crate::kind::PodSet;
use crate::model::{Copy, Fleet, Job, Pod, Record};

/// A job that has not started on this many workers is probably at fault itself.
const MOST_TIMEOUTS: usize = 5;

/// A Job has started with its first pod, a LeaderWorkerSet with its first whole group, and any
/// other job with all the pods of its first stage.
pub(crate) fn has_started(copy: &Copy, fleet: Fleet, record: Record) -> bool {
    let begun = || fleet.pods_of(copy).filter(|pod| pod.has_begun);
    if !copy.was_released() {
        false
    } else if copy.kind.is_job() {
        // Pods may have come and gone unseen.
        let ended = |progress: &Progress| progress.succeeded.saturating_add(progress.failed);
        begun().next().is_some()
            || ended(&copy.status.progress) > record.progress().map_or(0, ended)
    } else if copy.kind.spec.replicas.is_some() {
        let mut groups = HashMap::<_, u32>::new();
        let label = copy.kind.spec.slot_labels.group.as_deref().unwrap_or_default();
        begun().for_each(|pod| *groups.entry(pod.number(label)).or_default() += 1);
        let size = copy.spec.pod_sets.iter().map(PodSet::at_once).max().unwrap_or(1);
        groups.values().any(|begun| *begun >= size)
    } else {
        let mut first_stage = copy.spec.whole_pod_sets().filter(|set| set.stage == 0);
        let running = |id| begun().filter(|pod| pod.is_of(id)).count();
        begun().next().is_some() && first_stage.all(|set| running(&set.id) >= set.width() as usize)
    }
}

/// Since when the open attempt has been kept from starting. `None` if it should not move for that.
pub(crate) fn held_up_since(job: &Job, is_refused: bool) -> Option<Timestamp> {
    let (attempt, copy) = (job.record.open()?, job.copy()?);
    if attempt.started_at.is_some()
        || job.record.start_timeouts().count() >= MOST_TIMEOUTS
        || has_started(copy, job.fleet, job.record)
    {
        return None;
    }
    // A gang whose pods all run may be waiting for one of them to be ready before it makes more.
    let expects_pods = copy.spec.whole_pod_sets().any(|set| set.width() > 0);
    let waiting = job.fleet.pods_of(copy).filter(|pod| !pod.has_begun);
    let is_held_up = !copy.was_released()
        || copy.spec.is_suspended
        || is_refused
        || waiting.clone().next().is_some()
        || (expects_pods && job.fleet.pods_of(copy).next().is_none());
    // A gang's later pods get their own time.
    let oldest = waiting.filter_map(Pod::created_at).min().filter(|_| !copy.kind.is_job());
    is_held_up.then(|| oldest.into_iter().fold(attempt.placed_at.0, Timestamp::max))
}
