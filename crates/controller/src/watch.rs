//! Keeps a cache filled from an API server.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use jiff::Timestamp;
use jobferry_core::Target;
use kube::{Api, Client, core::ApiResource};
use kube_runtime::watcher::{self, Event};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cache::{Cache, Listing, WriteThrough},
    failure::CallError,
    health::{Health, Vitals},
    lean::Lean,
    restart,
    salvage::salvaging,
    server::{CALL_DEADLINE, Server},
};

/// A watch that has not delivered our own write in this time has gone silent.
const ECHO_DEADLINE: Duration = Duration::from_secs(15);
/// A server starts a watch without doing any work for it.
const ACCEPT_DEADLINE: Duration = Duration::from_secs(5);
/// The server ends a watch after this many seconds, which also bounds a silent one.
const WATCH_SECONDS: u32 = 60;

/// Among the kinds that are watched on workers.
const CLUSTER_SCOPED: [&str; 5] =
    ["ClusterTrainingRuntime", "Namespace", "Node", "PriorityClass", "RuntimeClass"];

#[derive(Clone, PartialEq)]
pub(crate) struct Scope {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub is_metadata_only: bool,
}

impl Scope {
    pub(crate) fn all(resource: ApiResource) -> Self {
        Self { resource, namespace: None, labels: None, fields: None, is_metadata_only: false }
    }

    pub(crate) fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::all(ApiResource::erase::<K>(&()))
    }
}

/// A cache, for as long as this value lives.
pub(crate) struct Watch<T> {
    resource: ApiResource,
    /// One, unless the watcher is confined to several namespaces.
    parts: Vec<Part<T>>,
    started: Instant,
}

struct Part<T> {
    namespace: Option<String>,
    cache: Arc<Cache<T>>,
    vitals: Arc<Vitals>,
    _task: AbortOnDropHandle<()>,
}

/// Starts watches on one server.
#[derive(Clone)]
pub(crate) struct Watcher {
    pub server: Server,
    /// The only namespaces that may be read. Empty means all.
    pub confined_to: Vec<String>,
    /// Notified whenever the health of one of its watches changes.
    pub changed: Arc<Notify>,
}

impl Watcher {
    pub(crate) fn new(server: Server) -> Self {
        Self { server, confined_to: Vec::new(), changed: Arc::default() }
    }

    pub(crate) fn start<T: Clone + Send + 'static>(
        &self,
        scope: Scope,
        cache: Cache<T>,
    ) -> Watch<T> {
        let part = |namespace: Option<&String>| {
            let (namespace, cache) = (namespace.cloned(), Arc::new(cache.sibling()));
            let vitals = Arc::new(Vitals::new(&scope.resource.plural, self.changed.clone()));
            let scope = Scope { namespace: namespace.clone(), ..scope.clone() };
            let (server, filled, told) = (self.server.clone(), cache.clone(), vitals.clone());
            let task = tokio::spawn(async move {
                let mark_failed = || _ = told.failed(&CallError::Panicked);
                restart::on_panic(|| run(&server, &scope, &filled, &told), mark_failed).await
            });
            Part { namespace, cache, vitals, _task: AbortOnDropHandle::new(task) }
        };
        let parts =
            if self.confined_to.is_empty() || CLUSTER_SCOPED.contains(&&*scope.resource.kind) {
                vec![part(scope.namespace.as_ref())]
            } else {
                self.confined_to.iter().map(Some).map(part).collect()
            };
        Watch { resource: scope.resource, parts, started: Instant::now() }
    }
}

impl<T: Clone + Send + 'static> Watch<T> {
    /// The newest object under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<T> {
        self.parts.iter().find_map(|part| part.cache.get(key))
    }

    pub(crate) fn get_all(&self, key: &str) -> Vec<T> {
        self.parts.iter().flat_map(|part| part.cache.get_all(key)).collect()
    }

    pub(crate) fn keys(&self) -> Vec<Arc<str>> {
        self.parts.iter().flat_map(|part| part.cache.keys()).collect()
    }

    /// By the server's clock. What came and went before then may have been missed.
    pub(crate) fn listed_at(&self) -> Timestamp {
        self.parts.iter().map(|part| part.vitals.listed_at()).max().unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn health(&self) -> Health {
        let (barred, others): (Vec<_>, Vec<_>) =
            self.parts.iter().map(|part| part.vitals.health()).partition(Health::is_forbidden);
        Health::worst(if others.is_empty() { barred } else { others })
    }

    /// The namespaces that may not be read. While others may, the watch counts as working.
    pub(crate) fn barred_from(&self) -> impl Iterator<Item = String> {
        let works = !self.health().is_forbidden();
        let barred =
            self.parts.iter().filter(move |part| works && part.vitals.health().is_forbidden());
        barred.filter_map(|part| part.namespace.clone())
    }

    /// The cache that would hold `target`.
    pub(crate) fn if_for(&self, target: &Target) -> Option<Arc<dyn WriteThrough>> {
        let mut parts = self.parts.iter().filter(|_| self.resource == target.resource);
        let part =
            parts.find(|part| part.namespace.is_none() || part.namespace == target.namespace);
        Some(part?.cache.clone())
    }
}

