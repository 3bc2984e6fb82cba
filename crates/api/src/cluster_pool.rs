//! ClusterPool: which workers a namespace may use, and on what terms.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Duration, Sharing};

/// Which workers the pool has, who may use it, and on what terms.
#[derive(CustomResource, JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "jobferry.dev",
    version = "v1alpha1",
    kind = "ClusterPool",
    doc = "A set of workers, offered to a set of namespaces. A job names its pool by label.",
    category = "jobferry",
    printcolumn(
        name = "Clusters",
        type_ = "string",
        json_path = ".spec.clusterSelector.matchLabels"
    ),
    printcolumn(
        name = "Namespaces",
        type_ = "string",
        json_path = ".spec.namespaceSelector.matchLabels"
    ),
    printcolumn(name = "Strategy", type_ = "string", json_path = ".spec.strategy"),
    printcolumn(name = "Keep Finished", type_ = "string", json_path = ".spec.keepFinished"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterPoolSpec {
    /// Selects WorkerClusters by label. Empty means every worker.
    #[schemars(schema_with = "label_selector")]
    pub cluster_selector: LabelSelector,
    /// Selects the namespaces that may use the pool. Empty means every namespace. `kube-*` and
    /// jobferry's own namespaces are always refused.
    #[schemars(schema_with = "label_selector")]
    pub namespace_selector: LabelSelector,
    /// Among workers of one priority, `Spread` picks the one with the most room, and `Pack` the least.
    pub strategy: Strategy,
    /// A copy that has not started in this time moves, if another worker can take it. `0` turns
    /// this off.
    pub start_timeout: Duration,
    /// How long later jobs may pass a waiting one. After that, a worker's room is kept for it.
    pub overtake_limit: Duration,
    /// What happens to a job whose worker is unreachable. An attempt keeps the terms that it began with.
    pub failover: Failover,
    /// What jobferry creates on a worker besides the copy.
    pub propagate: Propagate,
    /// How long a finished copy stays on its worker for its logs, unless the origin goes first.
    /// Where pods are shown, so do those that had ended when a job moved.
    pub keep_finished: Duration,
    /// The most pods of one job that are shown in the manager, where the chart has `node.enabled`.
    /// `0` shows none.
    pub mirror_pods: u32,
    /// Shares the pool between teams, within their limits and ResourceQuotas. Without it, jobs go by
    /// priority and then by age.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
}

impl Default for ClusterPoolSpec {
    fn default() -> Self {
        Self {
            cluster_selector: LabelSelector::default(),
            namespace_selector: LabelSelector::default(),
            strategy: Strategy::Spread,
            start_timeout: Duration::minutes(10),
            overtake_limit: Duration::minutes(10),
            failover: Failover::default(),
            propagate: Propagate::default(),
            keep_finished: Duration::hours(24),
            mirror_pods: 16,
            sharing: None,
        }
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strategy {
    Spread,
    Pack,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Propagate {
    /// Create the job's namespace where it is missing. It takes the Pod Security labels of the
    /// manager's namespace, or else `baseline`.
    pub namespaces: bool,
    /// Send the ConfigMaps that the job's pods name.
    pub config_maps: bool,
    /// Send the Secrets that the job's pods name. It needs `config/rbac/optional/secrets.yaml`.
    pub secrets: bool,
    /// Send the ServiceAccount that the job's pods name, without its annotations. The pods then have
    /// whatever the worker grants to that name. It needs `config/rbac/optional/serviceaccounts.yaml`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub service_accounts: bool,
}

impl Default for Propagate {
    fn default() -> Self {
        Self { namespaces: true, config_maps: true, secrets: false, service_accounts: false }
    }
}

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("self.mode != 'Fenced' || duration(self.after) >= duration('10s')")
    .message("after must be at least 10s with mode Fenced"))]
#[serde(rename_all = "camelCase")]
pub struct Failover {
    /// `Never` waits for the worker. `Fenced` moves a Job once its lease has stopped it. `Timeout`
    /// moves a job that may still be running.
    #[serde(default)]
    pub mode: FailoverMode,
    /// How long the worker must have been unreachable. With `Fenced`, also the length of the lease.
    #[serde(default = "quarter_hour")]
    pub after: Duration,
    /// Extends the leases of running Jobs to this time, for planned maintenance of the manager.
    /// They cannot fail over before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extend_leases_until: Option<Time>,
}

fn quarter_hour() -> Duration {
    Duration::minutes(15)
}

impl Default for Failover {
    fn default() -> Self {
        Self { mode: FailoverMode::Never, after: quarter_hour(), extend_leases_until: None }
    }
}

// From the strictest to the laxest.
#[derive(
    JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize,
)]
pub enum FailoverMode {
    #[default]
    Never,
    Fenced,
    Timeout,
}

/// Kubernetes' own schema for a selector takes any operator, with any number of values.
pub(crate) fn label_selector(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        "properties": {
            "matchLabels": {
                "description": "Labels that must all be present, with these values.",
                "type": "object",
                "additionalProperties": { "type": "string" },
            },
            "matchExpressions": {
                "description": "Requirements that must all hold.",
                "type": "array",
                "maxItems": 64,
                "items": {
                    "type": "object",
                    "required": ["key", "operator"],
                    "properties": {
                        "key": { "description": "The label's key.", "type": "string" },
                        "operator": {
                            "description": "How the label is tested.",
                            "type": "string",
                            "enum": ["In", "NotIn", "Exists", "DoesNotExist"],
                        },
                        "values": {
                            "description": "The values for `In` and `NotIn`.",
                            "type": "array",
                            "items": { "type": "string" },
                        },
                    },
                    "x-kubernetes-validations": [{
                        "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                        "message": "In and NotIn need values; Exists and DoesNotExist take none",
                    }],
                },
            },
        },
    })
}
