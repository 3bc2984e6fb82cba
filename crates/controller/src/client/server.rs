//! Calls to one API server. Every call has a deadline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{FutureExt, TryFutureExt};
use http::{Method, Response, header, response::Parts};
use hyper::body::Bytes;
use jobferry_core::{Object, Request, Target};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::client::Body;
use kube::core::{ApiResource, ObjectList};
use kube::{Client, Config, Resource};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{runtime::Handle, sync::Semaphore};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::connection;
use super::discovery::Discovered;
use super::error::{CallError, CallResult};
use super::fair_queue::FairQueue;
use super::object::{SlimObject, Unparsed};
use super::unparsable;
use crate::metrics::Metrics;

/// Long enough for a chain of slow admission webhooks, which get 10 s each by default.
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(20);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
/// Counted per server, so a hung worker uses up no one else's share.
const CALLS_IN_FLIGHT: usize = 32;
const IDLE_AFTER: Duration = Duration::from_secs(60);
const USER_AGENT: &str = concat!("jobferry/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub(crate) struct Server {
    /// It is replaced when its credentials are renewed.
    client: Arc<Mutex<Client>>,
    /// The WorkerCluster's name. Empty for the manager.
    pub name: Arc<str>,
    pub fair_queue: Arc<FairQueue>,
    /// Where its connections are served, whichever thread makes a call.
    pub runtime: Handle,
    permits: Arc<Semaphore>,
    closed: CancellationToken,
    metrics: Arc<Metrics>,
    /// When it last had a write, or a job.
    active_at: Arc<Mutex<Instant>>,
    pub(super) discovered: Arc<Mutex<Option<Discovered>>>,
}

impl Server {
    /// May block, if the kubeconfig has an auth provider.
    pub(crate) fn new(name: &str, mut config: Config, metrics: Arc<Metrics>) -> CallResult<Self> {
        // Retrying is decided in core, from a fresh snapshot.
        config.default_retry = false;
        config.headers.push((header::USER_AGENT, http::HeaderValue::from_static(USER_AGENT)));
        let permits = Arc::new(Semaphore::new(CALLS_IN_FLIGHT));
        Ok(Self {
            client: Arc::new(connection::with_keep_alive(config)?.into()),
            name: name.into(),
            fair_queue: Arc::default(),
            runtime: Handle::current(),
            permits,
            closed: CancellationToken::new(),
            active_at: Arc::new(Instant::now().into()),
            discovered: Arc::default(),
            metrics,
        })
    }

    pub(crate) fn client(&self) -> Client {
        self.client.lock().clone()
    }

    /// Calls that are under way go on with the old one.
    pub(crate) fn set_client(&self, client: Client) {
        *self.client.lock() = client;
    }

    pub(crate) fn note_activity(&self) {
        *self.active_at.lock() = Instant::now();
    }

    /// Whether it is a worker that has had nothing to do for a while, and so is asked less often.
    pub(crate) fn is_idle(&self) -> bool {
        !self.name.is_empty() && self.active_at.lock().elapsed() > IDLE_AFTER
    }

    /// The same server, for calls that must not wait behind the others.
    pub(crate) fn unqueued(&self) -> Self {
        Self { permits: Arc::new(Semaphore::new(CALLS_IN_FLIGHT)), ..self.clone() }
    }

    pub(crate) async fn request_token(&self, account: &Target, seconds: i64) -> CallResult<String> {
        let request = json!({ "spec": { "expirationSeconds": seconds } }).to_string();
        let mut answer: Value =
            self.call(Method::POST, &(path(account) + "/token"), request).await?;
        serde_json::from_value(answer["status"]["token"].take()).map_err(CallError::Unreadable)
    }

    /// Returns the object as it is after the write, if the server answers with it.
    pub(crate) async fn write(
        &self,
        target: &Target,
        write: &Request,
    ) -> CallResult<Option<Object>> {
        self.write_unparsed(target, write).await?.map(|answer| answer.parse()).transpose()
    }

