//! What a Dispatch says of its job's pods.

mod layout;
mod run;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{PodSlot, PodTotals, Reason};
use layout::Layout;
pub use run::job_run;
use serde_json::json;
use tracker::Tracker;

use crate::{Pod, Snapshot, attempt::start, copy::State, report::Report};

const MOST_ENTRIES: usize = 256;
const MOST_BYTES: usize = 64_000;

/// A worker's word, from an Event, that it would not create one of an attempt's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRefusal {
    pub attempt: u32,
    /// By the worker's clock.
    pub at: Timestamp,
    pub message: String,
}

/// What is remembered of one origin's pods.
#[derive(Debug, Default)]
pub(crate) struct PodMemory {
    /// With the number of the attempt that it follows.
    tracker: Option<(u32, Tracker)>,
    pub departed: Vec<Arc<Pod>>,
    pub refusal: Option<PodRefusal>,
}

pub(crate) struct Roster {
    pub pods: Vec<PodSlot>,
    pub totals: Option<PodTotals>,
    pub trouble: Option<Report>,
    pub has_started: bool,
}

/// `None` while the pods cannot be seen. What the Dispatch says of them then stands.
pub(crate) fn roster(snapshot: &Snapshot, memory: &mut PodMemory) -> Option<Roster> {
    let stored = snapshot.record()?;
    let attempt = stored.attempts.last()?;
    let was_cut_short = attempt.ended_at.is_some() && snapshot.origin.as_ref()?.ending().is_none();
    let copy = snapshot.copy_of(attempt).filter(|copy| !copy.is_deleting() && !was_cut_short);
    if copy.is_none() && !was_cut_short {
        memory.departed.retain(|_| attempt.ended_at.is_none());
        return None;
    }

    let is_catching_up = memory.tracker.is_none();
    let (followed, tracker) =
        memory.tracker.get_or_insert_with(|| (attempt.number, Tracker::restore(stored)));
    if std::mem::replace(followed, attempt.number) != attempt.number || was_cut_short {
        tracker.vacate();
    }
    let departed = std::mem::take(&mut memory.departed);
    let Some(copy) = copy else {
        return Some(summarise(tracker.entries().collect(), tracker.replacements()));
    };

    let present = || snapshot.pods.iter().filter(|pod| pod.belongs_to(copy));
    let gone = departed.iter().filter(|pod| pod.belongs_to(copy));
    let sightings = gone.map(|pod| (&**pod, false)).chain(present().map(|pod| (&**pod, true)));
    let layout = Layout::of(copy);
    let is_stopped = copy.state() != State::Released || copy.is_suspended();
    let slotless = tracker.observe(&layout, sightings, is_stopped, is_catching_up);

    let entries =
        tracker.entries().chain(slotless.iter().map(|pod| (pod.entry.clone(), pod.is_stuck)));
    let entries: Vec<_> = entries.collect();
    let stuck = stuck(&entries, &copy.worker);
    // No Event says that a refusal is over, but a later pod or a full house does.
    let refusal = memory.refusal.as_ref().filter(|refusal| {
        refusal.attempt == attempt.number
            && present().all(|pod| pod.created_at() <= Some(refusal.at))
            && (present().filter(|pod| pod.may_run() && !pod.is_deleting).count() as u64)
                < layout.width()
    });
    let refused = refusal.map(|refusal| {
        Report::new(
            Reason::PodRefused,
            format!("{} refuses to create a pod: {}", copy.worker, refusal.message),
        )
    });
    let trouble = refused.or(stuck).map(Report::once_it_lasts);
    let has_started = attempt.started_at.is_some() || start::has_started(snapshot, copy);
    Some(Roster { trouble, has_started, ..summarise(entries, tracker.replacements()) })
}

fn stuck(entries: &[(PodSlot, bool)], worker: &str) -> Option<Report> {
    let (PodSlot { name, reason, message, .. }, _) =
        entries.iter().find(|(_, is_stuck)| *is_stuck)?;
    let cause: Vec<_> = [reason, message].into_iter().flatten().map(String::as_str).collect();
    let message =
        format!("The pod {} cannot run on {worker}: {}", name.as_ref()?, cause.join(": "));
    Some(Report::new(Reason::PodStuck, message))
}

fn summarise(mut entries: Vec<(PodSlot, bool)>, replacements: u32) -> Roster {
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
    Roster {
        pods: pods.collect(),
        totals: Some(totals).filter(|totals| *totals != PodTotals::default()),
        trouble: None,
        has_started: false,
    }
}
