//! Feeds a worker's nodes, its devices, and all the pods and claims on them, into its [`Capacity`].

use std::sync::Arc;

use jobferry_core::{Capacity, DeviceRecord, Node, Object, Occupant, SharedCapacity};
use k8s_openapi::api::core::v1 as core;
use kube::core::{ApiResource, GroupVersionKind};

use crate::client::Served;
use crate::informer::{Cache, Health, Scope, Watch, WatchSet, Watcher};
use crate::workqueue::SchedulerLock;

const TAKING_ROOM: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

const DEVICE_KINDS: [(&str, &str); 3] = [
    ("DeviceClass", "deviceclasses"),
    ("ResourceSlice", "resourceslices"),
    ("ResourceClaim", "resourceclaims"),
];

pub(super) struct CapacityWatches {
    pub capacity: SharedCapacity,
    nodes: Watch<Arc<Node>>,
    pods: Watch<Occupant>,
    devices: WatchSet<ApiResource, Arc<DeviceRecord>>,
    scheduler: Arc<SchedulerLock>,
}

impl CapacityWatches {
    pub(super) fn start(watcher: &Watcher, id: String, scheduler: &Arc<SchedulerLock>) -> Self {
        let capacity = SharedCapacity::default();
        let trim_node = |node: &_| Some(Arc::new(Node::trim(node)));
        let trim_pod = move |pod: &_| Occupant::trim(pod, &id);
        let nodes = feeding(&capacity, scheduler, trim_node, Capacity::change_node);
        let pods = feeding(&capacity, scheduler, trim_pod, Capacity::change_occupant);
        let bound = Scope { fields: Some(TAKING_ROOM.into()), ..Scope::of::<core::Pod>() };
        let (nodes, pods) =
            (watcher.start(Scope::of::<core::Node>(), nodes), watcher.start(bound, pods));
        Self { capacity, nodes, pods, devices: WatchSet::default(), scheduler: scheduler.clone() }
    }

    /// Tells whether they are all known. Jobs run without that, as under the role of an earlier release.
    pub(super) fn watch_devices(&self, watcher: &Watcher, served: &Served) -> bool {
        let resources = DEVICE_KINDS.map(|(kind, plural)| {
            ApiResource::from_gvk_with_plural(
                &GroupVersionKind::gvk("resource.k8s.io", "v1", kind),
                plural,
            )
        });
        let are_served = resources.iter().all(|resource| served.has(resource));
        if !are_served && !self.devices.healths().is_empty() {
            self.devices.retain(|_| false);
            self.capacity.lock().forget_devices();
        }
        self.devices.keep(if are_served { &resources } else { &[] }, |resource| {
            let kind = resource.kind.clone();
            let trim = move |object: &_| DeviceRecord::trim(&kind, object).map(Arc::new);
            watcher.start(
                Scope::all(resource.clone()),
                feeding(&self.capacity, &self.scheduler, trim, Capacity::change_devices),
            )
        });
        are_served && self.devices.healths().iter().all(|(_, health)| *health == Health::Live)
    }

    pub(super) fn health(&self) -> Health {
        let devices = self.devices.is_starting().then_some(Health::Starting);
        Health::worst([self.nodes.health(), self.pods.health()].into_iter().chain(devices))
    }
}

/// Most events, such as a node's heartbeat, change nothing that is kept, and end here.
fn feeding<T: Clone + PartialEq + 'static>(
    capacity: &SharedCapacity,
    scheduler: &Arc<SchedulerLock>,
    trim: impl Fn(&Object) -> Option<T> + Send + Sync + 'static,
    change: fn(&mut Capacity, Option<&T>, Option<&T>),
) -> Cache<T> {
    let (capacity, scheduler) = (capacity.clone(), scheduler.clone());
    let trim = move |object: Object| Some((object.metadata.uid.clone()?, trim(&object)?));
    Cache::on_change(trim, move |_, old, new| {
        change(&mut capacity.lock(), old, new);
        scheduler.capacity_changed.notify_one();
    })
}
