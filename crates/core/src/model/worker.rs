//! A worker: a WorkerCluster, and what the controller knows of the cluster behind it.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use jobferry_api::{Attempt, Readiness, WorkerCluster, WorkerClusterSpec};
use kube::{ResourceExt, core::ApiResource};

use super::{inventory::Always, inventory::Inventory, inventory::Presence, origin::Origin};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::capacity::SharedCapacity;
use crate::util::Labels;

#[derive(Clone, Debug)]
pub struct Worker {
    pub name: String,
    pub labels: Labels,
    pub spec: WorkerClusterSpec,
    pub cluster_uid: Option<String>,
    pub link: Link,
    /// Since when this controller has found it unreachable. Its own downtime does not count.
    pub unreachable_since: Option<Timestamp>,
    /// Since when its WorkerCluster has said that it is Ready, if it does.
    pub ready_since: Option<Timestamp>,
    /// Its WorkerCluster is being deleted.
    pub is_leaving: bool,
    /// By the kind's resource. A kind that is missing has not been looked for yet.
    pub kinds: HashMap<ApiResource, Serving>,
    pub inventory: Option<Arc<dyn Inventory>>,
    /// Absent if the worker's capacity is not checked.
    pub room: Option<SharedCapacity>,
    /// Whether `room` knows its devices of dynamic resource allocation.
    pub counts_devices: bool,
    /// Why its capacity cannot be watched, though it should be checked.
    pub blindness: Option<String>,
    /// Those of `spec.namespaces` in which the account has lost its role.
    pub barred_from: Vec<String>,
    /// Namespaces that `spec.namespaces` no longer has, and that are watched until their copies go.
    pub former_namespaces: Vec<String>,
}

/// Whether a worker can take jobs of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Serving {
    Yes,
    NoCrd,
    /// With the cause.
    Unwatchable(String),
}

impl Worker {
    /// A worker is not used until its cluster's identity is on record.
    pub fn new(cluster: &WorkerCluster, link: Link) -> Self {
        let cluster_uid = cluster.cluster_uid().map(String::from);
        let mut conditions = cluster.status.iter().flat_map(|status| &status.conditions);
        let ready = conditions.find(|it| it.type_ == "Ready" && it.status == "True");
        Self {
            name: cluster.name_any(),
            labels: cluster.labels().clone(),
            spec: cluster.spec.clone(),
            link: if link.is_ready() && cluster_uid.is_none() { Link::connecting() } else { link },
            cluster_uid,
            kinds: HashMap::new(),
            unreachable_since: None,
            ready_since: ready.map(|it| it.last_transition_time.0),
            is_leaving: cluster.metadata.deletion_timestamp.is_some(),
            inventory: None,
            room: None,
            counts_devices: false,
            blindness: None,
            barred_from: Vec::new(),
            former_namespaces: Vec::new(),
        }
    }

    pub(crate) fn inventory(&self) -> &dyn Inventory {
        static UNKNOWN: Always = Always(Presence::Unknown);
        self.inventory.as_deref().unwrap_or(&UNKNOWN)
    }

    pub(crate) fn find(&self, target: &Target, asker: &Origin) -> Presence {
        self.inventory().find(target, asker.uid())
    }

    /// Names can be reused, so a worker is known by the identity of its cluster.
    pub(crate) fn had(&self, attempt: &Attempt) -> bool {
        self.cluster_uid.as_ref() == Some(&attempt.cluster_uid)
    }

    /// A write to one of its objects.
    pub(crate) fn step(&self, purpose: Purpose, target: Target, request: Request) -> Step {
        Step::new(purpose, Site::Worker(self.name.clone()), target, request)
    }

    pub(crate) fn serves_namespace(&self, namespace: &str) -> bool {
        let served = &self.spec.namespaces;
        (served.is_empty() || served.iter().any(|name| name == namespace))
            && !self.barred_from.iter().any(|name| name == namespace)
    }

    /// Whether what is in the namespace can be seen, given a connection.
    pub fn watches_namespace(&self, namespace: &str) -> bool {
        let has = |names: &[String]| names.iter().any(|name| name == namespace);
        self.serves_namespace(namespace)
            || (has(&self.former_namespaces) && !has(&self.barred_from))
    }

    /// Whether a copy at `target` would be seen. If not, its absence says nothing.
    pub(crate) fn shows(&self, target: &Target) -> bool {
        self.link.is_ready()
            && self.watches_namespace(target.namespace.as_deref().unwrap_or_default())
            && self.kinds.get(&target.resource) == Some(&Serving::Yes)
    }

    pub(crate) fn sheds_work(&self) -> bool {
        self.spec.draining || self.spec.abandoned
    }

    /// Whether someone waits for its last job to go.
    pub fn is_emptying(&self) -> bool {
        self.sheds_work() || self.is_leaving
    }

    /// Why it takes no new jobs, if an administrator has said so.
    pub fn closure(&self) -> Option<&'static str> {
        let spec = &self.spec;
        let states = [
            (self.is_leaving, "being deleted"),
            (spec.abandoned, "abandoned"),
            (spec.draining, "draining"),
            (spec.cordoned, "cordoned"),
        ];
        states.into_iter().find_map(|(holds, word)| holds.then_some(word))
    }
}

/// Leaves out the caches, which change on their own.
impl PartialEq for Worker {
    fn eq(&self, other: &Self) -> bool {
        fn compared(it: &Worker) -> impl PartialEq {
            let declared = (&it.name, &it.labels, &it.spec, &it.cluster_uid, it.is_leaving);
            let seen = (&it.link, &it.kinds, &it.blindness, it.counts_devices, &it.barred_from);
            (declared, seen, &it.former_namespaces)
        }
        compared(self) == compared(other)
    }
}

/// Whether a worker can be used, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub readiness: Readiness,
    pub message: String,
}

impl Link {
    pub fn new(readiness: Readiness, message: impl Into<String>) -> Self {
        Self { readiness, message: message.into() }
    }

    pub fn connecting() -> Self {
        Self::new(Readiness::Connecting, "Connecting to the worker.")
    }

    pub fn is_ready(&self) -> bool {
        self.readiness == Readiness::Connected
    }

    /// Nothing is known yet, so there is nothing to report either.
    pub fn is_connecting(&self) -> bool {
        self.readiness == Readiness::Connecting
    }
}
