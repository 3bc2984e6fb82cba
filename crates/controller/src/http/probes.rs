//! `/healthz`, `/readyz` and `/metrics`.

use std::{collections::HashMap, sync::Arc};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::informer::Health;
use crate::manager::Manager;
use crate::metrics::Metrics;
use crate::workqueue::{SchedulerLock, WorkQueue};

#[derive(Clone)]
pub(crate) struct Probes {
    pub metrics: Arc<Metrics>,
    pub queue: Arc<WorkQueue>,
    pub scheduler: Arc<SchedulerLock>,
    pub manager: Arc<Manager>,
    pub health: watch::Receiver<Health>,
}

impl Probes {
    pub(crate) fn router(self) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readyz))
            .route("/metrics", get(metrics))
            .with_state(self)
    }
}

/// Workers do not count: the controller is useful while any of them is down.
async fn readyz(State(probes): State<Probes>) -> (StatusCode, String) {
    match probes.health.borrow().clone() {
        Health::Live => (StatusCode::OK, "ok\n".into()),
        Health::Starting => (StatusCode::SERVICE_UNAVAILABLE, "reading the manager\n".into()),
        Health::Failing { message, .. } => (StatusCode::SERVICE_UNAVAILABLE, message + "\n"),
    }
}

async fn metrics(
    State(Probes { metrics, queue, scheduler, manager, .. }): State<Probes>,
) -> Result<String, (StatusCode, String)> {
    metrics.origins.set(queue.len().try_into().unwrap_or(i64::MAX));
    let (teams, used) =
        scheduler.update(|it| (it.teams(), it.take_resource_seconds(Timestamp::now())));
    metrics.teams.count_use(&used);
    let text = metrics.render(count_jobs(&manager), &teams);
    text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

fn count_jobs(manager: &Manager) -> HashMap<[String; 3], i64> {
    let labels = |uid: Arc<str>| {
        let (origin, dispatch) =
            (manager.origins.get_all(&uid).pop()?, manager.dispatches.get(&uid)?);
        let (worker, reason) = (&dispatch.header.worker, dispatch.header.reason?);
        Some([manager.pool_label(&origin.header.pool), worker, reason.as_str()].map(Into::into))
    };
    let mut counts = HashMap::new();
    for labels in manager.dispatches.keys().into_iter().filter_map(labels) {
        *counts.entry(labels).or_default() += 1;
    }
    counts
}
