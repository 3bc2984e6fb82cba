//! JobKind: the description of a kind of job.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where jobferry finds what it needs in an object of the kind. Paths are JSON pointers.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "jobferry.dev",
    version = "v1alpha1",
    kind = "JobKind",
    doc = "Describes a further kind of job, or replaces a built-in description.",
    category = "jobferry",
    status = "JobKindStatus",
    derive = "PartialEq",
    validation = Rule::new("self.metadata.name == self.spec.resource + '.' + self.spec.group")
        .message("metadata.name must be <spec.resource>.<spec.group>"),
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.kind"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].message")
)]
#[x_kube(validation = Rule::new("has(self.suspend) != has(self.replicas)")
    .message("exactly one of suspend and replicas must be set"))]
#[serde(rename_all = "camelCase")]
pub struct JobKindSpec {
    /// The kind's API group. Only custom resources can be described.
    #[schemars(length(max = 253))]
    #[x_kube(validation = Rule::new("self.contains('.')").message("must be the group of a custom resource"))]
    pub group: String,
    /// The version that the manager and the workers serve.
    pub version: String,
    /// The kind's name.
    pub kind: String,
    /// The kind's plural, as in URLs.
    #[schemars(length(max = 63))]
    pub resource: String,
    /// The field that names the object's controller. Without one, the pool label alone opts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<SpecPath>,
    /// The boolean that keeps the job from running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<SpecPath>,
    /// For a kind that cannot be suspended, the count that keeps it from running when it is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<SpecPath>,
    /// The seconds for which a finished origin is kept. jobferry then deletes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<SpecPath>,
    /// The job's pod templates, and how many pods each makes.
    #[schemars(length(min = 1, max = 16))]
    pub pod_sets: Vec<PodSetPaths>,
    /// The pod labels that name a pod's slot.
    #[serde(default)]
    pub slot_labels: SlotLabels,
    /// Whether the operator rolls out edits to pod templates. If not, such an edit stops the pods
    /// and starts them again.
    #[serde(default)]
    pub follows_template_edits: bool,
    /// Any of these means that the job has succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub succeeded: Vec<Sign>,
    /// Any of these means that the job has failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub failed: Vec<Sign>,
    /// Any of these means that the operator has suspended the job, unless a condition that comes
    /// earlier in the list is `False`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub suspended: Vec<Sign>,
    /// What an origin must satisfy to be run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub requirements: Vec<Requirement>,
    /// Items that are appended to lists in every copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub additions: Vec<Addition>,
}

/// A JSON pointer into `spec`.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SpecPath(#[schemars(pattern(r"^/spec(/[^/~]+)+$"), length(max = 256))] String);

impl std::ops::Deref for SpecPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodSetPaths {
    /// A pod template. A `*` stands for each item of a list or map, and for the same item in the
    /// paths below.
    pub template: SpecPath,
    /// The number of groups. Absent means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<SpecPath>,
    /// The fewest groups that the operator runs, whatever `groups` says.
    #[serde(rename = "minGroups", skip_serializing_if = "Option::is_none")]
    pub min_groups: Option<SpecPath>,
    /// The most groups that the operator runs, whatever `groups` says.
    #[serde(rename = "maxGroups", skip_serializing_if = "Option::is_none")]
    pub max_groups: Option<SpecPath>,
    /// The boolean that keeps these groups from running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<SpecPath>,
    /// The number of pods that a group runs at once. Absent means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<SpecPath>,
    /// The number of indexes in a group, if it can differ from `size`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexes: Option<SpecPath>,
    /// Where this template is set, it makes the first pod of each group of the next pod set.
    #[serde(default)]
    pub leads: bool,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotLabels {
    /// The label with the name of the pod's role, such as `worker`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The label with the number of the pod's group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The label with the pod's index in its group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("has(self.path) == has(self.value) && has(self.condition) != has(self.path)")
    .message("set either condition, or both path and value"))]
pub struct Sign {
    /// The type of a condition that is `True`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A field of `status` that has `value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^/status(/[^/~]+)+$"))]
    pub path: Option<String>,
    /// The field's value, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    /// A field of the origin.
    pub path: SpecPath,
    /// The value that it must have, as text. Without this or `not`, the field must not be set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A value that it must not have, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not: Option<String>,
    /// Why, for the Dispatch's message.
    pub because: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addition {
    /// The list, which is created if it is missing.
    pub path: SpecPath,
    /// The item.
    #[schemars(schema_with = "any_object")]
    pub item: Map<String, Value>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

/// What the controller makes of the description.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobKindStatus {
    /// `Ready` says whether jobs of the kind are run, and if not, why.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
