//! A cache that is filled for as long as it lives, from one namespace or several.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use jobferry_core::Target;
use kube::core::ApiResource;
use tokio::{runtime::Handle, sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::cache::{Cache, WriteThrough};
use super::health::{Health, HealthTracker};
use super::reflector::Scope;
use super::{reflector, restart};
use crate::client::{CallError, Server};
use crate::decision_thread;

/// Among the kinds that are watched on workers.
const CLUSTER_SCOPED: [&str; 5] =
    ["ClusterTrainingRuntime", "Namespace", "Node", "PriorityClass", "RuntimeClass"];

pub(crate) struct Watch<T> {
    resource: ApiResource,
    /// One, unless the watcher is confined to several namespaces.
    parts: Vec<Part<T>>,
    started: Instant,
}

struct Part<T> {
    namespace: Option<String>,
    cache: Arc<Cache<T>>,
    tracker: Arc<HealthTracker>,
    _task: AbortOnDropHandle<()>,
}

/// Starts watches on one server.
#[derive(Clone)]
pub(crate) struct Watcher {
    pub server: Server,
    /// The only namespaces that may be read. Empty means all.
    pub confined_to: Vec<String>,
    /// Notified whenever the health of one of its watches changes.
    pub changed: Arc<Notify>,
}

impl Watcher {
    pub(crate) fn new(server: Server) -> Self {
        Self { server, confined_to: Vec::new(), changed: Arc::default() }
    }

    pub(crate) fn start<T: Clone + Send + 'static>(
        &self,
        scope: Scope,
        cache: Cache<T>,
    ) -> Watch<T> {
        self.start_on(&self.server.runtime, scope, cache)
    }

    /// For the objects that decisions read whole, which are parsed on their thread.
    pub(crate) fn start_beside_decisions<T: Clone + Send + 'static>(
        &self,
        scope: Scope,
        cache: Cache<T>,
    ) -> Watch<T> {
        self.start_on(&decision_thread::runtime(), scope, cache)
    }

    fn start_on<T: Clone + Send + 'static>(
        &self,
        runtime: &Handle,
        scope: Scope,
        cache: Cache<T>,
    ) -> Watch<T> {
        let part = |namespace: Option<&String>| {
            let (namespace, cache) = (namespace.cloned(), Arc::new(cache.sibling()));
            let tracker =
                Arc::new(HealthTracker::new(&scope.resource.plural, self.changed.clone()));
            let scope = Scope { namespace: namespace.clone(), ..scope.clone() };
            let (server, filled, told) = (self.server.clone(), cache.clone(), tracker.clone());
            let task = runtime.spawn(async move {
                let mark_failed = || _ = told.failed(&CallError::Panicked);
                restart::on_panic(|| reflector::run(&server, &scope, &filled, &told), mark_failed)
                    .await
            });
            Part { namespace, cache, tracker, _task: AbortOnDropHandle::new(task) }
        };
        let parts =
            if self.confined_to.is_empty() || CLUSTER_SCOPED.contains(&&*scope.resource.kind) {
                vec![part(scope.namespace.as_ref())]
            } else {
                self.confined_to.iter().map(Some).map(part).collect()
            };
        Watch { resource: scope.resource, parts, started: Instant::now() }
    }
}

impl<T: Clone + Send + 'static> Watch<T> {
    /// The newest object under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<T> {
        self.parts.iter().find_map(|part| part.cache.get(key))
    }

    pub(crate) fn get_all(&self, key: &str) -> Vec<T> {
        self.parts.iter().flat_map(|part| part.cache.get_all(key)).collect()
    }

    pub(crate) fn key_of(&self, uid: &str) -> Option<Arc<str>> {
        self.parts.iter().find_map(|part| part.cache.key_of(uid))
    }

    /// The newest object under each key, in the order of the keys.
    pub(crate) fn values(&self) -> Vec<T> {
        self.keys().iter().filter_map(|key| self.get(key)).collect()
    }

    pub(crate) fn keys(&self) -> Vec<Arc<str>> {
        self.parts.iter().flat_map(|part| part.cache.keys()).collect()
    }

    /// By the server's clock. What came and went before then may have been missed.
    pub(crate) fn listed_at(&self) -> Timestamp {
        self.parts.iter().map(|part| *part.tracker.listed_at.lock()).max().unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn health(&self) -> Health {
        let (barred, others): (Vec<_>, Vec<_>) =
            self.parts.iter().map(|part| part.tracker.health()).partition(Health::is_forbidden);
        Health::worst(if others.is_empty() { barred } else { others })
    }

    /// The namespaces that may not be read. While others may, the watch counts as working.
    pub(crate) fn barred_from(&self) -> impl Iterator<Item = String> {
        let works = !self.health().is_forbidden();
        let barred =
            self.parts.iter().filter(move |part| works && part.tracker.health().is_forbidden());
        barred.filter_map(|part| part.namespace.clone())
    }

    /// The cache that would hold `target`.
    pub(crate) fn if_for(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        let mut parts = self.parts.iter().filter(|_| self.resource == target.resource);
        let part =
            parts.find(|part| part.namespace.is_none() || part.namespace == target.namespace);
        Some(part?.cache.clone())
    }
}
