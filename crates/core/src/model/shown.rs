//! The fields of a pod that its mirror shows. What is not listed here stays on the worker, such as
//! its IP, to which a Service in the manager would route.

use k8s_openapi::api::core::v1::ContainerState;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::util::{Condition, Labels, json};

/// kubectl chooses a container by the first, and scripts read the second.
const ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/default-container", "batch.kubernetes.io/job-completion-index"];
/// It changes twice in a pod's life, and tells nothing that the containers' states do not.
const SANDBOX_CONDITION: &str = "PodReadyToStartContainers";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ShownPod {
    pub annotations: Labels,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub restart_policy: Option<String>,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
}

/// `kubectl attach` reads `stdin` and `tty`, and `port-forward` the ports' names.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub restart_policy: Option<String>,
    pub stdin: bool,
    pub tty: bool,
    pub ports: Vec<Port>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Port {
    name: Option<String>,
    container_port: i32,
    protocol: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub start_time: Option<Time>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContainerStatus {
    pub name: String,
    image: String,
    #[serde(rename = "imageID")]
    image_id: String,
    #[serde(rename = "containerID")]
    container_id: Option<String>,
    ready: bool,
    started: Option<bool>,
    restart_count: i32,
    state: ContainerState,
    last_state: ContainerState,
}

impl ShownPod {
    /// `body` has the `spec` of a pod or a pod template, and perhaps a `status`.
    pub(crate) fn parse(mut annotations: Labels, body: &Value) -> Self {
        annotations.retain(|key, _| ANNOTATIONS.contains(&&**key));
        let mut status: Status = json::parse(&body["status"]);
        status.conditions.retain(|condition| condition.r#type != SANDBOX_CONDITION);
        Self { annotations, spec: json::parse(&body["spec"]), status }
    }
}

impl Spec {
    pub(crate) fn container_names(&self) -> impl Iterator<Item = &str> {
        self.init_containers.iter().chain(&self.containers).map(|container| &*container.name)
    }
}

impl Status {
    pub(crate) fn fingerprint(&self) -> u64 {
        json::fingerprint(&serde_json::to_vec(self).ok())
    }
}
