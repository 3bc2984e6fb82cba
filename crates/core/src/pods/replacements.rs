//! Counts replacements. A replacement is a UID that is new to its slot: names, deletions and the
//! order of events play no part.

use std::collections::{BTreeMap, btree_map};

use foldhash::HashSet;
use jobferry_api::{DispatchStatus, PodSlot};

use super::slots::{Layout, Position, SlotId};
use crate::model::{Pod, pod};
use crate::util::json;

#[derive(Debug, Default)]
pub(crate) struct Tracker {
    /// Both are boxed, since a map has room for eleven even if it holds one.
    slots: BTreeMap<Box<SlotId>, Box<Slot>>,
    /// Includes slots that are no more.
    replacements: u32,
    width: u64,
    /// Pods that are yet to be deleted because the job now runs fewer at once.
    surplus: u64,
}

#[derive(Debug, Default)]
struct Slot {
    /// The latest pod, which may be gone. Empty if the next pod will replace none.
    latest: PodSlot,
    replacements: u32,
    seen: HashSet<u64>,
    /// The next pod replaces none: the slot is new, or was stopped on purpose.
    awaits_first_pod: bool,
    /// `None` while all that is known of the slot comes from the Dispatch.
    position: Option<Position>,
    is_stuck: bool,
}

/// What a Dispatch could list. Most of a large job's entries are only counted.
pub(super) struct Entry<'a> {
    pub pod: &'a PodSlot,
    /// With the number of its replacements.
    pub slot: Option<(&'a SlotId, u32)>,
    pub is_stuck: bool,
}

/// A pod, and whether it is still on the worker.
pub(super) type SeenPod<'a> = (&'a Pod, bool);

impl Tracker {
    pub(super) fn restore(stored: &DispatchStatus) -> Self {
        let slots = stored.pods.iter().filter_map(|entry| {
            let slot = Slot {
                latest: entry.clone(),
                replacements: entry.replacements.unwrap_or(0),
                awaits_first_pod: entry.uid.is_none(),
                ..Slot::default()
            };
            let id = SlotId { group: entry.group.clone(), index: entry.index? };
            Some((Box::new(id), Box::new(slot)))
        });
        let replacements = stored.pod_totals.as_ref().map_or(0, |totals| totals.replacements);
        Self { slots: slots.collect(), replacements, ..Self::default() }
    }

    /// Takes in every pod that is on the worker, and those that have gone since the last time.
    /// Returns those present that have no slot.
    pub(super) fn observe<'a>(
        &mut self,
        layout: &Layout,
        seen: impl Iterator<Item = SeenPod<'a>>,
        is_stopped: bool,
        is_catching_up: bool,
        is_finished: impl Fn(&SlotId) -> bool,
    ) -> Vec<&'a Pod> {
        let mut slotless = Vec::new();
        let mut by_slot = BTreeMap::<_, (Position, Vec<_>)>::new();
        for (pod, is_present) in seen {
            match layout.place(pod) {
                Some((id, position)) => by_slot
                    .entry(id)
                    .or_insert((position, Vec::with_capacity(1)))
                    .1
                    .push((pod, is_present)),
                None => slotless.extend(is_present.then_some(pod)),
            }
        }
        // The total already includes the slots that the Dispatch had no room to list.
        let mut uncounted = 0;
        for (id, (position, pods)) in &by_slot {
            let known = self.slots.entry(Box::new(id.clone()));
            let is_listed = matches!(known, btree_map::Entry::Occupied(_));
            let slot = known
                .or_insert_with(|| Box::new(Slot { awaits_first_pod: true, ..Slot::default() }));
            let replaced = slot.observe(pods, is_listed && slot.position.is_none());
            uncounted += if is_listed || !is_catching_up { replaced } else { 0 };
            slot.position = Some(position.clone());
        }
        let in_slots =
            self.slots.values().map(|slot| slot.replacements).fold(0, u32::saturating_add);
        self.replacements = self.replacements.saturating_add(uncounted).max(in_slots);

        let width = layout.width();
        self.surplus =
            (self.surplus + std::mem::replace(&mut self.width, width)).saturating_sub(width);
        self.slots.retain(|id, slot| {
            let pods = by_slot.get(&**id).map_or(&[][..], |(_, pods)| pods);
            let is_vacant = !pods
                .iter()
                .any(|(pod, is_present)| *is_present && pod.entry.uid == slot.latest.uid);
            let exists =
                slot.position.as_ref().map_or_else(|| layout.may_have(id), |at| layout.has(at));
            let is_leaving = pods.iter().any(|(pod, _)| {
                pod.entry.uid == slot.latest.uid && pod.is_deleting && !pod.has_succeeded()
            });
            let is_surplus = !slot.awaits_first_pod && self.surplus > 0 && (is_leaving || !exists);
            self.surplus -= u64::from(is_surplus);
            slot.awaits_first_pod |= is_stopped || !exists || is_surplus;
            match (is_vacant, slot.awaits_first_pod) {
                _ if pod::has_ended(&slot.latest) && is_finished(id) => {}
                (true, true) => slot.latest = PodSlot::default(),
                (true, false) => slot.mark_deleted(),
                (false, _) => {}
            }
            slot.is_stuck &= !is_vacant;
            exists || is_stopped || pods.iter().any(|(_, is_present)| *is_present)
        });
        slotless
    }

    /// The attempt is over. The next one's pods replace nothing, and a finished slot gets none.
    pub(super) fn vacate(&mut self, is_finished: impl Fn(&SlotId) -> bool) {
        for (id, slot) in &mut self.slots {
            let stays = pod::has_ended(&slot.latest) && is_finished(id);
            let latest = if stays { std::mem::take(&mut slot.latest) } else { PodSlot::default() };
            let replacements = slot.replacements;
            **slot = Slot { latest, replacements, awaits_first_pod: true, ..Slot::default() };
        }
    }

    /// Each slot that has something to show.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let shown =
            self.slots.iter().filter(|(_, it)| it.latest.uid.is_some() || it.replacements > 0);
        shown.map(|(id, slot)| Entry {
            pod: &slot.latest,
            slot: Some((&**id, slot.replacements)),
            is_stuck: slot.is_stuck,
        })
    }

    pub(super) fn replacements(&self) -> u32 {
        self.replacements
    }
}

