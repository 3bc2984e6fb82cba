//! Checks that the cluster to be joined is no other worker, and not the manager.

use anyhow::{Context, Result, bail, ensure};
use jobferry_api::WorkerCluster;
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::ListParams};

use super::Args;
use crate::{cluster::Cluster, failure::Exit};

/// Refuses a mix-up before anything is written, and gives the WorkerCluster if it exists.
pub(super) async fn check(
    manager: &Cluster,
    worker: &Cluster,
    args: &Args,
) -> Result<Option<WorkerCluster>> {
    let identity = async |cluster: &Cluster| {
        anyhow::Ok(cluster.all::<Namespace>().get("kube-system").await?.uid())
    };
    let all = manager
        .all::<WorkerCluster>()
        .list(&ListParams::default())
        .await
        .context("cannot list the manager's workers")?;
    let home = &args.home.controller_namespace;
    if manager.all::<Namespace>().get_opt(home).await?.is_none() {
        return Err(Exit::NotFound.because(format!(
            "the manager has no namespace {home}; name jobferry's with --controller-namespace"
        )));
    }
    let (name, uid) = (&args.name, identity(worker).await.context("cannot reach the worker")?);
    ensure!(
        uid != identity(manager).await?,
        "the worker's kubeconfig leads to the manager itself; choose another with --worker-context"
    );

    let pin = |worker: &WorkerCluster| worker.cluster_uid().map(String::from);
    if let Some(twin) = all.iter().find(|other| pin(other) == uid && other.name_any() != *name) {
        bail!("this cluster has joined already, as {}; use that name", twin.name_any());
    }
    let known = all.into_iter().find(|known| known.name_any() == *name);
    if let Some(known) = &known {
        ensure!(
            pin(known).is_none() || pin(known) == uid,
            "{name} is another cluster; choose another name, or run `jobferry leave {name}` first"
        );
        ensure!(
            known.metadata.deletion_timestamp.is_none(),
            "{name} is still leaving; join it when it is gone"
        );
    }
    Ok(known)
}
