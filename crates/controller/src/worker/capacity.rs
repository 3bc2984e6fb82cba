//! Feeds a worker's nodes, and all the pods on them, into its [`Capacity`].

use std::sync::Arc;

use jobferry_core::{Capacity, Node, Object, Occupant, SharedCapacity};
use k8s_openapi::api::core::v1 as core;

use crate::{
    cache::Cache,
    health::Health,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
};

const TAKING_ROOM: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

pub(super) struct CapacityWatches {
    pub room: SharedCapacity,
    nodes: Watch<Arc<Node>>,
    pods: Watch<Occupant>,
}

impl CapacityWatches {
    pub(super) fn watch(watcher: &Watcher, shared: &Arc<Shared>) -> Self {
        let room = SharedCapacity::default();
        let manager_id = shared.installation.manager_id.clone();
        let nodes =
            feeding(&room, shared, |node| Some(Arc::new(Node::trim(node))), Capacity::change_node);
        let pods = feeding(
            &room,
            shared,
            move |pod| Occupant::trim(pod, &manager_id),
            Capacity::change_occupant,
        );
        Self {
            nodes: watcher.start(Scope::of::<core::Node>(), nodes),
            pods: watcher.start(
                Scope { fields: Some(TAKING_ROOM.into()), ..Scope::of::<core::Pod>() },
                pods,
            ),
            room,
        }
    }

    pub(super) fn health(&self) -> Health {
        Health::worst([self.nodes.health(), self.pods.health()])
    }
}

/// Most events, such as a node's heartbeat, change nothing that is kept, and end here.
fn feeding<T: Clone + PartialEq + 'static>(
    room: &SharedCapacity,
    shared: &Arc<Shared>,
    trim: impl Fn(&Object) -> Option<T> + Send + Sync + 'static,
    change: fn(&mut Capacity, Option<&T>, Option<&T>),
) -> Cache<T> {
    let (room, shared) = (room.clone(), shared.clone());
    Cache::new(
        move |object| Some((String::new(), trim(&object)?)),
        move |_, old, new| {
            if old != new {
                change(&mut room.lock(), old, new);
                shared.room_changed.notify_one();
            }
        },
    )
}
