//! Whether an origin may use its pool, and which of the pool's workers.

use jobferry_api::{ClusterPool, Reason, keys, roles::SYSTEM_NAMESPACE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::{Installation, Labels, Origin, Snapshot, Worker, json, report::Report, selector};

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
    let pool = pool(snapshot, origin, namespace_labels)?;
    let wanted = json::annotation(&origin.object, keys::CLUSTER_SELECTOR).unwrap_or_default();
    let wanted_workers = selector::parse(wanted).map_err(|cause| {
        let message = format!("Correct the annotation {}: {cause}.", keys::CLUSTER_SELECTOR);
        Report::new(Reason::InvalidSelector, message)
    })?;
    Ok(Grant { pool, pool_workers: compile(origin, &pool.spec.cluster_selector)?, wanted_workers })
}

/// The workers of the origin's pool; all of them if there is no such pool.
pub(crate) fn members<'a>(snapshot: &'a Snapshot, origin: &Origin) -> Vec<&'a Worker> {
    let pool = snapshot.pool_spec();
    let selector =
        pool.and_then(|pool| compile(origin, &pool.cluster_selector).ok()).unwrap_or_default();
    snapshot.workers.iter().filter(|worker| selector.matches(&worker.labels)).collect()
}

/// Why the origin may ask no more of `worker`, on which it has a copy.
pub(crate) fn lost_to(snapshot: &Snapshot, origin: &Origin, worker: &Worker) -> Option<Report> {
    let name = &worker.name;
    let why = match pool(snapshot, origin, snapshot.namespace_labels.as_ref()?) {
        Err(refusal) => return Some(refusal),
        Ok(_) if !worker.serves_namespace(origin.namespace()) => {
            format!("{name} is no longer open to the namespace {}.", origin.namespace())
        }
        Ok(_) if pool_for(snapshot, origin, worker).is_some() => return None,
        Ok(_) => format!("The ClusterPool {} does not have {name}.", origin.pool()),
    };
    Some(Report::new(Reason::NamespaceForbidden, why))
}

/// The origin's pool, if that offers `worker` to its namespace.
pub(crate) fn pool_for<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    worker: &Worker,
) -> Option<&'a ClusterPool> {
    let pool = pool(snapshot, origin, snapshot.namespace_labels.as_ref()?).ok();
    let pool = pool.filter(|_| worker.serves_namespace(origin.namespace()))?;
    compile(origin, &pool.spec.cluster_selector).ok()?.matches(&worker.labels).then_some(pool)
}

/// Whether the pool includes the worker, and offers it to the `tenant`: a namespace and its labels.
pub fn offers(
    installation: &Installation,
    pool: &ClusterPool,
    worker: &Worker,
    tenant: Option<(&str, &Labels)>,
) -> bool {
    let selects = |selector: &LabelSelector, labels| {
        Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
    };
    selects(&pool.spec.cluster_selector, &worker.labels)
        && tenant.is_none_or(|(namespace, labels)| {
            !is_reserved(installation, namespace)
                && worker.serves_namespace(namespace)
                && selects(&pool.spec.namespace_selector, labels)
        })
}

fn is_reserved(installation: &Installation, namespace: &str) -> bool {
    namespace.starts_with("kube-")
        || [SYSTEM_NAMESPACE, &installation.namespace].contains(&namespace)
}

/// The origin's pool, if its namespace may use it.
fn pool<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    namespace_labels: &Labels,
) -> Result<&'a ClusterPool, Report> {
    let (namespace, name) = (origin.namespace(), origin.pool());
    if is_reserved(&snapshot.installation, namespace) {
        let message = format!(
            "The namespace {namespace} is reserved, and no pool serves it. \
             Create the job in another namespace."
        );
        return Err(Report::new(Reason::NamespaceForbidden, message));
    }

    let Some(pool) = &snapshot.pool else {
        let message = format!(
            "There is no ClusterPool {name:?}. Create it, or name another in the label {}.",
            keys::POOL
        );
        return Err(Report::new(Reason::PoolNotFound, message));
    };
    let pool = pool.as_ref().map_err(|cause| invalid_pool(origin, cause))?;
    if !compile(origin, &pool.spec.namespace_selector)?.matches(namespace_labels) {
        let message = format!(
            "The namespaceSelector of the ClusterPool {name} leaves out the namespace {namespace}. \
             Use another pool, or ask an administrator to label the namespace."
        );
        return Err(Report::new(Reason::NamespaceForbidden, message));
    }
    Ok(pool)
}

fn compile(origin: &Origin, selector: &LabelSelector) -> Result<Selector, Report> {
    selector.clone().try_into().map_err(|cause| invalid_pool(origin, cause))
}

fn invalid_pool(origin: &Origin, cause: impl std::fmt::Display) -> Report {
    Report::new(
        Reason::InvalidPool,
        format!("The ClusterPool {} is not valid: {cause}. Correct it.", origin.pool()),
    )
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
