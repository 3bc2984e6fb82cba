//! `jobferry remove-node`. The chart runs it when the Node is turned off or uninstalled, since the
//! controller has lost its rights by then.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use jobferry_api::keys::{NODE, SCHEDULER};
use jobferry_core::{Mirror, Object, VirtualNode};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, ListParams, Patch, Preconditions};
use kube::{Api, ResourceExt, core::ApiResource};

use crate::{
    cluster::{Access, Cluster},
    output,
};

pub(super) fn nodes(manager: &Cluster) -> Api<Object> {
    Api::all_with(manager.client.clone(), &ApiResource::erase::<Node>(&()))
}

pub(crate) async fn run(access: &Access) -> Result<()> {
    let manager = access.manager().await?;
    let node = nodes(&manager).get_opt(NODE).await.context("cannot read the Node")?;
    let Some(node) = node.filter(VirtualNode::is_virtual) else {
        return output::result("There is no virtual Node.");
    };
    let pods = pods_on_node(&manager).await.context("cannot list the Node's pods")?;
    let (origins, others): (Vec<_>, Vec<_>) =
        pods.into_iter().partition(|pod| pod.data["spec"]["schedulerName"] == SCHEDULER);
    let removed =
        remove_mirrors(&manager, others).await.context("cannot delete the mirror pods")?;
    if let Some(first) = origins.first() {
        bail!(
            "the Node stays, since Kubernetes would delete the {} with schedulerName {SCHEDULER} on it, \
             such as {}/{}. Turn node.enabled on again, and delete them first",
            output::count(origins.len(), "pod"),
            first.namespace().unwrap_or_default(),
            first.name_any()
        );
    }
    let removal = async {
        // The deletion comes first, so that the finalizer is never missing from a Node that stays.
        if let Some(held) = nodes(&manager).delete(NODE, &exactly(&node)).await?.left() {
            let patch = Patch::<()>::Json(json_patch::Patch(VirtualNode::without_finalizer(&held)));
            nodes(&manager).patch(NODE, &Default::default(), &patch).await?;
        }
        Ok(())
    };
    unless_gone(removal.await).context("cannot delete the Node")?;
    output::result(format!("Removed the Node {NODE} and {}.", output::count(removed, "mirror pod")))
}

async fn pods_on_node(manager: &Cluster) -> kube::Result<Vec<Object>> {
    let all = Api::<Object>::all_with(manager.client.clone(), &ApiResource::erase::<Pod>(&()));
    Ok(all.list(&ListParams::default().fields(&format!("spec.nodeName={NODE}"))).await?.items)
}

async fn remove_mirrors(manager: &Cluster, mut pods: Vec<Object>) -> kube::Result<usize> {
    pods.retain(|pod| Mirror::parse(pod).origin_uid().is_some());
    let deletions = stream::iter(&pods).map(async |pod| {
        let own = manager.within::<Pod>(&pod.namespace().unwrap_or_default());
        unless_gone(own.delete(&pod.name_any(), &exactly(pod)).await.map(drop))
    });
    deletions.buffer_unordered(16).try_collect::<()>().await.map(|()| pods.len())
}

fn exactly(seen: &Object) -> DeleteParams {
    DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions { uid: seen.uid(), resource_version: None })
}

fn unless_gone(result: kube::Result<()>) -> kube::Result<()> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result,
    }
}