    pub(crate) async fn write_unparsed(
        &self,
        target: &Target,
        write: &Request,
    ) -> CallResult<Option<Unparsed>> {
        self.note_activity();
        let (method, path, body) = match write {
            Request::Create(object) => (Method::POST, collection_path(target), text(object)),
            Request::Replace(object) => (Method::PUT, path(target), text(object)),
            Request::Patch(patch) => (Method::PATCH, path(target), text(patch)),
            Request::PatchStatus(patch) => (Method::PATCH, path(target) + "/status", text(patch)),
            Request::PatchSubresource(name, patch) => {
                (Method::PATCH, format!("{}/{name}", path(target)), text(patch))
            }
            Request::CreateSubresource(name, object) => {
                let path = format!("{}/{name}", path(target));
                return self.call_for_text(Method::POST, &path, text(object)).await.map(|_| None);
            }
            Request::Delete { uid, foreground } => {
                let policy = if *foreground { "Foreground" } else { "Background" };
                return self.delete(target, uid, json!({ "propagationPolicy": policy })).await;
            }
            Request::DeletePod { uid, grace_seconds } => {
                return self
                    .delete(target, uid, json!({ "gracePeriodSeconds": grace_seconds }))
                    .await;
            }
        };
        // By default a server parses strictly, for the sake of warnings that no one here reads.
        let path = path + "?fieldValidation=Ignore";
        self.call_for_text(method, &path, body).await.map(|text| Some(Unparsed(text)))
    }

    async fn delete(
        &self,
        target: &Target,
        uid: &str,
        mut options: Value,
    ) -> CallResult<Option<Unparsed>> {
        options["preconditions"] = json!({ "uid": uid });
        self.call_for_text(Method::DELETE, &path(target), options.to_string()).await.map(|_| None)
    }

    /// What the server would store of a new `object`.
    pub(crate) async fn dry_run(&self, target: &Target, object: &Value) -> CallResult<Object> {
        let path = collection_path(target) + "?dryRun=All";
        self.call(Method::POST, &path, object.to_string()).await.map(|SlimObject(object)| object)
    }

    pub(crate) async fn get(&self, target: &Target) -> CallResult<Option<Object>> {
        Ok(self.get_as(target).await?.map(|SlimObject(object)| object))
    }

