//! Teams' totals, and where a namespace's own jobs stand. No other namespace's job is named.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, State};
use jobferry_api::view::{List, TeamList};
use jobferry_core::{Scheduler, selects, team_name};
use kube::ResourceExt;
use serde_json::Value;

use super::{views, views::Views};

/// Of the pools that are open to the namespace, or with no namespace, of all.
pub(super) async fn list(
    State(views): State<Views>,
    namespace: Option<Path<String>>,
) -> Json<Value> {
    let Views { manager, scheduler, .. } = &views;
    let names =
        namespace.as_ref().map_or_else(|| manager.namespaces.keys(), |it| vec![it.as_str().into()]);
    let pools = manager.pools.values().into_iter().flatten();
    let members = pools.filter(|pool| pool.spec.sharing.is_some()).map(|pool| {
        let teams = names.iter().filter_map(|name| {
            let labels = manager.namespaces.get(name).unwrap_or_default();
            let is_open = selects(&pool.spec.namespace_selector, &labels);
            is_open.then(|| (name.to_string(), team_name(&pool, name, &labels).to_string()))
        });
        (pool.name_any(), BTreeMap::from_iter(teams))
    });
    let members: BTreeMap<_, _> = members.filter(|(_, teams)| !teams.is_empty()).collect();
    let mut items = scheduler.update(Scheduler::teams);
    items.retain(|team| namespace.is_none() || members.contains_key(&team.pool));
    views::answer("TeamViewList", TeamList { items, members })
}

pub(super) async fn standings(
    State(views): State<Views>,
    namespace: Option<Path<String>>,
) -> Json<Value> {
    let namespace = namespace.as_ref().map(|name| name.as_str());
    let items = views.scheduler.read(|scheduler| scheduler.standings(namespace));
    views::answer("StandingList", List { items })
}
