//! What is watched in the manager.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{ClusterPool, Dispatch, JobKind, WorkerCluster};
use jobferry_core::{
    Admission, Kind, Labels, Object, Origin, Request, Target, Workloads, workload_resources,
};
use k8s_openapi::api::{
    core::v1::{Namespace, Secret},
    scheduling::v1::PriorityClass,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    ResourceExt,
    core::{ApiResource, ObjectMeta},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::{
    cache::{Cache, WriteThrough},
    discovery::Served,
    health::Health,
    lookups::{Lookups, Side},
    packed::{PackedDispatch, PackedOrigin},
    packer::Packer,
    queue::News,
    server::Server,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
    watch_set::WatchSet,
};

pub(crate) struct Manager {
    pub watcher: Watcher,
    pub origins: WatchSet<Arc<Kind>, Arc<PackedOrigin>>,
    pub dispatches: Watch<Arc<PackedDispatch>>,
    /// When the youngest of the Dispatches that have been deleted was created.
    youngest_deleted: Arc<Mutex<Option<Time>>>,
    pub pools: Watch<Result<Arc<ClusterPool>, String>>,
    pub namespaces: Watch<Arc<Labels>>,
    pub workers: Watch<Arc<WorkerCluster>>,
    pub secrets: Watch<Arc<Secret>>,
    pub lookups: Arc<Lookups>,
    /// These two are watched only where their CRD is installed.
    pub job_kinds: WatchSet<ApiResource, Arc<JobKind>>,
    workloads: WatchSet<ApiResource, Admission>,
}

impl Manager {
    pub(crate) fn watch(server: Server, shared: &Arc<Shared>) -> Self {
        let watcher = Watcher::new(server);
        let namespace = Some(shared.installation.namespace.clone());
        let lookups = Lookups::new(&watcher, Side::Manager, shared);
        // The order of the waiting jobs must be known before the first is placed.
        lookups.prepare(&ApiResource::erase::<PriorityClass>(&()));
        let youngest_deleted = Arc::<Mutex<_>>::default();
        Self {
            origins: WatchSet::default(),
            dispatches: watcher.start(
                Scope::of::<Dispatch>(),
                dispatches(shared.clone(), youngest_deleted.clone()),
            ),
            youngest_deleted,
            pools: watcher.start(Scope::of::<ClusterPool>(), pools(shared.clone())),
            namespaces: watcher.start(Scope::of::<Namespace>(), namespaces(shared.clone())),
            workers: watcher.start(Scope::of::<WorkerCluster>(), workers(shared.clone())),
            secrets: watcher
                .start(Scope { namespace, ..Scope::of::<Secret>() }, secrets(shared.clone())),
            lookups,
            job_kinds: WatchSet::default(),
            workloads: WatchSet::default(),
            watcher,
        }
    }

    pub(crate) fn server(&self) -> &Server {
        &self.watcher.server
    }

    pub(crate) fn watch_origins(&self, kinds: &[Arc<Kind>], shared: &Arc<Shared>) {
        self.origins.keep(kinds, |kind| {
            self.watcher
                .start(Scope::all(kind.resource.clone()), origins(kind.clone(), shared.clone()))
        });
    }

    pub(crate) fn watch_optional(&self, served: &Served, shared: &Arc<Shared>) {
        let job_kind =
            Some(ApiResource::erase::<JobKind>(&())).filter(|resource| served.has(resource));
        self.job_kinds.keep(job_kind.as_slice(), |resource| {
            self.watcher
                .start(Scope::all(resource.clone()), job_kinds(self.watcher.changed.clone()))
        });
        let workload = workload_resources().into_iter().find(|resource| served.has(resource));
        self.workloads.keep(workload.as_slice(), |resource| {
            self.watcher.start(Scope::all(resource.clone()), workloads(shared.clone()))
        });
    }

    pub(crate) fn admission(&self, origin_uid: &str) -> (Admission, Workloads) {
        let without_workload = if self.workloads.healths().is_empty() {
            Admission::NoKueue
        } else {
            Admission::Pending
        };
        let all = self.workloads.get_all(origin_uid);
        let waiting = all.iter().filter(|admission| **admission == Admission::Pending).count();
        let [admitted, waiting] = [all.len() - waiting, waiting].map(|count| count as u32);
        (all.into_iter().max().unwrap_or(without_workload), Workloads { admitted, waiting })
    }

    /// Empty for a pool that does not exist, or a tenant could make up any number of label values.
    pub(crate) fn pool_label<'a>(&self, pool: &'a str) -> &'a str {
        self.pools.get(pool).map_or("", |_| pool)
    }

    pub(crate) fn origin(&self, uid: &str) -> Option<Origin> {
        self.origins.get_all(uid).pop()?.unpack()
    }

    pub(crate) fn dispatch(&self, origin_uid: &str) -> Option<Arc<Dispatch>> {
        self.dispatches.get(origin_uid)?.unpack()
    }

    pub(crate) fn dispatches_deleted_until(&self) -> Timestamp {
        let seen = self.youngest_deleted.lock().as_ref().map_or(Timestamp::MIN, |time| time.0);
        seen.max(self.dispatches.listed_at())
    }

    pub(crate) fn summaries(&self) -> Vec<Arc<PackedDispatch>> {
        self.dispatches.keys().iter().filter_map(|uid| self.dispatches.get(uid)).collect()
    }

    /// The worst health among the watches that the controller cannot do without. The others are
    /// waited for once, so that the first decisions know all that there is to know.
    pub(crate) fn health(&self, has_started: bool) -> Health {
        let is_starting = self.origins.is_starting()
            || self.workloads.is_starting()
            || self.lookups.is_starting();
        let others = (is_starting && !has_started).then_some(Health::Starting);
        let jobs = self.origins.healths().into_iter().filter(|(kind, _)| kind.is_job());
        let fixed = [
            self.dispatches.health(),
            self.pools.health(),
            self.namespaces.health(),
            self.workers.health(),
            self.secrets.health(),
        ];
        Health::worst(jobs.map(|(_, health)| health).chain(fixed).chain(others))
    }

    pub(crate) fn cache_of(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        (self.origins.if_for(target))
            .or_else(|| self.dispatches.if_for(target))
            .or_else(|| self.workers.if_for(target))
            .or_else(|| self.job_kinds.if_for(target))
    }

    /// Writes to one of jobferry's own objects, and tells whether that worked.
    pub(crate) async fn write_own(&self, target: &Target, request: &Request) -> bool {
        let written = self.server().write_through(self.cache_of(target), target, request).await;
        if let Some(error) = written.as_ref().err().filter(|error| error.code() != Some(409)) {
            tracing::warn!(kind = target.resource.kind, name = target.name, %error, "cannot write");
        }
        written.is_ok()
    }
}

