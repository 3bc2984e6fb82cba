//! Jobs that have opted in and have no Dispatch, because no controller has taken them up.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use jobferry_api::{Dispatch, DispatchStatus, Reason};
use jobferry_controller::tolerating;
use jobferry_core::{Object, Origin};
use kube::{Api, ResourceExt, api::ListParams};

use super::kinds;
use crate::{cluster::Cluster, liveness::Liveness};

pub(super) const TAKEN_UP_WITHIN: Duration = Duration::from_secs(10);

/// Whether it is past hoping that a controller is about to take the job up.
pub(crate) fn is_overdue(manager: &Cluster, job: &Dispatch) -> bool {
    matches!(manager.liveness, Liveness::Absent { .. })
        || job.creation_timestamp().is_some_and(|at| at.0 < Timestamp::now() - TAKEN_UP_WITHIN)
}

/// What each origin's Dispatch would say, of the kinds that the user may list.
pub(crate) async fn find(
    manager: &Cluster,
    namespace: Option<&str>,
    params: &ListParams,
) -> Vec<Dispatch> {
    let mut kinds = kinds::known(manager).await;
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
