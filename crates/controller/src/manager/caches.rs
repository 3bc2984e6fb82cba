//! What is watched in the manager.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{ClusterPool, Dispatch, JobKind, WorkerCluster};
use jobferry_core::{
    Admission, Installation, Kind, Labels, Origin, Quota, Request, Target, Workloads,
    workload_resources,
};
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, Secret};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::{ApiResource, GroupVersionKind};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};

use super::{checkpoints::Checkpointer, handlers, node::NodeWatches};
use crate::client::{Served, Server};
use crate::dependencies::{Dependencies, Side};
use crate::informer::{
    Cache, Health, Scope, StoredDispatch, StoredOrigin, Watch, WatchSet, Watcher, WriteThrough,
    cache,
};
use crate::workqueue::{SchedulerLock, WorkQueue};

pub(crate) struct Manager {
    pub installation: Arc<Installation>,
    pub watcher: Watcher,
    pub checkpoints: Checkpointer,
    /// The kinds whose origins are watched.
    pub kinds: watch::Sender<Vec<Arc<Kind>>>,
    pub origins: WatchSet<Arc<Kind>, StoredOrigin>,
    pub dispatches: Watch<StoredDispatch>,
    /// When the youngest of the Dispatches that have been deleted was created.
    youngest_deleted: Arc<Mutex<Option<Time>>>,
    pub pools: Watch<Result<Arc<ClusterPool>, String>>,
    pub namespaces: Watch<Arc<Labels>>,
    pub namespaces_changed: watch::Sender<()>,
    /// Only the scheduler reads them.
    quotas: Watch<Quota>,
    pub workers: Watch<Arc<WorkerCluster>>,
    pub secrets: Watch<Arc<Secret>>,
    /// Each one's status. They are watched only if the controller has a provider for them.
    pub cluster_profiles: WatchSet<ApiResource, Arc<Value>>,
    reads_cluster_profiles: bool,
    /// Notified when one of these three changes.
    pub workers_changed: Arc<Notify>,
    pub dependencies: Arc<Dependencies>,
    /// These two are watched only where their CRD is installed.
    pub job_kinds: WatchSet<ApiResource, Arc<JobKind>>,
    workloads: WatchSet<ApiResource, Admission>,
    /// Only where the manager has the virtual Node.
    pub node: Option<Arc<NodeWatches>>,
    queue: Arc<WorkQueue>,
}

impl Manager {
    pub(crate) fn watch(
        server: Server,
        installation: Installation,
        queue: &Arc<WorkQueue>,
        scheduler: &Arc<SchedulerLock>,
        mirror_queue: Option<Arc<WorkQueue>>,
        reads_cluster_profiles: bool,
    ) -> Self {
        let (watcher, workers_changed) = (Watcher::new(server), Arc::default());
        let own_secrets =
            Scope { namespace: Some(installation.namespace.clone()), ..Scope::of::<Secret>() };
        let dependencies = Dependencies::new(&watcher, Side::Manager, queue);
        // The order of the waiting jobs must be known before the first is placed.
        dependencies.prepare(&ApiResource::erase::<PriorityClass>(&()));
        let youngest_deleted = Arc::<Mutex<_>>::default();
        let dispatches = handlers::dispatches(queue.clone(), youngest_deleted.clone());
        let namespaces_changed = watch::Sender::default();
        let namespaces = handlers::namespaces(scheduler.clone(), namespaces_changed.clone());
        let workers = Cache::notifying(handlers::by_name, &workers_changed);
        let secrets = Cache::notifying(handlers::secret, &workers_changed);
        Self {
            checkpoints: Checkpointer::new(watcher.server.clone(), &installation.namespace),
            installation: installation.into(),
            kinds: watch::Sender::default(),
            origins: WatchSet::default(),
            dispatches: watcher.start_beside_decisions(Scope::of::<Dispatch>(), dispatches),
            youngest_deleted,
            pools: watcher.start(
                Scope::of::<ClusterPool>(),
                handlers::pools(queue.clone(), scheduler.clone()),
            ),
            namespaces: watcher.start(Scope::of::<Namespace>(), namespaces),
            namespaces_changed,
            quotas: watcher
                .start(Scope::of::<ResourceQuota>(), handlers::quotas(scheduler.clone())),
            workers: watcher.start(Scope::of::<WorkerCluster>(), workers),
            secrets: watcher.start(own_secrets, secrets),
            cluster_profiles: WatchSet::default(),
            reads_cluster_profiles,
            workers_changed,
            dependencies,
            job_kinds: WatchSet::default(),
            workloads: WatchSet::default(),
            node: mirror_queue.map(|queue| NodeWatches::start(&watcher.server, queue).into()),
            queue: queue.clone(),
            watcher,
        }
    }

