//! A namespace's ResourceQuota in the manager, and what jobs count for against it.

use serde::Deserialize;

use crate::capacity::Resources;
use crate::util::{Object, json};

/// Only its bounds on pods' requests and limits.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub(crate) name: String,
    /// All must hold of a pod that counts.
    scopes: Vec<Scope>,
    pub(crate) bounds: Vec<Bound>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bound {
    /// As the quota spells it, such as `requests.cpu`.
    pub key: String,
    pub measure: Measure,
    pub resource: String,
    pub hard: i64,
    /// By the manager's own pods.
    pub used: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Measure {
    Requests,
    Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scope {
    scope_name: String,
    operator: String,
    values: Vec<String>,
}

/// What decides which bounds an amount counts against.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct PodClass {
    pub measure: Measure,
    /// The pods are origins, so the manager has counted them itself.
    pub is_in_manager: bool,
    pub priority_class: Option<Box<str>>,
    pub has_deadline: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct QuotaUsage(pub Vec<(PodClass, Resources)>);

impl Quota {
    /// `None` if it bounds neither requests nor limits.
    pub fn parse(object: &Object) -> Option<Self> {
        let (spec, used) = (&object.data["spec"], &object.data["status"]["used"]);
        let bounds = spec["hard"].as_object()?.iter().filter_map(|(key, hard)| {
            let (measure, resource) = measured(key)?;
            let (hard, used) =
                (Resources::amount(resource, hard)?, Resources::amount(resource, &used[key]));
            Some(Bound {
                key: key.clone(),
                measure,
                resource: resource.into(),
                hard,
                used: used.unwrap_or(0),
            })
        });
        let mut scopes: Vec<Scope> = json::parse(&spec["scopeSelector"]["matchExpressions"]);
        let plain =
            |scope_name| Scope { scope_name, operator: "Exists".into(), values: Vec::new() };
        scopes.extend(json::parse::<Vec<String>>(&spec["scopes"]).into_iter().map(plain));
        let quota = Self { name: json::name(object).into(), scopes, bounds: bounds.collect() };
        (!quota.bounds.is_empty()).then_some(quota)
    }

    /// What counts against one of its bounds, of the pods that are in the manager or of the others.
    pub(crate) fn counted(&self, bound: &Bound, usage: &QuotaUsage, is_in_manager: bool) -> i64 {
        let counts = |class: &PodClass| {
            (class.measure, class.is_in_manager) == (bound.measure, is_in_manager)
                && self.scopes.iter().all(|scope| scope.holds(class))
        };
        let parts = usage.0.iter().filter(|(class, _)| counts(class));
        parts.fold(0, |sum, (_, amounts)| sum.saturating_add(amounts.get(&bound.resource)))
    }
}

fn measured(key: &str) -> Option<(Measure, &str)> {
    match key.split_once('.') {
        Some(("requests", resource)) if resource != "storage" => {
            Some((Measure::Requests, resource))
        }
        Some(("limits", resource)) => Some((Measure::Limits, resource)),
        _ => (matches!(key, "cpu" | "memory" | "ephemeral-storage")
            || key.starts_with("hugepages-"))
        .then_some((Measure::Requests, key)),
    }
}

impl Scope {
    fn holds(&self, class: &PodClass) -> bool {
        let is_listed =
            || self.values.iter().any(|it| Some(&**it) == class.priority_class.as_deref());
        match (&*self.scope_name, &*self.operator) {
            ("Terminating", _) => class.has_deadline,
            ("NotTerminating", _) => !class.has_deadline,
            ("NotBestEffort", _) => true,
            ("PriorityClass", "In") => is_listed(),
            ("PriorityClass", "NotIn") => !is_listed(),
            ("PriorityClass", operator) => class.priority_class.is_some() == (operator == "Exists"),
            _ => false,
        }
    }
}

impl QuotaUsage {
    pub(crate) fn of(&mut self, class: &PodClass) -> &mut Resources {
        let at = self.0.iter().position(|(own, _)| own == class).unwrap_or_else(|| {
            // Each job has one, with a class for its requests and perhaps one for its limits.
            self.0.reserve_exact(1);
            self.0.push((class.clone(), Resources::default()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }

    pub(crate) fn add(&mut self, other: &Self, times: i64) {
        other.0.iter().for_each(|(class, amounts)| self.of(class).add(amounts, times));
        self.0.retain(|(_, amounts)| *amounts != Resources::default());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::parse;

    #[test]
    fn only_the_pods_in_its_scopes_count() {
        let class = PodClass {
            measure: Measure::Requests,
            is_in_manager: false,
            priority_class: Some("high".into()),
            has_deadline: false,
        };
        let usage = QuotaUsage(vec![(
            class,
            Resources::limits_of(&json!({ "resources": { "limits": { "cpu": 2 } } })),
        )]);
        let of_class = |operator| json!({ "matchExpressions": [{ "scopeName": "PriorityClass", "operator": operator, "values": ["high"] }] });
        for (spec, counted) in [
            (json!({ "hard": { "cpu": 0 } }), Some(2000)),
            (json!({ "hard": { "limits.cpu": 1 } }), Some(0)),
            (json!({ "hard": { "pods": 1, "requests.storage": 1 } }), None),
            (json!({ "hard": { "requests.cpu": 1 }, "scopes": ["Terminating"] }), Some(0)),
            (json!({ "hard": { "requests.cpu": 1 }, "scopeSelector": of_class("In") }), Some(2000)),
            (json!({ "hard": { "requests.cpu": 1 }, "scopeSelector": of_class("NotIn") }), Some(0)),
        ] {
            let quota = Quota::parse(&parse(json!({ "metadata": {}, "spec": spec })));
            assert_eq!(quota.map(|it| it.counted(&it.bounds[0], &usage, false)), counted, "{spec}");
        }
    }
}
