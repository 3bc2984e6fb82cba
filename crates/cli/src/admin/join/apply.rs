//! A server-side apply of any object.

use anyhow::Result;
use jobferry_core::Object;
use kube::api::{Patch, PatchParams};
use kube::core::{ApiResource, GroupVersionKind};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::Cluster;

pub(super) async fn apply(cluster: &Cluster, object: Value) -> Result<Object> {
    let object: Object = serde_json::from_value(object)?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(
        object.types.clone().unwrap_or_default(),
    )?);
    let api: Api<Object> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(cluster.client.clone(), &namespace, &resource),
        None => Api::all_with(cluster.client.clone(), &resource),
    };
    Ok(api
        .patch(
            &object.name_any(),
            &PatchParams::apply("jobferry-join").force(),
            &Patch::Apply(json!(object)),
        )
        .await?)
}
