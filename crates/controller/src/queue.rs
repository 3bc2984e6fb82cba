//! One task for each origin, asleep until there is news of it. So an origin is never reconciled
//! twice at once, and none waits behind another.

use std::{collections::HashMap, sync::Arc, time::Instant};

use jobferry_core::{Copy, Memory, Pod, PodRefusal};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

pub(crate) struct Queue {
    mailboxes: Mutex<HashMap<Arc<str>, Arc<Mailbox>>>,
    opened: mpsc::UnboundedSender<Arc<Mailbox>>,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    pub origin_uid: Arc<str>,
    pub bell: Notify,
    /// `None` while there is nothing unread.
    unread: Mutex<Option<Vec<News>>>,
    /// The oldest change to a copy that the origin's status may lack.
    pub copy_changed_at: Mutex<Option<Instant>>,
}

/// What a snapshot cannot tell, such as what is no longer in any cache.
pub(crate) enum News {
    CopyChanged(Instant),
    CopyDeparted(Copy),
    PodDeparted(Arc<Pod>),
    PodRefused(PodRefusal),
}

impl Queue {
    /// The receiver yields each new mailbox, which needs a task.
    pub(crate) fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Arc<Mailbox>>) {
        let (opened, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { mailboxes: Mutex::default(), opened }), receiver)
    }

    pub(crate) fn wake(&self, origin_uid: &str) {
        self.post(origin_uid, None);
    }

    pub(crate) fn post(&self, origin_uid: &str, news: Option<News>) {
        let mut mailboxes = self.mailboxes.lock();
        let mailbox = mailboxes.entry(origin_uid.into()).or_insert_with_key(|origin_uid| {
            let mailbox =
                Arc::new(Mailbox { origin_uid: origin_uid.clone(), ..Mailbox::default() });
            // The receiver is gone only at shutdown.
            let _ = self.opened.send(mailbox.clone());
            mailbox
        });
        mailbox.unread.lock().get_or_insert_default().extend(news);
        mailbox.bell.notify_one();
    }

    pub(crate) fn origin_uids(&self) -> Vec<Arc<str>> {
        self.mailboxes.lock().keys().cloned().collect()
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
    pub(crate) fn read_into(&self, memory: &mut Memory) {
        let unread = self.unread.lock().take();
        for news in unread.into_iter().flatten() {
            match news {
                News::CopyChanged(at) => _ = self.copy_changed_at.lock().get_or_insert(at),
                News::CopyDeparted(copy) => memory.copy_departed(copy),
                News::PodDeparted(pod) => memory.pod_departed(pod),
                News::PodRefused(refusal) => memory.pod_refused(refusal),
            }
        }
    }
}
