//! What is watched in the manager.

use std::{collections::BTreeMap, sync::Arc};

use jobferry_api::{ClusterPool, Dispatch, WorkerCluster};
use jobferry_core::{Kind, Labels, Object, Origin};
use k8s_openapi::{
    ByteString,
    api::core::v1::{Namespace, Secret},
};
use kube::{ResourceExt, core::ApiResource};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::{
    cache::{Cache, WriteThrough},
    server::Server,
    startup::Shared,
    watch::{Health, Scope, Watch},
};

pub(crate) struct Manager {
    pub server: Server,
    pub cluster_uid: String,
    pub origins: Watch<Origin>,
    pub dispatches: Watch<Arc<Dispatch>>,
    pub pools: Watch<Result<Arc<ClusterPool>, String>>,
    pub namespaces: Watch<Arc<Labels>>,
    pub workers: Watch<Arc<WorkerCluster>>,
    pub secrets: Watch<Arc<BTreeMap<String, ByteString>>>,
    pub health_changed: Arc<Notify>,
}

impl Manager {
    pub(crate) fn watch(server: Server, cluster_uid: String, shared: &Arc<Shared>) -> Self {
        let health_changed = Arc::new(Notify::new());
        let kind = Arc::new(Kind::job());
        let own_secrets = Scope {
            namespace: Some(shared.installation.namespace.clone()),
            ..Scope::of::<Secret>()
        };
        Self {
            origins: Watch::start(
                &server,
                Scope::all(kind.resource.clone()),
                &health_changed,
                origins(kind, shared.clone()),
            ),
            dispatches: Watch::start(
                &server,
                Scope::of::<Dispatch>(),
                &health_changed,
                dispatches(shared.clone()),
            ),
            pools: Watch::start(
                &server,
                Scope::of::<ClusterPool>(),
                &health_changed,
                pools(shared.clone()),
            ),
            namespaces: Watch::start(
                &server,
                Scope::of::<Namespace>(),
                &health_changed,
                namespaces(shared.clone()),
            ),
            workers: Watch::start(
                &server,
                Scope::of::<WorkerCluster>(),
                &health_changed,
                workers(shared.clone()),
            ),
            secrets: Watch::start(&server, own_secrets, &health_changed, secrets(shared.clone())),
            server,
            cluster_uid,
            health_changed,
        }
    }

    /// The worst health among the watches.
    pub(crate) fn health(&self) -> Health {
        Health::worst([
            self.origins.health(),
            self.dispatches.health(),
            self.pools.health(),
            self.namespaces.health(),
            self.workers.health(),
            self.secrets.health(),
        ])
    }

    pub(crate) fn cache_of(&self, resource: &ApiResource) -> Option<Arc<dyn WriteThrough>> {
        (self.origins.if_for(resource))
            .or_else(|| self.dispatches.if_for(resource))
            .or_else(|| self.workers.if_for(resource))
    }
}

fn origins(kind: Arc<Kind>, shared: Arc<Shared>) -> Cache<Origin> {
    Cache::new(
        move |object| Origin::claim(&kind, object).map(|origin| (origin.uid().into(), origin)),
        move |uid, _, _| shared.queue.wake(uid),
    )
}

fn dispatches(shared: Arc<Shared>) -> Cache<Arc<Dispatch>> {
    Cache::new(
        |object| {
            let dispatch: Dispatch = parse(object).ok()?;
            let origin = &dispatch.spec.origin;
            // Only the Dispatch that holds the origin's lock is its record.
            let holds_lock =
                dispatch.name_any() == jobferry_core::dispatch_name(&origin.name, &origin.uid);
            holds_lock.then(|| (dispatch.spec.origin.uid.clone(), Arc::new(dispatch)))
        },
        move |uid, _, _| shared.queue.wake(uid),
    )
}

fn pools(shared: Arc<Shared>) -> Cache<Result<Arc<ClusterPool>, String>> {
    Cache::new(
        |mut object| {
            if object.data["spec"].is_null() {
                object.data = serde_json::json!({ "spec": {} });
            }
            Some((
                object.name_any(),
                parse(object).map(Arc::new).map_err(|error| error.to_string()),
            ))
        },
        move |_, _, _| shared.queue.origin_uids().iter().for_each(|uid| shared.queue.wake(uid)),
    )
}

fn namespaces(shared: Arc<Shared>) -> Cache<Arc<Labels>> {
    Cache::new(
        |object| Some((object.name_any(), Arc::new(object.metadata.labels.unwrap_or_default()))),
        move |_, old, new| {
            if old != new {
                shared.wake_waiting();
            }
        },
    )
}

fn workers(shared: Arc<Shared>) -> Cache<Arc<WorkerCluster>> {
    Cache::new(
        |object| Some((object.name_any(), Arc::new(parse(object).ok()?))),
        move |_, _, _| shared.fleet_changed.notify_one(),
    )
}

fn secrets(shared: Arc<Shared>) -> Cache<Arc<BTreeMap<String, ByteString>>> {
    Cache::new(
        |mut object| {
            let data = serde_json::from_value(object.data["data"].take()).unwrap_or_default();
            Some((object.name_any(), Arc::new(data)))
        },
        move |_, _, _| shared.fleet_changed.notify_one(),
    )
}

/// Objects are parsed one by one, so that a bad one cannot block a list.
pub(crate) fn parse<K: DeserializeOwned>(object: Object) -> Result<K, serde_json::Error> {
    let (namespace, name) = (object.namespace(), object.name_any());
    serde_json::to_value(object).and_then(serde_json::from_value).inspect_err(|error| {
        let kind = std::any::type_name::<K>().rsplit("::").next();
        tracing::warn!(kind, namespace, name, %error, "cannot read object");
    })
}
