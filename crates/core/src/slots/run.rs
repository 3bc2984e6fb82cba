use jobferry_api::{
    PodSlot,
    view::{JobRun, RunPod},
};

use super::layout::Layout;
use crate::Snapshot;

/// Every pod of the recorded attempts that can be seen, with its slot.
pub fn job_run(snapshot: &Snapshot) -> JobRun {
    let mut pods = Vec::new();
    for attempt in snapshot.attempts() {
        let Some(copy) = snapshot.copy_of(attempt) else { continue };
        let layout = Layout::of(copy);
        for pod in snapshot.pods.iter().filter(|pod| pod.belongs_to(copy)) {
            let (group, index) =
                layout.place(pod).map_or((None, None), |(id, _)| (id.group, Some(id.index)));
            let slot = PodSlot { group, index, ..pod.entry.clone() };
            let is_alive = pod.may_run() && !pod.is_deleting;
            pods.push((
                is_alive,
                RunPod {
                    worker: pod.worker.clone(),
                    attempt: attempt.number,
                    begun: pod.has_begun,
                    slot,
                },
            ));
        }
    }
    // Creation times are whole seconds, so a replacement often ties with its predecessor.
    pods.sort_by_key(|(is_alive, pod)| {
        (pod.attempt, pod.slot.created_at.clone(), *is_alive, pod.slot.phase.clone())
    });
    let status = snapshot.record();
    JobRun {
        finished: snapshot.origin.as_ref().is_some_and(|origin| origin.ending().is_some()),
        message: status.map(|status| status.message.clone()).unwrap_or_default(),
        pods: pods.into_iter().map(|(_, pod)| pod).collect(),
    }
}
