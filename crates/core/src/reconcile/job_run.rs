//! A job's pods with their slots, for `jobferry logs` and `jobferry exec`.

use jobferry_api::view::{JobRun, RunPod};
use jobferry_api::{PodSlot, Reason};

use super::snapshot::Snapshot;
use crate::model::Origin;
use crate::pods::{RecordedPod, recorded};

pub fn job_run(snapshot: &Snapshot) -> JobRun {
    let (record, fleet) = (snapshot.record(), snapshot.fleet());
    let pods = snapshot.origin.iter().flat_map(|origin| recorded::all(&snapshot.job(origin)));
    let listed = |RecordedPod { pod, attempt, slot }| {
        let (group, index) = slot.map_or((None, None), |(id, _)| (id.group, Some(id.index)));
        let (worker, slot) = (pod.worker().into(), PodSlot { group, index, ..pod.listing() });
        RunPod { worker, attempt: attempt.number, begun: pod.has_begun, slot }
    };
    let is_unhindered = record.status().is_none()
        || matches!(record.reason(), Some(Reason::Starting | Reason::Running));
    let has_started = record.open().is_some_and(|attempt| attempt.started_at.is_some());
    JobRun {
        starting: is_unhindered && (!has_started || fleet.has_unproved_pods),
        finished: snapshot.origin.as_ref().is_some_and(Origin::has_ended),
        reason: record.status().map(|status| status.reason.clone()).unwrap_or_default(),
        message: record.status().map(|status| status.message.clone()).unwrap_or_default(),
        pods: pods.map(listed).collect(),
        containers: Vec::new(),
    }
}
