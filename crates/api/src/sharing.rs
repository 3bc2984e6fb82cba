//! How a pool is shared between teams.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Duration, cluster_pool::label_selector, worker_cluster::quantities};

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sharing {
    /// Let a job that has no room displace its team's jobs of lower priority, and those of a team that
    /// has more than its share.
    pub preempt: bool,
    /// An attempt that is younger than this is not preempted.
    pub min_runtime: Duration,
    /// A namespace belongs to the first of these that selects it. Any other is a team by itself, of
    /// weight 1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub teams: Vec<Team>,
}

impl Default for Sharing {
    fn default() -> Self {
        Self { preempt: false, min_runtime: Duration::minutes(5), teams: Vec::new() }
    }
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Team {
    /// Unique in the pool.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"))]
    pub name: String,
    /// Selects the team's namespaces. Absent means the one that has the team's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "label_selector")]
    pub namespace_selector: Option<LabelSelector>,
    /// A team of weight 2 is due twice as much as one of weight 1.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub weight: u32,
    /// The most that the team's jobs may request together, by resource.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub limit: BTreeMap<String, Value>,
}

fn one() -> u32 {
    1
}
