//! The faults that a proxy can put between a client and its server.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Call;
use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status code, and does not pass the request on.
    Refuse(u16),
    /// Keeps the request until the fault is lifted, then passes it on even if its sender has gone.
    Delay,
    /// Passes the request on, and drops the connection instead of answering.
    LoseReply,
    /// Holds back what the server sends, also on watches that are open, until the fault is lifted.
    Mute,
}

pub(super) struct Rule {
    pub fault: Fault,
    pub lifted: CancellationToken,
    applies_to: Box<dyn Fn(&Call) -> bool + Send + Sync>,
    hits: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Rules(Mutex<Vec<Arc<Rule>>>);

impl Rules {
    pub(super) fn add(
        &self,
        fault: Fault,
        applies_to: Box<dyn Fn(&Call) -> bool + Send + Sync>,
    ) -> Injection {
        let rule =
            Arc::new(Rule { fault, lifted: CancellationToken::new(), applies_to, hits: 0.into() });
        self.0.lock().push(rule.clone());
        Injection(rule)
    }

    /// The first rule in force for `call` among those whose fault is `wanted`.
    pub(super) fn hit(&self, call: &Call, wanted: impl Fn(Fault) -> bool) -> Option<Arc<Rule>> {
        let mut rules = self.0.lock();
        rules.retain(|rule| !rule.lifted.is_cancelled());
        let rule = rules.iter().find(|rule| wanted(rule.fault) && (rule.applies_to)(call))?;
        rule.hits.fetch_add(1, Ordering::Relaxed);
        Some(rule.clone())
    }
}

/// A fault that is in force until this is dropped.
#[must_use]
pub struct Injection(Arc<Rule>);

impl Injection {
    /// Waits until the fault has struck `times`.
    pub async fn struck(&self, times: usize) -> Result<()> {
        let what = format!("{:?} to strike {times} times", self.0.fault);
        eventually(&what, async || (self.0.hits.load(Ordering::Relaxed) >= times).then_some(()))
            .await
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        self.0.lifted.cancel();
    }
}
