//! The life of one origin's task.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::{FutureExt, future::OptionFuture};
use jiff::Timestamp;
use jobferry_core::OriginState;
use prometheus::IntGauge;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::queue::{WorkItem, WorkQueue};
use crate::client::Turn;
use crate::metrics::Busy;

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(10);

pub(crate) enum Next {
    Again,
    Sleep(Option<Timestamp>),
    /// Its server is busy. It decides anew when its turn comes, so it waits without a snapshot.
    Queue(oneshot::Receiver<Turn>, Option<Timestamp>),
    /// Nothing is left of the origin anywhere.
    Forget,
}

pub(crate) trait Reconcile {
    fn round(
        &self,
        item: &WorkItem,
        state: &mut OriginState,
        turn: Option<Turn>,
    ) -> impl Future<Output = Next> + Send;

    /// Counts the origins that have writes to make.
    fn depth(&self) -> &IntGauge;
}

/// Looks after one origin for as long as there is any trace of it.
pub(crate) async fn run(
    rounds: &impl Reconcile,
    queue: &WorkQueue,
    item: &WorkItem,
    (mut state, mut next): (Box<OriginState>, Next),
    stop: &CancellationToken,
) {
    loop {
        let turn = match next {
            Next::Forget if queue.try_close(item) => return,
            Next::Again | Next::Forget => None,
            Next::Sleep(wake_at) => wait(item, None, wake_at, stop).await,
            Next::Queue(place, wake_at) => {
                let _busy = Busy::new(rounds.depth());
                wait(item, Some(place), wake_at, stop).await
            }
        };
        if stop.is_cancelled() {
            return;
        }
        item.read_into(&mut state);
        // Boxed, so that a sleeping task is small.
        let round = Box::pin(AssertUnwindSafe(rounds.round(item, &mut state, turn)).catch_unwind());
        next = round.await.unwrap_or_else(|_| {
            tracing::error!(origin_uid = &*item.origin_uid, "reconcile panicked");
            *state = OriginState::default();
            Next::Sleep(Timestamp::now().checked_add(PAUSE_AFTER_PANIC).ok())
        });
    }
}

async fn wait(
    item: &WorkItem,
    place: Option<oneshot::Receiver<Turn>>,
    wake_at: Option<Timestamp>,
    stop: &CancellationToken,
) -> Option<Turn> {
    let nap = wake_at.map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    tokio::select! {
        biased;
        Some(turn) = OptionFuture::from(place) => turn.ok(),
        () = item.has_changed() => None,
        () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => None,
        () = stop.cancelled() => None,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    struct PanicsOnce(AtomicBool, IntGauge);

    impl Reconcile for PanicsOnce {
        async fn round(&self, item: &WorkItem, _: &mut OriginState, _: Option<Turn>) -> Next {
            item.deliver(None);
            assert!(self.0.swap(true, Ordering::Relaxed), "the first round panics");
            item.read_into(&mut OriginState::default());
            Next::Forget
        }

        fn depth(&self) -> &IntGauge {
            &self.1
        }
    }

    #[tokio::test]
    async fn a_panic_ends_one_round_and_not_the_origins_task() {
        let (queue, mut items) = WorkQueue::new();
        queue.wake("origin");
        let item = items.recv().await.unwrap();
        let rounds = PanicsOnce(false.into(), IntGauge::new("depth", "depth").unwrap());
        run(&rounds, &queue, &item, (Box::default(), Next::Again), &CancellationToken::new()).await;
        assert_eq!(queue.len(), 0);
    }
}
