//! Watches the virtual Node and its pods, and keeps the Node Ready while this replica leads.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use jobferry_api::keys::{NODE, SCHEDULER};
use jobferry_core::{Mirror, Object, Request, Target, VirtualNode};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::Instant;
use tower::BoxError;

use super::election::Leadership;
use crate::client::Server;
use crate::informer::{Cache, Health, Scope, Watch, Watcher, cache};
use crate::workqueue::WorkQueue;

/// As a kubelet does. Kubernetes gives a Node up after 40 seconds or more.
const HEARTBEAT: Duration = Duration::from_secs(10);
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub(crate) struct NodeWatches {
    watcher: Watcher,
    node: Watch<Arc<Object>>,
    /// By their origin's UID. A pod that is no mirror is under its own, and a Pod origin is not here.
    pub pods: Watch<Arc<Mirror>>,
    /// The origins whose mirrors need a decision.
    pub queue: Arc<WorkQueue>,
}

impl NodeWatches {
    pub(super) fn start(server: &Server, queue: Arc<WorkQueue>) -> Self {
        let (watcher, woken) = (Watcher::new(server.unqueued()), queue.clone());
        let named = Scope { fields: Some(format!("metadata.name={NODE}")), ..Scope::of::<Node>() };
        let node = Cache::notifying(|it| Some((NODE.into(), Arc::new(it))), &watcher.changed);
        let bound = format!("spec.nodeName={NODE},spec.schedulerName!={SCHEDULER}");
        let bound = Scope { fields: Some(bound), ..Scope::of::<Pod>() };
        let trim = |pod: Object| {
            let mirror = Mirror::parse(&pod);
            Some((mirror.origin_uid().map(Into::into).or(pod.uid())?, Arc::new(mirror)))
        };
        let pods = Cache::new(trim, move |uid, _, _| woken.wake(uid));
        Self { node: watcher.start(named, node), pods: watcher.start(bound, pods), queue, watcher }
    }

    pub(crate) fn health(&self) -> Health {
        let is_real = self.node.get(NODE).is_some_and(|node| !VirtualNode::is_virtual(&node));
        let message = format!("a real node is named {NODE}, so no pod can be bound to it");
        let taken = is_real.then_some(Health::Failing { code: None, message });
        Health::worst([self.node.health(), self.pods.health()].into_iter().chain(taken))
    }

    pub(crate) async fn keep_ready(&self, wanted: &VirtualNode, leadership: &Leadership) {
        let (mut changes, mut heartbeat_at) = (leadership.changes.subscribe(), Instant::now());
        loop {
            if leadership.holds()
                && self.node.health() == Health::Live
                && let Err(error) = self.write(wanted, &mut heartbeat_at).await
            {
                tracing::warn!(%error, "cannot keep the virtual Node Ready");
            }
            tokio::select! {
                () = self.watcher.changed.notified() => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep(LOOK_AGAIN_AFTER) => {}
            }
        }
    }

    async fn write(
        &self,
        wanted: &VirtualNode,
        heartbeat_at: &mut Instant,
    ) -> Result<(), BoxError> {
        let (node, target) = (self.node.get(NODE), Target::typed::<Node>(None, NODE));
        // The heartbeat goes first, or Kubernetes could give up again on a Node that has just returned.
        let mut heartbeat = Ok(());
        if let Some(node) = node
            .as_ref()
            .filter(|it| VirtualNode::is_virtual(it) && *heartbeat_at <= Instant::now())
        {
            *heartbeat_at = Instant::now() + HEARTBEAT;
            heartbeat = self.renew_lease(node).await;
        }
        if let Some(request) = wanted.next_write(node.as_deref(), Timestamp::now()) {
            let cache = self.node.if_for(&target);
            cache::write_through(&self.watcher.server, cache, &target, &request).await?;
        }
        heartbeat
    }

    async fn renew_lease(&self, node: &Object) -> Result<(), BoxError> {
        let (server, target) =
            (&self.watcher.server, Target::typed::<Lease>(Some("kube-node-lease"), NODE));
        let spec = json!({ "holderIdentity": NODE, "leaseDurationSeconds": 40, "renewTime": MicroTime(Timestamp::now()) });
        let renewal =
            serde_json::from_value(json!([{ "op": "add", "path": "/spec", "value": spec }]))?;
        match server.write(&target, &Request::Patch(renewal)).await {
            Err(error) if error.is_object_missing() => {
                let owner =
                    json!({ "apiVersion": "v1", "kind": "Node", "name": NODE, "uid": node.uid() });
                let lease = json!({ "metadata": { "name": NODE, "ownerReferences": [owner] }, "spec": spec });
                server.write(&target, &Request::Create(lease)).await?
            }
            renewed => renewed?,
        };
        Ok(())
    }
}
