//! Teams' totals, and where a namespace's own jobs stand. No other namespace's job is named.

use axum::Json;
use axum::extract::{Path, State};
use jobferry_api::view::{List, TeamView};
use jobferry_core::{Scheduler, selects};
use serde_json::Value;

use super::{views, views::Views};

/// Of the pools that are open to the namespace, or with no namespace, of all.
pub(super) async fn list(
    State(views): State<Views>,
    namespace: Option<Path<String>>,
) -> Json<Value> {
    let Views { manager, scheduler, .. } = &views;
    let mut items = scheduler.update(Scheduler::teams);
    if let Some(Path(namespace)) = namespace {
        let labels = manager.namespaces.get(&namespace).unwrap_or_default();
        items.retain(|TeamView { pool, .. }| {
            let pool = manager.pools.get(pool).and_then(Result::ok);
            pool.is_some_and(|pool| selects(&pool.spec.namespace_selector, &labels))
        });
    }
    views::answer("TeamViewList", List { items })
}

pub(super) async fn standings(
    State(views): State<Views>,
    namespace: Option<Path<String>>,
) -> Json<Value> {
    let namespace = namespace.as_ref().map(|name| name.as_str());
    let items = views.scheduler.read(|scheduler| scheduler.standings(namespace));
    views::answer("StandingList", List { items })
}
