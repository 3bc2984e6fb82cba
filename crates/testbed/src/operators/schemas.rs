//! Schemas that admit any field, for the kinds that jobferry knows.

use anyhow::Result;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::Api;

const KINDS: &[(&str, &str, &[&str])] = &[
    ("jobset.x-k8s.io", "v1alpha2", &["JobSet"]),
    ("leaderworkerset.x-k8s.io", "v1", &["LeaderWorkerSet"]),
    ("kubeflow.org", "v1", &["JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"]),
    ("kubeflow.org", "v2beta1", &["MPIJob"]),
    ("trainer.kubeflow.org", "v1alpha1", &["TrainJob"]),
    ("ray.io", "v1", &["RayCluster", "RayJob"]),
    ("kueue.x-k8s.io", "v1beta2", &["Workload"]),
];

pub(crate) async fn install_schemas(api: &Api) -> Result<()> {
    let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    for (group, version, kinds) in KINDS {
        for kind in *kinds {
            api.create(crd(group, version, kind, &anything)).await?;
        }
    }
    Ok(())
}

/// The definition of a namespaced kind with a status.
pub fn crd(group: &str, version: &str, kind: &str, schema: &Value) -> Value {
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)).plural;
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": plural },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": schema },
            }],
        },
    })
}
