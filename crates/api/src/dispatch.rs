use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the Dispatch is about.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "jobferry.dev",
    version = "v1alpha1",
    kind = "Dispatch",
    plural = "dispatches",
    doc = "Where one job runs, or why it waits. Only the controller writes it.",
    namespaced,
    category = "jobferry",
    status = "DispatchStatus",
    derive = "PartialEq",
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.origin.kind"),
    printcolumn(name = "Origin", type_ = "string", json_path = ".spec.origin.name"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".status.cluster"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
pub struct DispatchSpec {
    /// The job in the manager, in the Dispatch's namespace.
    #[x_kube(validation = Rule::new("self.uid == oldSelf.uid").message("a Dispatch keeps its origin"))]
    pub origin: OriginRef,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OriginRef {
    /// The origin's group and version.
    pub api_version: String,
    /// The origin's kind.
    pub kind: String,
    /// The origin's resource: the plural of its kind, as in URLs.
    pub resource: String,
    /// The origin's name.
    pub name: String,
    /// The origin's UID.
    #[schemars(length(max = 63))]
    pub uid: String,
}

/// Where the job is, and where it has been.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DispatchStatus {
    /// The worker of the current or last attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The job's state, in one CamelCase word. The list of reasons may grow.
    #[serde(default)]
    pub reason: String,
    /// What the job waits for, or what went wrong.
    #[serde(default)]
    pub message: String,
    /// The last ten attempts, oldest first. Only the last can be open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// What a Job's ended attempts have done. The next attempt starts from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

/// One stay of a copy on one worker.
#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// Counts the origin's attempts, from 1.
    pub number: u32,
    /// The WorkerCluster's name when the attempt began.
    pub cluster: String,
    /// The UID of the worker's `kube-system` namespace.
    #[serde(rename = "clusterUID")]
    pub cluster_uid: String,
    /// The UID of the copy. No other copy may be released.
    #[serde(rename = "copyUID")]
    pub copy_uid: String,
    /// When the attempt was recorded.
    pub placed_at: Time,
    /// When the attempt ended. Absent while it is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// How the attempt ended, in one CamelCase word. The list of outcomes may grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
}

/// The part of a Job's status that moves with it.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The number of pods that succeeded.
    #[serde(default)]
    pub succeeded: i32,
    /// The number of pods that failed.
    #[serde(default)]
    pub failed: i32,
    /// The indexes that succeeded, such as `0,2-5`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub completed_indexes: String,
    /// The indexes that used up their retries.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failed_indexes: String,
}

impl Dispatch {
    pub fn attempts(&self) -> &[Attempt] {
        self.status.as_ref().map_or(&[], |status| &status.attempts)
    }

    /// The attempt that may be running.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.attempts().last().filter(|attempt| attempt.ended_at.is_none())
    }
}
