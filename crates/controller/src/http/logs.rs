//! `jobferry logs`: passes a pod's log on from its worker.

use axum::extract::{Path, Query, State};
use axum::response::Response;
use jobferry_api::view::LogQuery;

use super::remote_pod::RemotePod;
use super::views::{Refusal, Views};

pub(super) async fn stream(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
    Query(mut query): Query<LogQuery>,
) -> Result<Response, Refusal> {
    let pod = RemotePod::find(&views, &namespace, &uid, &std::mem::take(&mut query.pod)).await?;
    query.container = Some(pod.container(query.container).await?);
    pod.log(&query).await
}
