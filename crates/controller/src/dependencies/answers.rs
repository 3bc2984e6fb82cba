//! Questions that are put to a server in the background. An answer is kept while a job asks for it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::workqueue::WorkQueue;

pub(super) const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) enum Reply<T> {
    Final(T),
    /// The question is put again after this long.
    GoodFor(T, Duration),
    None,
}

pub(super) struct Answers<T> {
    by_topic: Mutex<HashMap<String, Question<T>>>,
    queue: Arc<WorkQueue>,
}

struct Question<T> {
    answer: Arc<Mutex<Option<T>>>,
    _task: AbortOnDropHandle<()>,
}

impl<T: Clone + Send + 'static> Answers<T> {
    pub(super) fn new(queue: &Arc<WorkQueue>) -> Self {
        Self { by_topic: Mutex::default(), queue: queue.clone() }
    }

    /// `None` if no one has asked, and `Some(None)` until the answer has come.
    pub(super) fn get<F: Future<Output = Reply<T>> + Send + 'static>(
        &self,
        topic: String,
        origin_uid: &str,
        ask: Option<impl Fn() -> F + Send + 'static>,
    ) -> Option<Option<T>> {
        self.queue.subscriptions.add(origin_uid, &topic);
        let mut by_topic = self.by_topic.lock();
        if let Some(question) = by_topic.get(&topic) {
            return Some(question.answer.lock().clone());
        }
        let answer = Arc::default();
        let task = keep_answered(ask?, Arc::clone(&answer), topic.clone(), self.queue.clone());
        by_topic
            .insert(topic, Question { answer, _task: AbortOnDropHandle::new(tokio::spawn(task)) });
        Some(None)
    }

    pub(super) fn prune(&self) {
        self.by_topic.lock().retain(|topic, _| self.queue.subscriptions.any(topic));
    }
}

async fn keep_answered<T, F: Future<Output = Reply<T>>>(
    ask: impl Fn() -> F,
    answer: Arc<Mutex<Option<T>>>,
    topic: String,
    queue: Arc<WorkQueue>,
) {
    let give = |value| {
        *answer.lock() = Some(value);
        queue.wake_subscribers(&topic);
    };
    loop {
        let pause = match ask().await {
            Reply::Final(value) => return give(value),
            Reply::GoodFor(value, life) => {
                give(value);
                life
            }
            Reply::None => RETRY_AFTER,
        };
        tokio::time::sleep(pause).await;
    }
}
