//! The objects of one watch, trimmed, and kept level with our own writes.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use jobferry_core::{Object, Request, Target};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::client::{CallResult, Identity, Server, Unparsed};

/// Reduces an object to the key that it is found by and what is kept of it, or leaves it out. It is
/// given what is kept of another version of the object, if anything.
type Trim<T> = Arc<dyn Fn(Object, Option<&T>) -> Option<(String, T)> + Send + Sync>;
type Listener<T> = Arc<dyn Fn(&str, Option<&T>, Option<&T>) + Send + Sync>;

pub(crate) struct Cache<T> {
    state: Mutex<State<T>>,
    /// Held until the listener has heard of a change, so that it hears of them in order.
    changing: Mutex<()>,
    trim: Trim<T>,
    /// Told the key, the old value and the new, after each change.
    listener: Listener<T>,
    /// Also told, of what the watch reports as deleted. A list only shows what is missing.
    on_delete: Option<Listener<T>>,
}

struct State<T> {
    by_uid: HashMap<Arc<str>, Entry<T>>,
    /// Each key's hash with each of its UIDs, unless the key is the UID. A search by the keys would
    /// follow a pointer at every step.
    by_key: BTreeSet<(u64, Arc<str>)>,
    /// The highest resourceVersion that the watch has delivered.
    watched: u64,
    /// The highest that an answer has.
    answered: u64,
    /// Changes with every list; `None` during one.
    epoch: Option<Epoch>,
    /// A write of ours that the watch has yet to deliver.
    awaited: Option<(u64, Instant)>,
}

#[derive(Clone)]
pub(crate) struct Entry<T> {
    key: Arc<str>,
    version: u64,
    value: T,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Epoch(Instant);

/// A list in progress. Only what is kept is held, so other people's objects cost no memory.
pub(crate) struct Listing<T> {
    entries: HashMap<Arc<str>, Entry<T>>,
    highest: u64,
}

/// What the executor needs of a cache, whatever it holds.
pub(crate) trait WriteThrough: Send + Sync {
    fn epoch(&self) -> Option<Epoch>;

    /// Whether the watch has delivered this version, or a later one.
    fn has_passed(&self, answer: &Unparsed) -> bool;

    /// Takes the answer to a write that was sent in `epoch`, unless the watch has overtaken it.
    fn remember(&self, epoch: Epoch, object: Object);
}

/// Makes a write, and lets the cache know the result before its watch does.
pub(crate) async fn write_through(
    server: &Server,
    cache: Option<Arc<dyn WriteThrough>>,
    target: &Target,
    request: &Request,
) -> CallResult<()> {
    let cache = cache.and_then(|cache| Some((cache.epoch()?, cache)));
    if let Some((answer, (epoch, cache))) = server.write_unparsed(target, request).await?.zip(cache)
        && !cache.has_passed(&answer)
    {
        cache.remember(epoch, answer.parse()?);
    }
    Ok(())
}

impl<T: Clone + 'static> Cache<T> {
    pub(crate) fn new(
        trim: impl Fn(Object) -> Option<(String, T)> + Send + Sync + 'static,
        listener: impl Fn(&str, Option<&T>, Option<&T>) + Send + Sync + 'static,
    ) -> Self {
        Self::reusing(move |object, _| trim(object), listener)
    }

    /// For objects whose versions have much in common.
    pub(crate) fn reusing(
        trim: impl Fn(Object, Option<&T>) -> Option<(String, T)> + Send + Sync + 'static,
        listener: impl Fn(&str, Option<&T>, Option<&T>) + Send + Sync + 'static,
    ) -> Self {
        Self {
            state: State::empty(),
            changing: Mutex::default(),
            trim: Arc::new(trim),
            listener: Arc::new(listener),
            on_delete: None,
        }
    }

    /// For a listener that need not hear of a change to what is not kept.
    pub(crate) fn on_change(
        trim: impl Fn(Object) -> Option<(String, T)> + Send + Sync + 'static,
        listener: impl Fn(&str, Option<&T>, Option<&T>) + Send + Sync + 'static,
    ) -> Self
    where
        T: PartialEq,
    {
        Self::new(trim, move |key, old, new| _ = (old != new).then(|| listener(key, old, new)))
    }

