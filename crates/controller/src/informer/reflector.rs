//! Lists and watches one scope into a cache, and starts again when that fails or hangs. kube's watcher
//! would parse every event, also the echo of each write of ours, and fail on an object that it cannot.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::UTF_8;
use http::{HeaderMap, header};
use hyper::body::Bytes;
use jiff::Timestamp;
use jobferry_core::Object;
use kube::Resource;
use kube::core::{ApiResource, ListMeta, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{cache::Cache, health::HealthTracker, lines::Lines};
use crate::client::{CallError, CallResult, Identity, Server, SlimObject, unparsable};

/// A watch that has not delivered our own write in this time has gone silent.
const ECHO_DEADLINE: Duration = Duration::from_secs(15);
/// A server starts a watch without doing any work for it.
const ACCEPT_DEADLINE: Duration = Duration::from_secs(5);
/// The server ends a watch after this time, which also bounds a silent one.
const WATCH_FOR: Duration = Duration::from_secs(60);
const WATCH_IDLE_WORKER_FOR: Duration = Duration::from_secs(600);
const PAGE_SIZE: &str = "500";
const MAY_BE_ECHOES: [&str; 2] = [r#"{"type":"MODIFIED""#, r#"{"type":"ADDED""#];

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

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    /// Parsed one at a time, since together they would take ten times the memory of their text.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Event {
    r#type: Change,
    object: SlimObject,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Change {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

struct Reflector<'a, T> {
    server: &'a Server,
    scope: &'a Scope,
    cache: &'a Cache<T>,
    tracker: &'a Arc<HealthTracker>,
    /// Where the next watch goes on from. Without it, a list comes first.
    version: Option<String>,
}

pub(super) async fn run<T: Clone + 'static>(
    server: &Server,
    scope: &Scope,
    cache: &Cache<T>,
    tracker: &Arc<HealthTracker>,
) {
    let mut reflector = Reflector { server, scope, cache, tracker, version: None };
    loop {
        let result = match reflector.version.clone() {
            Some(version) => reflector.watch(&version).await,
            None => reflector.list().await,
        };
        if let Err(error) = result {
            reflector.version.take_if(|_| error.has_lost_place());
            tracing::debug!(worker = &*server.name, resource = scope.resource.plural, %error, "watch failed");
            tokio::time::sleep(tracker.failed(&error)).await;
        }
    }
}

impl<T: Clone + 'static> Reflector<'_, T> {
    async fn list(&mut self) -> CallResult<()> {
        let (mut listing, mut token) = (self.cache.begin_list(), String::new());
        loop {
            let page = self.page(&token).await?;
            let page = UTF_8.decode_without_bom_handling(&page).0;
            let Page { metadata, items } =
                serde_json::from_str(&page).map_err(CallError::Unreadable)?;
            for item in items.unwrap_or_default() {
                let SlimObject(object) =
                    unparsable::parse(item.get()).map_err(CallError::Unreadable)?;
                self.confined(|| self.cache.list(&mut listing, object));
            }
            token = metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                self.confined(|| self.cache.finish_list(listing));
                self.version = Some(metadata.resource_version.unwrap_or_default());
                return Ok(());
            }
        }
    }

    async fn page(&self, token: &str) -> CallResult<Bytes> {
        let request = self.request("List", &[("limit", PAGE_SIZE), ("continue", token)]);
        let (head, body) = self.server.respond_whole(request).await?;
        *self.tracker.listed_at.lock() = date(&head.headers).unwrap_or_else(Timestamp::now);
        Ok(body)
    }

    /// Ends well when the watch has had its time.
    async fn watch(&mut self, version: &str) -> CallResult<()> {
        if self.tracker.has_just_begun() {
            return Err(kube::Error::Service("the server ends the watch at once".into()).into());
        }
        let length = if self.server.is_idle() { WATCH_IDLE_WORKER_FOR } else { WATCH_FOR };
        let seconds = length.as_secs().to_string();
        let query = [
            ("watch", "true"),
            ("timeoutSeconds", &seconds),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
        ];
        let body =
            self.server.respond(self.request("", &query), ACCEPT_DEADLINE).await?.into_body();
        self.tracker.clone().accepted();
        let mut lines = Lines::read_on(&self.server.runtime, body);
        let (overdue, silent) = (overdue(self.server, length), misses_echo(self.cache));
        let read = async {
            while let Some(line) = lines.next().await {
                self.feed(&line)?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            ended = read => ended,
            () = overdue => Ok(()),
            () = silent => {
                self.version = None;
                Err(CallError::TimedOut(ECHO_DEADLINE))
            }
        }
    }

    fn feed(&mut self, line: &str) -> CallResult<()> {
        if self.cache.expects_echo()
            && MAY_BE_ECHOES.iter().any(|start| line.starts_with(start))
            && let Some(identity) = Identity::at(&["object", "metadata"], line)
            && self.cache.take_echo(&identity)
        {
            self.version = Some(identity.resource_version.into());
            return Ok(());
        }
        let Event { r#type, object: SlimObject(object) } =
            unparsable::parse(line).map_err(CallError::Unreadable)?;
        if r#type == Change::Error {
            return Err(CallError::Answered(
                Status::deserialize(object.data).map_err(CallError::Unreadable)?.boxed(),
            ));
        }
        self.version = object.metadata.resource_version.clone().or(self.version.take());
        match r#type {
            Change::Added | Change::Modified => self.confined(|| self.cache.apply(object)),
            Change::Deleted => self.confined(|| self.cache.delete(object)),
            Change::Bookmark | Change::Error => {}
        }
        Ok(())
    }

    /// One bad object must not stop the others.
    fn confined(&self, change: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(change)).is_err() {
            tracing::error!(resource = self.scope.resource.plural, "an object caused a panic");
        }
    }

    /// The answer's kind ends in `suffix`.
    fn request(&self, suffix: &str, query: &[(&str, &str)]) -> http::request::Builder {
        let Scope { resource, namespace, labels, fields, is_metadata_only } = self.scope;
        let selectors = [("labelSelector", labels), ("fieldSelector", fields)];
        let selectors = selectors.into_iter().filter_map(|(key, it)| Some((key, it.as_deref()?)));
        let query = query.iter().copied().filter(|(_, value)| !value.is_empty()).chain(selectors);
        let query = serde_urlencoded::to_string(Vec::from_iter(query)).unwrap_or_default();
        let accept = match is_metadata_only {
            true => format!("application/json;as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1"),
            false => "application/json".into(),
        };
        let path = Object::url_path(resource, namespace.as_deref());
        http::Request::get(format!("{path}?{query}")).header(header::ACCEPT, accept)
    }
}

