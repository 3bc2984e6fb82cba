//! The one way to a pod on a worker: its log, or a connection that is passed on byte for byte.

use std::{sync::Arc, time::Duration};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use hyper_util::rt::TokioIo;
use jobferry_core::{Object, Target};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde::Serialize;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::watch;

use super::views::{Refusal, Views};
use crate::client::{CallError, Server};
use crate::workers::Fleet;

/// For each direction. A slow reader holds up the writer, and costs no more than this.
const BUFFER_BYTES: usize = 32 * 1024;
/// How often, and how long, to wait for the owners of a job's new pods to be looked up.
const WAIT_FOR_OWNERS: (u32, Duration) = (40, Duration::from_millis(50));

pub(super) struct RemotePod {
    pub target: Target,
    uid: String,
    server: Server,
    fleet: watch::Receiver<Arc<Fleet>>,
    _stream: Arc<()>,
}

impl RemotePod {
    /// Finds only a pod of one of the copies that the origin's Dispatch has on record.
    pub(super) async fn find(
        views: &Views,
        namespace: &str,
        origin_uid: &str,
        uid: &str,
    ) -> Result<Self, Refusal> {
        let mut snapshot = views.snapshot(namespace, origin_uid)?;
        for _ in 0..WAIT_FOR_OWNERS.0 {
            if snapshot.has_unproved_pods {
                tokio::time::sleep(WAIT_FOR_OWNERS.1).await;
                snapshot = views.snapshot(namespace, origin_uid)?;
            }
        }
        let mut pods = jobferry_core::job_run(&snapshot).pods.into_iter();
        let pod = pods.find(|pod| pod.slot.uid.as_deref() == Some(uid)).ok_or_else(gone)?;
        Ok(Self {
            target: Target::typed::<Pod>(Some(namespace), &pod.slot.name.unwrap_or_default()),
            uid: uid.into(),
            server: views
                .fleet()
                .remotes
                .get(&pod.worker)
                .ok_or_else(gone)?
                .watcher
                .server
                .unqueued(),
            fleet: views.fleet.clone(),
            _stream: views.streams.open(namespace)?,
        })
    }

    /// The one that kubectl would choose comes first.
    pub(super) async fn containers(&self) -> Result<Vec<String>, Refusal> {
        let pod = self.read().await?;
        let lists = ["containers", "initContainers"].map(|list| pod.data["spec"][list].as_array());
        let names = lists.iter().flatten().copied().flatten().filter_map(|c| c["name"].as_str());
        let mut names: Vec<_> = names.map(String::from).collect();
        let default = pod.annotations().get("kubectl.kubernetes.io/default-container");
        names.sort_by_key(|name| Some(name) != default);
        Ok(names)
    }

    /// The one that is asked for, or else the default one.
    pub(super) async fn container(&self, wanted: Option<String>) -> Result<String, Refusal> {
        let names = self.containers().await?;
        let wanted = wanted.or(names.first().cloned()).unwrap_or_default();
        names.contains(&wanted).then(|| wanted.clone()).ok_or_else(|| {
            let message =
                format!("the pod has no container {wanted}; choose from {}", names.join(", "));
            Refusal(StatusCode::UNPROCESSABLE_ENTITY, message)
        })
    }

    pub(super) async fn log(self, query: &impl Serialize) -> Result<Response, Refusal> {
        let query = encode(query)?;
        let (read, log) = tokio::join!(self.read(), self.server.stream_log(&self.target, &query));
        let log = read.and(log.map_err(|error| self.refusal("log", error)))?;
        let log = futures::stream::try_unfold((Box::pin(log), self), async |(mut log, mut pod)| {
            let chunk = tokio::select! {
                chunk = log.next() => chunk.transpose().map_err(std::io::Error::other)?,
                // A plain end would pass a part for the whole.
                () = pod.is_lost() => return Err(std::io::Error::other("the worker was lost")),
            };
            Ok(chunk.map(|chunk| (chunk, (log, pod))))
        });
        Ok(([(header::CONTENT_TYPE, "text/plain")], Body::from_stream(log)).into_response())
    }

