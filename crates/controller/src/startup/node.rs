//! Starts what comes with the virtual Node: its heartbeat, its port and the mirror pods.

use std::{net::SocketAddr, sync::Arc};

use jobferry_core::VirtualNode;
use k8s_openapi::apimachinery::pkg::version::Info;
use tokio::net::TcpListener;

use super::options::NodeOptions;
use crate::client::{CallResult, Server};
use crate::http::{Views, kubelet, kubelet::Certificate};
use crate::reconcile::{MirrorReconciler, Reconciler};
use crate::workqueue::{WorkItems, WorkQueue, task};

pub(super) struct NodeSetup {
    listener: TcpListener,
    certificate: Certificate,
    wanted: VirtualNode,
    pub queue: Arc<WorkQueue>,
    items: WorkItems,
}

impl NodeSetup {
    pub(super) async fn new(
        (listener, bound): (TcpListener, SocketAddr),
        options: NodeOptions,
        manager: &Server,
    ) -> CallResult<Self> {
        let (address, (queue, items)) =
            (options.node_address.unwrap_or_default(), WorkQueue::new(None));
        let certificate = Certificate { host: address.clone(), signer: options.node_signer };
        let wanted = VirtualNode {
            address,
            address_type: options.node_address_type,
            port: bound.port(),
            kubernetes_version: manager.read::<Info>("/version").await?.git_version,
        };
        Ok(Self { listener, certificate, wanted, queue, items })
    }

    /// Makes the first decisions before it returns.
    pub(super) fn start(
        self,
        origins: &Arc<Reconciler>,
        views: Views,
    ) -> Option<impl Future<Output = ()>> {
        let (Self { listener, certificate, wanted, queue, items }, node) =
            (self, origins.manager.node.clone()?);
        let rounds = MirrorReconciler {
            origins: origins.clone(),
            node: node.clone(),
            fair_queue: Arc::default(),
        };
        let mirrors = task::start_all(
            rounds.into(),
            (queue, items),
            (origins.tasks.clone(), origins.stop.clone()),
        );
        Some(async move {
            let heartbeat = node.keep_ready(&wanted, &origins.leadership);
            let _ = tokio::join!(mirrors, heartbeat, kubelet::serve(listener, certificate, views));
        })
    }
}
