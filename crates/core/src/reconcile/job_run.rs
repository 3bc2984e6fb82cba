//! Every pod of a job's recorded attempts that can be seen, with its slot, for `jobferry logs`.

use jobferry_api::view::{JobRun, RunPod};
use jobferry_api::{PodSlot, Reason};

use super::snapshot::Snapshot;
use crate::model::Origin;
use crate::pods::Layout;

pub fn job_run(snapshot: &Snapshot) -> JobRun {
    let (record, fleet, mut pods) = (snapshot.record(), snapshot.fleet(), Vec::new());
    for attempt in record.attempts().iter().filter(|_| !fleet.has_unproved_pods) {
        let Some(copy) = fleet.copy_of(attempt) else { continue };
        for pod in fleet.pods_of(copy) {
            let place = Layout::of(copy).place(pod);
            let (group, index) = place.map_or((None, None), |(id, _)| (id.group, Some(id.index)));
            let (worker, slot) = (pod.worker.clone(), PodSlot { group, index, ..pod.listing() });
            let listed = RunPod { worker, attempt: attempt.number, begun: pod.has_begun, slot };
            pods.push((pod.is_active(), listed));
        }
    }
    // Creation times are whole seconds, so a replacement often ties with its predecessor.
    pods.sort_by_key(|(is_alive, pod)| {
        (pod.attempt, pod.slot.created_at.clone(), *is_alive, pod.slot.phase.clone())
    });
    let is_unhindered = record.status().is_none()
        || matches!(record.reason(), Some(Reason::Starting | Reason::Running));
    let has_started = record.open().is_some_and(|attempt| attempt.started_at.is_some());
    JobRun {
        starting: is_unhindered && (!has_started || fleet.has_unproved_pods),
        finished: snapshot.origin.as_ref().is_some_and(Origin::has_ended),
        reason: record.status().map(|status| status.reason.clone()).unwrap_or_default(),
        message: record.status().map(|status| status.message.clone()).unwrap_or_default(),
        pods: pods.into_iter().map(|(_, pod)| pod).collect(),
    }
}
