//! What one pod asks of a node.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{node::HOSTNAME, node::Node, node::Taint, resources::Resources};
use crate::util::{Labels, Object, json};

/// Ordered by size first, so that the largest pods can be packed first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PodShape {
    pub requests: Resources,
    has_overhead: bool,
    node_name: Option<String>,
    selector: Labels,
    /// Required node affinity: any one term must match.
    terms: Option<Vec<Term>>,
    tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

/// What a worker's overrides or a RuntimeClass add to a pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Scheduling {
    node_selector: Labels,
    tolerations: Vec<Toleration>,
}

/// Why a pod may not be on a node, in the order in which the scheduler looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum Mismatch {
    Unschedulable,
    NotReady,
    Taint,
    Affinity,
}

impl PodShape {
    pub(crate) fn of(spec: &Value) -> Self {
        let affinity =
            &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        Self {
            requests: Resources::requested_by(spec),
            has_overhead: spec["overhead"].is_object(),
            node_name: spec["nodeName"].as_str().filter(|name| !name.is_empty()).map(Into::into),
            selector: json::parse(&spec["nodeSelector"]),
            terms: json::parse(&affinity["nodeSelectorTerms"]),
            tolerations: json::parse(&spec["tolerations"]),
        }
    }

    /// A Pod's binding, here or on a worker, is not something that it has asked for.
    pub(crate) fn unbind(&mut self) {
        self.node_name = None;
    }

    pub(crate) fn add_scheduling(&mut self, mut more: Scheduling) {
        more.tolerations.retain(|toleration| !self.tolerations.contains(toleration));
        self.selector.extend(more.node_selector);
        self.tolerations.extend(more.tolerations);
    }

    pub(crate) fn add_runtime_class(&mut self, class: &Object) {
        self.add_scheduling(json::parse(&class.data["scheduling"]));
        if !std::mem::replace(&mut self.has_overhead, true) {
            let overhead = Resources::from_list(&class.data["overhead"]["podFixed"]);
            self.requests = self.requests.with_overhead(&overhead);
        }
    }

    /// As the admission plugin ExtendedResourceToleration does.
    pub(crate) fn tolerate_devices(&mut self) {
        let [operator, value, effect] = ["Exists", "", "NoSchedule"].map(String::from);
        let any = Toleration { key: String::new(), operator, value, effect };
        let devices = self.requests.extended();
        self.tolerations.extend(devices.map(|name| Toleration { key: name.into(), ..any.clone() }));
    }

    /// If not, nodes with the same traits get the same answer from [`Self::mismatch`].
    pub(super) fn names_nodes(&self) -> bool {
        let names = |term: &Term| {
            !term.match_fields.is_empty()
                || term.match_expressions.iter().any(|r| r.key == HOSTNAME)
        };
        self.node_name.is_some()
            || self.selector.contains_key(HOSTNAME)
            || self.terms.iter().flatten().any(names)
    }

    pub(super) fn mismatch(&self, node: &Node) -> Option<Mismatch> {
        let traits = &node.traits;
        let (key, effect) = ("node.kubernetes.io/unschedulable", "NoSchedule");
        let cordon = || Taint { key: key.into(), value: String::new(), effect: effect.into() };
        let repels = |taint: &Taint| taint.effect != "PreferNoSchedule" && !self.tolerates(taint);
        if traits.is_unschedulable && repels(&cordon()) {
            Some(Mismatch::Unschedulable)
        } else if !traits.is_ready {
            Some(Mismatch::NotReady)
        } else if traits.taints.iter().any(repels) {
            Some(Mismatch::Taint)
        } else {
            (!self.selects(node)).then_some(Mismatch::Affinity)
        }
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && (toleration.operator == "Exists" || toleration.value == taint.value)
        })
    }

    fn selects(&self, node: &Node) -> bool {
        let matches = |term: &Term| {
            *term != Term::default()
                && term.match_expressions.iter().all(|it| it.admits(node.label(&it.key)))
                && term.match_fields.iter().all(|wanted| wanted.admits(Some(&node.name)))
        };
        self.node_name.as_ref().is_none_or(|name| *name == node.name)
            && self.selector.iter().all(|(key, value)| node.label(key) == Some(value))
            && self.terms.as_ref().is_none_or(|terms| terms.iter().any(matches))
    }
}

impl Requirement {
    fn admits(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|listed| Some(listed.as_str()) == value);
        let numbers = || value?.parse::<i64>().ok().zip(self.values.first()?.parse::<i64>().ok());
        match self.operator.as_str() {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }
}
