//! Workers, teams, queue positions and kinds.

use std::{sync::Arc, time::Duration};

use jobferry_api::WorkerCluster;
use jobferry_api::view::{List, Standing, TeamList, WorkerView};
use jobferry_core::Kind;
use kube::core::ApiResource;
use serde::de::DeserializeOwned;

use super::{Latest, Manager, Scope, feeds::ByUid};
use crate::tenant::kinds;

pub(super) const OFTEN: Duration = Duration::from_millis(400);
/// For what the controller works out under the lock that placement needs.
pub(super) const SPARINGLY: Duration = Duration::from_millis(800);
pub(super) const SELDOM: Duration = Duration::from_secs(30);
/// A long list or log is slow to load, so it outlasts a visit to other pages and tabs.
pub(super) const KEPT_FOR: Duration = Duration::from_mins(30);

impl Manager {
    pub(crate) async fn workers(&self, scope: &Scope) -> Latest<Arc<Vec<WorkerView>>> {
        self.list("workerviews", OFTEN, scope, |list: List<_>| list.items).await
    }

    pub(crate) async fn teams(&self, scope: &Scope) -> Latest<Arc<TeamList>> {
        self.list("teamviews", SPARINGLY, scope, |list| list).await
    }

    /// By the origin's UID.
    pub(super) async fn standings(&self, scope: &Scope) -> Latest<Arc<ByUid<Standing>>> {
        let by_uid = |list: List<Standing>| {
            list.items.into_iter().map(|it| (it.origin_uid.clone(), it)).collect()
        };
        self.list("standings", SPARINGLY, scope, by_uid).await
    }

    /// None, unless the user may watch them.
    pub(crate) async fn worker_clusters(&self) -> Vec<Arc<WorkerCluster>> {
        if !self.may("watch", &ApiResource::erase::<WorkerCluster>(&()), None).await {
            return Vec::new();
        }
        let feed =
            self.feeds.watch(self.cluster.all(), String::new(), SELDOM, Arc::new).ready().await;
        feed.borrow().value.iter().flat_map(ByUid::values).cloned().collect()
    }

    pub(crate) async fn kinds(&self) -> Arc<Vec<Arc<Kind>>> {
        let cluster = self.cluster.clone();
        let kinds = self.feeds.poll(String::new(), SELDOM, move || {
            let cluster = cluster.clone();
            async move { Ok(kinds::known(&cluster).await) }
        });
        kinds.await.value.unwrap_or_default()
    }

    async fn list<L, T>(
        &self,
        resource: &'static str,
        every: Duration,
        scope: &Scope,
        keep: fn(L) -> T,
    ) -> Latest<Arc<T>>
    where
        L: DeserializeOwned + 'static,
        T: Send + Sync + 'static,
    {
        let (cluster, scope) = (self.cluster.clone(), scope.clone());
        let ask = self.feeds.poll(scope.clone().unwrap_or_default(), every, move || {
            let (cluster, everywhere) =
                (cluster.with_namespace(scope.as_deref().unwrap_or_default()), scope.is_none());
            async move { cluster.views(resource, everywhere).await.map(keep) }
        });
        ask.await
    }
}
