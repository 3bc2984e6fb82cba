//! The life of one origin's task.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::OptionFuture};
use jiff::Timestamp;
use prometheus::IntGauge;
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::queue::{WorkItem, WorkItems, WorkQueue};
use crate::client::Turn;
use crate::decision_thread;
use crate::metrics::Busy;

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(10);

pub(crate) enum Next {
    Again,
    /// Likewise, once its pause is over.
    Later,
    Sleep(Option<Timestamp>),
    /// Its server is busy. It decides anew when its turn comes, so it waits without a snapshot.
    Queue(oneshot::Receiver<Turn>, Option<Timestamp>),
    /// Nothing is left of the origin anywhere.
    Forget,
}

pub(crate) trait Reconcile {
    /// What is remembered of an origin between rounds.
    type State: Default + Send;

    /// The first decision about an origin that was there at the start. Most need no second one.
    fn first_decision(&self, item: &WorkItem, state: &mut Self::State) -> Next;

    fn round(
        &self,
        item: &WorkItem,
        state: &mut Self::State,
        turn: Option<Turn>,
    ) -> impl Future<Output = Next> + Send;

    /// Counts the origins that have writes to make.
    fn depth(&self) -> &IntGauge;
}

/// Makes the first decision about each origin that is known already, before it returns. Each
/// origin that comes later gets a task too, until `stop` is cancelled.
pub(crate) fn start_all<R: Reconcile + Send + Sync + 'static>(
    rounds: Arc<R>,
    (queue, mut items): (Arc<WorkQueue>, WorkItems),
    (tasks, stop): (TaskTracker, CancellationToken),
) -> JoinHandle<()> {
    let known: Vec<_> = (0..items.len()).filter_map(|_| items.try_recv().ok()).collect();
    let (runner, runtime) = (Arc::new(Runner { rounds, queue, stop }), decision_thread::runtime());
    let spawn = move |runner: Arc<Runner<R>>, item: Arc<WorkItem>, decides_now| {
        let mut state = R::State::default();
        let first = AssertUnwindSafe(|| runner.rounds.first_decision(&item, &mut state));
        let next = if decides_now { catch_unwind(first).ok() } else { None };
        let next = next.unwrap_or(Next::Again);
        tasks.spawn_on(async move { runner.run(&item, &mut state, next).await }, &runtime);
    };
    known.into_iter().for_each(|item| spawn(runner.clone(), item, true));
    // On the watches' own thread, so that a new job does not wait for another to be woken.
    decision_thread::runtime().spawn(async move {
        while let Some(Some(item)) = runner.stop.run_until_cancelled(items.recv()).await {
            spawn(runner.clone(), item, false);
        }
        runner.queue.wake_each(|_| true);
    })
}

/// What the origins' tasks share.
struct Runner<R> {
    rounds: Arc<R>,
    queue: Arc<WorkQueue>,
    /// The tasks are woken to see it. Waiting for it would take memory in each.
    stop: CancellationToken,
}

impl<R: Reconcile> Runner<R> {
    /// Looks after one origin for as long as there is any trace of it.
    async fn run(&self, item: &WorkItem, state: &mut R::State, mut next: Next) {
        while !self.stop.is_cancelled() {
            let turn = match next {
                Next::Forget if self.queue.try_close(item) => return,
                Next::Again | Next::Forget => None,
                Next::Later => item.is_unpaused().map(|()| None).await,
                Next::Sleep(wake_at) => wait(item, None, wake_at).await,
                Next::Queue(place, wake_at) => {
                    let _busy = Busy::new(self.rounds.depth());
                    wait(item, Some(place), wake_at).await
                }
            };
            if self.stop.is_cancelled() {
                return;
            }
            // Boxed, so that a sleeping task is small.
            let round =
                Box::pin(AssertUnwindSafe(self.rounds.round(item, state, turn)).catch_unwind());
            next = round.await.unwrap_or_else(|_| {
                tracing::error!(origin_uid = &*item.origin_uid, "reconcile panicked");
                *state = R::State::default();
                Next::Sleep(Timestamp::now().checked_add(PAUSE_AFTER_PANIC).ok())
            });
        }
    }
}

