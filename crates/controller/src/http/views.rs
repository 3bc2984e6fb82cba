//! What the handlers read, and the form of their answers.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobferry_api::view::GROUP_VERSION;
use jobferry_core::{Snapshot, Worker};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::streams::Streams;
use crate::manager::Manager;
use crate::reconcile::snapshots;
use crate::workers::Fleet;
use crate::workqueue::{SchedulerLock, WorkQueue};

#[derive(Clone)]
pub(crate) struct Views {
    pub queue: Arc<WorkQueue>,
    pub scheduler: Arc<SchedulerLock>,
    pub manager: Arc<Manager>,
    pub fleet: watch::Receiver<Arc<Fleet>>,
    pub streams: Arc<Streams>,
}

impl Views {
    pub(super) fn fleet(&self) -> Arc<Fleet> {
        self.fleet.borrow().clone()
    }

    /// Another namespace's job is as good as none.
    pub(super) fn snapshot(&self, namespace: &str, uid: &str) -> Result<Snapshot, Refusal> {
        let is_known =
            self.manager.origin(uid).is_some_and(|origin| origin.namespace() == namespace);
        is_known
            .then(|| snapshots::cached(&self.manager, &self.fleet(), &self.queue, uid))
            .ok_or_else(|| Refusal::not_found(format!("jobferry runs no such job in {namespace}")))
    }
}

pub(super) fn answer(kind: &str, body: impl Serialize) -> Json<Value> {
    let mut body = json!(body);
    (body["apiVersion"], body["kind"]) = (GROUP_VERSION.into(), kind.into());
    Json(body)
}

/// An error, as Kubernetes' clients expect one.
pub(super) struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    /// `subject` is such as "the pod is".
    pub(super) fn worker_away(subject: &str, Worker { name, link, .. }: &Worker) -> Self {
        let message = format!("{subject} on {name}, which is not Ready ({})", link.readiness);
        Self(StatusCode::BAD_GATEWAY, message)
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, message) = self;
        let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": code.as_u16(), "reason": reason, "message": message,
        });
        (code, Json(status)).into_response()
    }
}
