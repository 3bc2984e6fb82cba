//! What is watched on a worker.

use std::collections::{BTreeSet, HashMap};
use std::{sync::Arc, sync::Weak, time::Instant};

use jobferry_core::{Copy, Installation, Kind, Object, Pod, Serving, SharedCapacity, Step};
use k8s_openapi::api::core::v1 as core;
use kube::core::ApiResource;
use parking_lot::Mutex;

use super::capacity::CapacityWatches;
use super::connector::{Connector, Settings};
use super::locations::Location;
use super::warnings::Warnings;
use crate::client::{Served, Server};
use crate::dependencies::{Dependencies, Side};
use crate::informer::{
    Cache, Health, Scope, StoredCopy, Watch, WatchSet, Watcher, WriteThrough, storable,
};
use crate::metrics::Lifetime;
use crate::workqueue::{Notification, WorkQueue};

pub(crate) struct Remote {
    pub watcher: Watcher,
    copies: WatchSet<Arc<Kind>, StoredCopy>,
    by_name: ByName,
    pub(super) location: Arc<Location>,
    pub pods: Watch<Arc<Pod>>,
    pub dependencies: Arc<Dependencies>,
    pub lifetime: Mutex<Lifetime>,
    capacity: Option<CapacityWatches>,
    pub warnings: Warnings,
    installation: Arc<Installation>,
    queue: Arc<WorkQueue>,
}

impl Remote {
    pub(super) fn watch(
        server: Server,
        settings: &Settings,
        lifetime: Lifetime,
        connector: &Connector,
    ) -> Arc<Self> {
        let Connector { manager, queue, scheduler, .. } = connector;
        let confined_to = [&settings.namespaces[..], &settings.former_namespaces].concat();
        let watcher = Watcher { confined_to, ..Watcher::new(server) };
        let manager_id = &manager.installation.manager_id;
        let labels = Some(Kind::made_pod_labels());
        let location = connector.locations.join();
        let trim = if manager.node.is_some() { Pod::trim_for_mirror } else { Pod::trim };
        let pods = pods(
            watcher.server.name.clone(),
            trim,
            manager.installation.clone(),
            location.clone(),
            queue.clone(),
        );
        let dependencies = Dependencies::new(&watcher, Side::Worker, queue);
        dependencies.prepare(&ApiResource::erase::<core::Namespace>(&()));
        let capacity = || CapacityWatches::start(&watcher, manager_id.clone(), scheduler);
        let capacity = settings.checks_capacity.then(capacity);
        Arc::new_cyclic(|remote: &Weak<Self>| Self {
            copies: WatchSet::default(),
            by_name: ByName::default(),
            location,
            pods: watcher.start(Scope { labels, ..Scope::of::<core::Pod>() }, pods),
            dependencies,
            lifetime: lifetime.into(),
            capacity,
            warnings: Warnings::watch(&watcher, manager.clone(), queue.clone(), {
                let remote = remote.clone();
                move |pod_uid| remote.upgrade().iter().for_each(|it| it.wake_origins_of(pod_uid))
            }),
            installation: manager.installation.clone(),
            queue: queue.clone(),
            watcher,
        })
    }

    /// For a pod that has yet to arrive there is no need, since its arrival wakes them.
    fn wake_origins_of(&self, pod_uid: &str) {
        if let Some(key) = self.pods.key_of(pod_uid) {
            post_about_pod(&self.queue, &key, None);
        } else if let Some(origin_uid) = self.copies.key_of(pod_uid).filter(|it| !it.is_empty()) {
            self.queue.post_routine(&origin_uid, None);
        }
    }

    /// Watches copies of those `kinds` that the worker serves, and tells how each kind stands.
    pub(super) fn watch_copies(
        &self,
        kinds: &[Arc<Kind>],
        served: &Served,
    ) -> HashMap<ApiResource, Serving> {
        let (present, absent): (Vec<_>, Vec<_>) =
            kinds.iter().cloned().partition(|kind| served.has(&kind.resource));
        self.copies.keep(&present, |kind| {
            let labels = Some(kind.copy_labels());
            let scope = Scope { labels, ..Scope::all(kind.resource.clone()) };
            self.watcher.start_beside_decisions(scope, self.cache_for(kind.clone()))
        });
        let watched = self.copies.healths().into_iter().filter_map(|(kind, health)| match health {
            Health::Starting => None,
            Health::Live => Some((kind, Serving::Yes)),
            Health::Failing { message, .. } => Some((kind, Serving::Unwatchable(message))),
        });
        let all = watched.chain(absent.into_iter().map(|kind| (kind, Serving::NoCrd)));
        all.map(|(kind, serving)| (kind.resource.clone(), serving)).collect()
    }

    /// Tells whether its devices are known.
    pub(super) fn watch_devices(&self, served: &Served) -> bool {
        self.capacity.as_ref().is_some_and(|it| it.watch_devices(&self.watcher, served))
    }

    /// Only Jobs and pods must be watchable. The other watches are waited for once, so that the
    /// first decisions know all that there is to know.
    pub(super) fn health(&self, has_started: bool) -> Health {
        let is_starting = self.copies.is_starting()
            || self.dependencies.is_starting()
            || self.warnings.health() == Health::Starting
            || self.capacity.as_ref().is_some_and(|capacity| capacity.health() == Health::Starting);
        let jobs = self.copies.healths().into_iter().find(|(kind, _)| kind.is_job());
        let jobs = jobs.map_or(Health::Starting, |(_, health)| health);
        let others = (is_starting && !has_started).then_some(Health::Starting);
        Health::worst([jobs, self.pods.health()].into_iter().chain(others))
    }

