//! One task for each origin, asleep until there is news of it. So an origin is never reconciled
//! twice at once, and none waits behind another.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Instant,
};

use jobferry_api::Dispatch;
use jobferry_core::{Copy, OriginState, Pod, PodRefusal};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

pub(crate) struct Queue {
    mailboxes: Mutex<HashMap<Arc<str>, Arc<Mailbox>>>,
    next_number: AtomicU64,
    opened: mpsc::UnboundedSender<Arc<Mailbox>>,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    pub origin_uid: Arc<str>,
    /// Lower for an origin that was heard of earlier.
    pub number: u64,
    /// Whether its last decision called for writes, which a standby leaves undone.
    pub has_steps: AtomicBool,
    bell: Notify,
    /// `None` while there is nothing unread.
    unread: Mutex<Option<Vec<News>>>,
    /// The oldest change to a copy that the origin's status may lack.
    pub copy_changed_at: Mutex<Option<Instant>>,
}

/// What a snapshot cannot tell, such as what is no longer in any cache.
pub(crate) enum News {
    CopyChanged(Instant),
    CopyDeparted(Copy),
    DispatchDeparted(Arc<Dispatch>),
    PodDeparted(Arc<Pod>),
    PodRefused(PodRefusal),
}

impl Queue {
    /// The receiver yields each new mailbox, which needs a task.
    pub(crate) fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Arc<Mailbox>>) {
        let (opened, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { mailboxes: Mutex::default(), next_number: 0.into(), opened }), receiver)
    }

    pub(crate) fn wake(&self, origin_uid: &str) {
        self.post(origin_uid, None);
    }

    pub(crate) fn post(&self, origin_uid: &str, news: Option<News>) {
        let mut mailboxes = self.mailboxes.lock();
        let mailbox = mailboxes.entry(origin_uid.into()).or_insert_with_key(|origin_uid| {
            let mailbox = Arc::new(Mailbox {
                origin_uid: origin_uid.clone(),
                number: self.next_number.fetch_add(1, Ordering::Relaxed),
                ..Mailbox::default()
            });
            // The receiver is gone only at shutdown.
            let _ = self.opened.send(mailbox.clone());
            mailbox
        });
        mailbox.deliver(news);
    }

    pub(crate) fn wake_each(&self, is_concerned: impl Fn(&Mailbox) -> bool) {
        self.mailboxes
            .lock()
            .values()
            .filter(|mailbox| is_concerned(mailbox))
            .for_each(|mailbox| mailbox.deliver(None));
    }

    pub(crate) fn len(&self) -> usize {
        self.mailboxes.lock().len()
    }

    /// Closes the mailbox of an origin that has left no trace, unless news has just come.
    pub(crate) fn try_close(&self, mailbox: &Mailbox) -> bool {
        let mut mailboxes = self.mailboxes.lock();
        mailbox.unread.lock().is_none() && mailboxes.remove(&mailbox.origin_uid).is_some()
    }
}

impl Mailbox {
    pub(crate) fn deliver(&self, news: Option<News>) {
        self.unread.lock().get_or_insert_default().extend(news);
        self.bell.notify_one();
    }

    /// The bell may have rung for news that has been read since.
    pub(crate) async fn has_news(&self) {
        while self.unread.lock().is_none() {
            self.bell.notified().await;
        }
    }

    pub(crate) fn read_into(&self, memory: &mut OriginState) {
        let unread = self.unread.lock().take();
        for news in unread.into_iter().flatten() {
            match news {
                News::CopyChanged(at) => _ = self.copy_changed_at.lock().get_or_insert(at),
                News::CopyDeparted(copy) => memory.copy_departed(copy),
                News::DispatchDeparted(dispatch) => memory.dispatch_departed(&dispatch),
                News::PodDeparted(pod) => memory.pod_departed(pod),
                News::PodRefused(refusal) => memory.pod_refused(refusal),
            }
        }
    }
}
