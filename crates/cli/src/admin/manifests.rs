//! The objects that make a cluster a worker.

use anyhow::Result;
use jobferry_api::{keys, roles};
use jobferry_core::Labels;
use serde_json::{Value, json};

const API_VERSION: &str = "jobferry.dev/v1alpha1";
/// On a Secret that `join` or `import` has made, and `leave` may therefore delete.
pub(super) const JOINED_LABEL: &str = "jobferry.dev/joined";

/// The account, and its role in `namespaces` or, with none, everywhere.
pub(super) fn for_worker(namespaces: &[String]) -> Result<Vec<Value>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(roles::WORKER)?;
    if namespaces.is_empty() {
        return Ok(objects);
    }
    objects.retain(|object| object["metadata"]["labels"]["jobferry.dev/scope"] != "cluster");
    for object in serde_saphyr::from_multiple::<Value>(roles::WORKER_NAMESPACED)? {
        if object["kind"] != "RoleBinding" {
            objects.push(object);
            continue;
        }
        objects.extend(namespaces.iter().map(|namespace| {
            let mut binding = object.clone();
            binding["metadata"]["namespace"] = json!(namespace);
            binding
        }));
    }
    Ok(objects)
}

pub(super) fn secret_name(worker: &str) -> String {
    format!("{worker}-kubeconfig")
}

pub(super) fn secret(namespace: &str, worker: &str, kubeconfig: &[u8]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": secret_name(worker), "namespace": namespace, "labels": { JOINED_LABEL: "true" } },
        "data": { "kubeconfig": k8s_openapi::ByteString(kubeconfig.into()) },
    })
}

pub(super) fn worker_cluster(name: &str, labels: &Labels, namespaces: &[String]) -> Value {
    let mut worker = json!({
        "apiVersion": API_VERSION,
        "kind": "WorkerCluster",
        "metadata": { "name": name },
        "spec": { "kubeconfigSecret": { "name": secret_name(name), "key": "kubeconfig" } },
    });
    if !labels.is_empty() {
        worker["metadata"]["labels"] = json!(labels);
    }
    if !namespaces.is_empty() {
        (worker["spec"]["namespaces"], worker["spec"]["capacityCheck"]) =
            (json!(namespaces), false.into());
    }
    worker
}

pub(super) fn pool(name: &str, spec: Value) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": "ClusterPool", "metadata": { "name": name }, "spec": spec })
}

pub(super) fn default_pool() -> Value {
    pool(keys::DEFAULT_POOL, json!({}))
}
