//! Building and reading objects as JSON.

use jobferry_testbed::{items, text};
use serde_json::{Value, json};

pub(crate) const JOBS: &str = "batch/v1/jobs";
pub(crate) const PODS: &str = "v1/pods";
pub(crate) const CLAIMS: &str = "v1/persistentvolumeclaims";
pub(crate) const CONFIG_MAPS: &str = "v1/configmaps";
pub(crate) const SECRETS: &str = "v1/secrets";
pub(crate) const NAMESPACES: &str = "v1/namespaces";
pub(crate) const DISPATCHES: &str = "jobferry.dev/v1alpha1/dispatches";
pub(crate) const POOLS: &str = "jobferry.dev/v1alpha1/clusterpools";
pub(crate) const WORKERS: &str = "jobferry.dev/v1alpha1/workerclusters";

/// A Job that has not opted in. Its pods run until the test ends them.
pub(crate) fn job(name: &str) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name },
        "spec": { "template": { "spec": { "restartPolicy": "Never" } } },
    })
    .running("sleep infinity")
}

/// A Job whose one pod succeeds at once.
pub(crate) fn quick_job(name: &str) -> Value {
    job(name).running("true")
}

pub(crate) fn indexed_job(name: &str, completions: u32, parallelism: u32) -> Value {
    let spec = json!({ "completionMode": "Indexed", "completions": completions, "parallelism": parallelism });
    job(name).with_spec(spec)
}

pub(crate) fn container(script: &str) -> Value {
    json!({ "name": "main", "image": "busybox:1.37", "command": ["sh", "-c", script] })
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "key": value } })
}

pub(crate) fn mounting(job: Value, config_map: &str) -> Value {
    job.with_pod_spec(
        json!({ "volumes": [{ "name": "config", "configMap": { "name": config_map } }] }),
    )
}

pub(crate) fn claim_spec() -> Value {
    json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } })
}

/// A pod that only has a spec and these labels.
pub(crate) fn pod(name: &str, labels: &Value, job: &Value) -> Value {
    let metadata = json!({ "name": name, "labels": labels });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": job["spec"]["template"]["spec"] })
}

/// A Pod that has not opted in, with the spec of the Job's pods.
pub(crate) fn bare(job: Value) -> Value {
    pod(name(&job), &json!({}), &job)
}

pub(crate) trait Edit: Sized {
    /// Applies a merge patch.
    fn with(self, patch: Value) -> Self;

    fn with_spec(self, spec: Value) -> Self {
        self.with(json!({ "spec": spec }))
    }

    fn with_pod_spec(self, spec: Value) -> Self {
        self.with_spec(json!({ "template": { "spec": spec } }))
    }

    fn with_label(self, key: &str, value: &str) -> Self {
        self.with(json!({ "metadata": { "labels": { key: value } } }))
    }

    fn with_annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({ "metadata": { "annotations": { key: value } } }))
    }

    fn asking(self, cpu: u32) -> Self {
        self.asking_and_running(cpu, "sleep infinity")
    }

    fn asking_and_running(self, cpu: u32, script: &str) -> Self {
        let resources = json!({ "resources": { "requests": { "cpu": cpu } } });
        self.with_pod_spec(json!({ "containers": [container(script).with(resources)] }))
    }

    fn running(self, script: &str) -> Self {
        self.with_pod_spec(json!({ "containers": [container(script)] }))
    }
}

impl Edit for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// Null if there is none.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|c| c["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub(crate) fn is(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

pub(crate) fn index(pod: &Value) -> u32 {
    text(&pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"]).parse().unwrap()
}

/// The outcome of each attempt, with "" for one that is open.
pub(crate) fn outcomes(dispatch: &Value) -> Vec<&str> {
    items(&dispatch["status"]["attempts"]).iter().map(|attempt| text(&attempt["outcome"])).collect()
}
