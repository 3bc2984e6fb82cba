use jobferry_api::{
    PodSlot, Reason,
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
        for pod in snapshot.pods_of(copy).filter(|_| !snapshot.has_unproved_pods) {
            let (group, index) =
                layout.place(pod).map_or((None, None), |(id, _)| (id.group, Some(id.index)));
            let slot = PodSlot { group, index, ..pod.listing() };
            let is_alive = pod.is_active();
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
    let reason = status.map(|status| Reason::parse(&status.reason));
    let is_unhindered = matches!(reason, None | Some(Some(Reason::Starting | Reason::Running)));
    let attempt = snapshot.open_attempt();
    let has_started = attempt.is_some_and(|attempt| attempt.started_at.is_some());
    JobRun {
        starting: is_unhindered && (!has_started || snapshot.has_unproved_pods),
        finished: snapshot.origin.as_ref().is_some_and(|origin| origin.ending().is_some()),
        message: status.map(|status| status.message.clone()).unwrap_or_default(),
        pods: pods.into_iter().map(|(_, pod)| pod).collect(),
    }
}
