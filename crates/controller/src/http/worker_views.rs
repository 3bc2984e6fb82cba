//! The workers that a namespace's pools offer it, or with no namespace, all of them.

use axum::Json;
use axum::extract::{Path, State};
use jobferry_api::view::{List, WorkerView};
use jobferry_core::{Worker, offers};
use kube::{ResourceExt, core::ObjectMeta};
use serde_json::Value;

use super::{views, views::Views};

pub(super) async fn list(
    State(views): State<Views>,
    namespace: Option<Path<String>>,
) -> Json<Value> {
    let Views { manager, scheduler, .. } = &views;
    let pools: Vec<_> = manager.pools.values().into_iter().flatten().collect();
    let labels =
        namespace.as_ref().and_then(|name| manager.namespaces.get(name)).unwrap_or_default();
    let tenant = namespace.as_ref().map(|name| (name.as_str(), &*labels));

    let view = |worker: &Worker| {
        let offering =
            pools.iter().filter(|pool| offers(&manager.installation, pool, worker, tenant));
        let pools: Vec<_> = offering.map(|pool| pool.name_any()).collect();
        let cluster =
            manager.workers.get(&worker.name).filter(|_| tenant.is_none() || !pools.is_empty())?;
        let jobs = scheduler.read(|scheduler| scheduler.holders_of(&worker.name).count());
        Some(WorkerView {
            metadata: ObjectMeta {
                name: Some(worker.name.clone()),
                labels: Some(worker.labels.clone()),
                creation_timestamp: cluster.creation_timestamp(),
                ..ObjectMeta::default()
            },
            ready: worker.link.is_ready(),
            reason: worker.link.readiness.to_string(),
            closed: worker.closure().map(Into::into),
            version: cluster.status.as_ref().and_then(|status| status.kubernetes_version.clone()),
            priority: worker.spec.priority,
            pools,
            jobs,
            usage: worker.room.as_ref().map(|room| room.lock().usage()).unwrap_or_default(),
        })
    };
    let items = views.fleet().workers.iter().filter_map(view).collect();
    views::answer("WorkerViewList", List { items })
}
