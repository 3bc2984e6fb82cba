//! Passes a pod's log on from its worker.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::StreamExt;
use jobferry_api::view::LogQuery;
use jobferry_core::{Object, Target};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::views::{Refusal, Views};
use crate::client::CallError;

/// Each stream holds two connections, which one tenant must not use up.
const MOST_PER_NAMESPACE: usize = 128;

/// By namespace, a token that each open stream holds.
#[derive(Default)]
pub(crate) struct Streams(Mutex<HashMap<String, Weak<()>>>);

impl Streams {
    fn open(&self, namespace: &str) -> Result<Arc<()>, Refusal> {
        let mut open = self.0.lock();
        open.retain(|_, token| token.strong_count() > 0);
        let token = open.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(namespace.into(), Arc::downgrade(&token));
        let message =
            || format!("{MOST_PER_NAMESPACE} logs are being read in {namespace}; close some");
        (Arc::strong_count(&token) <= MOST_PER_NAMESPACE)
            .then_some(token)
            .ok_or_else(|| Refusal(StatusCode::TOO_MANY_REQUESTS, message()))
    }
}

pub(super) async fn stream(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
    Query(mut query): Query<LogQuery>,
) -> Result<impl IntoResponse, Refusal> {
    let gone = || Refusal::not_found("the job has no such pod any more");
    let pod_uid = Some(std::mem::take(&mut query.pod));
    let pods = jobferry_core::job_run(&views.snapshot(&namespace, &uid)?).pods;
    let pod = pods.into_iter().find(|pod| pod.slot.uid == pod_uid).ok_or_else(gone)?;
    let server = views.fleet().remotes.get(&pod.worker).ok_or_else(gone)?.watcher.server.clone();
    let token = views.streams.open(&namespace)?;

    // Pods are found by their labels, in any namespace, and a name may have been taken since.
    let target = Target::typed::<Pod>(Some(&namespace), &pod.slot.name.unwrap_or_default());
    let failed = |error| refusal(&pod.worker, error);
    let live = server.get(&target).await.map_err(failed)?;
    let live = live.filter(|live| live.uid() == pod_uid).ok_or_else(gone)?;
    query.container = Some(container(&live, query.container)?);
    let log = server.stream_log(&target, &query).await.map_err(failed)?;

    let state = (Box::pin(log), views.fleet, pod.worker, token);
    let log = futures::stream::try_unfold(state, async |mut state| {
        let (log, fleet, worker, _) = &mut state;
        // A silent worker would keep the stream open, and a plain end would pass a part for the whole.
        let is_lost =
            async { fleet.wait_for(|fleet| !fleet.remotes.contains_key(worker)).await.is_ok() };
        let chunk = tokio::select! {
            chunk = log.next() => chunk.transpose()?,
            _ = is_lost => return Err(std::io::Error::other("the worker was lost")),
        };
        Ok(chunk.map(|chunk| (chunk, state)))
    });
    Ok(([(header::CONTENT_TYPE, "text/plain")], Body::from_stream(log)))
}

/// The one that is asked for, or else the one that kubectl would choose.
fn container(pod: &Object, wanted: Option<String>) -> Result<String, Refusal> {
    let lists = ["containers", "initContainers"].map(|list| pod.data["spec"][list].as_array());
    let names: Vec<_> =
        lists.iter().flatten().copied().flatten().filter_map(|c| c["name"].as_str()).collect();
    let default =
        pod.annotations().get("kubectl.kubernetes.io/default-container").map(String::as_str);
    let default = default.filter(|name| names.contains(name)).or(names.first().copied());
    let wanted = wanted.as_deref().or(default).unwrap_or_default();
    names.contains(&wanted).then(|| wanted.into()).ok_or_else(|| {
        let message =
            format!("the pod has no container {wanted}; choose from {}", names.join(", "));
        Refusal(StatusCode::UNPROCESSABLE_ENTITY, message)
    })
}

/// A 401 or 403 from the worker is about the controller, and must not seem to be about the user.
fn refusal(worker: &str, error: CallError) -> Refusal {
    match error.code() {
        Some(400) => Refusal::bad_request(error.to_string()),
        Some(404) => Refusal::not_found(error.to_string()),
        _ => Refusal(StatusCode::BAD_GATEWAY, format!("{worker} did not give the log: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_namespace_cannot_take_all_the_streams() {
        let streams = Streams::default();
        let mut open: Vec<_> = (0..200).filter_map(|_| streams.open("greedy").ok()).collect();
        assert_eq!(open.len(), MOST_PER_NAMESPACE);
        assert!(streams.open("modest").is_ok());
        open.pop();
        assert!(streams.open("greedy").is_ok());
    }
}
