//! What is kept of a worker's nodes, and of the pods on them.

use jobferry_api::{NodeShape, keys};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;

use super::{demand::PodBatch, resources::Resources};
use crate::util::{Labels, Object, json};

pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) name: String,
    /// Tells a node from an equal one that has replaced it.
    uid: Option<String>,
    /// Kept apart from the other labels, so that most nodes have their traits in common.
    pub(super) hostname: Option<String>,
    pub(super) traits: Traits,
    pub(super) allocatable: Resources,
}

/// What decides whether a pod may be on a node, however full the node is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Traits {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub is_ready: bool,
    pub is_unschedulable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub(super) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Node {
    pub fn trim(node: &Object) -> Self {
        let (spec, status) = (&node.data["spec"], &node.data["status"]);
        let mut labels = node.labels().clone();
        Self {
            name: node.name_any(),
            uid: node.uid(),
            hostname: labels.remove(HOSTNAME),
            traits: Traits {
                labels,
                taints: json::parse(&spec["taints"]),
                is_ready: json::condition(status, "Ready").is_some(),
                is_unschedulable: spec["unschedulable"] == true,
            },
            allocatable: Resources::from_list(&status["allocatable"]),
        }
    }

    /// A node that an autoscaler could add.
    pub(super) fn addable(shape: &NodeShape) -> Self {
        let mut allocatable = json!({ "pods": 110 });
        json_patch::merge(&mut allocatable, &json!(shape.allocatable));
        let (labels, taints) = (shape.labels.clone(), json::parse(&json!(shape.taints)));
        let traits = Traits { labels, taints, is_ready: true, is_unschedulable: false };
        let allocatable = Resources::from_list(&allocatable);
        Self { name: String::new(), uid: None, hostname: None, traits, allocatable }
    }

    pub(super) fn with_allocatable(&self, allocatable: Resources) -> Self {
        Self { allocatable, ..self.clone() }
    }

    pub(super) fn is_of(&self, shape: &NodeShape) -> bool {
        shape.labels.iter().all(|(key, value)| self.label(key) == Some(value))
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        let value =
            if key == HOSTNAME { self.hostname.as_ref() } else { self.traits.labels.get(key) };
        value.map(String::as_str)
    }
}

/// A pod that takes room on a node. It need not be one of ours.
#[derive(Clone, Debug, PartialEq)]
pub struct Occupant {
    pub(super) node: Box<str>,
    pub(super) requests: Resources,
    pub(super) lifetime: Lifetime,
    /// For a copy's pod: its origin's UID and its pod set.
    pub(super) reservation: Option<Box<(String, String)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lifetime {
    /// A DaemonSet's or a static pod, which is there as long as its node.
    Permanent,
    /// Someone else's, or a server. Waiting may never free its room.
    Indefinite,
    /// One of our jobs, which will end.
    Finite,
    /// Someone else's, of negative priority, as those are that keep nodes warm for an autoscaler.
    Placeholder,
}

impl Lifetime {
    /// The shortest whose pods stay for a new one, which evicts placeholders if it `preempts`.
    pub(super) fn last_to_stay(preempts: bool) -> Self {
        if preempts { Self::Finite } else { Self::Placeholder }
    }
}

impl Occupant {
    pub fn trim(pod: &Object, manager_id: &str) -> Option<Self> {
        let spec = &pod.data["spec"];
        if matches!(pod.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
            return None;
        }
        let label = |key| {
            json::label(pod, key).filter(|_| json::label(pod, keys::MANAGER_ID) == Some(manager_id))
        };
        let reservation = label(keys::ORIGIN_UID).zip(label(keys::POD_SET));
        let lifetime = match pod.owner_references().first().map(|owner| owner.kind.as_str()) {
            Some("DaemonSet" | "Node") => Lifetime::Permanent,
            _ if reservation.is_some() && spec["restartPolicy"] != "Always" => Lifetime::Finite,
            _ if reservation.is_none() && spec["priority"].as_i64().unwrap_or(0) < 0 => {
                Lifetime::Placeholder
            }
            _ => Lifetime::Indefinite,
        };
        Some(Self {
            node: spec["nodeName"].as_str()?.into(),
            requests: Resources::requested_by(spec),
            lifetime,
            reservation: reservation.map(|(origin, set)| {
                Box::new((origin.into(), PodBatch::key(json::namespace(pod), set)))
            }),
        })
    }
}