/// Events expire, and what they said of an ended pod should not.
pub(super) fn keeping_cause(pod: &Pod, known: Option<&PodSlot>) -> PodSlot {
    let mut entry = pod.listing();
    let length = |entry: &PodSlot| entry.message.as_ref().map(String::len);
    if let Some(known) = known.filter(|known| {
        known.uid == entry.uid && pod::has_ended(known) && length(known) > length(&entry)
    }) {
        entry.message.clone_from(&known.message);
    }
    entry
}

impl Slot {
    /// Returns the number of new replacements.
    fn observe(&mut self, pods: &[SeenPod], is_restored: bool) -> u32 {
        let mut newcomers = 0u32;
        let mut best = None;
        for (pod, is_present) in pods {
            let is_alive = *is_present && pod.is_active();
            let is_latest = pod.entry.uid == self.latest.uid;
            let is_new = self.seen.insert(json::fingerprint(&pod.entry.uid))
                && !is_latest
                && (!is_restored || self.predates(pod, is_alive));
            newcomers += u32::from(is_new);
            // Creation times are whole seconds, so a replacement often ties with its predecessor.
            let rank = (pod.created_at(), is_alive, is_new, is_latest, *is_present);
            let is_candidate = is_latest || is_alive || is_new;
            if is_candidate && best.is_none_or(|(_, best)| rank > best) {
                best = Some((*pod, rank));
            }
        }
        self.seen.insert(json::fingerprint(&self.latest.uid));
        if let Some((pod, _)) =
            best.filter(|(pod, _)| pod.entry.created_at >= self.latest.created_at)
        {
            self.is_stuck = pod.is_stuck;
            if pod.entry != self.latest || pod.termination_message.is_some() {
                self.latest = keeping_cause(pod, Some(&self.latest));
            }
        }
        let replaced = newcomers.saturating_sub(self.awaits_first_pod.into());
        self.awaits_first_pod &= newcomers == 0;
        self.replacements = self.replacements.saturating_add(replaced);
        replaced
    }

    /// The Dispatch names only a slot's latest pod, and earlier ones may still be on the worker.
    /// Where their times do not tell which came first, a pod is taken to be counted already.
    fn predates(&self, pod: &Pod, is_alive: bool) -> bool {
        let (recorded, other) = (&self.latest.created_at, &pod.entry.created_at);
        (is_alive && other >= recorded) || (recorded.is_some() && other > recorded)
    }

    fn mark_deleted(&mut self) {
        let latest = &mut self.latest;
        if latest.uid.is_some() && !pod::has_ended(latest) {
            (latest.phase, latest.ready) = (Some("Deleted".into()), Some(false));
            (latest.reason, latest.message) = (None, None);
        }
    }
}
