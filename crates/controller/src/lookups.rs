//! The objects that jobs refer to. A resource is watched from the first time that a job does.

use std::{sync::Arc, time::Duration};

use jobferry_api::keys;
use jobferry_core::{Inventory, Object, Presence, Target, workload_owner};
use kube::{ResourceExt, core::ApiResource};
use parking_lot::Mutex;

use crate::{
    cache::{Cache, WriteThrough},
    discovery::Served,
    health::Health,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
    watch_set::WatchSet,
};

/// How long placement waits for a worker's first list of a resource.
const FIRST_LIST: Duration = Duration::from_secs(5);

/// What is read of a cluster.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// In the manager: whole objects, but only in the namespaces of jobs that refer to one.
    Contents,
    /// On a worker: whether an object is there and whose it is, in every namespace.
    Names,
}

pub(crate) struct Lookups {
    watcher: Watcher,
    depth: Depth,
    shared: Arc<Shared>,
    served: Mutex<Served>,
    watches: WatchSet<Scope, Arc<Object>>,
}

impl Lookups {
    pub(crate) fn new(watcher: &Watcher, depth: Depth, shared: &Arc<Shared>) -> Arc<Self> {
        let (watcher, shared) = (watcher.clone(), shared.clone());
        Arc::new(Self {
            watcher,
            depth,
            shared,
            served: Mutex::default(),
            watches: WatchSet::default(),
        })
    }

    /// Call it when a watch's health or what is served may have changed.
    pub(crate) fn reconsider(&self, served: &Served) {
        self.served.lock().clone_from(served);
        self.shared.wake_interested(&self.uncertainty());
    }

    /// Watches a resource before any job asks for it.
    pub(crate) fn prepare(&self, resource: &ApiResource) {
        if !self.is_hidden(resource) {
            self.watches.ensure(&self.scope(resource, None), |scope| self.start(scope));
        }
    }

    /// An account that is confined to some namespaces may not know of the others.
    fn is_hidden(&self, resource: &ApiResource) -> bool {
        resource.kind == "Namespace" && !self.watcher.confined_to.is_empty()
    }

    pub(crate) fn keep_namespaces(&self, exists: impl Fn(&str) -> bool) {
        self.watches.retain(|scope| scope.namespace.as_deref().is_none_or(&exists));
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.watches.is_starting()
    }

    pub(crate) fn if_for(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        self.watches.if_for(target)
    }

    /// The topic of those who got no answer.
    fn uncertainty(&self) -> String {
        format!("?{}", self.watcher.server.name)
    }

    fn scope(&self, resource: &ApiResource, namespace: Option<&str>) -> Scope {
        let is_read_whole = self.depth == Depth::Contents
            || ["RuntimeClass", "Workload"].contains(&&*resource.kind);
        let namespace = namespace.filter(|_| self.depth == Depth::Contents).map(Into::into);
        Scope { namespace, is_metadata_only: !is_read_whole, ..Scope::all(resource.clone()) }
    }

    fn start(&self, scope: &Scope) -> Watch<Arc<Object>> {
        let (resource, depth, shared) = (scope.resource.clone(), self.depth, self.shared.clone());
        let is_metadata_only = scope.is_metadata_only;
        let trim = move |mut object: Object| {
            let name = if resource.kind == "Workload" {
                workload_owner(&object)?.into()
            } else {
                object.name_any()
            };
            let topic = topic(&resource, object.metadata.namespace.as_deref(), &name);
            object.metadata.managed_fields = None;
            if is_metadata_only {
                keep_only_our_marks(&mut object);
            }
            Some((topic, Arc::new(object)))
        };
        let on_change = move |topic: &str, old: Option<&Arc<Object>>, new: Option<&Arc<Object>>| {
            if depth == Depth::Contents || old.map(|old| gist(old)) != new.map(|new| gist(new)) {
                shared.wake_interested(topic);
            }
        };
        self.watcher.start(scope.clone(), Cache::new(trim, on_change))
    }
}

impl Inventory for Lookups {
    fn find(&self, target: &Target, origin_uid: &str) -> Presence {
        let Target { resource, namespace, name } = target;
        let topic = topic(resource, namespace.as_deref(), name);
        let look = || {
            if !resource.group.is_empty() && !self.served.lock().has(resource) {
                return Presence::Unserved;
            }
            if self.is_hidden(resource) {
                return Presence::Unknown;
            }
            let scope = self.scope(resource, namespace.as_deref());
            self.watches.ensure(&scope, |scope| self.start(scope));
            match self
                .watches
                .read(&scope, |watch| (watch.health(), watch.get(&topic), watch.age()))
            {
                Some((_, Some(object), _)) => Presence::Present(object),
                Some((Health::Live, None, _)) => Presence::Absent,
                Some((Health::Failing { code: Some(403), .. }, None, _)) => Presence::Unknown,
                Some((_, None, age)) if age > FIRST_LIST => Presence::Late,
                _ => Presence::Pending,
            }
        };
        // Each interest is noted before the look that it covers, so that no change falls between.
        self.shared.interests.note(origin_uid, &topic);
        match look() {
            certain @ (Presence::Present(_) | Presence::Absent) => certain,
            _ => {
                self.shared.interests.note(origin_uid, &self.uncertainty());
                look()
            }
        }
    }
}

impl std::fmt::Debug for Lookups {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.watcher.server.name)
    }
}

/// The same in every cluster, so that an origin notes it once for all its workers.
fn topic(resource: &ApiResource, namespace: Option<&str>, name: &str) -> String {
    format!("{}/{}/{name}", resource.plural, namespace.unwrap_or_default())
}

fn keep_only_our_marks(object: &mut Object) {
    // The answer to a write has the whole object.
    (object.types, object.data) = (None, serde_json::Value::Null);
    let metadata = &mut object.metadata;
    for marks in [&mut metadata.labels, &mut metadata.annotations] {
        marks.iter_mut().for_each(|marks| marks.retain(|key, _| key.starts_with(keys::PREFIX)));
        marks.take_if(|marks| marks.is_empty());
    }
}

/// All but the owners, which change with each job that comes to share the object.
fn gist(object: &Object) -> impl PartialEq {
    let metadata = &object.metadata;
    (
        &metadata.uid,
        &metadata.labels,
        &metadata.annotations,
        &metadata.deletion_timestamp,
        &object.data,
    )
}
