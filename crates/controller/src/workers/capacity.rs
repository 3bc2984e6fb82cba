//! Feeds a worker's nodes, and all the pods on them, into its [`Capacity`].

use std::sync::Arc;

use jobferry_core::{Capacity, Node, Object, Occupant, SharedCapacity};
use k8s_openapi::api::core::v1 as core;

use crate::informer::{Cache, Health, Scope, Watch, Watcher};
use crate::workqueue::SchedulerLock;

const TAKING_ROOM: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

pub(super) struct CapacityWatches {
    pub capacity: SharedCapacity,
    nodes: Watch<Arc<Node>>,
    pods: Watch<Occupant>,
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
        Self { capacity, nodes, pods }
    }

    pub(super) fn health(&self) -> Health {
        Health::worst([self.nodes.health(), self.pods.health()])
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
    let trim = move |object| Some((String::new(), trim(&object)?));
    Cache::on_change(trim, move |_, old, new| {
        change(&mut capacity.lock(), old, new);
        scheduler.capacity_changed.notify_one();
    })
}
