//! The aggregated API that the controller serves from its caches and its connections to workers.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::PodSlot;

pub const GROUP_VERSION: &str = "view.jobferry.dev/v1alpha1";
pub const API_SERVICE: &str = "v1alpha1.view.jobferry.dev";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct List<T> {
    pub items: Vec<T>,
}

/// `jobruns/ORIGIN_UID`: the pods that a job has now, also those that its Dispatch leaves out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobRun {
    /// Whether the origin has its result.
    pub finished: bool,
    /// Whether the job is on its way to a worker, or has yet to start there, with nothing known to
    /// be in its way.
    #[serde(default)]
    pub starting: bool,
    /// The Dispatch's reason and message.
    #[serde(default)]
    pub reason: String,
    pub message: String,
    /// Oldest first.
    pub pods: Vec<RunPod>,
    /// Only with the parameter `pod=UID`: that pod's containers, the default one first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunPod {
    pub worker: String,
    pub attempt: u32,
    /// Whether one of its containers runs or has run.
    pub begun: bool,
    #[serde(flatten)]
    pub slot: PodSlot,
}

/// The parameters of `jobruns/ORIGIN_UID/log`. All but `pod` are those of a pod's log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogQuery {
    /// The pod's UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pod: String,
    pub container: Option<String>,
    pub follow: bool,
    pub previous: bool,
    pub timestamps: bool,
    pub tail_lines: Option<u64>,
    pub since_time: Option<String>,
}

/// What is posted to `jobreviews`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub job: Value,
    /// The kind and name of each object that will be created together with the job.
    #[serde(default)]
    pub companions: Vec<(String, String)>,
}

/// From `jobreviews` and `jobruns/ORIGIN_UID/review`: where the job would go now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReview {
    pub pool: String,
    /// The worker that would get the job, unless it goes to one that has waited longer.
    pub worker: Option<String>,
    /// Without a worker, the reason that the Dispatch would give.
    pub reason: Option<String>,
    /// Set if the job is refused before any worker is asked.
    pub refusal: Option<String>,
    /// By worker.
    pub verdicts: BTreeMap<String, String>,
    /// These two say the same as `refusal` and `verdicts`, as objects with a `type` and its fields.
    #[serde(default, rename = "refusalValue", skip_serializing_if = "Option::is_none")]
    pub refusal_value: Option<Value>,
    #[serde(default, rename = "verdictValues", skip_serializing_if = "BTreeMap::is_empty")]
    pub verdict_values: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
}

/// By resource: millicores for CPU, and whole units otherwise.
pub type Amounts = BTreeMap<String, i64>;

/// An item of `standings`: what a running or waiting job asks for, and its place in the queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    #[serde(rename = "originUID")]
    pub origin_uid: String,
    pub pool: String,
    /// Absent if the pool is not shared.
    pub team: Option<String>,
    pub priority: i32,
    pub request: Amounts,
    /// From 1, among the pool's waiting jobs, if none were to end or to come.
    pub position: Option<usize>,
    /// How many of those before it are its own team's.
    pub behind_own_team: usize,
    /// How many are each other team's. Only a review has this.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub behind_teams: BTreeMap<String, usize>,
}

/// `teamviews`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TeamList {
    pub items: Vec<TeamView>,
    /// By shared pool and then by namespace, its team. It has no namespace but the one asked about.
    #[serde(default)]
    pub members: BTreeMap<String, BTreeMap<String, String>>,
}

/// An item of `teamviews`: one team's totals in one pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TeamView {
    pub name: String,
    pub pool: String,
    pub weight: u32,
    /// The largest fraction that it has of any of the pool's resources, divided by its weight.
    pub share: f64,
    /// That resource, unless it uses none.
    pub dominant_resource: Option<String>,
    /// Its weight, as a fraction of its own and those of the other teams that have jobs.
    pub entitlement: f64,
    pub usage: Amounts,
    pub limit: Amounts,
    pub running: usize,
    pub waiting: usize,
}

/// An item of `workerviews`: what a tenant may know of a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkerView {
    pub metadata: ObjectMeta,
    pub ready: bool,
    /// The reason of its `Ready` condition.
    pub reason: String,
    /// Why it takes no new jobs, such as `cordoned`.
    pub closed: Option<String>,
    pub version: Option<String>,
    pub priority: i32,
    pub pools: Vec<String>,
    /// Open attempts, from every namespace.
    pub jobs: usize,
    /// By resource. Empty if its capacity is not checked.
    pub usage: BTreeMap<String, Usage>,
}

/// Over the Ready nodes: millicores for CPU, and whole units otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub requested: i64,
    pub allocatable: i64,
}

/// `adoptions`: the released copies on Ready workers that no origin of this manager has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdoptionList {
    pub items: Vec<Adoption>,
    /// The workers that are not Ready, whose copies are missing from the list.
    pub unseen_workers: Vec<String>,
}

/// What is posted to `adoptions`. The answer lists these copies, with what has become of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AdoptionRequest {
    #[serde(rename = "copyUIDs")]
    pub copy_uids: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub worker: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(rename = "copyUID")]
    pub copy_uid: String,
    /// The manager that the copy is marked with.
    #[serde(rename = "managerID")]
    pub manager_id: String,
    /// Whether the copy has its result.
    pub finished: bool,
    pub state: AdoptionState,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AdoptionState {
    Adoptable,
    Adopted,
    /// It is left as it is. The message says why.
    Kept,
    /// It is of a manager that nothing links to this one, as when two share a worker.
    Foreign,
    /// The worker did not take the write.
    Failed,
}

/// An item of `findings`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Absent for the manager.
    pub worker: Option<String>,
    pub check: String,
    pub result: Grade,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grade {
    Ok,
    Warning,
    Failed,
}

impl Finding {
    pub fn new(
        worker: Option<&str>,
        check: &str,
        result: Grade,
        message: impl Into<String>,
    ) -> Self {
        Self {
            worker: worker.map(Into::into),
            check: check.into(),
            result,
            message: message.into(),
        }
    }
}
