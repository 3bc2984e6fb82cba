//! Watches that come and go, as kinds do.

use std::sync::Arc;

use jobferry_core::Target;
use parking_lot::RwLock;

use super::{cache::WriteThrough, health::Health, watch::Watch};

/// A watch for each subject, read as one cache.
pub(crate) struct WatchSet<Subject, T>(RwLock<Vec<(Subject, Watch<T>)>>);

impl<Subject, T> Default for WatchSet<Subject, T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<Subject: Clone + PartialEq, T: Clone + Send + 'static> WatchSet<Subject, T> {
    /// Starts and ends watches so that exactly `wanted` are watched.
    pub(crate) fn keep(&self, wanted: &[Subject], start: impl Fn(&Subject) -> Watch<T>) {
        self.retain(|subject| wanted.contains(subject));
        for subject in wanted {
            self.ensure(subject, &start);
        }
    }

    pub(crate) fn ensure(&self, subject: &Subject, start: impl Fn(&Subject) -> Watch<T>) {
        let mut watches = self.0.write();
        if !watches.iter().any(|(known, _)| known == subject) {
            watches.push((subject.clone(), start(subject)));
        }
    }

    pub(crate) fn retain(&self, is_wanted: impl Fn(&Subject) -> bool) {
        self.0.write().retain(|(subject, _)| is_wanted(subject));
    }

    pub(crate) fn read<R>(&self, of: &Subject, read: impl FnOnce(&Watch<T>) -> R) -> Option<R> {
        self.0.read().iter().find(|(known, _)| known == of).map(|(_, watch)| read(watch))
    }

    pub(crate) fn get_all(&self, key: &str) -> Vec<T> {
        self.0.read().iter().flat_map(|(_, watch)| watch.get_all(key)).collect()
    }

    pub(crate) fn key_of(&self, uid: &str) -> Option<Arc<str>> {
        self.0.read().iter().find_map(|(_, watch)| watch.key_of(uid))
    }

    pub(crate) fn keys(&self) -> Vec<Arc<str>> {
        self.0.read().iter().flat_map(|(_, watch)| watch.keys()).collect()
    }

    pub(crate) fn healths(&self) -> Vec<(Subject, Health)> {
        self.0.read().iter().map(|(subject, watch)| (subject.clone(), watch.health())).collect()
    }

    pub(crate) fn barred_from(&self) -> Vec<String> {
        self.0.read().iter().flat_map(|(_, watch)| watch.barred_from()).collect()
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.0.read().iter().any(|(_, watch)| watch.health() == Health::Starting)
    }

    pub(crate) fn if_for(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        self.0.read().iter().find_map(|(_, watch)| watch.if_for(target))
    }
}
