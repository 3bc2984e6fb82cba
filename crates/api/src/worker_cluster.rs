//! WorkerCluster: a cluster that runs jobs, and how to reach it.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Taint, Toleration},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How to reach the worker, and how to treat it.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "jobferry.dev",
    version = "v1alpha1",
    kind = "WorkerCluster",
    doc = "A cluster that jobferry may run jobs on. Pools and jobs select it by its labels.",
    category = "jobferry",
    status = "WorkerClusterStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.kubernetesVersion"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
    printcolumn(name = "Cordoned", type_ = "boolean", json_path = ".spec.cordoned"),
    printcolumn(name = "Draining", type_ = "boolean", json_path = ".spec.draining"),
    printcolumn(name = "Remaining", type_ = "integer", json_path = ".status.remaining.jobs"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message",
        priority = "1"
    )
)]
#[x_kube(validation = Rule::new("!has(self.namespaces) || size(self.namespaces) == 0 || !self.capacityCheck")
    .message("with namespaces, set capacityCheck to false: it needs the pods of every namespace"))]
#[x_kube(validation = Rule::new("has(self.kubeconfigSecret) != has(self.clusterProfile)")
    .message("set either kubeconfigSecret or clusterProfile"))]
#[serde(rename_all = "camelCase")]
pub struct WorkerClusterSpec {
    /// The Secret, in the controller's namespace, that holds the worker's kubeconfig.
    #[serde(default, skip_serializing_if = "SecretKey::is_unset")]
    pub kubeconfig_secret: SecretKey,
    /// In place of `kubeconfigSecret`: the ClusterProfile that has the worker's address, and names the
    /// provider of its credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_profile: Option<ClusterProfileRef>,
    /// Workers of a higher priority fill first.
    #[serde(default)]
    pub priority: i32,
    /// A cordoned worker takes no new jobs. Those it has carry on.
    #[serde(default)]
    pub cordoned: bool,
    /// A draining worker is cordoned, and its jobs move away as other workers have room for them.
    #[serde(default)]
    pub draining: bool,
    /// Your word that nothing runs there any more, so that its jobs may start elsewhere. If that is
    /// wrong, they run twice. While the worker is Ready, it is drained instead, and if it is also
    /// being deleted, its jobs are stopped without waiting for room elsewhere.
    #[serde(default)]
    pub abandoned: bool,
    /// For an account that is limited to some of the worker's namespaces. Only those are watched,
    /// and only their jobs are sent. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))
    )]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Vec<String>,
    /// The most jobs that the worker is given at once. Absent means no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_jobs: Option<u32>,
    /// Whether a job must fit on the worker's nodes. Turn it off for a worker whose own queue
    /// decides, or whose nodes may not be read.
    #[serde(default = "yes")]
    pub capacity_check: bool,
    /// The nodes that the worker's autoscaler can add. They are used when no worker has real room.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub node_shapes: Vec<NodeShape>,
    /// What is changed in the copies that this worker gets from now on.
    #[serde(default)]
    pub overrides: Overrides,
    /// For a worker that runs Kueue. Copies are handed to its queue instead of being unsuspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kueue: Option<WorkerKueue>,
}

impl WorkerCluster {
    /// The cluster that it is pinned to, once it has been reached.
    pub fn cluster_uid(&self) -> Option<&str> {
        self.status.as_ref()?.cluster_uid.as_deref()
    }
}

fn yes() -> bool {
    true
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeShape {
    /// What one node offers to jobs, after its DaemonSets. `pods` defaults to 110.
    #[schemars(schema_with = "quantities")]
    pub allocatable: BTreeMap<String, Value>,
    /// The node's labels. Ready nodes that have them all count towards `maxNodes`.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The node's taints.
    #[serde(default)]
    pub taints: Vec<Taint>,
    /// The most nodes of this shape that there can be.
    #[schemars(range(max = 5000))]
    pub max_nodes: u16,
}

pub(crate) fn quantities(_: &mut SchemaGenerator) -> Schema {
    // An API server quotes the pattern when it refuses a value, so the group's name says what is wanted.
    let pattern = r"^(?<quantity>\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?)$";
    let quantity =
        json_schema!({ "x-kubernetes-int-or-string": true, "pattern": pattern, "minimum": 0 });
    json_schema!({ "type": "object", "additionalProperties": quantity })
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overrides {
    /// Prefixes of image names to replace. The longest that matches is used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<Registry>,
    /// Added to each pod's nodeSelector, in place of the job's own value for the same key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Added to each pod's tolerations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// Added to the copy and its pods.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registry {
    /// A registry, with any leading part of a path: `docker.io`, or `ghcr.io/acme`. An image that
    /// names no registry is in `docker.io`.
    #[schemars(length(min = 1))]
    pub from: String,
    /// What takes its place. The rest of the name, the tag and the digest stay.
    #[schemars(length(min = 1))]
    pub to: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerKueue {
    /// The LocalQueue, which must exist in each job's namespace on the worker.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub queue_name: String,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253))]
    #[x_kube(validation = Rule::new("self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')")
        .message("must be the name of a Secret in the controller's namespace"))]
    pub name: String,
    /// The key that holds the kubeconfig.
    #[serde(default = "kubeconfig")]
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

impl SecretKey {
    pub fn is_unset(&self) -> bool {
        self.name.is_empty()
    }
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterProfileRef {
    /// The ClusterProfile's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Absent means the controller's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

fn kubeconfig() -> String {
    "kubeconfig".into()
}

/// What the controller knows of the worker.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerClusterStatus {
    /// `Ready` says whether jobferry can work with the cluster, and if not, why.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The UID of the worker's `kube-system` namespace, pinned at the first connection.
    #[serde(rename = "clusterUID", skip_serializing_if = "Option::is_none")]
    pub cluster_uid: Option<String>,
    /// The version of the worker's API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes_version: Option<String>,
    /// The `resourceVersion` of the Secret that `Ready` speaks of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_version: Option<String>,
    /// What is left on a worker that is draining, abandoned or being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining: Option<Remaining>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remaining {
    /// The jobs that have an open attempt there.
    pub jobs: u32,
    /// Of those, the ones that stay with their PersistentVolumeClaims.
    pub pinned_by_data: u32,
    /// Of those, the ones that no other worker can take now.
    pub no_room: u32,
    /// Of those, the ones that are suspended in place, and move when they are resumed.
    pub suspended: u32,
    /// Of those, the Pods that no controller would replace, which are left to finish.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub finishing: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
