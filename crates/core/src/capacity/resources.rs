//! What a pod takes of a node.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::util::{json, quantity};

/// Amounts by resource, as the scheduler has them: millicores for CPU, whole units otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Resources(pub Box<[(Box<str>, i64)]>);

type Exact<'a> = BTreeMap<&'a str, i128>;

impl Resources {
    pub(super) fn from_list(list: &Value) -> Self {
        Self::rounded(exact(list))
    }

    /// For a pod, or for a template, to which an API server has yet to apply its defaults.
    pub(super) fn requested_by(spec: &Value) -> Self {
        let (mut running, mut peak) = (Exact::new(), Exact::new());
        for init in json::items(&spec["initContainers"]) {
            // Each init container runs beside the sidecars that started before it.
            let mut meanwhile = requests(&init["resources"]);
            meanwhile.iter_mut().for_each(|(name, own)| *own += running.get(name).unwrap_or(&0));
            if init["restartPolicy"] == "Always" {
                running.extend(meanwhile.clone());
            }
            raise(&mut peak, meanwhile);
        }
        for container in json::items(&spec["containers"]) {
            add(&mut running, requests(&container["resources"]));
        }
        raise(&mut running, peak);

        // A pod-level limit stands in for a request only where no container makes one.
        for (name, limit) in exact(&spec["resources"]["limits"]) {
            let amount = running.entry(name).or_insert(limit);
            if name.starts_with("hugepages-") {
                *amount = limit;
            }
        }
        running.extend(exact(&spec["resources"]["requests"]));
        add(&mut running, exact(&spec["overhead"]));
        running.insert("pods", 1000);
        Self::rounded(running)
    }

    /// The names of devices, and of other resources that Kubernetes itself does not define.
    pub(super) fn extended(&self) -> impl Iterator<Item = &str> {
        let names = self.0.iter().map(|(name, _)| &**name);
        names.filter(|name| name.contains('/') && !name.contains("kubernetes.io/"))
    }

    /// With what a RuntimeClass adds to each pod.
    pub(super) fn with_overhead(&self, overhead: &Self) -> Self {
        let mut sum = BTreeMap::<_, i64>::new();
        for (name, amount) in self.0.iter().chain(&overhead.0) {
            let total = sum.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        Self(sum.into_iter().collect())
    }

    fn rounded(exact: Exact) -> Self {
        let amounts = exact.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| {
            let amount = if name == "cpu" { amount } else { quantity::divide_up(amount, 1000) };
            (name.into(), amount.try_into().unwrap_or(i64::MAX))
        });
        Self(amounts.collect())
    }
}

fn exact(list: &Value) -> Exact<'_> {
    let entries = list.as_object().into_iter().flatten();
    entries.filter_map(|(name, it)| Some((name.as_str(), quantity::thousandths(it)?))).collect()
}

fn requests(resources: &Value) -> Exact<'_> {
    exact(&resources["limits"]).into_iter().chain(exact(&resources["requests"])).collect()
}

fn add<'a>(sum: &mut Exact<'a>, more: Exact<'a>) {
    more.into_iter().for_each(|(name, amount)| *sum.entry(name).or_default() += amount);
}

fn raise<'a>(floor: &mut Exact<'a>, other: Exact<'a>) {
    for (name, amount) in other {
        floor.entry(name).and_modify(|known| *known = amount.max(*known)).or_insert(amount);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pods_cpu_is_counted_as_the_scheduler_counts_it() {
        let asking = |cpu: &str| json!({ "resources": { "requests": { "cpu": cpu } } });
        let sidecar =
            |cpu| crate::testing::merged(asking(cpu), json!({ "restartPolicy": "Always" }));
        let limit = json!({ "limits": { "cpu": 4 } });
        for (spec, millicores) in [
            (json!({ "containers": [asking("100m"), asking("0.2")] }), 300),
            (json!({ "containers": [{ "resources": limit }] }), 4000),
            (
                json!({ "containers": [{ "resources": { "limits": { "cpu": 4 }, "requests": { "cpu": 0 } } }] }),
                0,
            ),
            (
                json!({ "initContainers": [asking("3"), asking("2")], "containers": [asking("1")] }),
                3000,
            ),
            (
                json!({ "initContainers": [sidecar("1"), asking("3")], "containers": [asking("1")] }),
                4000,
            ),
            (
                json!({ "initContainers": [asking("3"), sidecar("1")], "containers": [asking("1")] }),
                3000,
            ),
            (
                json!({ "initContainers": [sidecar("2")], "containers": [asking("1")], "overhead": { "cpu": "250m" } }),
                3250,
            ),
            (
                json!({ "resources": { "requests": { "cpu": 2 } }, "containers": [asking("1")] }),
                2000,
            ),
            (json!({ "resources": limit, "containers": [asking("1")] }), 1000),
            (json!({ "resources": limit, "containers": [{}] }), 4000),
        ] {
            let expected = json!({ "cpu": format!("{millicores}m"), "pods": 1 });
            assert_eq!(Resources::requested_by(&spec), Resources::from_list(&expected), "{spec}");
        }
    }
}
