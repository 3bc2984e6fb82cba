//! One task for each origin, asleep until there is news of it. So an origin is never reconciled
//! twice at once, and none waits behind another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jobferry_api::Dispatch;
use jobferry_core::{Copy, OriginState, Pod, PodRefusal};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::subscriptions::Subscriptions;

/// A decision looks at every pod of its job. So routine news waits this long for each, which gives
/// a job of any size the same small part of the controller's time.
const PAUSE_PER_POD: Duration = Duration::from_micros(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// Timers are no finer.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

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
    /// Whether any of that is more than routine.
    is_pressing: AtomicBool,
    /// Until when routine news and timers wait.
    paused_until: Mutex<Option<Instant>>,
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
        self.deliver(origin_uid, notification, true);
    }

    /// For what a job of many pods has much of: a pod's change, or a count's.
    pub(crate) fn post_routine(&self, origin_uid: &str, notification: Option<Notification>) {
        self.deliver(origin_uid, notification, false);
    }

    fn deliver(&self, origin_uid: &str, notification: Option<Notification>, is_pressing: bool) {
        let mut items = self.items.lock();
        let item = match items.get(origin_uid) {
            Some(item) => item,
            None => items.entry(origin_uid.into()).or_insert_with_key(|uid| self.open(uid)),
        };
        item.deliver(notification, is_pressing);
        // The task that is woken last runs first, and a job's first mirror is the more urgent.
        self.follower.iter().for_each(|follower| follower.deliver(origin_uid, None, is_pressing));
    }

    fn open(&self, origin_uid: &Arc<str>) -> Arc<WorkItem> {
        let item = Arc::new(WorkItem {
            origin_uid: origin_uid.clone(),
            number: self.next_number.fetch_add(1, Ordering::Relaxed),
            ..WorkItem::default()
        });
        // The receiver is gone only at shutdown.
        let _ = self.opened.send(item.clone());
        item
    }

    pub(crate) fn wake_subscribers(&self, topic: &str) {
        self.subscriptions.origins(topic).iter().for_each(|uid| self.wake(uid));
    }

    pub(crate) fn wake_each(&self, is_concerned: impl Fn(&WorkItem) -> bool) {
        for queue in self.follower.as_deref().into_iter().chain([self]) {
            let items = queue.items.lock();
            items
                .values()
                .filter(|item| is_concerned(item))
                .for_each(|item| item.deliver(None, true));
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
    pub(crate) fn deliver(&self, notification: Option<Notification>, is_pressing: bool) {
        let mut unread = self.unread.lock();
        let is_first = unread.is_none();
        unread.get_or_insert_default().extend(notification);
        self.is_pressing.fetch_or(is_pressing, Ordering::SeqCst);
        if is_first || is_pressing {
            self.wakeup.notify_one();
        }
    }

    /// After a decision about so many `pods`. The pause ends `at_most` from now.
    pub(crate) fn pause(&self, pods: usize, at_most: Option<Duration>) {
        let pause = PAUSE_PER_POD.saturating_mul(pods.try_into().unwrap_or(u32::MAX));
        let pause = pause.min(LONGEST_PAUSE).min(at_most.unwrap_or(Duration::MAX));
        *self.paused_until.lock() = (pause >= SHORTEST_PAUSE).then(|| Instant::now() + pause);
    }

    pub(crate) fn pause_at_least(&self, pause: Duration) {
        let mut until = self.paused_until.lock();
        *until = until.max(Some(Instant::now() + pause));
    }

    /// Ends with the pause, or with news that is pressing.
    pub(super) async fn is_unpaused(&self) {
        let Some(until) = *self.paused_until.lock() else { return };
        let pressed = async {
            while !self.is_pressing.load(Ordering::SeqCst) {
                self.wakeup.notified().await;
            }
        };
        // Boxed, so that a sleeping task is small.
        let _ = Box::pin(tokio::time::timeout_at(until.into(), pressed)).await;
    }

    /// The wakeup may be for news that has been read since.
    pub(crate) async fn has_changed(&self) {
        while self.unread.lock().is_none() {
            self.wakeup.notified().await;
        }
    }

    /// Comes before a decision, so that later news calls for another.
    pub(crate) fn mark_read(&self) -> Vec<Notification> {
        let mut unread = self.unread.lock();
        self.is_pressing.store(false, Ordering::SeqCst);
        unread.take().unwrap_or_default()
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
