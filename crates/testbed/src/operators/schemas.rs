//! Schemas that admit any field, for those of the kinds that jobferry knows whose own are not given.

use anyhow::Result;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::real::{JOBSET, KUEUE, LWS};
use crate::Cluster;

const KINDS: &[(&str, &str, &[&str])] = &[
    ("jobset.x-k8s.io", "v1alpha2", &["JobSet"]),
    ("leaderworkerset.x-k8s.io", "v1", &["LeaderWorkerSet"]),
    ("kubeflow.org", "v1", &["JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"]),
    ("kubeflow.org", "v2beta1", &["MPIJob"]),
    ("trainer.kubeflow.org", "v1alpha1", &["TrainJob", "TrainingRuntime"]),
    ("ray.io", "v1", &["RayCluster", "RayJob", "RayService"]),
    ("workload.codeflare.dev", "v1beta2", &["AppWrapper"]),
    ("kueue.x-k8s.io", "v1beta2", &["Workload"]),
];

pub(crate) async fn install_schemas(cluster: &Cluster) -> Result<()> {
    for program in [JOBSET, LWS, KUEUE] {
        program.install_crds(cluster).await?;
    }
    let api = cluster.admin()?;
    let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    for (group, version, kinds) in KINDS {
        for kind in *kinds {
            match api.create(crd(group, version, kind, &anything)).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                created => drop(created?),
            }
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
