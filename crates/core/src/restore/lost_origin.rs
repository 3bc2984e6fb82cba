//! Whether a copy's missing origin was deleted, or may have been lost in a restore.

use super::predecessor;
use crate::model::{Checkpoints, Copy, Installation, Origin, Record, Worker};

/// What the manager holds now that bears on a copy without an origin.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub installation: &'a Installation,
    /// The origin has been seen to be deleted, or has left its Dispatch behind.
    pub is_deletion_seen: bool,
    /// The origin that has the copy's name.
    pub successor: Option<(&'a Origin, Record<'a>)>,
    /// `None` until they have been read.
    pub checkpoints: Option<&'a Checkpoints>,
}

impl Evidence<'_> {
    pub(crate) fn spares(self, copy: &Copy, worker: Option<&Worker>) -> bool {
        match self.successor {
            // It has been adopted since it was seen.
            Some((_, record)) if record.has(copy) => true,
            _ if self.is_deletion_seen || !copy.was_released() => false,
            Some((origin, _)) if predecessor::ignores_predecessor(origin) => false,
            Some((origin, record))
                if predecessor::precedes(copy, origin, record, self.installation) =>
            {
                true
            }
            _ => self.checkpoints.zip(copy.stamp()).is_some_and(|(checkpoints, stamp)| {
                // A live copy's Dispatch is let go before the copy only while its worker is away.
                let ready_since = worker.and_then(|worker| worker.ready_since);
                let was_in_reach = ready_since.is_some_and(|since| since <= stamp.at);
                !checkpoints.cover(&stamp) || (copy.is_live() && was_in_reach)
            }),
        }
    }
}
