//! The aggregated API: what users can learn of workers without holding their credentials.
//!
//! The manager's API server authorizes each request by its path before it passes it on. So all that
//! is checked here is that it is the caller, and that an answer stays within the path's namespace.

use axum::http::StatusCode;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use jobferry_api::view::GROUP_VERSION;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use super::views::{Refusal, Views};
use super::{
    adoptions, exec, findings, job_runs, logs, reviews, serve, teams, trust, worker_views,
};

pub(crate) async fn serve(listener: TcpListener, views: Views) {
    let (publish, trust) = watch::channel(None);
    tokio::spawn(trust::keep(views.manager.clone(), publish));
    let stranger = async || {
        Refusal(StatusCode::FORBIDDEN, "only the manager's API server may call this port".into())
    };
    serve::serve(listener, trust, router(views), Router::new().fallback(stranger)).await;
}

fn router(views: Views) -> Router {
    let root = format!("/apis/{GROUP_VERSION}");
    let routes = Router::new()
        .route("/adoptions", get(adoptions::list).post(adoptions::create))
        .route("/findings", get(findings::list))
        .route("/standings", get(teams::standings))
        .route("/namespaces/{namespace}/standings", get(teams::standings))
        .route("/teamviews", get(teams::list))
        .route("/namespaces/{namespace}/teamviews", get(teams::list))
        .route("/workerviews", get(worker_views::list))
        .route("/namespaces/{namespace}/workerviews", get(worker_views::list))
        .route("/namespaces/{namespace}/jobreviews", post(reviews::of_new_job))
        .route("/namespaces/{namespace}/jobruns/{uid}", get(job_runs::get))
        .route("/namespaces/{namespace}/jobruns/{uid}/review", get(reviews::of_run))
        // An API server lets a request last only if it is for a subresource with one of these names.
        .route("/namespaces/{namespace}/jobruns/{uid}/exec", any(exec::connect))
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
        ("adoptions", "Adoption", "create,list"),
        ("findings", "Finding", "list"),
        ("jobreviews", "JobReview", "create"),
        ("jobruns", "JobRun", "get"),
        ("jobruns/exec", "JobRun", "create"),
        ("jobruns/log", "JobRun", "get"),
        ("jobruns/review", "JobReview", "get"),
        ("standings", "Standing", "list"),
        ("teamviews", "TeamView", "list"),
        ("workerviews", "WorkerView", "list"),
    ];
    let resources = resources.map(|(name, kind, verbs)| {
        let (namespaced, verbs) = (!["adoptions", "findings"].contains(&name), Vec::from_iter(verbs.split(',')));
        json!({ "name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": verbs })
    });
    Json(
        json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": GROUP_VERSION, "resources": resources }),
    )
}
