//! The pods that a job has now.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::Value;

use super::{remote_pod::RemotePod, views, views::Refusal, views::Views};

#[derive(Deserialize)]
pub(super) struct Params {
    pod: Option<String>,
}

pub(super) async fn get(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
    Query(Params { pod }): Query<Params>,
) -> Result<Json<Value>, Refusal> {
    let snapshot = views.snapshot(&namespace, &uid)?;
    let last = snapshot.dispatch.as_ref().and_then(|dispatch| dispatch.attempts().last());
    let mut run = jobferry_core::job_run(&snapshot);
    let worker = last
        .filter(|last| run.finished || last.ended_at.is_none())
        .and_then(|last| snapshot.worker_of(last));
    if let Some(away) = worker.filter(|worker| !worker.link.is_ready()) {
        return Err(Refusal::worker_away("they are", away));
    }
    if let Some(pod) = pod {
        run.containers =
            RemotePod::find(&views, &namespace, &uid, &pod).await?.containers().await?;
    }
    Ok(views::answer("JobRun", run))
}
