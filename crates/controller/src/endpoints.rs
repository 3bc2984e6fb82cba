//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{Router, extract::State, http::StatusCode, routing::get};
use tokio::sync::watch;

use crate::{health::Health, shared::Shared};

type Subject = State<(Arc<Shared>, watch::Receiver<Health>)>;

pub(crate) fn router(shared: Arc<Shared>, health: watch::Receiver<Health>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state((shared, health))
}

/// Workers do not count: the controller is useful while any of them is down.
async fn readyz(State((_, health)): Subject) -> (StatusCode, String) {
    match health.borrow().clone() {
        Health::Live => (StatusCode::OK, "ok\n".into()),
        Health::Starting => (StatusCode::SERVICE_UNAVAILABLE, "reading the manager\n".into()),
        Health::Failing { message, .. } => (StatusCode::SERVICE_UNAVAILABLE, message + "\n"),
    }
}

async fn metrics(State((shared, _)): Subject) -> Result<String, (StatusCode, String)> {
    shared.metrics.origins.set(shared.queue.len().try_into().unwrap_or(i64::MAX));
    shared.metrics.render().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