    pub(crate) fn notifying(trim: fn(Object) -> Option<(String, T)>, told: &Arc<Notify>) -> Self {
        let told = told.clone();
        Self::new(trim, move |_, _, _| told.notify_one())
    }

    pub(crate) fn on_delete(self, tell: impl Fn(&str, &T) + Send + Sync + 'static) -> Self {
        let listener = move |key: &str, old: Option<&T>, _: Option<&T>| {
            old.iter().for_each(|it| tell(key, it))
        };
        Self { on_delete: Some(Arc::new(listener)), ..self }
    }

    /// An empty cache that trims alike and tells the same listener.
    pub(crate) fn sibling(&self) -> Self {
        let (listener, on_delete) = (self.listener.clone(), self.on_delete.clone());
        Self {
            state: State::empty(),
            changing: Mutex::default(),
            trim: self.trim.clone(),
            listener,
            on_delete,
        }
    }

    /// The newest object under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<T> {
        let state = self.state.lock();
        state.entries(key).max_by_key(|entry| entry.version).map(|entry| entry.value.clone())
    }

    pub(crate) fn get_all(&self, key: &str) -> Vec<T> {
        self.state.lock().entries(key).map(|entry| entry.value.clone()).collect()
    }

    pub(crate) fn key_of(&self, uid: &str) -> Option<Arc<str>> {
        Some(self.state.lock().by_uid.get(uid)?.key.clone())
    }

    pub(crate) fn keys(&self) -> Vec<Arc<str>> {
        let mut keys = Vec::from_iter(self.state.lock().by_uid.values().map(|it| it.key.clone()));
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    pub(crate) fn awaiting_since(&self) -> Option<Instant> {
        self.state.lock().awaited.map(|(_, since)| since)
    }

    pub(super) fn expects_echo(&self) -> bool {
        let state = self.state.lock();
        state.answered > state.watched
    }

    /// Tells whether an event only repeats the answer to a write of ours, and so needs no parsing.
    pub(super) fn take_echo(&self, Identity { uid, resource_version }: &Identity) -> bool {
        let (mut state, version) =
            (self.state.lock(), resource_version.parse().unwrap_or(u64::MAX));
        version <= state.version_of(uid) && !state.advance(uid, version)
    }

    pub(crate) fn apply(&self, object: Object) {
        let (uid, version, entry) = self.prepare(object);
        self.change(uid, entry, |state, uid| state.advance(uid, version));
    }

    /// The listener hears of the object's last state, and then that it is gone.
    pub(crate) fn delete(&self, object: Object) {
        let (uid, version, entry) = self.prepare(object);
        self.change(uid.clone(), entry.clone(), |state, uid| state.advance(uid, version));
        self.change(uid, None, |state, uid| state.version_of(uid) <= version);
        if let Some((tell, last)) = self.on_delete.as_ref().zip(entry) {
            tell(&last.key, Some(&last.value), None);
        }
    }

    pub(crate) fn begin_list(&self) -> Listing<T> {
        let mut state = self.state.lock();
        (state.epoch, state.awaited, state.answered) = (None, None, 0);
        Listing { entries: HashMap::default(), highest: 0 }
    }

    pub(crate) fn list(&self, listing: &mut Listing<T>, object: Object) {
        let (uid, version, entry) = self.prepare(object);
        listing.highest = listing.highest.max(version);
        listing.entries.extend(entry.map(|entry| (uid, entry)));
    }

    /// A list does not say what has vanished, so that is worked out here.
    pub(crate) fn finish_list(&self, listing: Listing<T>) {
        let mut vanished: Vec<_> = self.state.lock().by_uid.keys().cloned().collect();
        vanished.retain(|uid| !listing.entries.contains_key(uid));
        for (uid, entry) in listing.entries {
            let version = entry.version;
            self.change(uid, Some(entry), |state, uid| state.version_of(uid) != version);
        }
        for uid in vanished {
            self.change(uid, None, |_, _| true);
        }
        let mut state = self.state.lock();
        (state.watched, state.epoch) = (listing.highest, Some(Epoch(Instant::now())));
    }

    fn prepare(&self, object: Object) -> (Arc<str>, u64, Option<Entry<T>>) {
        let (uid, version) = identify(&object);
        let known = self.state.lock().by_uid.get(&uid).cloned();
        let entry = (self.trim)(object, known.as_ref().map(|it| &it.value)).map(|(key, value)| {
            let same = known.iter().map(|it| &it.key).chain([&uid]).find(|it| ***it == *key);
            let key = same.cloned().unwrap_or_else(|| key.into());
            Entry { key, version, value }
        });
        (uid, version, entry)
    }

    fn change(
        &self,
        uid: Arc<str>,
        new: Option<Entry<T>>,
        is_news: impl FnOnce(&mut State<T>, &str) -> bool,
    ) {
        let _changing = self.changing.lock();
        let old = {
            let mut state = self.state.lock();
            if !is_news(&mut state, &uid) {
                return;
            }
            state.replace(uid, new.clone())
        };
        // The new key comes first, so that there is no moment at which the object has neither.
        let is_same_key = |old: &&Entry<T>| new.as_ref().is_some_and(|new| new.key == old.key);
        if let Some(new) = &new {
            let old = old.as_ref().filter(is_same_key);
            (self.listener)(&new.key, old.map(|old| &old.value), Some(&new.value));
        }
        if let Some(old) = old.as_ref().filter(|old| !is_same_key(old)) {
            (self.listener)(&old.key, Some(&old.value), None);
        }
    }
}

