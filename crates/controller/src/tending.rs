//! The life of one origin's task.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use jobferry_core::Memory;
use tokio_util::sync::CancellationToken;

use crate::queue::{Mailbox, Queue};

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(10);

pub(crate) enum Next {
    Again,
    Sleep(Option<Timestamp>),
    /// Nothing is left of the origin anywhere.
    Forget,
}

pub(crate) trait Rounds {
    fn round(&self, mailbox: &Mailbox, memory: &mut Memory) -> impl Future<Output = Next> + Send;
}

/// Looks after one origin for as long as there is any trace of it.
pub(crate) async fn tend(
    rounds: &impl Rounds,
    queue: &Queue,
    mailbox: &Mailbox,
    stop: &CancellationToken,
) {
    let mut memory = Memory::default();
    while !stop.is_cancelled() {
        mailbox.read_into(&mut memory);
        // Boxed, so that a sleeping task is small.
        let round = Box::pin(AssertUnwindSafe(rounds.round(mailbox, &mut memory)).catch_unwind());
        let wake_at = match round.await {
            Ok(Next::Forget) if queue.try_close(mailbox) => return,
            Ok(Next::Again | Next::Forget) => continue,
            Ok(Next::Sleep(wake_at)) => wake_at,
            Err(_) => {
                tracing::error!(origin_uid = &*mailbox.origin_uid, "reconcile panicked");
                memory = Memory::default();
                Timestamp::now().checked_add(PAUSE_AFTER_PANIC).ok()
            }
        };
        let nap =
            wake_at.map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            () = mailbox.bell.notified() => {}
            () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {}
            () = stop.cancelled() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    struct PanicsOnce(AtomicBool);

    impl Rounds for PanicsOnce {
        async fn round(&self, _: &Mailbox, _: &mut Memory) -> Next {
            assert!(self.0.swap(true, Ordering::Relaxed), "the first round panics");
            Next::Forget
        }
    }

    #[tokio::test]
    async fn a_panic_ends_one_round_and_not_the_origins_task() {
        let (queue, mut mailboxes) = Queue::new();
        queue.wake("origin");
        let mailbox = mailboxes.recv().await.unwrap();
        tend(&PanicsOnce(false.into()), &queue, &mailbox, &CancellationToken::new()).await;
        assert_eq!(queue.len(), 0);
    }
}
