//! What is watched on a worker.

use std::{collections::HashMap, sync::Arc, time::Instant};

use jobferry_api::keys;
use jobferry_core::{Copy, Kind, Pod, Serving, SharedCapacity, Target};
use k8s_openapi::api::core::v1 as core;
use kube::core::ApiResource;
use parking_lot::Mutex;

use super::{Lifetime, Terms, capacity::CapacityWatches, warnings::Warnings};
use crate::{
    cache::{Cache, WriteThrough},
    discovery::Served,
    health::Health,
    lookups::{Lookups, Side},
    packed::PackedCopy,
    packer::Packer,
    queue::News,
    server::Server,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
    watch_set::WatchSet,
};

pub(crate) struct Remote {
    pub watcher: Watcher,
    copies: WatchSet<Arc<Kind>, Arc<PackedCopy>>,
    by_name: ByName,
    pub pods: Watch<Arc<Pod>>,
    pub lookups: Arc<Lookups>,
    pub lifetime: Lifetime,
    capacity: Option<CapacityWatches>,
    pub warnings: Warnings,
    shared: Arc<Shared>,
}

impl Remote {
    pub(super) fn watch(
        server: Server,
        terms: &Terms,
        lifetime: Lifetime,
        shared: &Arc<Shared>,
    ) -> Self {
        let confined_to = [&terms.namespaces[..], &terms.former_namespaces].concat();
        let watcher = Watcher { confined_to, ..Watcher::new(server) };
        let pods = pods(watcher.server.name.clone(), shared.clone());
        let lookups = Lookups::new(&watcher, Side::Worker, shared);
        lookups.prepare(&ApiResource::erase::<core::Namespace>(&()));
        Self {
            copies: WatchSet::default(),
            by_name: ByName::default(),
            pods: watcher.start(ours(Scope::of::<core::Pod>(), shared), pods),
            lookups,
            lifetime,
            capacity: terms.checks_capacity.then(|| CapacityWatches::watch(&watcher, shared)),
            warnings: Warnings::watch(&watcher, shared),
            shared: shared.clone(),
            watcher,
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
            let cache = copies(
                self.watcher.server.name.clone(),
                kind.clone(),
                self.by_name.clone(),
                self.shared.clone(),
            );
            self.watcher.start(
                Scope {
                    labels: Some(keys::MANAGER_ID.into()),
                    ..Scope::all(kind.resource.clone())
                },
                cache,
            )
        });
        let watched = self.copies.healths().into_iter().filter_map(|(kind, health)| match health {
            Health::Starting => None,
            Health::Live => Some((kind, Serving::Yes)),
            Health::Failing { message, .. } => Some((kind, Serving::Unwatchable(message))),
        });
        let all = watched.chain(absent.into_iter().map(|kind| (kind, Serving::NoCrd)));
        all.map(|(kind, serving)| (kind.resource.clone(), serving)).collect()
    }

    /// Only Jobs and pods must be watchable. The other watches are waited for once, so that the
    /// first decisions know all that there is to know.
    pub(super) fn health(&self, has_started: bool) -> Health {
        let is_starting = self.copies.is_starting()
            || self.lookups.is_starting()
            || self.warnings.health() == Health::Starting
            || self.capacity.as_ref().is_some_and(|capacity| capacity.health() == Health::Starting);
        let jobs = self.copies.healths().into_iter().find(|(kind, _)| kind.is_job());
        let jobs = jobs.map_or(Health::Starting, |(_, health)| health);
        let others = (is_starting && !has_started).then_some(Health::Starting);
        Health::worst([jobs, self.pods.health()].into_iter().chain(others))
    }

    /// The origins that have a copy there.
    pub(crate) fn origin_uids(&self) -> Vec<Arc<str>> {
        self.copies.keys().into_iter().filter(|uid| !uid.is_empty()).collect()
    }

    pub(crate) fn copy_at(&self, address: &str) -> Option<Copy> {
        let copy = self.by_name.lock().get(address).cloned();
        copy?.unpack()
    }

    pub(crate) fn copies_of(&self, origin_uid: &str) -> Vec<Copy> {
        self.copies.get_all(origin_uid).iter().filter_map(|copy| copy.unpack()).collect()
    }

    pub(crate) fn room(&self) -> Option<SharedCapacity> {
        Some(self.capacity.as_ref()?.room.clone())
    }

    pub(super) fn barred_from(&self) -> Vec<String> {
        let mut namespaces: Vec<_> =
            self.pods.barred_from().chain(self.copies.barred_from()).collect();
        namespaces.sort();
        namespaces.dedup();
        namespaces
    }

    /// Why the worker's room cannot be known.
    pub(super) fn blindness(&self) -> Option<String> {
        match self.capacity.as_ref()?.health() {
            Health::Failing { message, .. } => Some(message),
            Health::Live | Health::Starting => None,
        }
    }

    pub(crate) fn cache_of(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        self.copies.if_for(target).or_else(|| self.lookups.if_for(target))
    }
}

fn ours(scope: Scope, shared: &Shared) -> Scope {
    Scope {
        labels: Some(format!("{}={}", keys::MANAGER_ID, shared.installation.manager_id)),
        ..scope
    }
}

/// Copies by [`address`].
type ByName = Arc<Mutex<HashMap<Arc<str>, Arc<PackedCopy>>>>;

pub(crate) fn address(target: &Target) -> String {
    format!(
        "copies/{}/{}/{}",
        target.resource.plural,
        target.namespace.as_deref().unwrap_or_default(),
        target.name
    )
}

/// Other managers' copies, and clones of ours, are kept under no origin, and found only by name.
fn copies(
    worker: Arc<str>,
    kind: Arc<Kind>,
    by_name: ByName,
    shared: Arc<Shared>,
) -> Cache<Arc<PackedCopy>> {
    let (installation, packer) = (shared.installation.clone(), Packer::default());
    Cache::new(
        move |object| {
            let copy = Copy::new(&worker, &kind, object)?;
            let is_ours = copy.is_of(&installation) && copy.is_genuine();
            let origin_uid = if is_ours { copy.origin_uid()? } else { "" };
            Some((
                origin_uid.into(),
                PackedCopy::new(&packer, &worker, &address(&copy.target()), copy)?,
            ))
        },
        move |uid, old, new| {
            let Some(copy) = new.or(old) else { return };
            let (address, mut by_name) = (&copy.address, by_name.lock());
            if new.is_some() {
                by_name.insert(address.clone(), copy.clone());
            } else if by_name.get(address).is_some_and(|known| Arc::ptr_eq(known, copy)) {
                by_name.remove(address);
            }
            drop(by_name);
            shared.wake_interested(address);
            if !uid.is_empty() {
                let news = match new {
                    Some(_) => Some(News::CopyChanged(Instant::now())),
                    None => copy.unpack().map(News::CopyDeparted),
                };
                shared.queue.post(uid, news);
            }
        },
    )
}

fn pods(worker: Arc<str>, shared: Arc<Shared>) -> Cache<Arc<Pod>> {
    Cache::new(
        move |object| {
            Pod::trim(&worker, &object).map(|pod| (pod.origin_uid().into(), Arc::new(pod)))
        },
        move |uid, old, new| {
            if old != new {
                shared
                    .queue
                    .post(uid, old.filter(|_| new.is_none()).cloned().map(News::PodDeparted));
            }
        },
    )
}
