//! A drain evicts a Pod once it has been granted room elsewhere. That room is for its replacement, a
//! new origin that may come minutes later. Were it freed before, pod after pod would be evicted for it.

use foldhash::HashMap;

use super::order::Rank;

/// By the UID of the pods' controller.
#[derive(Debug, Default)]
pub(super) struct HeldRoom(HashMap<String, Vec<Holder>>);

#[derive(Debug)]
struct Holder {
    rank: Rank,
    is_evicted: bool,
}

impl HeldRoom {
    pub(super) fn hold(&mut self, controller_uid: &str, rank: Rank) {
        let holders = self.0.entry(controller_uid.into()).or_default();
        if holders.iter().all(|it| it.rank.origin_uid != rank.origin_uid) {
            holders.push(Holder { rank, is_evicted: false });
        }
    }

    /// Tells whether the origin holds room.
    pub(super) fn note_eviction(&mut self, origin_uid: &str) -> bool {
        let holder = self.0.values_mut().flatten().find(|it| it.rank.origin_uid == origin_uid);
        holder.map(|holder| holder.is_evicted = true).is_some()
    }

    /// Whose room a new pod of this controller gets. One that has yet to be evicted then runs on.
    pub(super) fn next_for(&self, controller_uid: &str) -> Option<Rank> {
        Some(self.0.get(controller_uid)?.iter().min_by_key(|it| !it.is_evicted)?.rank.clone())
    }

    pub(super) fn end(&mut self, origin_uid: &str) {
        self.0.retain(|_, holders| {
            holders.retain(|it| it.rank.origin_uid != origin_uid);
            !holders.is_empty()
        });
    }
}
