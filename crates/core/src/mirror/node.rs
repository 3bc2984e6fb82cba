//! The virtual Node, to which mirrors are bound so that the API server calls the controller for
//! their logs and streams. It says nothing of the workers' health.

use jiff::Timestamp;
use jobferry_api::keys;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::action::Request;
use crate::util::{Object, json, time};

const RUNTIME: &str = "jobferry://";

/// The Node as one replica would have it.
#[derive(Clone, Debug)]
pub struct VirtualNode {
    /// Where the API server reaches the replica.
    pub address: String,
    pub address_type: String,
    pub port: u16,
    /// The manager's own, since tools that check version skew read every Node's.
    pub kubernetes_version: String,
}

impl VirtualNode {
    /// False for a real node that has the name. Mirrors would run there.
    pub fn is_virtual(node: &Object) -> bool {
        let runtime = node.data["status"]["nodeInfo"]["containerRuntimeVersion"].as_str();
        runtime.is_some_and(|runtime| runtime.starts_with(RUNTIME))
    }

    /// The patch that lets a deleted Node go.
    pub fn without_finalizer(node: &Object) -> Vec<json_patch::PatchOperation> {
        let others = node.finalizers().iter().filter(|name| *name != keys::VIRTUAL_NODE);
        let others = Value::from_iter(others.map(String::as_str));
        vec![json::unchanged_since(&node.metadata), json::add("/metadata/finalizers", others)]
    }

    /// The finalizer keeps a deleted Node, and so its pods, until a controller can replace it.
    pub fn next_write(&self, node: Option<&Object>, now: Timestamp) -> Option<Request> {
        let Some(node) = node else { return Some(Request::Create(self.object(now))) };
        if !Self::is_virtual(node) {
            return None;
        }
        if let Some(deleted_at) = &node.metadata.deletion_timestamp {
            // `kubectl delete` would wait for ever if the Node were replaced before its watch began.
            let is_due = now >= time::plus(deleted_at.0, 3);
            let is_held = node.finalizers().iter().any(|name| name == keys::VIRTUAL_NODE);
            return (is_held && is_due).then(|| Request::Patch(Self::without_finalizer(node)));
        }
        let (shown, wanted) = (&node.data["status"], self.status(now));
        let is_true = json::condition(shown, "Ready").is_some()
            && ["addresses", "daemonEndpoints"].iter().all(|field| shown[field] == wanted[field]);
        (!is_true).then(|| Request::set_status(&node.metadata, wanted))
    }

    fn object(&self, now: Timestamp) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": keys::NODE,
                // With a hostname, it would be an empty domain in other pods' topology spread.
                "labels": {
                    // DaemonSets commonly avoid this one.
                    "type": "virtual-kubelet",
                    "node.kubernetes.io/exclude-from-external-load-balancers": "true",
                },
                "annotations": { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" },
                "finalizers": [keys::VIRTUAL_NODE],
            },
            "spec": { "taints": [{ "key": keys::VIRTUAL_NODE, "effect": "NoSchedule" }] },
            "status": self.status(now),
        })
    }

    fn status(&self, now: Timestamp) -> Value {
        let (now, nothing) =
            (format!("{now:.0}"), json!({ "cpu": "0", "memory": "0", "pods": "0" }));
        json!({
            "addresses": [{ "type": self.address_type, "address": self.address }],
            "daemonEndpoints": { "kubeletEndpoint": { "Port": self.port } },
            "capacity": nothing,
            "allocatable": nothing,
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "ControllerReady",
                "message": "jobferry serves this Node. Its pods are views of pods on workers.",
                "lastHeartbeatTime": now,
                "lastTransitionTime": now,
            }],
            "nodeInfo": {
                "kubeletVersion": self.kubernetes_version,
                "containerRuntimeVersion": format!("{RUNTIME}{}", env!("CARGO_PKG_VERSION")),
            },
        })
    }
}
