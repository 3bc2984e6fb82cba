//! Amounts of resources, such as what a pod takes of a node.

use std::{collections::BTreeMap, sync::Arc};

use compact_str::CompactString;
use serde_json::Value;

use crate::util::{json, quantity};

/// Amounts by resource, as the scheduler has them: millicores for CPU, whole units otherwise.
/// A running job's are held in several places, which share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Resources(pub(super) Arc<[(CompactString, i64)]>);

/// 32 PiB.
const LARGEST: i64 = 1 << 55;

type Exact<'a> = BTreeMap<&'a str, i128>;

impl Resources {
    pub(super) fn from_list(list: &Value) -> Self {
        Self::rounded(exact(list))
    }

    /// For a pod, or for a template, to which an API server has yet to apply its defaults.
    pub(super) fn requested_by(spec: &Value) -> Self {
        let mut running = of_containers(spec, requests);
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

    /// A pod's limits, as a ResourceQuota counts them.
    pub(crate) fn limits_of(spec: &Value) -> Self {
        let mut limits = of_containers(spec, |resources| exact(&resources["limits"]));
        limits.extend(exact(&spec["resources"]["limits"]));
        Self::rounded(limits)
    }

    /// A quantity of the resource `name`, in its unit here.
    pub(crate) fn amount(name: &str, quantity: &Value) -> Option<i64> {
        Some(in_units(name, quantity::thousandths(quantity)?))
    }

    pub(crate) fn get(&self, name: &str) -> i64 {
        self.iter().find(|(own, _)| *own == name).map_or(0, |(_, amount)| amount)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, i64)> + Clone {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    pub(crate) fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, _)| is_wanted(name)).cloned().collect())
    }

    /// Negative `times` take it away.
    pub(crate) fn add(&mut self, other: &Self, times: i64) {
        // No one amount is so large that a sum of them could not be taken apart again.
        self.combine(other, |own, one| {
            own.saturating_add(one.saturating_mul(times).clamp(-LARGEST, LARGEST))
        });
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    fn combine(&mut self, other: &Self, merge: impl Fn(i64, i64) -> i64) {
        let mut all = self.0.to_vec();
        for (name, amount) in &*other.0 {
            match all.binary_search_by(|(own, _)| own.cmp(name)) {
                Ok(at) => all[at].1 = merge(all[at].1, *amount),
                Err(at) => all.insert(at, (name.clone(), merge(0, *amount))),
            }
        }
        all.retain(|(_, amount)| *amount > 0);
        self.0 = if all == *other.0 { other.0.clone() } else { all.into() };
    }

    /// The names of devices, and of other resources that Kubernetes itself does not define.
    pub(super) fn extended(&self) -> impl Iterator<Item = &str> {
        let names = self.0.iter().map(|(name, _)| &**name);
        names.filter(|name| name.contains('/') && !name.contains("kubernetes.io/"))
    }

    /// With what a RuntimeClass adds to each pod.
    pub(super) fn with_overhead(&self, overhead: &Self) -> Self {
        let mut sum = self.clone();
        sum.add(overhead, 1);
        sum
    }

    fn rounded(exact: Exact) -> Self {
        let amounts = exact.into_iter().filter(|(_, amount)| *amount > 0);
        Self(amounts.map(|(name, amount)| (name.into(), in_units(name, amount))).collect())
    }
}

fn in_units(name: &str, thousandths: i128) -> i64 {
    let amount = if name == "cpu" { thousandths } else { quantity::divide_up(thousandths, 1000) };
    amount.try_into().unwrap_or(i64::MAX)
}

/// The most that a pod's containers have at one time.
fn of_containers<'a>(spec: &'a Value, read: fn(&'a Value) -> Exact<'a>) -> Exact<'a> {
    let (mut running, mut peak) = (Exact::new(), Exact::new());
    for init in json::items(&spec["initContainers"]) {
        // Each init container runs beside the sidecars that started before it.
        let mut meanwhile = read(&init["resources"]);
        meanwhile.iter_mut().for_each(|(name, own)| *own += running.get(name).unwrap_or(&0));
        if init["restartPolicy"] == "Always" {
            running.extend(meanwhile.clone());
        }
        raise(&mut peak, meanwhile);
    }
    for container in json::items(&spec["containers"]) {
        add(&mut running, read(&container["resources"]));
    }
    raise(&mut running, peak);
    running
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
