//! What is watched on a worker.

use std::sync::Arc;

use jobferry_api::keys;
use jobferry_core::{Copy, Inventory, Kind, Pod, Presence, Target};
use k8s_openapi::api::core::v1 as core;
use kube::{ResourceExt, core::ApiResource};
use tokio::sync::Notify;

use crate::{
    cache::{Cache, WriteThrough},
    queue::Departure,
    server::Server,
    startup::Shared,
    watch::{Health, Scope, Watch},
};

pub(crate) struct Remote {
    pub server: Server,
    pub copies: Watch<Copy>,
    pub pods: Watch<Arc<Pod>>,
    namespaces: Watch<()>,
    pub health_changed: Arc<Notify>,
}

impl Remote {
    pub(super) fn watch(server: Server, shared: &Arc<Shared>) -> Self {
        let health_changed = Arc::new(Notify::new());
        let kind = Arc::new(Kind::job());
        let labels = Some(format!("{}={}", keys::MANAGER_ID, shared.installation.manager_id));
        let our_copies = Scope { labels: labels.clone(), ..Scope::all(kind.resource.clone()) };
        let our_pods = Scope { labels, ..Scope::of::<core::Pod>() };
        let name = &server.name;
        Self {
            copies: Watch::start(
                &server,
                our_copies,
                &health_changed,
                copies(name.clone(), kind, shared.clone()),
            ),
            pods: Watch::start(
                &server,
                our_pods,
                &health_changed,
                pods(name.clone(), shared.clone()),
            ),
            namespaces: Watch::start(
                &server,
                Scope::of::<core::Namespace>(),
                &health_changed,
                namespaces(shared.clone()),
            ),
            server,
            health_changed,
        }
    }

    pub(super) fn health(&self) -> Health {
        // Credentials that may not list namespaces can still run jobs in those that exist.
        let namespaces =
            Some(self.namespaces.health()).filter(|health| *health == Health::Starting);
        Health::worst([self.copies.health(), self.pods.health()].into_iter().chain(namespaces))
    }

    pub(crate) fn cache_of(&self, resource: &ApiResource) -> Option<Arc<dyn WriteThrough>> {
        self.copies.if_for(resource).or_else(|| self.namespaces.if_for(resource))
    }
}

impl Inventory for Remote {
    fn find(&self, target: &Target) -> Presence {
        match (self.namespaces.get(&target.name), self.namespaces.health()) {
            (Some(()), _) => Presence::Present,
            (None, Health::Live) => Presence::Absent,
            (None, _) => Presence::Unknown,
        }
    }
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.server.name)
    }
}

fn copies(worker: Arc<str>, kind: Arc<Kind>, shared: Arc<Shared>) -> Cache<Copy> {
    Cache::new(
        move |object| {
            let copy =
                Copy { worker: worker.to_string(), kind: kind.clone(), object: Arc::new(object) };
            Some((copy.origin_uid()?.into(), copy))
        },
        move |uid, old, new| {
            shared.queue.post(uid, old.filter(|_| new.is_none()).cloned().map(Departure::Copy));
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
                shared.queue.wake(uid);
            }
        },
    )
}

fn namespaces(shared: Arc<Shared>) -> Cache<()> {
    Cache::new(
        |object| Some((object.name_any(), ())),
        move |_, old, new| {
            if old != new {
                shared.wake_waiting();
            }
        },
    )
}