/// Zero for a time that has passed.
pub(crate) fn until(at: Timestamp, now: Timestamp) -> Duration {
    at.duration_since(now).try_into().unwrap_or_default()
}

async fn wait(
    item: &WorkItem,
    place: Option<oneshot::Receiver<Turn>>,
    wake_at: Option<Timestamp>,
) -> Option<Turn> {
    let news = async {
        item.is_unpaused().await;
        // Boxed, since most origins wait for no time.
        let nap = wake_at.map(|at| Box::pin(tokio::time::sleep(until(at, Timestamp::now()))));
        tokio::select! {
            biased;
            () = item.has_changed() => {}
            Some(()) = OptionFuture::from(nap) => {}
        }
    };
    tokio::select! {
        biased;
        Some(turn) = OptionFuture::from(place) => turn.ok(),
        () = news => None,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use tokio::sync::mpsc;

    use super::*;

    struct PanicsOnce(AtomicBool, IntGauge);

    impl Reconcile for PanicsOnce {
        type State = ();

        fn first_decision(&self, _: &WorkItem, (): &mut ()) -> Next {
            Next::Again
        }

        async fn round(&self, item: &WorkItem, (): &mut (), _: Option<Turn>) -> Next {
            item.deliver(None, true);
            assert!(self.0.swap(true, Ordering::Relaxed), "the first round panics");
            item.mark_read();
            Next::Forget
        }

        fn depth(&self) -> &IntGauge {
            &self.1
        }
    }

    /// Tells of each round.
    struct Sleeps(mpsc::UnboundedSender<()>, IntGauge);

    impl Reconcile for Sleeps {
        type State = ();

        fn first_decision(&self, _: &WorkItem, (): &mut ()) -> Next {
            Next::Again
        }

        async fn round(&self, item: &WorkItem, (): &mut (), _: Option<Turn>) -> Next {
            item.mark_read();
            self.0.send(()).unwrap();
            Next::Sleep(None)
        }

        fn depth(&self) -> &IntGauge {
            &self.1
        }
    }

    #[tokio::test]
    async fn a_large_jobs_routine_news_waits_for_its_pause_and_other_news_does_not() {
        let (queue, mut items) = WorkQueue::new(None);
        queue.post_routine("origin", None);
        let item = items.recv().await.unwrap();
        let wakes = || wait(&item, None, None).now_or_never().is_some();
        item.pause(1, None);
        assert!(wakes());
        item.pause(1_000_000, Some(Duration::ZERO));
        assert!(wakes());
        item.pause_at_least(Duration::from_hours(1));
        assert!(!wakes());
        item.pause(1_000_000, None);
        item.pause_at_least(Duration::ZERO);
        assert!(!wakes());
        queue.wake("origin");
        assert!(wakes());
    }

    #[tokio::test]
    async fn a_panic_ends_one_round_and_not_the_origins_task() {
        let (queue, mut items) = WorkQueue::new(None);
        queue.wake("origin");
        let item = items.recv().await.unwrap();
        let rounds = PanicsOnce(false.into(), IntGauge::new("depth", "depth").unwrap());
        let runner = Runner { rounds: rounds.into(), queue, stop: CancellationToken::new() };
        runner.run(&item, &mut (), Next::Again).await;
        assert_eq!(runner.queue.len(), 0);
    }

    #[tokio::test]
    async fn tasks_that_sleep_end_when_the_controller_stops() {
        let ((queue, items), tasks, stop) =
            (WorkQueue::new(None), TaskTracker::new(), CancellationToken::new());
        queue.wake("origin");
        let (tell, mut decided) = mpsc::unbounded_channel();
        let rounds = Sleeps(tell, IntGauge::new("depth", "depth").unwrap());
        start_all(rounds.into(), (queue, items), (tasks.clone(), stop.clone()));
        decided.recv().await.unwrap();
        tasks.close();
        assert_eq!(tasks.len(), 1);
        stop.cancel();
        tokio::time::timeout(Duration::from_secs(60), tasks.wait()).await.unwrap();
    }
}