    pub(crate) async fn get_as<T: DeserializeOwned>(&self, at: &Target) -> CallResult<Option<T>> {
        match self.read(&path(at)).await {
            Err(error) if error.is_object_missing() => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub(crate) async fn list(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> CallResult<Vec<Object>> {
        let request = kube::core::Request::new(Object::url_path(resource, namespace)).list(params);
        let uri = request.map_err(kube::Error::BuildRequest)?.uri().to_string();
        let list: ObjectList<SlimObject> = self.read(&uri).await?;
        Ok(list.into_iter().map(|SlimObject(object)| object).collect())
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, path: &str) -> CallResult<T> {
        self.call(Method::GET, path, String::new()).await
    }

    /// A cluster's identity is the UID of its `kube-system` namespace.
    pub(crate) async fn cluster_uid(&self) -> CallResult<String> {
        let kube_system: Object =
            self.read(&path(&Target::typed::<Namespace>(None, "kube-system"))).await?;
        Ok(kube_system.metadata.uid.unwrap_or_default())
    }

    /// Does not wait for a permit: a busy worker is not a dead one.
    pub(crate) async fn probe(&self) -> CallResult<()> {
        let began = Instant::now();
        self.send(Method::GET, "/readyz", String::new(), PROBE_DEADLINE).await?;
        self.fair_queue.note_round_trip(began.elapsed());
        Ok(())
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> CallResult<T> {
        // Parsed here because kube logs a body that it cannot parse, and that may be a Secret.
        unparsable::parse(&self.call_for_text(method, path, body).await?)
            .map_err(CallError::Unreadable)
    }

    async fn call_for_text(&self, method: Method, path: &str, body: String) -> CallResult<String> {
        let _permit = self.permits.acquire().await;
        self.send(method, path, body, CALL_DEADLINE).await
    }

    /// For an answer whose body goes on. `within` is for its start.
    pub(crate) async fn respond(
        &self,
        request: http::request::Builder,
        within: Duration,
    ) -> CallResult<Response<Body>> {
        self.run(begin(self.client(), request), within).await
    }

    /// For an answer whose headers matter. A caller on a busy thread would be slow to take its parts.
    pub(crate) async fn respond_whole(
        &self,
        request: http::request::Builder,
    ) -> CallResult<(Parts, Bytes)> {
        let whole = begin(self.client(), request).and_then(async |response| {
            let (head, body) = response.into_parts();
            Ok((head, body.collect_bytes().await?))
        });
        self.run(whole, CALL_DEADLINE).await
    }

    /// Fails the calls that still wait for a permit.
    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.permits.close();
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: String,
        deadline: Duration,
    ) -> CallResult<String> {
        if self.closed.is_cancelled() {
            return Err(CallError::Disconnected);
        }
        let form = if method == Method::PATCH { "json-patch+json" } else { "json" };
        let request = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(header::CONTENT_TYPE, format!("application/{form}"))
            .body(body.into_bytes())
            .map_err(kube::Error::HttpError)?;
        let client = self.client();
        let answered = async move {
            match client.request_text(request).await {
                Err(kube::Error::FromUtf8(text)) => {
                    Ok(String::from_utf8_lossy(text.as_bytes()).into())
                }
                answer => Ok(answer?),
            }
        };
        let answer = self.run(answered, deadline).await;
        let outcome = answer.as_ref().err().map_or("ok", CallError::outcome);
        self.metrics.count_call(&self.name, method.as_str(), outcome);
        answer
    }

    /// Runs beside the connections. A caller that gives up ends the call.
    fn run<T: Send + 'static>(
        &self,
        call: impl Future<Output = CallResult<T>> + Send + 'static,
        deadline: Duration,
    ) -> impl Future<Output = CallResult<T>> {
        let _beside_connections = self.runtime.enter();
        let call = AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(deadline, call)));
        call.map(move |ended| match ended {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(CallError::TimedOut(deadline)),
            Err(error) if error.is_panic() => Err(CallError::Panicked),
            Err(_) => Err(CallError::Disconnected),
        })
    }
}

async fn begin(client: Client, request: http::request::Builder) -> CallResult<Response<Body>> {
    let response =
        client.send(request.body(Body::empty()).map_err(kube::Error::HttpError)?).await?;
    match response.status().as_u16() {
        ..400 => Ok(response),
        code => Err(CallError::refused(code, &response.into_body().collect_bytes().await?)),
    }
}

fn text(body: &impl Serialize) -> String {
    serde_json::to_string(body).unwrap_or_default()
}

fn collection_path(target: &Target) -> String {
    Object::url_path(&target.resource, target.namespace.as_deref())
}

pub(super) fn path(target: &Target) -> String {
    format!("{}/{}", collection_path(target), target.name)
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::decision_thread;

    fn server() -> Server {
        let config = Config::new("http://127.0.0.1:1".parse().unwrap());
        Server::new("", config, Metrics::new().unwrap().into()).unwrap()
    }

    #[tokio::test]
    async fn a_decisions_call_runs_where_the_server_was_made() {
        let (server, thread) = (server(), || std::thread::current().id());
        let call = async move { server.run(async move { Ok(thread()) }, CALL_DEADLINE).await };
        assert_eq!(decision_thread::runtime().spawn(call).await.unwrap().unwrap(), thread());
    }

    #[tokio::test]
    async fn a_call_ends_with_its_deadline_and_with_its_caller() {
        let server = server();
        let late = server.run::<()>(std::future::pending(), Duration::ZERO).await;
        assert!(matches!(late, Err(CallError::TimedOut(_))));

        let (held, ended) = oneshot::channel::<()>();
        let hangs = async move {
            let _held = held;
            std::future::pending().await
        };
        assert!(server.run::<()>(hangs, Duration::MAX).now_or_never().is_none());
        assert!(tokio::time::timeout(CALL_DEADLINE, ended).await.is_ok());
    }
}
