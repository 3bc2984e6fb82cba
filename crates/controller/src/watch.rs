//! Keeps a cache filled from an API server.

use std::{ops::Deref, sync::Arc, time::Duration};

use futures::StreamExt;
use jobferry_core::Object;
use kube::{Api, Client, core::ApiResource};
use kube_runtime::watcher::{self, Event};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cache::{Cache, Listing, WriteThrough},
    failure::CallError,
    health::{Health, Vitals},
    server::{CALL_DEADLINE, Server},
};

/// A watch that has not delivered our own write in this time has gone silent.
const ECHO_DEADLINE: Duration = Duration::from_secs(15);
/// A server starts a watch without doing any work for it.
const ACCEPT_DEADLINE: Duration = Duration::from_secs(5);
/// The server ends a watch after this many seconds, which also bounds a silent one.
const WATCH_SECONDS: u32 = 60;

#[derive(Clone, PartialEq)]
pub(crate) struct Scope {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<&'static str>,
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
    cache: Arc<Cache<T>>,
    vitals: Arc<Vitals>,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

impl<T> Deref for Watch<T> {
    type Target = Cache<T>;

    fn deref(&self) -> &Cache<T> {
        &self.cache
    }
}

/// Starts watches on one server.
#[derive(Clone)]
pub(crate) struct Watcher {
    pub server: Server,
    /// Notified whenever the health of one of its watches changes.
    pub changed: Arc<Notify>,
}

impl Watcher {
    pub(crate) fn new(server: Server) -> Self {
        Self { server, changed: Arc::default() }
    }

    pub(crate) fn start<T: Clone + Send + 'static>(
        &self,
        scope: Scope,
        cache: Cache<T>,
    ) -> Watch<T> {
        let vitals = Arc::new(Vitals::new(&scope.resource.plural, self.changed.clone()));
        let (cache, resource) = (Arc::new(cache), scope.resource.clone());
        let task = tokio::spawn(run(self.server.clone(), scope, cache.clone(), vitals.clone()));
        Watch {
            resource,
            cache,
            vitals,
            started: Instant::now(),
            _task: AbortOnDropHandle::new(task),
        }
    }
}

impl<T: Clone + Send + 'static> Watch<T> {
    pub(crate) fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn health(&self) -> Health {
        self.vitals.health()
    }

    pub(crate) fn if_for(&self, resource: &ApiResource) -> Option<Arc<dyn WriteThrough>> {
        (self.resource == *resource).then(|| self.cache.clone() as _)
    }
}

async fn run<T: Clone>(server: Server, scope: Scope, cache: Arc<Cache<T>>, vitals: Arc<Vitals>) {
    let client = noting_acceptance(server.client.clone(), vitals.clone(), scope.is_metadata_only);
    let api: Api<Object> = match &scope.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &scope.resource),
        None => Api::all_with(client, &scope.resource),
    };
    let config = watcher::Config {
        label_selector: scope.labels.clone(),
        field_selector: scope.fields.map(Into::into),
        timeout: Some(WATCH_SECONDS),
        ..watcher::Config::default()
    };
    let start = || watcher::watcher(api.clone(), config.clone()).boxed();
    let mut events = start();
    let mut listing = None;
    loop {
        let error = tokio::select! {
            biased;
            Some(event) = events.next() => match event.map_err(cause) {
                Ok(event) => {
                    feed(&cache, &mut listing, event);
                    continue;
                }
                Err(error) => error,
            },
            waited = stalled(&cache, listing.is_some()) => {
                events = start();
                CallError::TimedOut(waited)
            }
        };
        if error.code() == Some(410) {
            // kube lists again only if the expiry comes as an event, and a proxy may make it a status.
            events = start();
        }
        tracing::debug!(worker = &*server.name, resource = scope.resource.plural, %error, "watch failed");
        tokio::time::sleep(vitals.failed(&error)).await;
    }
}

fn feed<T: Clone>(cache: &Cache<T>, listing: &mut Option<Listing<T>>, event: Event<Object>) {
    match event {
        Event::Apply(object) => cache.apply(object),
        Event::Delete(object) => cache.delete(object),
        Event::Init => *listing = Some(cache.begin_list()),
        Event::InitApply(object) => {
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
            }
            Ok::<_, tower::BoxError>(response)
        }
    });
    Client::new(service, "default")
}

fn cause(error: watcher::Error) -> CallError {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => CallError::Answered(status),
        other @ NoResourceVersion => kube::Error::Service(other.into()).into(),
    }
}
