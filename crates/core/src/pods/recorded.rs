//! Every pod of a job's recorded attempts that can be seen. Only these are shown or can be reached.

use jobferry_api::Attempt;

use super::slots::{Layout, Position, SlotId};
use crate::model::{Job, Pod};

pub(crate) struct RecordedPod<'a> {
    pub pod: &'a Pod,
    pub attempt: &'a Attempt,
    pub slot: Option<(SlotId, Position)>,
}

/// Oldest first. None while the owners of any are being looked up.
pub(crate) fn all<'a>(job: &Job<'a>) -> Vec<RecordedPod<'a>> {
    let (fleet, mut pods) = (job.fleet, Vec::new());
    for attempt in job.record.attempts().iter().filter(|_| !fleet.has_unproved_pods) {
        let copy = fleet.copy_of(attempt);
        let layout = copy.map_or_else(|| Layout::of_origin(job.origin), Layout::of);
        let own = copy.into_iter().flat_map(|copy| fleet.pods_of(copy));
        let own = own.chain(fleet.kept_pods_of(attempt));
        pods.extend(own.map(|pod| RecordedPod { pod, attempt, slot: layout.place(pod) }));
    }
    // Creation times are whole seconds, so a replacement often ties with its predecessor.
    pods.sort_by_key(|RecordedPod { pod, attempt, .. }| {
        (attempt.number, pod.created_at(), pod.is_active(), pod.entry.phase.as_deref())
    });
    pods
}
