//! Which origins have looked up which objects, so that a change wakes them and no others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<State>);

#[derive(Default)]
struct State {
    by_topic: HashMap<Arc<str>, HashSet<Arc<str>>>,
    by_origin: HashMap<Arc<str>, Vec<Arc<str>>>,
}

impl Subscriptions {
    pub(crate) fn add(&self, origin_uid: &str, topic: &str) {
        let mut state = self.0.lock();
        if state.by_topic.get(topic).is_none_or(|origins| !origins.contains(origin_uid)) {
            let (origin_uid, topic) = (Arc::<str>::from(origin_uid), Arc::<str>::from(topic));
            state.by_topic.entry(topic.clone()).or_default().insert(origin_uid.clone());
            state.by_origin.entry(origin_uid).or_default().push(topic);
        }
    }

    /// Comes before each decision, which subscribes anew.
    pub(crate) fn clear(&self, origin_uid: &str) {
        let mut state = self.0.lock();
        for topic in state.by_origin.remove(origin_uid).unwrap_or_default() {
            let origins = state.by_topic.get_mut(&topic);
            if origins.is_some_and(|origins| origins.remove(origin_uid) && origins.is_empty()) {
                state.by_topic.remove(&topic);
            }
        }
    }

    pub(crate) fn any(&self, topic: &str) -> bool {
        self.0.lock().by_topic.contains_key(topic)
    }

    pub(crate) fn origins(&self, topic: &str) -> Vec<Arc<str>> {
        self.0.lock().by_topic.get(topic).into_iter().flatten().cloned().collect()
    }
}
