//! Answers what decisions ask about a cluster. A resource is watched from the first time that a job
//! refers to it, mostly by its metadata. Anything more is fetched for the jobs that ask.

mod answers;
mod contents;
mod questions;

use std::{sync::Arc, time::Duration};

use jobferry_api::keys;
use jobferry_core::{DryRun, Inventory, Object, Presence, Target};
use kube::{ResourceExt, core::ApiResource};
use parking_lot::Mutex;
use serde_json::Value;

use self::answers::Answers;
use self::contents::Contents;
use crate::client::Served;
use crate::informer::{Cache, Health, Scope, Watch, WatchSet, Watcher, WriteThrough};
use crate::workqueue::WorkQueue;

/// How long placement waits for a worker's first answer about a resource.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

/// Decisions need what these say, and there are few of them or they are small.
const WATCHED_WHOLE: [&str; 5] =
    ["ClusterTrainingRuntime", "PriorityClass", "RuntimeClass", "TrainingRuntime", "Workload"];

/// An object has one key in a cache, so the few that have more than one owner share this one.
const SEVERAL_OWNERS: &str = "several";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// Watched only in the namespaces of jobs that refer to something.
    Manager,
    /// Watched in every namespace.
    Worker,
}

#[derive(Clone, PartialEq)]
struct Index {
    scope: Scope,
    /// Objects are found by their owner's UID, and not by their name.
    is_by_owner: bool,
}

pub(crate) struct Dependencies {
    watcher: Watcher,
    side: Side,
    queue: Arc<WorkQueue>,
    served: Mutex<Served>,
    watches: WatchSet<Index, Arc<Object>>,
    contents: Arc<Contents>,
    owners: Answers<Presence>,
    dry_runs: Answers<DryRun>,
}

impl Dependencies {
    pub(crate) fn new(watcher: &Watcher, side: Side, queue: &Arc<WorkQueue>) -> Arc<Self> {
        Arc::new(Self {
            watcher: watcher.clone(),
            side,
            queue: queue.clone(),
            served: Mutex::default(),
            watches: WatchSet::default(),
            contents: Contents::new(&watcher.server, queue),
            owners: Answers::new(queue),
            dry_runs: Answers::new(queue),
        })
    }

    /// Call it when a watch's health or what is served may have changed.
    pub(crate) fn reconsider(&self, served: &Served) {
        self.served.lock().clone_from(served);
        self.queue.wake_subscribers(&self.uncertainty());
    }

    /// Watches a resource before any job asks for it.
    pub(crate) fn prepare(&self, resource: &ApiResource) {
        if !self.is_hidden(resource) {
            self.watches.ensure(&self.index(resource, None), |index| self.start(index));
        }
    }

    /// Lets go of all that no job asks for any more. Call it between decisions, since each
    /// subscribes anew.
    pub(crate) fn prune(&self) {
        self.contents.prune();
        self.owners.prune();
        self.dry_runs.prune();
        self.watches.retain(|Index { scope, .. }| {
            scope.namespace.is_none() || self.queue.subscriptions.any(&topic_of_watch(scope))
        });
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.watches.is_starting()
    }

    pub(crate) fn if_for(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        self.watches.if_for(target)
    }

    /// An account that is confined to some namespaces may not know of the others.
    fn is_hidden(&self, resource: &ApiResource) -> bool {
        resource.kind == "Namespace" && !self.watcher.confined_to.is_empty()
    }

    /// The topic of those who got no answer.
    fn uncertainty(&self) -> String {
        format!("?{}", self.watcher.server.name)
    }

    fn index(&self, resource: &ApiResource, namespace: Option<&str>) -> Index {
        let scope = Scope {
            namespace: namespace.filter(|_| self.side == Side::Manager).map(Into::into),
            is_metadata_only: !WATCHED_WHOLE.contains(&&*resource.kind),
            ..Scope::all(resource.clone())
        };
        Index { scope, is_by_owner: false }
    }

    fn start(&self, index: &Index) -> Watch<Arc<Object>> {
        let (Index { scope, is_by_owner }, contents) = (index.clone(), self.contents.clone());
        let trim = move |mut object: Object| {
            let topic = match is_by_owner {
                true => match object.owner_references() {
                    [] => return None,
                    [only] => topic_of_dependents(&scope.resource, &only.uid),
                    _ => topic_of_dependents(&scope.resource, SEVERAL_OWNERS),
                },
                false => topic(&Target::of(&scope.resource, &object.metadata)),
            };
            object.metadata.managed_fields = None;
            if scope.is_metadata_only {
                contents.offer(&topic, &object);
                keep_only_our_marks(&mut object);
            }
            Some((topic, Arc::new(object)))
        };
        let (resource, contents) = (index.scope.resource.clone(), self.contents.clone());
        let queue = self.queue.clone();
        let on_change = move |topic: &str, old: Option<&Arc<Object>>, new: Option<&Arc<Object>>| {
            if let Some(new) = new {
                contents.follow(topic, &resource, new);
            }
            if old.map(|old| essentials(old)) != new.map(|new| essentials(new)) {
                queue.wake_subscribers(topic);
            }
        };
        self.watcher.start(index.scope.clone(), Cache::new(trim, on_change))
    }

