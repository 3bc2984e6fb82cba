//! A feed is a task that keeps one value current. The first page to ask starts it, all pages share
//! it, and it ends when none has asked for a while.

use std::any::{Any, TypeId};
use std::{cmp::Reverse, collections::HashMap, fmt::Debug, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use kube::{Api, Resource, ResourceExt};
use kube_runtime::{watcher, watcher::Event};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::watch::{self, Receiver, Sender};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::PATIENCE;
use crate::failure::{self, Exit};

/// After this, a page is drawn without what has yet to come.
const WAIT_FOR_FIRST_VALUE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
const RETRY_IF_DENIED: Duration = Duration::from_secs(10);
/// A poll rests for this many times as long as its answer took, which bounds its load on the manager.
const REST: u32 = 10;

/// The last value that came, and why none has come since.
#[derive(Clone)]
pub(crate) struct Latest<T> {
    pub value: Option<T>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone)]
pub(crate) struct Trouble {
    pub exit: Exit,
    pub cause: String,
}

impl Trouble {
    fn of(error: &anyhow::Error) -> Self {
        Self { exit: Exit::of(error), cause: failure::describe(error) }
    }

    fn pause(&self) -> Duration {
        if self.exit == Exit::Denied { RETRY_IF_DENIED } else { RETRY }
    }
}

pub(super) type ByUid<T> = HashMap<String, T>;

struct Running {
    receiver: Box<dyn Any + Send>,
    started: Instant,
    last_asked: Instant,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
pub(super) struct Feeds(Arc<Mutex<HashMap<(TypeId, String), Running>>>);

pub(super) struct Feed<T> {
    pub receiver: Receiver<Latest<T>>,
    started: Instant,
}

impl<T> Feed<T> {
    /// Waits a moment for a feed that has only just started.
    pub(super) async fn ready(mut self) -> Receiver<Latest<T>> {
        let first = self.receiver.wait_for(|it| it.value.is_some() || it.trouble.is_some());
        let _ = timeout_at(self.started + WAIT_FOR_FIRST_VALUE, first).await;
        self.receiver
    }
}

impl Feeds {
    /// `key` tells apart the feeds of one type.
    pub(super) fn get<T, F>(
        &self,
        key: String,
        idle: Duration,
        start: impl FnOnce(Sender<Latest<T>>) -> F,
    ) -> Feed<T>
    where
        T: Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let (key, now, mut all) = ((TypeId::of::<T>(), key), Instant::now(), self.0.lock());
        if let Some(running) = all.get_mut(&key)
            && let Some(receiver) = running.receiver.downcast_ref::<Receiver<_>>()
        {
            running.last_asked = now;
            return Feed { receiver: receiver.clone(), started: running.started };
        }
        let (sender, receiver) = watch::channel(Latest { value: None, trouble: None });
        let (kept, _task) =
            (Box::new(receiver.clone()), AbortOnDropHandle::new(tokio::spawn(start(sender))));
        all.insert(key.clone(), Running { receiver: kept, started: now, last_asked: now, _task });
        let feeds = self.clone();
        tokio::spawn(async move {
            while let Some(due) = feeds.remove_if_idle(&key, idle) {
                sleep_until(due).await;
            }
        });
        Feed { receiver, started: now }
    }

    /// Ends the feeds of this type, except those that were last asked for.
    pub(super) fn keep_at_most<T: 'static>(&self, most: usize) {
        let mut all = self.0.lock();
        let of_type = all.iter().filter(|(key, _)| key.0 == TypeId::of::<T>());
        let mut of_type =
            Vec::from_iter(of_type.map(|(key, it)| (Reverse(it.last_asked), key.clone())));
        of_type.sort();
        of_type.iter().skip(most).for_each(|(_, key)| drop(all.remove(key)));
    }

    /// Gives the time to look again, if it stays.
    fn remove_if_idle(&self, key: &(TypeId, String), idle: Duration) -> Option<Instant> {
        let mut all = self.0.lock();
        let due = Some(all.get(key)?.last_asked + idle).filter(|due| *due > Instant::now());
        if due.is_none() {
            all.remove(key);
        }
        due
    }

    /// For what cannot be watched.
    pub(super) async fn poll<T, F>(
        &self,
        key: String,
        every: Duration,
        ask: impl Fn() -> F + Send + 'static,
    ) -> Latest<Arc<T>>
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let feed = self.get(key, every * 2 + Duration::from_secs(5), |out| async move {
            loop {
                let began = Instant::now();
                match ask().await {
                    Ok(value) => {
                        out.send_replace(Latest { value: Some(Arc::new(value)), trouble: None });
                        sleep(every.max(began.elapsed() * REST).min(every * 15)).await;
                    }
                    Err(error) => report(&out, &error).await,
                }
            }
        });
        feed.ready().await.borrow().clone()
    }

    /// What `keep` makes of each object that the field selector selects.
    pub(super) fn watch<K, T>(
        &self,
        api: Api<K>,
        fields: String,
        idle: Duration,
        keep: fn(K) -> T,
    ) -> Feed<ByUid<T>>
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        self.get(format!("{}?{fields}", api.resource_url()), idle, |out| async move {
            // Only a new list tells that a watch works again, so each error leads to one.
            while let Err(error) = reflect(api.clone(), &fields, keep, &out).await {
                match error {
                    watcher::Error::WatchError(status) if status.code == 410 => {}
                    error => report(&out, &error.into()).await,
                }
            }
        })
    }
}

async fn reflect<K, T>(
    api: Api<K>,
    fields: &str,
    keep: fn(K) -> T,
    out: &Sender<Latest<ByUid<T>>>,
) -> watcher::Result<()>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().fields(fields).timeout(PATIENCE.as_secs() as u32 / 2);
    let (mut events, mut listed) = (watcher(api, config).boxed(), ByUid::new());
    let uid = |object: &K| object.uid().unwrap_or_default();
    while let Some(event) = events.try_next().await? {
        out.send_modify(|latest| match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => drop(listed.insert(uid(&object), keep(object))),
            Event::InitDone => {
                *latest = Latest { value: Some(std::mem::take(&mut listed)), trouble: None }
            }
            Event::Apply(object) => {
                drop(latest.value.get_or_insert_default().insert(uid(&object), keep(object)))
            }
            Event::Delete(object) => {
                drop(latest.value.get_or_insert_default().remove(&uid(&object)))
            }
        });
    }
    Ok(())
}

/// Publishes the error, and waits until it is time to try again.
pub(super) async fn report<T>(out: &Sender<Latest<T>>, error: &anyhow::Error) {
    let trouble = Trouble::of(error);
    let pause = trouble.pause();
    out.send_modify(|latest| latest.trouble = Some(trouble));
    sleep(pause).await;
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_feed_ends_when_it_is_idle_or_others_were_asked_for_since() {
        let feeds = Feeds::default();
        let ask = |key: &str, idle| {
            let (alive, ended) = oneshot::channel::<()>();
            feeds.get::<u8, _>(key.into(), idle, |_| async move {
                std::future::pending::<()>().await;
                drop(alive);
            });
            ended
        };
        assert!(ask("idle", Duration::ZERO).await.is_err());
        let [mut first, second, _] =
            ["first", "second", "first"].map(|key| ask(key, Duration::from_hours(1)));
        feeds.keep_at_most::<u8>(1);
        assert!(second.await.is_err());
        assert_eq!(first.try_recv(), Err(oneshot::error::TryRecvError::Empty));
    }
}