impl<T: Clone + Send + 'static> WriteThrough for Cache<T> {
    fn epoch(&self) -> Option<Epoch> {
        self.state.lock().epoch
    }

    fn has_passed(&self, answer: &Unparsed) -> bool {
        let version = answer.identity().and_then(|it| it.resource_version.parse().ok());
        let _changing = self.changing.lock();
        version.is_some_and(|version| self.state.lock().watched >= version)
    }

    fn remember(&self, epoch: Epoch, object: Object) {
        let (uid, version, entry) = self.prepare(object);
        let is_watched = entry.is_some();
        self.change(uid, entry, |state, uid| {
            let is_ahead =
                state.epoch == Some(epoch) && version > state.watched.max(state.version_of(uid));
            if is_ahead && is_watched {
                state.awaited.get_or_insert((version, Instant::now()));
                state.answered = state.answered.max(version);
            }
            is_ahead
        });
    }
}

impl<T: Clone> State<T> {
    fn empty() -> Mutex<Self> {
        let (by_uid, by_key) = Default::default();
        Mutex::new(Self { by_uid, by_key, watched: 0, answered: 0, epoch: None, awaited: None })
    }

    fn entries<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Entry<T>> {
        let hash = self.hash(key);
        let alike = self.by_key.range((hash, Arc::default())..).take_while(move |it| it.0 == hash);
        let uids = alike.map(|(_, uid)| &**uid).chain([key]);
        uids.filter_map(|uid| self.by_uid.get(uid)).filter(move |entry| *entry.key == *key)
    }

    fn hash(&self, key: &str) -> u64 {
        self.by_uid.hasher().hash_one(key)
    }

    fn version_of(&self, uid: &str) -> u64 {
        self.by_uid.get(uid).map_or(0, |entry| entry.version)
    }

    /// Notes that the watch has reached `version`, and tells whether that is news about `uid`.
    fn advance(&mut self, uid: &str, version: u64) -> bool {
        self.watched = self.watched.max(version);
        self.awaited.take_if(|(awaited, _)| *awaited <= version);
        version > self.version_of(uid)
    }

