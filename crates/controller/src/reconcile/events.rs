//! Events on origins. They are a courtesy: nothing waits for one, and a lost one is not repeated.

use std::{sync::Arc, time::Duration};

use futures::future::OptionFuture;
use jiff::Timestamp;
use jobferry_core::{Notice, Origin, Request, Target};
use k8s_openapi::api::core::v1::Event;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::client::Server;

/// The job's own next write goes first.
const DELAY: Duration = Duration::from_millis(100);
/// Between two, while jobs wait for the manager.
const GAP: Duration = Duration::from_millis(200);
/// As in Kubernetes' own clients, later ones are dropped.
const MOST_WAITING: usize = 1000;

/// Warnings go at once. The others yield to the writes that jobs wait for.
pub(crate) struct Publisher {
    server: Server,
    places: Arc<Semaphore>,
    one_at_a_time: Arc<Semaphore>,
}

impl Publisher {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            server,
            places: Semaphore::new(MOST_WAITING).into(),
            one_at_a_time: Semaphore::new(1).into(),
        }
    }

    pub(super) fn publish(
        &self,
        origin: &Origin,
        notice: &Notice,
    ) -> impl Future<Output = ()> + use<> {
        let (namespace, name, kind) =
            (origin.namespace(), origin.name(), &origin.kind.resource.kind);
        tracing::info!(kind, namespace, name, reason = notice.reason, "{}", notice.message);

        let (about, uid, notice, now) =
            (origin.target(), origin.uid().to_owned(), notice.clone(), Timestamp::now());
        let (server, one_at_a_time) = (self.server.clone(), self.one_at_a_time.clone());
        let place = (!notice.warning).then(|| self.places.clone().try_acquire_owned());
        async move {
            match place {
                Some(Err(_)) => return,
                Some(Ok(_)) => tokio::time::sleep(DELAY).await,
                None => {}
            }
            let yields = || !notice.warning && server.fair_queue.is_busy();
            let turn = OptionFuture::from(yields().then(|| one_at_a_time.acquire())).await;
            if turn.is_some() && yields() {
                tokio::time::sleep(GAP).await;
            }
            let mut event = notice.event(&about, &uid, now);
            event["metadata"] =
                json!({ "generateName": jobferry_core::dispatch_name(&about.name, "") });
            let events = Target::typed::<Event>(about.namespace.as_deref(), "");
            if let Err(error) = server.write_unparsed(&events, &Request::Create(event)).await {
                tracing::warn!(namespace = about.namespace, name = about.name, %error, "cannot publish an Event");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{future::poll_fn, time::Instant};

    use futures::{FutureExt, future::join_all};
    use jobferry_core::{Kind, Urgency};
    use kube::{Client, client::Body};
    use parking_lot::Mutex;
    use serde_json::Value;

    use super::*;
    use crate::metrics::Metrics;

    /// A publisher, and the reasons of the Events that its server has received.
    fn publisher() -> (Publisher, Arc<Mutex<Vec<Value>>>) {
        let sent = Arc::new(Mutex::new(Vec::new()));
        let log = sent.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let log = log.clone();
            async move {
                let body = request.into_body().collect_bytes().await?;
                log.lock().push(serde_json::from_slice::<Value>(&body).unwrap()["reason"].take());
                Ok::<_, kube::Error>(http::Response::new(Body::empty()))
            }
        });
        let config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
        let server = Server::new("", config, Metrics::new().unwrap().into()).unwrap();
        server.set_client(Client::new(service, "default"));
        (Publisher::new(server), sent)
    }

    fn origin() -> Origin {
        let job = serde_json::from_value(json!({ "metadata": { "name": "job" } })).unwrap();
        Origin::new(&Kind::builtin().unwrap().remove(0).into(), job).unwrap()
    }

    fn notice(warning: bool, reason: &'static str) -> Notice {
        Notice { warning, reason, message: String::new() }
    }

    #[tokio::test]
    async fn while_too_many_wait_only_a_warning_is_sent() {
        let ((events, sent), origin) = (publisher(), origin());
        let publish = |warning, reason| events.publish(&origin, &notice(warning, reason));

        let waiting = Vec::from_iter((0..MOST_WAITING).map(|_| publish(false, "Waiting")));
        assert_eq!(events.places.available_permits(), 0);
        publish(false, "Dropped").await;
        publish(true, "Warning").await;
        drop(waiting);
        publish(false, "Later").await;
        assert_eq!(*sent.lock(), ["Warning", "Later"]);
    }

    #[tokio::test]
    async fn while_jobs_wait_for_the_manager_events_go_one_by_one_and_a_warning_at_once() {
        let ((events, sent), origin) = (publisher(), origin());
        let enter = || events.server.fair_queue.enter("burst", (Urgency::New, 0)).ok();
        let _turns = Vec::from_iter(std::iter::from_fn(enter));
        let notices = [notice(false, "Normal"), notice(false, "Normal"), notice(true, "Warning")];
        let mut all = join_all(notices.map(|notice| events.publish(&origin, &notice)));

        let began = Instant::now();
        poll_fn(|context| {
            // Each job that comes keeps the queue busy.
            enter();
            all.poll_unpin(context)
        })
        .await;
        assert_eq!(*sent.lock(), ["Warning", "Normal", "Normal"]);
        assert!(began.elapsed() >= DELAY + GAP * 2);
    }
}
