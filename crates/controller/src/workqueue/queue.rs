//! One task for each origin, asleep until there is news of it. So an origin is never reconciled
//! twice at once, and none waits behind another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use jobferry_api::Dispatch;
use jobferry_core::{Copy, OriginState, Pod, PodRefusal};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::subscriptions::Subscriptions;

pub(crate) struct WorkQueue {
    items: Mutex<HashMap<Arc<str>, Arc<WorkItem>>>,
    pub subscriptions: Subscriptions,
    next_number: AtomicU64,
    opened: mpsc::UnboundedSender<Arc<WorkItem>>,
    /// Another queue of the same origins, which is woken whenever this one is.
    follower: Option<Arc<Self>>,
}

#[derive(Default)]
pub(crate) struct WorkItem {
    pub origin_uid: Arc<str>,
    /// Lower for an origin that was heard of earlier.
    pub number: u64,
    /// Whether its last decision called for writes, which a standby leaves undone.
    pub has_steps: AtomicBool,
    wakeup: Notify,
    /// `None` while there is nothing unread.
    unread: Mutex<Option<Vec<Notification>>>,
    /// The oldest change to a copy that the origin's status may lack.
    pub copy_changed_at: Mutex<Option<Instant>>,
}

/// What a snapshot cannot tell, such as what is no longer in any cache.
pub(crate) enum Notification {
    CopyChanged(Instant),
    CopyDeparted(Box<Copy>),
    /// A Pod's has ended by itself, which its deletion would hide.
    CopyFinished(Box<Copy>),
    DispatchDeparted(Arc<Dispatch>),
    DispatchDeleted(Arc<Dispatch>),
    PodDeparted(Arc<Pod>),
    PodRefused(PodRefusal),
}

/// Yields each new item, which needs a task.
pub(crate) type WorkItems = mpsc::UnboundedReceiver<Arc<WorkItem>>;

impl WorkQueue {
    pub(crate) fn new(follower: Option<Arc<Self>>) -> (Arc<Self>, WorkItems) {
        let (opened, receiver) = mpsc::unbounded_channel();
        let (items, subscriptions, next_number) = Default::default();
        (Arc::new(Self { items, subscriptions, next_number, opened, follower }), receiver)
    }

    pub(crate) fn wake(&self, origin_uid: &str) {
        self.post(origin_uid, None);
    }

    pub(crate) fn post(&self, origin_uid: &str, notification: Option<Notification>) {
        let mut items = self.items.lock();
        let item = items.entry(origin_uid.into()).or_insert_with_key(|origin_uid| {
            let item = Arc::new(WorkItem {
                origin_uid: origin_uid.clone(),
                number: self.next_number.fetch_add(1, Ordering::Relaxed),
                ..WorkItem::default()
            });
            // The receiver is gone only at shutdown.
            let _ = self.opened.send(item.clone());
            item
        });
        item.deliver(notification);
        // The task that is woken last runs first, and a job's first mirror is the more urgent.
        self.follower.iter().for_each(|follower| follower.wake(origin_uid));
    }

    pub(crate) fn wake_subscribers(&self, topic: &str) {
        self.follower.iter().for_each(|follower| follower.wake_subscribers(topic));
        self.subscriptions.origins(topic).iter().for_each(|uid| self.wake(uid));
    }

    pub(crate) fn wake_each(&self, is_concerned: impl Fn(&WorkItem) -> bool) {
        for queue in self.follower.as_deref().into_iter().chain([self]) {
            let items = queue.items.lock();
            items.values().filter(|item| is_concerned(item)).for_each(|item| item.deliver(None));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.items.lock().len()
    }

    /// Closes the item of an origin that has left no trace, unless news has just come.
    pub(crate) fn try_close(&self, item: &WorkItem) -> bool {
        let mut items = self.items.lock();
        item.unread.lock().is_none() && items.remove(&item.origin_uid).is_some()
    }
}

impl WorkItem {
    pub(crate) fn deliver(&self, notification: Option<Notification>) {
        self.unread.lock().get_or_insert_default().extend(notification);
        self.wakeup.notify_one();
    }

    /// The wakeup may be for news that has been read since.
    pub(crate) async fn has_changed(&self) {
        while self.unread.lock().is_none() {
            self.wakeup.notified().await;
        }
    }

    /// Comes before a decision, so that later news calls for another.
    pub(crate) fn mark_read(&self) -> Vec<Notification> {
        self.unread.lock().take().unwrap_or_default()
    }

    pub(crate) fn read_into(&self, state: &mut OriginState) {
        for notification in self.mark_read() {
            match notification {
                Notification::CopyChanged(at) => _ = self.copy_changed_at.lock().get_or_insert(at),
                Notification::CopyDeparted(copy) | Notification::CopyFinished(copy) => {
                    state.copy_departed(*copy)
                }
                Notification::DispatchDeparted(dispatch) => state.dispatch_departed(&dispatch),
                Notification::DispatchDeleted(dispatch) => state.dispatch_deleted(&dispatch),
                Notification::PodDeparted(pod) => state.pod_departed(pod),
                Notification::PodRefused(refusal) => state.pod_refused(refusal),
            }
        }
    }
}
