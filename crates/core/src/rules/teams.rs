//! Which team a namespace is in.

use std::sync::Arc;

use jobferry_api::ClusterPool;

use crate::util::{Labels, selector};

/// The first of the pool's teams that selects the namespace. Otherwise it is a team by itself.
pub fn team_name(pool: &ClusterPool, namespace: &str, labels: &Labels) -> Arc<str> {
    let listed = || pool.spec.sharing.iter().flat_map(|sharing| &sharing.teams);
    let own = listed().find(|team| match &team.namespace_selector {
        Some(selector) => selector::selects(selector, labels),
        None => team.name == namespace,
    });
    match own {
        Some(team) => team.name.as_str().into(),
        None if listed().any(|team| team.name == namespace) => {
            format!("namespace/{namespace}").into()
        }
        None => namespace.into(),
    }
}
