//! Settings that can have no effect, each with its cure.

use std::collections::HashSet;

use anyhow::Result;
use jobferry_api::{
    ClusterPool, FailoverMode, JobKind, WorkerCluster, keys,
    view::{Finding, Grade},
};
use jobferry_core::{Object, Quota, selects};
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota};
use kube::{
    Api, ResourceExt,
    api::ListParams,
    core::{ApiResource, GroupVersionKind},
};

use crate::cluster::Cluster;

/// That one warning names.
const MOST_QUOTAS: usize = 10;
const OPT_IN_POLICY: &str = "jobferry-namespace-opt-in";

#[derive(Default)]
struct Settings {
    pools: Vec<ClusterPool>,
    workers: Vec<WorkerCluster>,
    kinds: Vec<JobKind>,
    namespaces: Vec<Namespace>,
    /// Those that bound requests or limits.
    quotas: Vec<Object>,
    has_opt_in_policy: bool,
}

pub(super) async fn check(manager: &Cluster) -> Result<Vec<Finding>> {
    let all = ListParams::default();
    let quotas =
        Api::<Object>::all_with(manager.client.clone(), &ApiResource::erase::<ResourceQuota>(&()));
    let mut quotas = quotas.list(&all).await?.items;
    quotas.retain(|quota| Quota::parse(quota).is_some());
    let settings = Settings {
        quotas,
        pools: manager.all().list(&all).await?.items,
        workers: manager.all().list(&all).await?.items,
        kinds: manager.all().list(&all).await?.items,
        namespaces: manager.all().list(&all).await?.items,
        has_opt_in_policy: has_opt_in_policy(manager).await,
    };
    Ok(settings.dead())
}

async fn has_opt_in_policy(manager: &Cluster) -> bool {
    for version in ["v1", "v1beta1", "v1alpha1"] {
        let kind = GroupVersionKind::gvk(
            "admissionregistration.k8s.io",
            version,
            "MutatingAdmissionPolicyBinding",
        );
        let bindings: Api<Object> =
            Api::all_with(manager.client.clone(), &ApiResource::from_gvk(&kind));
        if bindings.get_metadata(OPT_IN_POLICY).await.is_ok() {
            return true;
        }
    }
    false
}

impl Settings {
    fn dead(&self) -> Vec<Finding> {
        let of_manager =
            (self.namespaces.iter().filter_map(|namespace| self.of_namespace(namespace)))
                .chain(self.pools.iter().flat_map(|pool| self.of_pool(pool)))
                .chain(self.pools.iter().filter_map(|pool| self.escaped_quotas(pool)))
                .chain(self.kinds.iter().filter_map(of_kind))
                .map(|message| (None, message));
        let of_workers = self.workers.iter().flat_map(|worker| {
            self.of_worker(worker).map(|message| (worker.metadata.name.as_deref(), message.into()))
        });
        let finding = |(worker, message)| Finding::new(worker, "settings", Grade::Warning, message);
        of_manager.chain(of_workers).map(finding).collect()
    }

    fn of_namespace(&self, namespace: &Namespace) -> Option<String> {
        let (name, wanted) = (namespace.name_any(), namespace.labels().get(keys::POOL)?);
        let fault = match self.pools.iter().find(|pool| pool.name_any() == *wanted) {
            _ if !self.has_opt_in_policy => {
                "has no effect, and its Jobs run in the manager. Enable MutatingAdmissionPolicy on \
                 the API server and upgrade the chart, or give each Job spec.managedBy"
            }
            None => "names no ClusterPool. Create the pool, or correct the label",
            Some(pool) if !selects(&pool.spec.namespace_selector, namespace.labels()) => {
                "names a pool that is closed to it. Widen the pool's namespaceSelector"
            }
            Some(_) => return None,
        };
        Some(format!("The label {}={wanted} of the namespace {name} {fault}.", keys::POOL))
    }

    fn of_pool(&self, pool: &ClusterPool) -> impl Iterator<Item = String> {
        let (spec, name) = (&pool.spec, pool.name_any());
        let members: Vec<_> = self
            .workers
            .iter()
            .filter(|worker| selects(&spec.cluster_selector, worker.labels()))
            .collect();
        let is_fenced = spec.failover.mode == FailoverMode::Fenced;
        let faults = [
            (
                members.is_empty() && !self.workers.is_empty(),
                "selects no worker. Correct its clusterSelector, or label a worker",
            ),
            (
                !self.namespaces.iter().any(|one| selects(&spec.namespace_selector, one.labels())),
                "is open to no namespace. Correct its namespaceSelector, or label a namespace",
            ),
            (
                spec.failover.mode != FailoverMode::Never && members.len() == 1,
                "has one worker, so no job can fail over. Add a worker, or set failover.mode to Never",
            ),
            (
                is_fenced && !members.is_empty() && members.iter().all(|w| w.spec.kueue.is_some()),
                "is Fenced, which acts as Never where Kueue runs the copy, as on all its workers. \
                 Choose another failover.mode",
            ),
            (
                !is_fenced && spec.failover.extend_leases_until.is_some(),
                "has failover.extendLeasesUntil, and only mode Fenced has leases. Remove it",
            ),
        ];
        holding(faults).map(move |fault| format!("The ClusterPool {name} {fault}."))
    }