    pub(crate) fn server(&self) -> &Server {
        &self.watcher.server
    }

    pub(super) fn watch_origins(&self, kinds: Vec<Arc<Kind>>) {
        self.origins.keep(&kinds, |kind| {
            let cache = handlers::origins(kind.clone(), self.queue.clone());
            self.watcher.start_beside_decisions(
                Scope { fields: kind.origin_fields(), ..Scope::all(kind.resource.clone()) },
                cache,
            )
        });
        self.kinds.send_if_modified(|known| std::mem::replace(known, kinds) != *known);
    }

    pub(super) fn watch_optional(&self, served: &Served) {
        let job_kind = Some(ApiResource::erase::<JobKind>(&())).filter(|it| served.has(it));
        self.job_kinds.keep(job_kind.as_slice(), |resource| {
            let cache = Cache::notifying(handlers::by_name, &self.watcher.changed);
            self.watcher.start(Scope::all(resource.clone()), cache)
        });
        let profile = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "multicluster.x-k8s.io",
            "v1alpha1",
            "ClusterProfile",
        ));
        let profile = Some(profile).filter(|it| self.reads_cluster_profiles && served.has(it));
        self.cluster_profiles.keep(profile.as_slice(), |resource| {
            self.workers_changed.notify_one();
            let watcher = Watcher { changed: self.workers_changed.clone(), ..self.watcher.clone() };
            watcher.start(
                Scope::all(resource.clone()),
                Cache::notifying(handlers::cluster_profile, &self.workers_changed),
            )
        });
        let workload = workload_resources().into_iter().find(|resource| served.has(resource));
        self.workloads.keep(workload.as_slice(), |resource| {
            self.watcher
                .start(Scope::all(resource.clone()), handlers::workloads(self.queue.clone()))
        });
    }

    pub(crate) fn admission(&self, origin_uid: &str) -> (Admission, Workloads) {
        let has_kueue = !self.workloads.healths().is_empty();
        let without_workload = if has_kueue { Admission::Pending } else { Admission::NoKueue };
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
        self.origins.get_all(uid).pop()?.load()
    }

    pub(crate) fn dispatch(&self, origin_uid: &str) -> Option<Arc<Dispatch>> {
        self.dispatches.get(origin_uid)?.load()
    }

    pub(crate) fn dispatches_deleted_until(&self) -> Timestamp {
        let seen = self.youngest_deleted.lock().as_ref().map_or(Timestamp::MIN, |time| time.0);
        seen.max(self.dispatches.listed_at())
    }

    /// The worst health among the watches that the controller cannot do without. The others are
    /// waited for once, so that the first decisions know all that there is to know.
    pub(crate) fn health(&self, has_started: bool) -> Health {
        let is_starting = self.origins.is_starting()
            || self.workloads.is_starting()
            || self.quotas.health() == Health::Starting
            || self.node.as_ref().is_some_and(|node| node.health() == Health::Starting)
            || self.dependencies.is_starting();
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
        let written =
            cache::write_through(self.server(), self.cache_of(target), target, request).await;
        if let Some(error) = written.as_ref().err().filter(|error| error.code() != Some(409)) {
            tracing::warn!(kind = target.resource.kind, name = target.name, %error, "cannot write");
        }
        written.is_ok()
    }
}
