//! What the manager holds that bears on one origin, besides the origin and its Dispatch.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{ClusterPool, ClusterPoolSpec, keys};

use super::{inventory::Inventory, kueue::Admission, kueue::Workloads};
use crate::util::{Labels, Object, json, time};

/// Who this controller is.
#[derive(Debug)]
pub struct Installation {
    /// Marks what this manager creates on workers, so that managers can share one.
    pub manager_id: String,
    /// The UID of the manager's `kube-system` namespace.
    pub cluster_uid: String,
    pub namespace: String,
}

impl Installation {
    /// What the pods with these labels are found by: the origin's UID, if they are this manager's.
    pub fn pod_key(&self, manager_id: &str, origin_uid: &str) -> String {
        match manager_id == self.manager_id {
            true => origin_uid.into(),
            false => format!("pods/{manager_id}/{origin_uid}"),
        }
    }

    /// The origin's UID in a [`Self::pod_key`], if the pods are this manager's.
    pub fn own_origin_in(pod_key: &str) -> Option<&str> {
        (!pod_key.contains('/')).then_some(pod_key)
    }

    pub(crate) fn has_marked(&self, object: &Object) -> bool {
        json::label(object, keys::MANAGER_ID) == Some(&self.manager_id)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Manager<'a> {
    pub installation: &'a Installation,
    pub inventory: &'a dyn Inventory,
    /// The origin's pool, or why it does not parse.
    pub pool: Option<&'a Result<Arc<ClusterPool>, String>>,
    /// Of the origin's namespace, once that has been seen.
    pub namespace_labels: Option<&'a Labels>,
    pub admission: Admission,
    pub workloads: Workloads,
    /// Whether it has the virtual Node.
    pub has_node: bool,
    /// Why no Pod may be bound to it now.
    pub node_fault: Option<&'a str>,
}

impl<'a> Manager<'a> {
    pub(crate) fn pool_spec(&self) -> Option<&'a ClusterPoolSpec> {
        Some(&self.pool?.as_ref().ok()?.spec)
    }

    pub(crate) fn is_pool_shared(&self) -> bool {
        self.pool_spec().is_some_and(|pool| pool.sharing.is_some())
    }

    /// One of the pool's settings, or its default where there is no such pool.
    pub(crate) fn pool_setting<T>(&self, read: impl Fn(&ClusterPoolSpec) -> T) -> T {
        self.pool_spec().map_or_else(|| read(&ClusterPoolSpec::default()), &read)
    }

    /// The most pods of the job that are shown.
    pub(crate) fn mirror_pods(&self) -> usize {
        if self.has_node { self.pool_setting(|pool| pool.mirror_pods) as usize } else { 0 }
    }

    /// When the pool's `startTimeout` runs out, if it has one.
    pub(crate) fn start_deadline(&self, since: Timestamp) -> Option<Timestamp> {
        let timeout = self.pool_spec()?.start_timeout.length();
        (!timeout.is_zero()).then(|| time::after(since, timeout))
    }
}
