//! What a Dispatch says of its job's pods.

mod layout;
mod refusal;
mod run;
#[cfg(test)]
mod tests;
mod tracker;

use std::{cell::LazyCell, sync::Arc};

use jobferry_api::{PodSlot, PodTotals, Reason};
use layout::{Layout, SlotId};
pub use refusal::PodRefusal;
pub(crate) use refusal::Refusals;
pub use run::job_run;
use serde_json::json;
use tracker::{Tracker, keeping_cause};

use crate::{Pod, Snapshot, attempt::start, copy::State, report::Report, status::progress};

const MOST_ENTRIES: usize = 256;
const MOST_BYTES: usize = 64_000;

/// What is remembered of one origin's pods.
#[derive(Debug, Default)]
pub(crate) struct PodMemory {
    /// With the number of the attempt that it follows.
    tracker: Option<(u32, Tracker)>,
    pub departed: Vec<Arc<Pod>>,
    pub refusals: Refusals,
}

pub(crate) struct PodSummary {
    pub pods: Vec<PodSlot>,
    pub totals: Option<PodTotals>,
    pub trouble: Option<Report>,
    pub has_started: bool,
    /// Whether a pod mounts a claim that the origin could not have shown.
    pub uses_claims: bool,
}

/// `None` while the pods cannot be seen. What the Dispatch says of them then stands.
pub(crate) fn summary(snapshot: &Snapshot, memory: &mut PodMemory) -> Option<PodSummary> {
    let (stored, origin) = (snapshot.record()?, snapshot.origin.as_ref()?);
    let attempt = stored.attempts.last().filter(|_| !snapshot.has_unproved_pods)?;
    let was_cut_short = attempt.ended_at.is_some() && origin.ending().is_none();
    let copy = snapshot.copy_of(attempt).filter(|copy| !copy.is_deleting() && !was_cut_short);
    if copy.is_none() && !was_cut_short {
        memory.departed.retain(|_| attempt.ended_at.is_none());
        return None;
    }

    let finished = LazyCell::new(|| progress::finished_indexes(snapshot, origin, copy));
    let is_finished = |slot: &SlotId| finished.contains(slot.index);
    let is_catching_up = memory.tracker.is_none();
    let (followed, tracker) =
        memory.tracker.get_or_insert_with(|| (attempt.number, Tracker::restore(stored)));
    if std::mem::replace(followed, attempt.number) != attempt.number || was_cut_short {
        tracker.vacate(is_finished);
    }
    let departed = snapshot.own_among(std::mem::take(&mut memory.departed));
    let Some(copy) = copy else {
        return Some(summarise(tracker.entries().collect(), tracker.replacements()));
    };

    let present = snapshot.pods_of(copy);
    let gone = departed.iter().map(|pod| &**pod).filter(|pod| pod.belongs_to(copy));
    let sightings =
        gone.clone().map(|pod| (pod, false)).chain(present.clone().map(|pod| (pod, true)));
    let layout = Layout::of(copy);
    let is_stopped = copy.state() != State::Released || copy.is_suspended();
    let slotless = tracker.observe(&layout, sightings, is_stopped, is_catching_up, is_finished);

    let slotless = slotless.iter().map(|pod| {
        let known = stored.pods.iter().find(|known| !pod.may_run() && known.uid == pod.entry.uid);
        (keeping_cause(pod, known), pod.is_stuck)
    });
    let entries: Vec<_> = tracker.entries().chain(slotless).collect();
    let stuck = entries.iter().find(|(_, is_stuck)| *is_stuck).and_then(|(entry, _)| {
        let pod = present.clone().find(|pod| pod.entry.uid == entry.uid)?;
        let (name, worker) = (entry.name.as_ref()?, &copy.worker);
        let message = format!("The pod {name} cannot run on {worker}: {}", cause(pod));
        Some(Report::new(Reason::PodStuck, message).quoting(pod.termination_message.as_deref()))
    });
    let refused = memory.refusals.report(present.clone(), &copy.worker, layout.width());
    let trouble = refused.or(stuck).map(Report::once_it_lasts);
    Some(PodSummary {
        trouble,
        has_started: attempt.started_at.is_some()
            || start::has_started(snapshot, copy)
            || (copy.kind.is_job() && gone.clone().any(|pod| pod.has_begun)),
        uses_claims: copy.kind.has_runtime() && present.chain(gone).any(|pod| pod.mounts_claim),
        ..summarise(entries, tracker.replacements())
    })
}

/// The worker's words on why a pod does not run.
fn cause(pod: &Pod) -> String {
    let words = [&pod.entry.reason, &pod.entry.message].into_iter().flatten();
    words.map(String::as_str).collect::<Vec<_>>().join(": ")
}

fn summarise(mut entries: Vec<(PodSlot, bool)>, replacements: u32) -> PodSummary {
    let count = |which: &dyn Fn(&PodSlot) -> bool| {
        entries.iter().filter(|(entry, _)| which(entry)).count().try_into().unwrap_or(u32::MAX)
    };
    let in_phase = |phase| count(&|entry| entry.phase.as_deref() == Some(phase));
    let totals = PodTotals {
        total: count(&|_| true),
        pending: in_phase("Pending"),
        running: in_phase("Running"),
        ready: count(&|entry| entry.ready == Some(true)),
        succeeded: in_phase("Succeeded"),
        failed: in_phase("Failed"),
        replacements,
    };

    entries.sort_by_key(|(entry, is_stuck)| {
        let phase = entry.phase.as_deref().unwrap_or_default();
        let urgency = [
            *is_stuck,
            matches!(phase, "Failed" | "Deleted"),
            entry.replacements > Some(0),
            phase != "Succeeded",
        ];
        // Shorter names first puts group 2 before group 10. The sort keeps the order otherwise.
        (std::cmp::Reverse(urgency), entry.group.as_ref().map(String::len))
    });
    let mut bytes = 0;
    let pods = entries.into_iter().map(|(entry, _)| entry).take(MOST_ENTRIES).take_while(|entry| {
        bytes += json!(entry).to_string().len();
        bytes <= MOST_BYTES
    });
    PodSummary {
        pods: pods.collect(),
        totals: Some(totals).filter(|totals| *totals != PodTotals::default()),
        trouble: None,
        has_started: false,
        uses_claims: false,
    }
}
