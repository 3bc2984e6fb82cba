//! Whether an origin may use its pool, and which of the pool's workers.

use jobferry_api::{ClusterPool, Reason, keys};
use kube::core::{Selector, SelectorExt};

use crate::{Labels, Origin, Snapshot, dispatch::Report, json, selector};

/// The namespace of jobferry's ServiceAccount on workers.
const WORKER_NAMESPACE: &str = "jobferry-system";

pub(crate) struct Grant<'a> {
    pub pool: &'a ClusterPool,
    pub pool_workers: Selector,
    pub wanted_workers: Selector,
}

pub(crate) fn check<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    namespace_labels: &Labels,
) -> Result<Grant<'a>, Report> {
    let (namespace, name) = (origin.namespace(), origin.pool());
    if namespace.starts_with("kube-")
        || [WORKER_NAMESPACE, &snapshot.installation.namespace].contains(&namespace)
    {
        let message = format!(
            "The namespace {namespace} is reserved, and no pool serves it. \
             Create the job in another namespace."
        );
        return Err(Report::new(Reason::NamespaceForbidden, message));
    }

    let invalid_pool = |cause: &dyn std::fmt::Display| {
        let message = format!("The ClusterPool {name} is not valid: {cause}. Correct it.");
        Report::new(Reason::InvalidPool, message)
    };
    let Some(pool) = &snapshot.pool else {
        let message = format!(
            "There is no ClusterPool {name:?}. Create it, or name another in the label {}.",
            keys::POOL
        );
        return Err(Report::new(Reason::PoolNotFound, message));
    };
    let pool = pool.as_ref().map_err(|cause| invalid_pool(cause))?;
    let compile = |selector| Selector::try_from(selector).map_err(|cause| invalid_pool(&cause));

    if !compile(pool.spec.namespace_selector.clone())?.matches(namespace_labels) {
        let message = format!(
            "The namespaceSelector of the ClusterPool {name} leaves out the namespace {namespace}. \
             Use another pool, or ask an administrator to label the namespace."
        );
        return Err(Report::new(Reason::NamespaceForbidden, message));
    }

    let wanted = json::annotation(&origin.object, keys::CLUSTER_SELECTOR).unwrap_or_default();
    let wanted_workers = selector::parse(wanted).map_err(|cause| {
        let message = format!("Correct the annotation {}: {cause}.", keys::CLUSTER_SELECTOR);
        Report::new(Reason::InvalidSelector, message)
    })?;
    Ok(Grant { pool, pool_workers: compile(pool.spec.cluster_selector.clone())?, wanted_workers })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::World;

    #[test]
    fn reserved_namespaces_are_refused_by_an_open_pool() {
        for namespace in ["kube-system", "kube-anything", "jobferry-system", "ferry"] {
            let mut world = World::job().origin(json!({ "metadata": { "namespace": namespace } }));
            assert_eq!(world.next_record()["reason"], "NamespaceForbidden", "{namespace}");
        }
    }

    #[test]
    fn a_pool_that_does_not_parse_is_not_taken_for_a_missing_one() {
        let mut world = World::job();
        world.snapshot.pool = Some(Err("bad keepFinished".into()));
        assert_eq!(world.next_record()["reason"], "InvalidPool");
    }
}