    /// The origins that have a copy there, or pods that are kept for their logs.
    pub(crate) fn origin_uids(&self) -> Vec<Arc<str>> {
        let with_copies = self.copies.keys().into_iter().filter(|uid| !uid.is_empty());
        let is_ours = |pod: &Pod| pod.manager_id() == self.installation.manager_id;
        let has_kept =
            |uid: &Arc<str>| self.pods.get_all(uid).iter().any(|pod| pod.is_kept() && is_ours(pod));
        with_copies.chain(self.pods.keys().into_iter().filter(has_kept)).collect()
    }

    pub(crate) fn copy_at(&self, address: &str) -> Option<Copy> {
        let copy = self.by_name.lock().get(address).cloned();
        copy?.load()
    }

    /// Each with its origin's UID, which is empty for another manager's.
    pub(crate) fn all_copies(&self) -> impl Iterator<Item = (Arc<str>, StoredCopy)> {
        let under =
            |uid: Arc<str>| self.copies.get_all(&uid).into_iter().map(move |it| (uid.clone(), it));
        BTreeSet::from_iter(self.copies.keys()).into_iter().flat_map(under)
    }

    pub(crate) fn stored_copies_of(&self, origin_uid: &str) -> Vec<StoredCopy> {
        self.copies.get_all(origin_uid)
    }

    pub(crate) fn copies_of(&self, origin_uid: &str) -> Vec<Copy> {
        self.stored_copies_of(origin_uid).iter().filter_map(|copy| copy.load()).collect()
    }

    pub(crate) fn capacity(&self) -> Option<SharedCapacity> {
        Some(self.capacity.as_ref()?.capacity.clone())
    }

    pub(super) fn barred_from(&self) -> Vec<String> {
        let mut namespaces: Vec<_> =
            self.pods.barred_from().chain(self.copies.barred_from()).collect();
        namespaces.sort();
        namespaces.dedup();
        namespaces
    }

    /// Why the worker's capacity cannot be known.
    pub(super) fn capacity_error(&self) -> Option<String> {
        match self.capacity.as_ref()?.health() {
            Health::Failing { message, .. } => Some(message),
            Health::Live | Health::Starting => None,
        }
    }

    pub(crate) fn cache_for_answer(
        &self,
        Step { purpose, target, .. }: &Step,
    ) -> Option<Arc<dyn WriteThrough>> {
        match purpose.is_for_logs() {
            true => self.pods.if_for(target),
            false => self.copies.if_for(target).or_else(|| self.dependencies.if_for(target)),
        }
    }

    /// Other managers' copies, and clones of ours, are kept under no origin, and found only by name.
    fn cache_for(&self, kind: Arc<Kind>) -> Cache<StoredCopy> {
        let (worker, installation) = (self.watcher.server.name.clone(), self.installation.clone());
        let trim = move |object, known: Option<&StoredCopy>| {
            let copy = match known.and_then(|it| it.if_parsed()) {
                Some(known) => known.next_version(object)?,
                None => Copy::new(&worker, &kind, object)?,
            };
            let is_ours = copy.is_of(&installation) && copy.is_genuine();
            let origin_uid = if is_ours { copy.origin_uid()? } else { "" }.into();
            Some((origin_uid, storable::copy(copy, &worker)))
        };
        let (by_name, location, queue) =
            (self.by_name.clone(), self.location.clone(), self.queue.clone());
        Cache::reusing(trim, move |uid, old, new| {
            let Some(copy) = new.or(old) else { return };
            let (address, mut by_name) = (&copy.header.address, by_name.lock());
            if new.is_some() {
                by_name.insert(address.clone(), copy.clone());
            } else if by_name.get(address).is_some_and(|known| Arc::ptr_eq(known, copy)) {
                by_name.remove(address);
            }
            drop(by_name);
            [uid, address].iter().for_each(|key| location.note(key, old, new));
            queue.wake_subscribers(address);
            match new {
                _ if uid.is_empty() => {}
                Some(_) => {
                    if copy.header.is_finished_pod
                        && let Some(finished) = copy.load()
                    {
                        queue.post(uid, Some(Notification::CopyFinished(finished.into())));
                    }
                    let post = if copy.header.has_ended {
                        WorkQueue::post
                    } else {
                        WorkQueue::post_routine
                    };
                    post(&queue, uid, Some(Notification::CopyChanged(Instant::now())));
                }
                None => queue.post(uid, copy.load().map(Box::new).map(Notification::CopyDeparted)),
            }
        })
    }
}

/// Copies by their addresses.
type ByName = Arc<Mutex<HashMap<Arc<str>, StoredCopy>>>;

/// Other managers' pods are kept too, since an adopted copy's keep their labels.
fn pods(
    worker: Arc<str>,
    trim: fn(&str, &Object) -> Option<Pod>,
    installation: Arc<Installation>,
    location: Arc<Location>,
    queue: Arc<WorkQueue>,
) -> Cache<Arc<Pod>> {
    let trim = move |object| {
        let pod = trim(&worker, &object)?;
        Some((installation.pod_key(pod.manager_id(), pod.origin_uid()), Arc::new(pod)))
    };
    Cache::on_change(trim, move |key, old, new| {
        location.note(key, old, new);
        post_about_pod(&queue, key, old.filter(|_| new.is_none()));
    })
}

/// Tells the origin of the pods under `key`, and any that has adopted them.
fn post_about_pod(queue: &WorkQueue, key: &str, departed: Option<&Arc<Pod>>) {
    let (adopters, own) = (queue.subscriptions.origins(key), Installation::own_origin_in(key));
    for uid in adopters.iter().map(|uid| &**uid).chain(own) {
        queue.post_routine(uid, departed.cloned().map(Notification::PodDeparted));
    }
}
