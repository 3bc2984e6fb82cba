//! Lists and watches one scope into a cache, and starts again when that fails or hangs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::{Api, Client, core::ApiResource};
use kube_runtime::watcher::{self, Event};
use tokio::time::Instant;

use super::{cache::Cache, cache::Listing, health::HealthTracker};
use crate::client::{CALL_DEADLINE, CallError, Server, SlimObject, unparsable};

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

pub(super) async fn run<T: Clone + 'static>(
    server: &Server,
    scope: &Scope,
    cache: &Cache<T>,
    tracker: &Arc<HealthTracker>,
) {
    let mut client = observing(server.client.clone(), tracker.clone(), scope.is_metadata_only);
    let mut is_tolerating = false;
    let config = watcher::Config {
        label_selector: scope.labels.clone(),
        field_selector: scope.fields.clone(),
        timeout: Some(WATCH_SECONDS),
        ..watcher::Config::default()
    };
    let start = |client: &Client| {
        let api: Api<SlimObject> = match &scope.namespace {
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
        if error.is_unreadable() && !std::mem::replace(&mut is_tolerating, true) {
            tracker.interrupted();
            client = unparsable::tolerating(client);
            events = start(&client);
            continue;
        }
        if error.code() == Some(410) {
            // kube lists again only if the expiry comes as an event, and a proxy may make it a status.
            events = start(&client);
        }
        tracing::debug!(worker = &*server.name, resource = scope.resource.plural, %error, "watch failed");
        tokio::time::sleep(tracker.failed(&error)).await;
    }
}

fn feed<T: Clone + 'static>(
    cache: &Cache<T>,
    listing: &mut Option<Listing<T>>,
    event: Event<SlimObject>,
) {
    match event {
        Event::Apply(SlimObject(object)) => cache.apply(object),
        Event::Delete(SlimObject(object)) => cache.delete(object),
        Event::Init => *listing = Some(cache.begin_list()),
        Event::InitApply(SlimObject(object)) if let Some(list) = listing => {
            cache.list(list, object)
        }
        Event::InitDone if let Some(list) = listing.take() => cache.finish_list(list),
        Event::InitApply(_) | Event::InitDone => {}
    }
}

/// Ends when a list has hung, or the watch has gone silent. kube reports neither.
async fn stalled<T: Clone + 'static>(cache: &Cache<T>, is_listing: bool) -> Duration {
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
fn observing(client: Client, tracker: Arc<HealthTracker>, is_metadata_only: bool) -> Client {
    let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        let (client, tracker) = (client.clone(), tracker.clone());
        async move {
            let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            if is_watch && tracker.has_just_begun() {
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
                tracker.accepted();
            } else if response.status().is_success() {
                *tracker.listed_at.lock() = date(response.headers()).unwrap_or_else(Timestamp::now);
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
    use crate::{informer::Health, informer::Watcher, metrics::Metrics};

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
        let listed = Arc::new(tokio::sync::Notify::new());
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
