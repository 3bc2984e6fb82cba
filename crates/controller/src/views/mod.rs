//! The aggregated API: what users can learn of workers without holding their credentials.
//!
//! The manager's API server authorizes each request by its path before it passes it on. So all that
//! is checked here is that it is the caller, and that an answer stays within the path's namespace.

mod findings;
mod logs;
mod permissions;
mod refusal;
mod reviews;
mod runs;
mod serve;
mod trust;
mod workers;

use std::sync::Arc;

use axum::{
    Json, Router,
    routing::{get, post},
};
use jobferry_api::view::GROUP_VERSION;
use jobferry_core::Snapshot;
use refusal::Refusal;
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use serve::serve;
use tokio::sync::watch;

use crate::{fleet::Fleet, manager::Manager, observe, shared::Shared};

#[derive(Clone)]
pub(crate) struct Views {
    pub shared: Arc<Shared>,
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub streams: Arc<logs::Streams>,
}

impl Views {
    fn router(self) -> Router {
        let root = format!("/apis/{GROUP_VERSION}");
        let routes = Router::new()
            .route("/findings", get(findings::list))
            .route("/workerviews", get(workers::list))
            .route("/namespaces/{namespace}/workerviews", get(workers::list))
            .route("/namespaces/{namespace}/jobreviews", post(reviews::of_new_job))
            .route("/namespaces/{namespace}/jobruns/{uid}", get(runs::get))
            .route("/namespaces/{namespace}/jobruns/{uid}/review", get(reviews::of_run))
            // An API server lets a request last only if it is for a subresource of this name.
            .route("/namespaces/{namespace}/jobruns/{uid}/log", get(logs::stream));
        let unknown = async || Refusal::not_found("jobferry serves no such path");
        Router::new()
            .route(&root, get(discovery))
            .nest(&root, routes)
            .fallback(unknown)
            .with_state(self)
    }

    fn fleet(&self) -> Arc<Fleet> {
        self.fleet.borrow().clone()
    }

    /// Another namespace's job is as good as none.
    fn snapshot(&self, namespace: &str, uid: &str) -> Result<Snapshot, Refusal> {
        let is_known =
            self.manager.origin(uid).is_some_and(|origin| origin.namespace() == namespace);
        is_known
            .then(|| observe::cached(&self.shared, &self.manager, &self.fleet(), uid))
            .ok_or_else(|| Refusal::not_found(format!("jobferry runs no such job in {namespace}")))
    }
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

fn answer(kind: &str, body: impl Serialize) -> Json<Value> {
    let mut body = json!(body);
    (body["apiVersion"], body["kind"]) = (GROUP_VERSION.into(), kind.into());
    Json(body)
}
