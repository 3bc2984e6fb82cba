//! The state of each slot, from the pods that the job has now and from what is on record.

use std::collections::HashMap;

use jobferry_api::view::{JobRun, RunPod};
use jobferry_api::{DispatchStatus, PodSlot};
use jobferry_core::{Indexes, Object};

use crate::tenant::slot::{self, Slot};

/// Kubernetes allows 100,000 with retries per index, and more without.
const MOST_INDEXES: u64 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SlotState {
    Succeeded,
    Running,
    Pending,
    Stuck,
    Failed,
    NoPod,
    /// The job's pods cannot be listed, and the Dispatch does not have this one.
    Unknown,
}

pub(crate) struct SlotView {
    /// Its latest pod, or only its group and index.
    pub latest: PodSlot,
    pub state: SlotState,
    pub replacements: u32,
}

impl SlotView {
    pub(crate) fn slot(&self) -> Slot {
        Slot::listed_as(&self.latest)
    }
}

/// In order. An Indexed Job also has those that have no pod, or none any more.
pub(crate) fn of(
    status: &DispatchStatus,
    run: Option<&JobRun>,
    origin: Option<&Object>,
) -> Vec<SlotView> {
    let mut slots = HashMap::new();
    let open = status.attempts.last().map(|attempt| attempt.number);
    for RunPod { slot: pod, attempt, .. } in run.iter().flat_map(|run| &run.pods) {
        if Some(*attempt) == open {
            let earlier =
                slots.get(&Slot::listed_as(pod)).map_or(0, |it: &SlotView| it.replacements + 1);
            slots.insert(Slot::listed_as(pod), view(pod, earlier));
        }
    }
    // The Dispatch lags and lists only some, but it remembers pods that are gone, and their troubles.
    for pod in &status.pods {
        let recorded = view(pod, pod.replacements.unwrap_or(0));
        let known = slots.entry(Slot::listed_as(pod)).or_insert_with(|| view(pod, 0));
        let replacements = known.replacements.max(recorded.replacements);
        if (&known.latest.uid, &known.latest.phase, &known.latest.reason)
            == (&pod.uid, &pod.phase, &pod.reason)
        {
            *known = recorded;
        }
        known.replacements = replacements;
    }
    if let Some(job) =
        origin.map(|it| &it.data).filter(|job| job["spec"]["completionMode"] == "Indexed")
    {
        let [completed, failed] = ["completedIndexes", "failedIndexes"]
            .map(|field| Indexes::parse(job["status"][field].as_str().unwrap_or_default()));
        let unlisted = if run.is_some() { SlotState::NoPod } else { SlotState::Unknown };
        for index in 0..job["spec"]["completions"].as_u64().unwrap_or(0).min(MOST_INDEXES) as u32 {
            let place = PodSlot { index: Some(index), ..PodSlot::default() };
            let slot = slots
                .entry(Slot::listed_as(&place))
                .or_insert_with(|| SlotView { state: unlisted, ..view(&place, 0) });
            if completed.contains(index) {
                slot.state = SlotState::Succeeded;
            } else if failed.contains(index) {
                slot.state = SlotState::Failed;
            }
        }
    }
    let mut slots = Vec::from_iter(slots.into_values());
    slots.sort_unstable_by(|a, b| {
        (slot::order(&a.latest), &a.latest.name).cmp(&(slot::order(&b.latest), &b.latest.name))
    });
    slots
}

fn view(pod: &PodSlot, replacements: u32) -> SlotView {
    let is_untroubled = matches!(pod.reason.as_deref(), None | Some("Terminating"));
    let state = match pod.phase.as_deref() {
        Some("Succeeded") => SlotState::Succeeded,
        Some("Failed") => SlotState::Failed,
        None | Some("Deleted") => SlotState::NoPod,
        Some("Running") if is_untroubled => SlotState::Running,
        Some(_) if is_untroubled => SlotState::Pending,
        Some(_) => SlotState::Stuck,
    };
    SlotView { latest: pod.clone(), state, replacements }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::{SlotState::*, *};

    #[test]
    fn the_record_fills_in_what_the_workers_pods_no_longer_tell() {
        let pod = |index, uid, phase| json!({ "index": index, "uid": uid, "phase": phase, "worker": "east", "attempt": 2, "begun": true });
        let mut kept = pod(4, "kept", "Failed");
        kept["attempt"] = 1.into();
        let pods = [kept, pod(1, "a", "Failed"), pod(1, "b", "Running"), pod(2, "d", "Pending")];
        let attempt = json!({ "number": 2, "cluster": "east", "clusterUID": "", "copyUID": "", "placedAt": "2027-01-01T00:00:00Z" });
        let recorded = json!({ "index": 2, "uid": "c", "phase": "Running", "replacements": 3 });
        let spec = json!({ "completionMode": "Indexed", "completions": 5 });
        let origin = json!({ "metadata": {}, "spec": spec, "status": { "completedIndexes": "0", "failedIndexes": "3" } });
        let slots = of(
            &from_value(json!({ "attempts": [attempt], "pods": [recorded] })).unwrap(),
            Some(&from_value(json!({ "finished": false, "message": "", "pods": pods })).unwrap()),
            Some(&from_value(origin).unwrap()),
        );
        let shown = Vec::from_iter(slots.iter().map(|it| (it.state, it.replacements)));
        assert_eq!(shown, [(Succeeded, 0), (Running, 1), (Pending, 3), (Failed, 0), (NoPod, 0)]);
    }
}
