//! Which origins have looked up which objects, so that a change wakes them and no others.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, quality::RandomState};
use parking_lot::Mutex;

/// Topics are kept as hashes, since most have one origin and would be most of its cost here.
#[derive(Default)]
pub(crate) struct Subscriptions {
    state: Mutex<State>,
    hasher: RandomState,
}

#[derive(Default)]
struct State {
    by_topic: BTreeSet<(u64, Arc<str>)>,
    by_origin: HashMap<Arc<str>, Vec<u64>>,
}

impl Subscriptions {
    pub(crate) fn add(&self, origin_uid: &str, topic: &str) {
        let (topic, state) = (self.hasher.hash_one(topic), &mut *self.state.lock());
        let known = state.by_origin.get_key_value(origin_uid);
        let origin_uid = known.map_or_else(|| origin_uid.into(), |(uid, _)| uid.clone());
        if state.by_topic.insert((topic, origin_uid.clone())) {
            state.by_origin.entry(origin_uid).or_default().push(topic);
        }
    }

    /// Comes before each decision, which subscribes anew.
    pub(crate) fn clear(&self, origin_uid: &str) {
        let mut state = self.state.lock();
        let Some((origin_uid, topics)) = state.by_origin.remove_entry(origin_uid) else { return };
        for topic in topics {
            state.by_topic.remove(&(topic, origin_uid.clone()));
        }
    }

    pub(crate) fn any(&self, topic: &str) -> bool {
        self.state.lock().origins(self.hasher.hash_one(topic)).next().is_some()
    }

    pub(crate) fn origins(&self, topic: &str) -> Vec<Arc<str>> {
        self.state.lock().origins(self.hasher.hash_one(topic)).cloned().collect()
    }
}

impl State {
    fn origins(&self, topic: u64) -> impl Iterator<Item = &Arc<str>> {
        let from_there = self.by_topic.range((topic, Arc::default())..);
        from_there.take_while(move |(own, _)| *own == topic).map(|(_, origin_uid)| origin_uid)
    }
}