async fn run<T: Clone>(server: &Server, scope: &Scope, cache: &Cache<T>, vitals: &Arc<Vitals>) {
    let mut client =
        noting_acceptance(server.client.clone(), vitals.clone(), scope.is_metadata_only);
    let mut is_salvaging = false;
    let config = watcher::Config {
        label_selector: scope.labels.clone(),
        field_selector: scope.fields.clone(),
        timeout: Some(WATCH_SECONDS),
        ..watcher::Config::default()
    };
    let start = |client: &Client| {
        let api: Api<Lean> = match &scope.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &scope.resource),
            None => Api::all_with(client.clone(), &scope.resource),
        };
        watcher::watcher(api, config.clone()).boxed()
    };
    let mut events = start(&client);
    let mut listing = None;
    loop {
        let error = tokio::select! {
            biased;
            Some(event) = events.next() => match event.map_err(cause) {
                Ok(event) => {
                    if catch_unwind(AssertUnwindSafe(|| feed(cache, &mut listing, event))).is_err() {
                        tracing::error!(resource = scope.resource.plural, "an object caused a panic");
                    }
                    continue;
                }
                Err(error) => error,
            },
            waited = stalled(cache, listing.is_some()) => {
                events = start(&client);
                CallError::TimedOut(waited)
            }
        };
        if error.is_unreadable() && !std::mem::replace(&mut is_salvaging, true) {
            vitals.interrupted();
            client = salvaging(client);
            events = start(&client);
            continue;
        }
        if error.code() == Some(410) {
            // kube lists again only if the expiry comes as an event, and a proxy may make it a status.
            events = start(&client);
        }
        tracing::debug!(worker = &*server.name, resource = scope.resource.plural, %error, "watch failed");
        tokio::time::sleep(vitals.failed(&error)).await;
    }
}

fn feed<T: Clone>(cache: &Cache<T>, listing: &mut Option<Listing<T>>, event: Event<Lean>) {
    match event {
        Event::Apply(Lean(object)) => cache.apply(object),
        Event::Delete(Lean(object)) => cache.delete(object),
        Event::Init => *listing = Some(cache.begin_list()),
        Event::InitApply(Lean(object)) => {
            if let Some(listing) = listing {
                cache.list(listing, object);
            }
        }
        Event::InitDone => {
            if let Some(listing) = listing.take() {
                cache.finish_list(listing);
            }
        }
    }
}

/// Ends when a list has hung, or the watch has gone silent. kube reports neither.
async fn stalled<T: Clone>(cache: &Cache<T>, is_listing: bool) -> Duration {
    if is_listing {
        tokio::time::sleep(CALL_DEADLINE).await;
        return CALL_DEADLINE;
    }
    loop {
        let since = cache.awaiting_since().map_or_else(Instant::now, Instant::from_std);
        tokio::time::sleep_until(since + ECHO_DEADLINE).await;
        if cache.awaiting_since().is_some_and(|since| since.elapsed() >= ECHO_DEADLINE) {
            return ECHO_DEADLINE;
        }
    }
}

/// kube's watcher says nothing when a watch is established, so its requests are observed here.
fn noting_acceptance(client: Client, vitals: Arc<Vitals>, is_metadata_only: bool) -> Client {
    let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        let (client, vitals) = (client.clone(), vitals.clone());
        async move {
            let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            if is_watch && vitals.has_just_begun() {
                return Err("the server ends the watch at once".into());
            }
            if is_metadata_only {
                let list = if is_watch { "" } else { "List" };
                let accept =
                    format!("application/json;as=PartialObjectMetadata{list};g=meta.k8s.io;v=v1");
                request.headers_mut().insert(http::header::ACCEPT, accept.parse()?);
            }
            let deadline = if is_watch { ACCEPT_DEADLINE } else { CALL_DEADLINE };
            let response = tokio::time::timeout(deadline, client.send(request)).await??;
            if is_watch && response.status().is_success() {
                vitals.accepted();
            } else if response.status().is_success() {
                vitals.listed(date(response.headers()).unwrap_or_else(Timestamp::now));
            }
            Ok::<_, tower::BoxError>(response)
        }
    });
    Client::new(service, "default")
}

fn date(headers: &http::HeaderMap) -> Option<Timestamp> {
    let text = headers.get(http::header::DATE)?;
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

fn cause(error: watcher::Error) -> CallError {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => CallError::Answered(status),
        other @ NoResourceVersion => kube::Error::Service(other.into()).into(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use axum::body::Body;
    use k8s_openapi::api::core::v1::Pod;

    use super::*;
    use crate::metrics::Metrics;

    #[tokio::test]
    async fn a_watch_that_panics_counts_as_failed_and_then_lists_again() {
        // The body is read in the watch's own task, so that is the one that panics.
        static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
        let service = tower::service_fn(async |_: http::Request<kube::client::Body>| {
            let list = futures::stream::once(async {
                assert!(HAS_PANICKED.swap(true, Ordering::Relaxed), "the first answer panics");
                let list = r#"{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"uid":"a","resourceVersion":"1"}}]}"#;
                Ok::<_, std::io::Error>(list)
            });
            Ok::<_, std::io::Error>(http::Response::new(Body::from_stream(list)))
        });
        let config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
        let mut server = Server::new("", config, Metrics::new().unwrap().into()).unwrap();
        server.client = Client::new(service, "default");
        let watcher = Watcher::new(server);
        let listed = Arc::new(Notify::new());
        let told = listed.clone();
        let cache = Cache::new(|_| Some(("a".into(), ())), move |_, _, _| told.notify_one());
        let watch = watcher.start(Scope::of::<Pod>(), cache);

        let recovers = async {
            watcher.changed.notified().await;
            assert!(
                matches!(watch.health(), Health::Failing { message, .. } if message.contains("panicked"))
            );
            listed.notified().await;
        };
        tokio::time::timeout(Duration::from_secs(60), recovers).await.unwrap();
    }
}