/// Ends when the server should have ended the watch, or would have if it had been busy at its start.
fn overdue(server: &Server, length: Duration) -> impl Future<Output = ()> {
    let ends = Instant::now() + length;
    async move {
        tokio::time::sleep(WATCH_FOR + ACCEPT_DEADLINE).await;
        while server.is_idle() && Instant::now() < ends + ACCEPT_DEADLINE {
            tokio::time::sleep(ACCEPT_DEADLINE).await;
        }
    }
}

async fn misses_echo<T: Clone + 'static>(cache: &Cache<T>) {
    loop {
        let since = cache.awaiting_since().map_or_else(Instant::now, Instant::from_std);
        tokio::time::sleep_until(since + ECHO_DEADLINE).await;
        if cache.awaiting_since().is_some_and(|since| since.elapsed() >= ECHO_DEADLINE) {
            return;
        }
    }
}

fn date(headers: &HeaderMap) -> Option<Timestamp> {
    let text = headers.get(header::DATE)?;
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use axum::body::Body;
    use k8s_openapi::api::core::v1::Pod;
    use kube::Client;

    use super::*;
    use crate::{informer::Health, informer::Watcher, metrics::Metrics};

    #[tokio::test]
    async fn a_watch_that_panics_counts_as_failed_and_then_lists_again() {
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
        let server = Server::new("", config, Metrics::new().unwrap().into()).unwrap();
        server.set_client(Client::new(service, "default"));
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
