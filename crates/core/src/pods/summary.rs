//! What a Dispatch says of its job's pods.

use std::{cell::LazyCell, sync::Arc};

use jobferry_api::{Outcome, PodSlot, PodTotals};

use super::owners::Owners;
use super::refusal::Refusals;
use super::replacements::{Entry, Tracker};
use super::slots::{Layout, SlotId};
use super::{replacements, started};
use crate::model::{Cause, CopyState, Job, Pod, progress};
use crate::util::json;

const MOST_ENTRIES: usize = 256;
const MOST_BYTES: usize = 64_000;

/// What is remembered of one origin's pods.
#[derive(Debug, Default)]
pub(crate) struct PodHistory {
    /// With the number of the attempt that it follows.
    tracker: Option<(u32, Tracker)>,
    pub departed: Vec<Arc<Pod>>,
    pub refusals: Refusals,
}

#[derive(Default)]
pub(crate) struct PodSummary {
    pub pods: Vec<PodSlot>,
    pub totals: Option<PodTotals>,
    pub trouble: Option<Cause>,
    pub has_started: bool,
    /// Whether a pod mounts a claim that the origin could not have shown.
    pub uses_claims: bool,
}

/// `None` while the pods cannot be seen. What the Dispatch says of them then stands.
pub(crate) fn of(job: &Job, owners: &Owners, history: &mut PodHistory) -> Option<PodSummary> {
    let stored = job.record.status()?;
    let attempt = stored.attempts.last().filter(|_| !job.fleet.has_unproved_pods)?;
    let has_lost_pod = job.origin.kind.is_pod()
        && !attempt.ended_as(Outcome::Succeeded)
        && !attempt.ended_as(Outcome::Failed);
    let was_cut_short = attempt.ended_at.is_some() && (has_lost_pod || !job.origin.has_ended());
    let copy = job.fleet.copy_of(attempt).filter(|copy| !copy.is_deleting() && !was_cut_short);
    if copy.is_none() && !was_cut_short {
        history.departed.retain(|_| attempt.ended_at.is_none());
        return None;
    }
    let finished = LazyCell::new(|| progress::finished_indexes(job, copy));
    let is_finished = |slot: &SlotId| finished.contains(slot.index);
    let is_catching_up = history.tracker.is_none();
    let (followed, tracker) =
        history.tracker.get_or_insert_with(|| (attempt.number, Tracker::restore(stored)));
    if std::mem::replace(followed, attempt.number) != attempt.number || was_cut_short {
        tracker.vacate(is_finished);
    }
    let (departed, _) = owners.keep_own(std::mem::take(&mut history.departed));
    let Some(copy) = copy else {
        return Some(summarise(tracker.entries().collect(), tracker.replacements()));
    };

    let present: Vec<_> = job.fleet.pods_of(copy).collect();
    let gone = departed.iter().map(|pod| &**pod).filter(|pod| pod.belongs_to(copy));
    let seen = gone.clone().map(|pod| (pod, false)).chain(present.iter().map(|pod| (*pod, true)));
    let layout = Layout::of(copy);
    let is_stopped = copy.state != CopyState::Released || copy.spec.is_suspended;
    let slotless = tracker.observe(&layout, seen.clone(), is_stopped, is_catching_up, is_finished);
    let slotless = Vec::from_iter(slotless.iter().map(|pod| {
        let known = stored.pods.iter().find(|known| !pod.may_run() && known.uid == pod.entry.uid);
        (replacements::keeping_cause(pod, known), pod.is_stuck)
    }));
    let slotless =
        slotless.iter().map(|(pod, is_stuck)| Entry { pod, slot: None, is_stuck: *is_stuck });
    let entries: Vec<_> = tracker.entries().chain(slotless).collect();

    let stuck = entries.iter().find(|entry| entry.is_stuck).and_then(|entry| {
        let pod = present.iter().find(|pod| pod.entry.uid == entry.pod.uid)?;
        let (worker, termination_message) = (copy.worker.clone(), pod.termination_message.clone());
        Some(Cause::PodStuck { worker, pod: pod.entry.clone().into(), termination_message })
    });
    Some(PodSummary {
        trouble: history.refusals.cause(&present, &copy.worker, layout.width()).or(stuck),
        has_started: attempt.started_at.is_some()
            || started::has_started(copy, job.fleet, job.record)
            || (copy.kind.is_job() && gone.clone().any(|pod| pod.has_begun)),
        uses_claims: copy.kind.has_runtime() && seen.clone().any(|(pod, _)| pod.mounts_claim),
        ..summarise(entries, tracker.replacements())
    })
}

fn summarise(mut entries: Vec<Entry>, replacements: u32) -> PodSummary {
    let mut totals = PodTotals { replacements, ..PodTotals::default() };
    for Entry { pod, .. } in &entries {
        totals.total += 1;
        totals.ready += u32::from(pod.ready == Some(true));
        match pod.phase.as_deref() {
            Some("Pending") => totals.pending += 1,
            Some("Running") => totals.running += 1,
            Some("Succeeded") => totals.succeeded += 1,
            Some("Failed") => totals.failed += 1,
            _ => {}
        }
    }

    entries.sort_by_cached_key(|Entry { pod, slot, is_stuck }| {
        let phase = pod.phase.as_deref().unwrap_or_default();
        let urgency = [
            *is_stuck,
            matches!(phase, "Failed" | "Deleted"),
            slot.is_some_and(|(_, replacements)| replacements > 0),
            phase != "Succeeded",
        ];
        // Shorter names first puts group 2 before group 10. The sort keeps the order otherwise.
        (std::cmp::Reverse(urgency), slot.and_then(|(id, _)| id.group.as_ref()).map(String::len))
    });
    let mut bytes = 0;
    let pods = entries.iter().take(MOST_ENTRIES).map(listing).take_while(|entry| {
        bytes += json::text(entry).len();
        bytes <= MOST_BYTES
    });
    let totals = Some(totals).filter(|totals| *totals != PodTotals::default());
    PodSummary { pods: pods.collect(), totals, ..PodSummary::default() }
}

fn listing(Entry { pod, slot, .. }: &Entry) -> PodSlot {
    PodSlot {
        group: slot.and_then(|(id, _)| id.group.clone()),
        index: slot.map(|(id, _)| id.index),
        replacements: slot.map(|(_, replacements)| replacements),
        ..PodSlot::clone(pod)
    }
}
