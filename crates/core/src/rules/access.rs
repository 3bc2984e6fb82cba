//! Whether an origin may use its pool, and which of the pool's workers.

use jobferry_api::{ClusterPool, ClusterPoolSpec, keys, roles::SYSTEM_NAMESPACE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::model::{Cause, Installation, Manager, Origin, Worker};
use crate::util::{Labels, selector};

pub(crate) struct Grant<'a> {
    pub pool: &'a ClusterPoolSpec,
    pub pool_workers: Selector,
    pub wanted_workers: Selector,
}

pub(crate) fn check<'a>(manager: &Manager<'a>, origin: &Origin) -> Result<Grant<'a>, Cause> {
    let pool = pool(manager, origin)?;
    let wanted = selector::parse(origin.annotation(keys::CLUSTER_SELECTOR).unwrap_or_default());
    let wanted_workers = wanted.map_err(|e| Cause::InvalidSelector { error: e.to_string() })?;
    Ok(Grant { pool, pool_workers: compile(origin, &pool.cluster_selector)?, wanted_workers })
}

/// Why the origin may ask no more of `worker`, on which it has a copy.
pub(crate) fn lost_to(manager: &Manager, origin: &Origin, worker: &Worker) -> Option<Cause> {
    manager.namespace_labels.and_then(|_| pool_with(manager, origin, worker).err())
}

/// The origin's pool, if that offers `worker` to its namespace.
pub(crate) fn pool_with<'a>(
    manager: &Manager<'a>,
    origin: &Origin,
    worker: &Worker,
) -> Result<&'a ClusterPoolSpec, Cause> {
    let (pool, name) = (pool(manager, origin)?, worker.name.clone());
    if !worker.serves_namespace(origin.namespace()) {
        return Err(Cause::NamespaceClosed { worker: name, namespace: origin.namespace().into() });
    }
    let left_out = || Cause::WorkerNotInPool { pool: origin.pool().into(), worker: name };
    selector::selects(&pool.cluster_selector, &worker.labels).then_some(pool).ok_or_else(left_out)
}

/// Whether the pool includes the worker, and offers it to the `tenant`: a namespace and its labels.
pub fn offers(
    installation: &Installation,
    pool: &ClusterPool,
    worker: &Worker,
    tenant: Option<(&str, &Labels)>,
) -> bool {
    selector::selects(&pool.spec.cluster_selector, &worker.labels)
        && tenant.is_none_or(|(namespace, labels)| {
            !is_reserved(installation, namespace)
                && worker.serves_namespace(namespace)
                && selector::selects(&pool.spec.namespace_selector, labels)
        })
}

fn is_reserved(installation: &Installation, namespace: &str) -> bool {
    namespace.starts_with("kube-")
        || [SYSTEM_NAMESPACE, &installation.namespace].contains(&namespace)
}

/// The origin's pool, if its namespace may use it.
fn pool<'a>(manager: &Manager<'a>, origin: &Origin) -> Result<&'a ClusterPoolSpec, Cause> {
    let (namespace, name) = (origin.namespace(), origin.pool());
    if is_reserved(manager.installation, namespace) {
        return Err(Cause::NamespaceReserved { namespace: namespace.into() });
    }
    let pool = manager.pool.ok_or_else(|| Cause::PoolNotFound { pool: name.into() })?;
    let pool = &pool.as_ref().map_err(|error| invalid_pool(origin, error))?.spec;
    let selector = compile(origin, &pool.namespace_selector)?;
    match manager.namespace_labels.is_some_and(|labels| selector.matches(labels)) {
        true => Ok(pool),
        false => Err(Cause::NamespaceNotInPool { pool: name.into(), namespace: namespace.into() }),
    }
}

fn compile(origin: &Origin, selector: &LabelSelector) -> Result<Selector, Cause> {
    selector.clone().try_into().map_err(|error| invalid_pool(origin, error))
}

fn invalid_pool(origin: &Origin, error: impl ToString) -> Cause {
    Cause::InvalidPool { pool: origin.pool().into(), error: error.to_string() }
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
