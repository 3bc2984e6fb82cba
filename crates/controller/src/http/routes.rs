//! The aggregated API: what users can learn of workers without holding their credentials.
//!
//! The manager's API server authorizes each request by its path before it passes it on. So all that
//! is checked here is that it is the caller, and that an answer stays within the path's namespace.

use axum::routing::{get, post};
use axum::{Json, Router};
use jobferry_api::view::GROUP_VERSION;
use serde_json::{Value, json};

use super::{findings, job_runs, logs, reviews, views::Refusal, views::Views, worker_views};

pub(super) fn router(views: Views) -> Router {
    let root = format!("/apis/{GROUP_VERSION}");
    let routes = Router::new()
        .route("/findings", get(findings::list))
        .route("/workerviews", get(worker_views::list))
        .route("/namespaces/{namespace}/workerviews", get(worker_views::list))
        .route("/namespaces/{namespace}/jobreviews", post(reviews::of_new_job))
        .route("/namespaces/{namespace}/jobruns/{uid}", get(job_runs::get))
        .route("/namespaces/{namespace}/jobruns/{uid}/review", get(reviews::of_run))
        // An API server lets a request last only if it is for a subresource of this name.
        .route("/namespaces/{namespace}/jobruns/{uid}/log", get(logs::stream));
    let unknown = async || Refusal::not_found("jobferry serves no such path");
    Router::new()
        .route(&root, get(discovery))
        .nest(&root, routes)
        .fallback(unknown)
        .with_state(views)
}

async fn discovery() -> Json<Value> {
    let resources = [
        ("findings", "Finding", "list"),
        ("jobreviews", "JobReview", "create"),
        ("jobruns", "JobRun", "get"),
        ("jobruns/log", "JobRun", "get"),
        ("jobruns/review", "JobReview", "get"),
        ("workerviews", "WorkerView", "list"),
    ];
    let resources = resources.map(|(name, kind, verb)| {
        json!({ "name": name, "singularName": "", "kind": kind, "namespaced": name != "findings", "verbs": [verb] })
    });
    Json(
        json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": GROUP_VERSION, "resources": resources }),
    )
}
