//! Dispatch: where one job runs, or why it waits.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, FailoverMode, Outcome};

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
    selectable = ".spec.origin.name",
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.origin.kind"),
    printcolumn(name = "Origin", type_ = "string", json_path = ".spec.origin.name"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".status.cluster"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.podTotals.ready"),
    printcolumn(
        name = "Replaced",
        type_ = "integer",
        json_path = ".status.podTotals.replacements"
    ),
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
    /// Set if the message has counts. It changes when anything but the counts does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause_digest: Option<String>,
    /// The workers that have not taken the waiting job's copy. They are asked again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_by: Vec<String>,
    /// Up to ten attempts, oldest first: the latest, and earlier ones that still bear on the job,
    /// such as the one that has its data. Only the last can be open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// What a Job's ended attempts have done. The next attempt starts from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The pods on the worker, one entry for each slot, troubled ones first. It holds at most 256
    /// entries and 64 KB, and follows the worker by a few seconds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<PodSlot>,
    /// Counts over all slots, also those that `pods` has no room for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_totals: Option<PodTotals>,
    /// The finished copy stays past `keepFinished`, since volume claims would go with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub copy_kept: bool,
    /// The room that the waiting job is making for itself. It is recorded before any job is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preempting: Option<Preemption>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preemption {
    /// The worker whose room is held for the job.
    pub cluster: String,
    /// The copies that are to stop there.
    #[serde(default, rename = "copyUIDs", skip_serializing_if = "Vec::is_empty")]
    pub copy_uids: Vec<String>,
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
    /// The pool that the attempt counts in, whatever becomes of the origin's label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// When the attempt was recorded.
    pub placed_at: Time,
    /// The attempt's failover terms. Absent means `Never`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<FailoverTerms>,
    /// The copy's lease, with `Fenced`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// When the job was seen to have started. From then on no start timeout applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// Its pods mounted a PersistentVolumeClaim. Set only for a kind whose pod templates are on the
    /// worker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub used_claims: bool,
    /// Why the attempt is or was preempted: `Priority` or `Share`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preempted_for: Option<String>,
    /// Whose the copy was before `jobferry adopt`. Its pods keep those labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adopted_from: Vec<FormerOwner>,
    /// When the attempt ended. Absent while it is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// How the attempt ended, in one CamelCase word. The list of outcomes may grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormerOwner {
    /// The manager's id.
    #[serde(rename = "managerID")]
    pub manager_id: String,
    /// The UID of that manager's `kube-system` namespace.
    #[serde(rename = "managerUID")]
    pub manager_uid: String,
    /// The UID that the origin had there.
    #[serde(rename = "originUID")]
    pub origin_uid: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailoverTerms {
    /// The stricter of the pool's mode and the job's.
    pub mode: FailoverMode,
    /// The pool's `failover.after`.
    #[schemars(with = "String")]
    pub after: Duration,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    /// The largest `activeDeadlineSeconds` that may have been sent.
    pub seconds: i64,
    /// The copy's `startTime`, by the worker's clock.
    pub start_time: Time,
    /// When that start was seen, by the controller's clock.
    pub observed_at: Time,
    /// Whether the copy has been seen to have the deadline. Only then can it fail over.
    pub armed: bool,
    /// The longest termination grace period of the copy and its pods, as the worker has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<i64>,
}

/// The latest pod in a slot. A pod that has no slot has no group, index or replacements.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSlot {
    /// The slot's group, such as `0` or `workers/1`. A Job has no groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The slot's index in its group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
    /// The pod's name. Absent, like all that describes the pod, while the job is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The pod's UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// When the pod was created, by the worker's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
    /// The node that the pod is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The pod's phase, or `Deleted` if it went before it was seen to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// Whether the pod is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// How many pods have taken another's place in the slot. Across an outage, a lower bound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacements: Option<u32>,
    /// Why the pod is not running, or how it ended, such as `Unschedulable` or `OOMKilled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The worker's explanation: the kubelet's words and Warning Events, and a failed container's
    /// termination message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The exit code of the container that ended the pod, or that keeps crashing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodTotals {
    /// The entries that `pods` would have without its limit.
    pub total: u32,
    /// Those in the phase `Pending`.
    pub pending: u32,
    /// Those in the phase `Running`.
    pub running: u32,
    /// Those that are ready.
    pub ready: u32,
    /// Those in the phase `Succeeded`.
    pub succeeded: u32,
    /// Those in the phase `Failed`.
    pub failed: u32,
    /// All replacements so far, in any attempt and any slot. It never falls.
    pub replacements: u32,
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

impl Attempt {
    pub fn ended_as(&self, outcome: Outcome) -> bool {
        self.outcome.as_deref() == Some(outcome.as_str())
    }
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
