//! Which workers have anything under a key, so that a snapshot need not ask them all.

use std::collections::{BTreeMap, btree_map::Entry};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use foldhash::quality::RandomState;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Locations {
    /// How many objects there are, by the key's hash and the number of the connection. Two keys with
    /// one hash only cost a needless look.
    counts: Mutex<BTreeMap<(u64, u32), u32>>,
    hasher: RandomState,
    connections: AtomicU32,
}

/// One connection's entries, which go with it.
pub(super) struct Location {
    pub number: u32,
    all: Arc<Locations>,
}

impl Locations {
    pub(super) fn join(self: &Arc<Self>) -> Arc<Location> {
        Arc::new(Location {
            number: self.connections.fetch_add(1, Ordering::Relaxed),
            all: self.clone(),
        })
    }

    pub(super) fn of(&self, key: &str) -> Vec<u32> {
        let hash = self.hasher.hash_one(key);
        self.counts
            .lock()
            .range((hash, 0)..=(hash, u32::MAX))
            .map(|((_, number), _)| *number)
            .collect()
    }
}

impl Location {
    /// For each change that a cache tells its listener of.
    pub(super) fn note<T>(&self, key: &str, old: Option<T>, new: Option<T>) {
        let key = (self.all.hasher.hash_one(key), self.number);
        match (old, new, self.all.counts.lock().entry(key)) {
            (None, Some(_), count) => *count.or_default() += 1,
            (Some(_), None, Entry::Occupied(count)) if *count.get() == 1 => _ = count.remove(),
            (Some(_), None, Entry::Occupied(count)) => *count.into_mut() -= 1,
            _ => {}
        }
    }
}

impl Drop for Location {
    fn drop(&mut self) {
        self.all.counts.lock().retain(|(_, number), _| *number != self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_is_listed_until_its_last_object_or_its_connection_has_gone() {
        let all = Arc::<Locations>::default();
        let [east, west] = [all.join(), all.join()];
        [&east, &east, &west].iter().for_each(|it| it.note("job", None, Some(())));
        east.note("job", Some(()), Some(()));
        east.note("job", Some(()), None);
        assert_eq!((all.of("job"), all.of("other")), (vec![0, 1], vec![]));
        east.note("job", Some(()), None);
        assert_eq!(all.of("job"), [1]);
        drop(west);
        assert!(all.of("job").is_empty());
    }
}