    /// What `index` has under `topic`, or why that is not known.
    fn look(&self, index: &Index, topic: &str, uid: &str) -> Result<Vec<Arc<Object>>, Presence> {
        let resource = &index.scope.resource;
        let look = || {
            if !resource.group.is_empty() && !self.served.lock().has(resource) {
                return Err(Presence::Unserved);
            }
            if self.is_hidden(resource) {
                return Err(Presence::Unknown);
            }
            self.watches.ensure(index, |index| self.start(index));
            let read = |watch: &Watch<_>| (watch.health(), watch.get_all(topic), watch.age());
            match self.watches.read(index, read) {
                Some((health, found, _)) if health == Health::Live || !found.is_empty() => {
                    Ok(found)
                }
                Some((health, ..)) if health.is_forbidden() => Err(Presence::Unknown),
                Some((.., age)) if age > FIRST_ANSWER => Err(Presence::Late),
                _ => Err(Presence::Pending),
            }
        };
        // Each subscription comes before the look that it covers, so that no change falls between.
        self.queue.subscriptions.add(uid, topic);
        if index.scope.namespace.is_some() {
            self.queue.subscriptions.add(uid, &topic_of_watch(&index.scope));
        }
        look().or_else(|_| {
            self.queue.subscriptions.add(uid, &self.uncertainty());
            look()
        })
    }
}

impl Inventory for Dependencies {
    fn find(&self, target: &Target, origin_uid: &str) -> Presence {
        let index = self.index(&target.resource, target.namespace.as_deref());
        match self.look(&index, &topic(target), origin_uid) {
            Ok(found) => {
                let newest = found.into_iter().max_by_key(|object| contents::version(object));
                newest.map_or(Presence::Absent, Presence::Present)
            }
            Err(unknown) => unknown,
        }
    }

    fn serves(&self, resource: &ApiResource, origin_uid: &str) -> bool {
        self.queue.subscriptions.add(origin_uid, &self.uncertainty());
        self.served.lock().has(resource)
    }

    fn read(&self, target: &Target, origin_uid: &str) -> Presence {
        match self.find(target, origin_uid) {
            Presence::Present(seen) if !WATCHED_WHOLE.contains(&&*target.resource.kind) => {
                // Each job that shares a replica changes its version, and must not hold up the others.
                let may_lag = self.side == Side::Worker;
                self.contents.get(&topic(target), &target.resource, &seen, may_lag)
            }
            found => found,
        }
    }

    fn find_owner(&self, target: &Target, uid: &str, origin_uid: &str) -> Presence {
        let topic = format!("owners/{}/{uid}", topic(target));
        let (server, target, uid) = (self.watcher.server.clone(), target.clone(), uid.to_owned());
        let ask = move || questions::owner(server.clone(), target.clone(), uid.clone());
        self.owners.get(topic, origin_uid, Some(ask)).flatten().unwrap_or(Presence::Pending)
    }

    fn dependents(
        &self,
        resource: &ApiResource,
        owner_uid: &str,
        origin_uid: &str,
    ) -> Option<Vec<Arc<Object>>> {
        let index = Index { is_by_owner: true, ..self.index(resource, None) };
        let under = |key| match self.look(&index, &topic_of_dependents(resource, key), origin_uid) {
            Err(Presence::Pending | Presence::Late) => None,
            found => Some(found.unwrap_or_default()),
        };
        let mut found = [under(owner_uid)?, under(SEVERAL_OWNERS)?].concat();
        found.retain(|object| object.owner_references().iter().any(|owner| owner.uid == owner_uid));
        Some(found)
    }

    fn dry_run(&self, key: u64, question: Option<(Target, Value)>, origin_uid: &str) -> DryRun {
        let server = &self.watcher.server;
        let ask = question.map(|(target, object)| {
            let server = server.clone();
            move || questions::dry_run(server.clone(), key, target.clone(), object.clone())
        });
        match self.dry_runs.get(format!("dry-runs/{}/{key}", server.name), origin_uid, ask) {
            Some(answer) => answer.unwrap_or(DryRun::Pending),
            None => DryRun::Unasked,
        }
    }
}

impl std::fmt::Debug for Dependencies {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.watcher.server.name)
    }
}

/// The same in every cluster, so that an origin notes it once for all its workers.
fn topic(Target { resource, namespace, name }: &Target) -> String {
    format!("{}/{}/{name}", resource.plural, namespace.as_deref().unwrap_or_default())
}

fn topic_of_dependents(resource: &ApiResource, owner_uid: &str) -> String {
    format!("{} of {owner_uid}", resource.plural)
}

fn topic_of_watch(scope: &Scope) -> String {
    format!("{} in {}", scope.resource.plural, scope.namespace.as_deref().unwrap_or_default())
}

fn keep_only_our_marks(object: &mut Object) {
    (object.types, object.data) = (None, Value::Null);
    let metadata = &mut object.metadata;
    for marks in [&mut metadata.labels, &mut metadata.annotations] {
        marks.iter_mut().for_each(|marks| marks.retain(|key, _| key.starts_with(keys::PREFIX)));
        marks.take_if(|marks| marks.is_empty());
    }
}

/// All but the owners, which change with each job that comes to share the object.
fn essentials(object: &Object) -> impl PartialEq {
    let deleted_at = &object.metadata.deletion_timestamp;
    (&object.metadata.uid, object.labels(), object.annotations(), deleted_at, &object.data)
}
