//! Jobs that have opted in and have no Dispatch, because no controller has taken them up.

use std::sync::Arc;

use futures::future::join_all;
use jobferry_api::{Dispatch, DispatchStatus, JobKind, Reason};
use jobferry_controller::tolerating;
use jobferry_core::{Kind, Object, Origin};
use kube::{Api, api::ListParams};

use crate::cluster::Cluster;

/// What each origin's Dispatch would say, of the kinds that the user may list.
pub(super) async fn find(
    manager: &Cluster,
    namespace: Option<&str>,
    params: &ListParams,
) -> Vec<Dispatch> {
    let described = manager.all::<JobKind>().list(&ListParams::default()).await;
    let described = described.into_iter().flatten().map(|kind| Kind::new(kind.spec));
    let mut kinds: Vec<Arc<Kind>> =
        described.chain(Kind::builtin().into_iter().flatten()).map(Arc::new).collect();
    kinds.sort_by_key(|kind| (kind.resource.group.clone(), kind.resource.plural.clone()));
    kinds.dedup_by_key(|kind| (kind.resource.group.clone(), kind.resource.plural.clone()));

    let client = tolerating(manager.client.clone());
    let lists = kinds.iter().map(async |kind| {
        let api: Api<Object> = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind.resource),
            None => Api::all_with(client.clone(), &kind.resource),
        };
        let fields: Vec<_> =
            params.field_selector.clone().into_iter().chain(kind.origin_fields()).collect();
        let jobs = api.list(&params.clone().fields(&fields.join(","))).await.into_iter().flatten();
        jobs.filter_map(|job| Origin::if_opted_in(kind, job)).collect::<Vec<_>>()
    });
    let complaint = manager.liveness.complaint();
    let message = complaint.as_deref().unwrap_or("No controller has taken the job up.");
    join_all(lists)
        .await
        .iter()
        .flatten()
        .map(|origin| unwritten_dispatch(origin, message))
        .collect()
}

fn unwritten_dispatch(origin: &Origin, message: &str) -> Dispatch {
    let mut dispatch = jobferry_core::blank_dispatch(origin);
    (dispatch.metadata.labels, dispatch.metadata.owner_references) = (None, None);
    dispatch.metadata.creation_timestamp = origin.object.metadata.creation_timestamp.clone();
    dispatch.status = Some(DispatchStatus {
        reason: Reason::NoController.to_string(),
        message: format!("{message} An administrator can find out why with `jobferry check`."),
        ..DispatchStatus::default()
    });
    dispatch
}
