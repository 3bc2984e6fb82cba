//! Where a job would not get what the manager has under a name that it uses.

use std::fmt;

use super::{Dependencies, Supply, needs::Sort, send};
use crate::{Presence, Worker};

#[derive(Default)]
pub(crate) struct Caveats {
    sentences: Vec<String>,
    /// How many of them are known to matter. A worker with fewer is preferred.
    pub mismatches: usize,
}

/// Each sentence after a space.
impl fmt::Display for Caveats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sentences.iter().try_for_each(|sentence| write!(f, " {sentence}"))
    }
}

impl Dependencies<'_> {
    /// `None` while a cache is being filled.
    pub(crate) fn caveats_on(&self, worker: &Worker) -> Option<Caveats> {
        let mut caveats = Caveats::default();
        for (need, supply) in self.needs.iter().filter(|(need, _)| need.sort.travels()) {
            let (kind, name) = (&need.target.resource.kind, &need.target.name);
            let own = |remark| format!("It uses {}'s own {kind} {name}{remark}.", worker.name);
            let (sentence, is_flaw) = match (self.snapshot.find_on(worker, &need.target), supply) {
                (Presence::Pending, _) | (_, Supply::Pending) => return None,
                (Presence::Present(object), _) if self.is_ours(&object) => continue,
                (Presence::Present(_), Supply::Sent(source)) => {
                    match self.snapshot.read_on(worker, &need.target) {
                        Presence::Pending => return None,
                        Presence::Present(theirs)
                            if send::differs(self.snapshot, need.sort, source, &theirs) =>
                        {
                            (own(", which differs from the manager's"), true)
                        }
                        _ => continue,
                    }
                }
                (Presence::Present(_), Supply::NotSent(why)) => (own(why), false),
                // Some operators make the Service themselves.
                (Presence::Present(_), Supply::Missing) if need.sort != Sort::Service => {
                    (own(" (the manager has none)"), false)
                }
                (Presence::Absent, Supply::NotSent(why)) => {
                    (format!("It runs without the {kind} {name}{why}."), true)
                }
                _ => continue,
            };
            caveats.sentences.push(sentence);
            caveats.mismatches += usize::from(is_flaw);
        }
        Some(caveats)
    }
}
