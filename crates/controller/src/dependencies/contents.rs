//! The data of the objects that jobs refer to. Their watch tells when it is out of date.

use std::{collections::HashMap, sync::Arc};

use jobferry_core::{Object, Presence};
use kube::api::{ListParams, VersionMatch};
use kube::{ResourceExt, core::ApiResource};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{FIRST_ANSWER, answers::RETRY_AFTER};
use crate::client::Server;
use crate::informer::{StoredObject, storable};
use crate::workqueue::WorkQueue;

pub(super) struct Contents {
    server: Server,
    queue: Arc<WorkQueue>,
    by_topic: Mutex<HashMap<String, Arc<Mutex<Held>>>>,
}

#[derive(Default)]
struct Held {
    object: Option<StoredObject>,
    /// The highest version that is known to exist.
    wanted: u64,
    /// Whether a job has been told to wait for it.
    is_awaited: bool,
    fetch: Option<(Instant, AbortOnDropHandle<()>)>,
}

impl Contents {
    pub(super) fn new(server: &Server, queue: &Arc<WorkQueue>) -> Arc<Self> {
        Arc::new(Self { server: server.clone(), queue: queue.clone(), by_topic: Mutex::default() })
    }

    /// The whole of the object whose metadata is `seen`.
    pub(super) fn get(
        &self,
        topic: &str,
        resource: &ApiResource,
        seen: &Object,
        may_lag: bool,
    ) -> Presence {
        let slot = self.by_topic.lock().entry(topic.into()).or_default().clone();
        self.follow(topic, resource, seen);
        let mut held = slot.lock();
        match held.object.as_ref().and_then(|stored| stored.load()) {
            Some(object) if version(&object) >= version(seen) => Presence::Present(object),
            Some(object) if may_lag && object.metadata.uid == seen.metadata.uid => {
                Presence::Present(Arc::new(Object {
                    metadata: seen.metadata.clone(),
                    ..Object::clone(&object)
                }))
            }
            _ => {
                held.is_awaited = true;
                let is_late =
                    held.fetch.as_ref().is_some_and(|(at, _)| at.elapsed() > FIRST_ANSWER);
                if is_late { Presence::Late } else { Presence::Pending }
            }
        }
    }

    /// Takes the answer to a write of ours, which has the whole object. A watch's events do not.
    pub(super) fn offer(&self, topic: &str, object: &Object) {
        if object.types.as_ref().is_some_and(|types| types.kind != "PartialObjectMetadata") {
            let slot = self.by_topic.lock().entry(topic.into()).or_default().clone();
            slot.lock().take(object.clone(), topic, &self.queue);
        }
    }

    /// If the object is held, catches up with the version that has been `seen`.
    pub(super) fn follow(&self, topic: &str, resource: &ApiResource, seen: &Object) {
        let Some(slot) = self.by_topic.lock().get(topic).cloned() else { return };
        let mut held = slot.lock();
        if version(seen) <= held.wanted {
            return;
        }
        held.wanted = version(seen);
        if held.fetch.is_some() {
            return;
        }
        let (server, queue, slot) =
            (self.server.clone(), self.queue.clone(), Arc::downgrade(&slot));
        let (topic, resource, namespace) = (topic.to_owned(), resource.clone(), seen.namespace());
        // The roles allow `list`, which a watch needs, and not `get`.
        let by_name = ListParams::default().fields(&format!("metadata.name={}", seen.name_any()));
        let fetch = async move {
            let mut has_failed = false;
            while let Some(wanted) = slot.upgrade().map(|slot| slot.lock().wanted) {
                // Without a version, the server waits until its cache is level with all of etcd.
                // One that has been restored may never reach this version, so a retry names none.
                let cached =
                    by_name.clone().at(&wanted.to_string()).matching(VersionMatch::NotOlderThan);
                let params = if has_failed { &by_name } else { &cached };
                let found = server.list(&resource, namespace.as_deref(), params).await;
                has_failed = found.is_err();
                if has_failed {
                    queue.wake_subscribers(&topic);
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                let (Ok(mut found), Some(slot)) = (found, slot.upgrade()) else { continue };
                let mut held = slot.lock();
                let reached = found.pop().map_or(0, |object| held.take(object, &topic, &queue));
                if held.wanted <= wanted.max(reached) {
                    return held.fetch = None;
                }
            }
        };
        held.fetch = Some((Instant::now(), AbortOnDropHandle::new(tokio::spawn(fetch))));
    }

    pub(super) fn prune(&self) {
        self.by_topic.lock().retain(|topic, _| self.queue.subscriptions.any(topic));
    }
}

impl Held {
    /// Returns the version that is held now.
    fn take(&mut self, mut object: Object, topic: &str, queue: &WorkQueue) -> u64 {
        let known = self.object.as_ref().map_or(0, |stored| stored.header);
        let offered = version(&object);
        if offered > known {
            (object.types, object.metadata.managed_fields) = (None, None);
            let old = self.object.take().and_then(|stored| stored.load());
            let differs = old.as_deref().map(super::essentials) != Some(super::essentials(&object));
            (self.object, self.wanted) =
                (Some(storable::whole(object, offered)), self.wanted.max(offered));
            if std::mem::take(&mut self.is_awaited) || differs {
                queue.wake_subscribers(topic);
            }
        }
        known.max(offered)
    }
}

pub(super) fn version(object: &Object) -> u64 {
    object.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
}