fn origins(kind: Arc<Kind>, shared: Arc<Shared>) -> Cache<Arc<PackedOrigin>> {
    let packer = Packer::default();
    Cache::new(
        move |object| {
            let origin = Origin::new(&kind, object).filter(Origin::opts_in)?;
            Some((origin.uid().into(), PackedOrigin::new(&packer, origin)?))
        },
        move |uid, _, _| shared.queue.wake(uid),
    )
}

fn job_kinds(changed: Arc<Notify>) -> Cache<Arc<JobKind>> {
    Cache::new(
        |object| Some((object.name_any(), Arc::new(parse(object).ok()?))),
        move |_, _, _| changed.notify_one(),
    )
}

fn workloads(shared: Arc<Shared>) -> Cache<Admission> {
    Cache::new(
        |object| Admission::of_workload(&object),
        move |uid, old, new| {
            if old != new {
                shared.queue.wake(uid);
            }
        },
    )
}

fn dispatches(
    shared: Arc<Shared>,
    youngest_deleted: Arc<Mutex<Option<Time>>>,
) -> Cache<Arc<PackedDispatch>> {
    let packer = Packer::default();
    Cache::new(
        move |object| {
            let dispatch: Dispatch = parse(object).ok()?;
            let origin = &dispatch.spec.origin;
            // Only the Dispatch that holds the origin's lock is its record.
            if dispatch.name_any() != jobferry_core::dispatch_name(&origin.name, &origin.uid) {
                return None;
            }
            Some((origin.uid.clone(), PackedDispatch::new(&packer, &dispatch)?))
        },
        move |uid, old, new| {
            let departed = old.filter(|_| new.is_none()).and_then(|old| old.unpack());
            if let Some(dispatch) = &departed {
                let mut youngest = youngest_deleted.lock();
                *youngest = youngest.take().max(dispatch.creation_timestamp());
            }
            shared.queue.post(uid, departed.map(News::DispatchDeparted));
        },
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
        move |_, _, _| shared.queue.wake_each(|_| true),
    )
}

fn namespaces(shared: Arc<Shared>) -> Cache<Arc<Labels>> {
    Cache::new(
        |object| Some((object.name_any(), Arc::new(object.metadata.labels.unwrap_or_default()))),
        move |_, old, new| {
            if old != new {
                shared.wake_unplaced();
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

fn secrets(shared: Arc<Shared>) -> Cache<Arc<Secret>> {
    Cache::new(
        |mut object| {
            // Helm keeps each release there, whole.
            (object.data["type"] != "helm.sh/release.v1").then(|| {
                let data = serde_json::from_value(object.data["data"].take()).ok();
                let metadata = ObjectMeta {
                    resource_version: object.resource_version(),
                    ..ObjectMeta::default()
                };
                (object.name_any(), Arc::new(Secret { metadata, data, ..Secret::default() }))
            })
        },
        move |_, _, _| shared.fleet_changed.notify_one(),
    )
}

/// Objects are parsed one by one, so that a bad one cannot block a list.
pub(crate) fn parse<K: DeserializeOwned>(mut object: Object) -> Result<K, serde_json::Error> {
    object.metadata.managed_fields = None;
    let (namespace, name) = (object.namespace(), object.name_any());
    serde_json::to_value(object).and_then(serde_json::from_value).inspect_err(|error| {
        let kind = std::any::type_name::<K>().rsplit("::").next();
        tracing::warn!(kind, namespace, name, %error, "cannot read object");
    })
}
