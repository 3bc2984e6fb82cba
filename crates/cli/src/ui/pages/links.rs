//! The pages' addresses. A URL holds all that a page is drawn from, so it can be reloaded or kept.

use std::collections::BTreeMap;

use axum::extract::{FromRequestParts, Path, Query};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, request::Parts};

use crate::tenant::slot::Slot;
use crate::ui::live::JobId;

/// The URL of the page that is being drawn.
#[derive(Clone)]
pub(crate) struct Here {
    path: String,
    params: BTreeMap<String, String>,
}

impl<S: Sync> FromRequestParts<S> for Here {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Response> {
        let Query(mut params) = Query::<BTreeMap<String, String>>::try_from_uri(&request.uri)
            .map_err(IntoResponse::into_response)?;
        params.retain(|key, value| key != "token" && !value.trim().is_empty());
        Ok(Self { path: request.uri.path().into(), params })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for JobId {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Self::Rejection> {
        let id = Path::<Self>::from_request_parts(request, state).await;
        let id = id.ok().map(|Path(id)| id).filter(Self::is_well_formed);
        id.ok_or((StatusCode::NOT_FOUND, "This is not a job's address."))
    }
}

impl Here {
    pub(super) fn at(path: impl Into<String>) -> Self {
        Self { path: path.into(), params: BTreeMap::new() }
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.params.get(key).map(String::as_str)
    }

    pub(super) fn number(&self, key: &str) -> Option<usize> {
        self.get(key)?.parse().ok()
    }

    pub(super) fn with(&self, key: &str, value: Option<impl ToString>) -> Self {
        let mut changed = self.without(key);
        changed.params.extend(value.map(|value| (key.into(), value.to_string())));
        changed
    }

    pub(super) fn without(&self, key: &str) -> Self {
        let mut changed = self.clone();
        changed.params.remove(key);
        changed
    }
}

impl std::fmt::Display for Here {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let query = serde_urlencoded::to_string(&self.params).map_err(|_| std::fmt::Error)?;
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

pub(crate) fn job(JobId { namespace, name, uid }: &JobId) -> String {
    format!("/jobs/{namespace}/{name}/{uid}")
}

pub(super) fn logs(id: &JobId, slot: Option<&Slot>) -> Here {
    Here::at(job(id) + "/logs").with("slot", slot)
}

pub(super) fn jobs(namespace: Option<&str>) -> Here {
    Here::at("/").with("namespace", namespace)
}
