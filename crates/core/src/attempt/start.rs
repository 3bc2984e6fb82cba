//! When an attempt has started, and when one that has not is given up.

use std::collections::HashMap;

use jiff::Timestamp;
use jobferry_api::{Attempt, Outcome, Progress};

use crate::{Copy, Pod, Snapshot, kind::PodSet, status::progress, time::after};

/// A job that has not started on this many workers is probably at fault itself.
const MOST_TIMEOUTS: usize = 5;

/// A Job has started with its first pod, a LeaderWorkerSet with its first whole group, and any
/// other job with all the pods of its first stage.
pub(crate) fn has_started(snapshot: &Snapshot, copy: &Copy) -> bool {
    let sets = copy.kind.pod_sets(&copy.object.data);
    let begun = || snapshot.pods_of(copy).filter(|pod| pod.has_begun);
    if !copy.was_released() {
        false
    } else if copy.kind.is_job() {
        // Pods may have come and gone unseen.
        let before = snapshot.record().and_then(|record| record.progress.as_ref());
        let ended = |progress: &Progress| progress.succeeded.saturating_add(progress.failed);
        begun().next().is_some() || ended(&progress::read(copy.status())) > before.map_or(0, ended)
    } else if copy.kind.spec.replicas.is_some() {
        let mut groups = HashMap::<_, u32>::new();
        let label = copy.kind.spec.slot_labels.group.as_deref().unwrap_or_default();
        begun().for_each(|pod| *groups.entry(pod.number(label)).or_default() += 1);
        let size = sets.iter().map(PodSet::at_once).max().unwrap_or(1);
        groups.values().any(|begun| *begun >= size)
    } else {
        let mut first_stage = sets.iter().filter(|set| set.stage == 0 && set.has_containers());
        let is_running = |set: &PodSet| {
            begun().filter(|pod| pod.is_of(&set.id())).count() >= set.width() as usize
        };
        begun().next().is_some() && first_stage.all(is_running)
    }
}

/// When the attempt should move, if another worker can take it. `None` if it should not.
pub(super) fn deadline(
    snapshot: &Snapshot,
    attempt: &Attempt,
    copy: &Copy,
    is_refused: bool,
) -> Option<Timestamp> {
    let timeouts =
        snapshot.attempts().iter().filter(|attempt| attempt.ended_as(Outcome::StartTimeout));
    if attempt.started_at.is_some()
        || timeouts.count() >= MOST_TIMEOUTS
        || has_started(snapshot, copy)
    {
        return None;
    }
    // A gang whose pods all run may be waiting for one of them to be ready before it makes more.
    let sets = copy.kind.pod_sets(&copy.object.data);
    let expects_pods = sets.iter().any(|set| set.has_containers() && set.width() > 0);
    let is_held_up = !copy.was_released()
        || copy.is_suspended()
        || is_refused
        || snapshot.pods_of(copy).any(|pod| !pod.has_begun)
        || (expects_pods && snapshot.pods_of(copy).next().is_none());
    let timeout = snapshot.pool_spec()?.start_timeout.length();
    // A gang's later pods get their own time.
    let waiting =
        snapshot.pods_of(copy).filter(|pod| !pod.has_begun).filter_map(Pod::created_at).min();
    let since = waiting
        .filter(|_| !copy.kind.is_job())
        .into_iter()
        .fold(attempt.placed_at.0, Timestamp::max);
    (is_held_up && !timeout.is_zero()).then(|| after(since, timeout))
}