    fn escaped_quotas(&self, pool: &ClusterPool) -> Option<String> {
        let open = self.namespaces.iter().filter(|it| {
            pool.spec.sharing.is_none()
                && !it.name_any().starts_with("kube-")
                && selects(&pool.spec.namespace_selector, it.labels())
        });
        let open: HashSet<_> = open.map(ResourceExt::name_any).collect();
        let addresses = self.quotas.iter().filter_map(|it| {
            Some(format!("{}/{}", it.namespace().filter(|it| open.contains(it))?, it.name_any()))
        });
        let mut escaped = Vec::from_iter(addresses);
        let more = escaped.len().saturating_sub(MOST_QUOTAS);
        escaped.truncate(MOST_QUOTAS);
        escaped.extend((more > 0).then(|| format!("and {more} more")));
        (!escaped.is_empty()).then(|| format!(
            "Jobs in the ClusterPool {} escape each ResourceQuota in the manager: {}. Set its spec.sharing, if only to {{}}.",
            pool.name_any(), escaped.join(", ")))
    }

    fn of_worker(&self, worker: &WorkerCluster) -> impl Iterator<Item = &'static str> {
        let is_in_a_pool =
            self.pools.iter().any(|pool| selects(&pool.spec.cluster_selector, worker.labels()));
        holding([
            (
                !is_in_a_pool && !self.pools.is_empty(),
                "It is in no pool, so it gets no job. Label it, or widen a pool's clusterSelector.",
            ),
            (
                !worker.spec.capacity_check && !worker.spec.node_shapes.is_empty(),
                "Its nodeShapes have no effect with capacityCheck: false. Remove one or the other.",
            ),
        ])
    }
}

fn of_kind(kind: &JobKind) -> Option<String> {
    let ready = kind.status.as_ref()?.conditions.iter().find(|ready| ready.status == "False")?;
    Some(format!("The JobKind {} is not used. {}", kind.name_any(), ready.message))
}

fn holding<const N: usize>(
    faults: [(bool, &'static str); N],
) -> impl Iterator<Item = &'static str> {
    faults.into_iter().filter_map(|(holds, fault)| holds.then_some(fault))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn one<T: serde::de::DeserializeOwned>(labels: Value, spec: Value) -> Vec<T> {
        let object = json!({ "metadata": { "name": "x", "labels": labels }, "spec": spec });
        vec![serde_json::from_value(object).unwrap()]
    }

    #[test]
    fn each_dead_setting_is_named() {
        let nobody = json!({ "matchLabels": { "no": "body" } });
        let plain = || json!({});
        for (pool, mut worker, label, has_opt_in_policy, expected) in [
            (plain(), plain(), "x", true, &[][..]),
            (plain(), plain(), "x", false, &["run in the manager"]),
            (plain(), plain(), "y", true, &["names no ClusterPool"]),
            (
                json!({ "namespaceSelector": nobody }),
                plain(),
                "x",
                true,
                &["closed to it", "no namespace"],
            ),
            (
                json!({ "clusterSelector": nobody }),
                plain(),
                "x",
                true,
                &["no worker", "in no pool"],
            ),
            (
                json!({ "failover": { "extendLeasesUntil": "2027-01-01T00:00:00Z" } }),
                plain(),
                "x",
                true,
                &["extendLeasesUntil"],
            ),
            (
                json!({ "failover": { "mode": "Fenced" } }),
                json!({ "kueue": { "queueName": "q" } }),
                "x",
                true,
                &["one worker", "acts as Never"],
            ),
        ] {
            worker["kubeconfigSecret"] = json!({ "name": "x" });
            let settings = Settings {
                pools: one(plain(), pool),
                workers: one(plain(), worker),
                namespaces: one(json!({ keys::POOL: label }), plain()),
                has_opt_in_policy,
                ..Settings::default()
            };
            let found: Vec<_> =
                settings.dead().into_iter().map(|finding| finding.message).collect();
            assert_eq!(found.len(), expected.len(), "{found:?}");
            assert!(
                found.iter().zip(expected).all(|(found, words)| found.contains(words)),
                "{found:?}"
            );
        }
    }
}