    /// Joins the caller to the pod's `subresource`, in whichever protocol the two agree on.
    pub(super) async fn connect(
        mut self,
        subresource: &str,
        query: &impl Serialize,
        request: Request,
    ) -> Result<Response, Refusal> {
        let (path, asked) = (
            format!("{subresource}?{}", encode(query)?),
            (request.method().clone(), negotiation(request.headers())),
        );
        self.read().await?;
        let upgraded = self.server.upgrade(&self.target, &path, asked).await;
        let (agreed, worker) = upgraded.map_err(|error| self.refusal(subresource, error))?;
        tokio::spawn(async move {
            let caller = hyper::upgrade::on(request).await.ok()?;
            tokio::select! {
                () = pass_both_ways(TokioIo::new(caller), TokioIo::new(worker)) => Some(()),
                () = self.is_lost() => None,
            }
        });
        Ok((StatusCode::SWITCHING_PROTOCOLS, negotiation(&agreed)).into_response())
    }

    /// A worker knows a pod by its name, which another may have taken since the cache saw it.
    async fn read(&self) -> Result<Object, Refusal> {
        let pod = self.server.get(&self.target).await.map_err(|error| self.refusal("", error))?;
        pod.filter(|pod| pod.uid().as_ref() == Some(&self.uid)).ok_or_else(gone)
    }

    /// A silent worker would keep a stream open for ever. New credentials only reconnect, and end none.
    async fn is_lost(&mut self) {
        let is_there = |fleet: &Fleet| {
            fleet
                .worker(&self.server.name)
                .is_some_and(|it| it.link.is_ready() || it.link.is_connecting())
        };
        let _ = self.fleet.wait_for(|fleet| !is_there(fleet)).await;
    }

    /// A 401 or 403 from the worker is about the controller, and must not seem to be about the user.
    fn refusal(&self, subresource: &str, error: CallError) -> Refusal {
        let (worker, resource) = (&self.server.name, format!("pods/{subresource}"));
        let resource = resource.trim_end_matches('/');
        let message = match error.code() {
            Some(400) => return Refusal::bad_request(error.to_string()),
            Some(404) => return Refusal::not_found(error.to_string()),
            Some(403) => format!(
                "{worker} does not let jobferry use {resource}. If it was joined by an earlier version, \
                 an administrator must join it again, with `jobferry join {worker}`. It says: {error}"
            ),
            _ => format!("{worker} did not serve {resource}: {error}"),
        };
        Refusal(StatusCode::BAD_GATEWAY, message)
    }
}

/// Each direction ends by itself. A command that has left its input unread still has output and an
/// exit code to deliver, and closing on unread input would reset the connection ahead of them.
async fn pass_both_ways(caller: impl AsyncRead + AsyncWrite, worker: impl AsyncRead + AsyncWrite) {
    let ((mut from_caller, to_caller), (from_worker, to_worker)) =
        (io::split(caller), io::split(worker));
    let input = async {
        pass(&mut from_caller, to_worker).await;
        let _ = io::copy(&mut from_caller, &mut io::sink()).await;
    };
    tokio::join!(input, pass(from_worker, to_caller));
}

async fn pass(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    let _ = io::copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, from), &mut to).await;
    let _ = to.shutdown().await;
}

fn gone() -> Refusal {
    Refusal::not_found("the job has no such pod any more")
}

fn encode(query: &impl Serialize) -> Result<String, Refusal> {
    serde_urlencoded::to_string(query).map_err(|error| Refusal::bad_request(error.to_string()))
}

/// The headers by which a protocol is agreed on. No other passes, least of all an impersonation.
fn negotiation(headers: &HeaderMap) -> HeaderMap {
    let passes = |name: &str| {
        ["connection", "upgrade", "x-stream-protocol-version"].contains(&name)
            || name.starts_with("sec-websocket-")
    };
    let passing = headers.iter().filter(|(name, _)| passes(name.as_str()));
    passing.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_workers_last_words_arrive_though_it_takes_no_more_input() {
        let ((mut user, caller), (mut pod, worker)) = (io::duplex(64), io::duplex(64));
        user.write_all(b"unread").await.unwrap();
        pod.write_all(b"exit 7").await.unwrap();
        drop(pod);
        tokio::spawn(pass_both_ways(caller, worker));
        let mut heard = String::new();
        user.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "exit 7");
    }
}