    fn replace(&mut self, uid: Arc<str>, new: Option<Entry<T>>) -> Option<Entry<T>> {
        if let Some((old, Entry { version, value, .. })) =
            self.by_uid.get_mut(&uid).zip(new.as_ref()).filter(|(old, new)| old.key == new.key)
        {
            let new = Entry { key: old.key.clone(), version: *version, value: value.clone() };
            return Some(std::mem::replace(old, new));
        }
        let old = self.by_uid.remove(&uid);
        if let Some(old) = &old {
            self.by_key.remove(&(self.hash(&old.key), uid.clone()));
        }
        if let Some(new) = new {
            if new.key != uid {
                self.by_key.insert((self.hash(&new.key), uid.clone()));
            }
            self.by_uid.insert(uid, new);
        }
        old
    }
}

fn identify(Object { metadata, .. }: &Object) -> (Arc<str>, u64) {
    let version = metadata.resource_version.as_ref().and_then(|v| v.parse().ok());
    (metadata.uid.as_deref().unwrap_or_default().into(), version.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, version: u64) -> Object {
        let metadata = json!({ "name": name, "uid": name, "resourceVersion": version.to_string() });
        serde_json::from_value(json!({ "metadata": metadata })).unwrap()
    }

    fn relist(cache: &Cache<String>, objects: &[(&str, u64)]) -> Epoch {
        let mut listing = cache.begin_list();
        for (name, version) in objects {
            cache.list(&mut listing, object(name, *version));
        }
        cache.finish_list(listing);
        cache.epoch().unwrap()
    }

    /// Keeps the version of each object whose name does not start with "other".
    fn cache() -> (Cache<String>, Arc<Mutex<Vec<String>>>) {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let cache = Cache::new(
            |object| {
                let name = object.metadata.name.filter(|name| !name.starts_with("other"))?;
                Some((name, object.metadata.resource_version?))
            },
            move |key, old, new| log.lock().push(format!("{key} {old:?} {new:?}").replace('"', "")),
        );
        (cache, heard)
    }

    #[test]
    fn the_watch_does_not_undo_our_own_write() {
        let (cache, _) = cache();
        let epoch = relist(&cache, &[("a", 1)]);
        cache.remember(epoch, object("a", 3));
        cache.apply(object("a", 2));
        assert_eq!(cache.get("a").unwrap(), "3");
        assert!(cache.awaiting_since().is_some());
        cache.apply(object("a", 3));
        assert!(cache.awaiting_since().is_none());
    }

    #[test]
    fn only_an_event_that_repeats_an_answer_is_left_unparsed() {
        let (cache, _) = cache();
        cache.remember(relist(&cache, &[("a", 1), ("b", 2)]), object("a", 4));
        let is_echo = |uid, resource_version| cache.take_echo(&Identity { uid, resource_version });
        assert!(
            !is_echo("b", "3")
                && !is_echo("a", "5")
                && !is_echo("a", "other")
                && cache.expects_echo()
        );
        assert!(is_echo("a", "4") && !cache.expects_echo() && cache.awaiting_since().is_none());
    }

    #[test]
    fn a_late_answer_does_not_bring_back_a_deleted_object() {
        let (cache, _) = cache();
        let epoch = relist(&cache, &[]);
        cache.delete(object("a", 3));
        cache.remember(epoch, object("a", 2));
        assert!(cache.keys().is_empty());
        relist(&cache, &[]);
        cache.remember(epoch, object("b", 9));
        assert!(cache.keys().is_empty());
    }

    #[test]
    fn a_relist_reports_what_changed_or_vanished_and_nothing_else() {
        let (cache, heard) = cache();
        relist(&cache, &[("same", 1), ("changed", 2), ("gone", 3)]);
        heard.lock().clear();
        relist(&cache, &[("same", 1), ("changed", 4), ("other", 5)]);
        assert_eq!(*heard.lock(), ["changed Some(2) Some(4)", "gone Some(3) None"]);
    }

    #[test]
    fn other_peoples_objects_leave_no_trace() {
        let (cache, heard) = cache();
        relist(&cache, &[("other-listed", 1)]);
        cache.apply(object("other-added", 2));
        let state = cache.state.lock();
        assert!(state.by_uid.is_empty() && state.by_key.is_empty() && heard.lock().is_empty());
    }
}
