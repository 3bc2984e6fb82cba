//! A task that panics would leave behind a cache or a state that looks alive and never changes.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;

const PAUSE: Duration = Duration::from_secs(1);

/// Starts `task` again whenever it panics.
pub(crate) async fn on_panic<F: Future>(mut task: impl FnMut() -> F, mark_failed: impl Fn()) {
    while AssertUnwindSafe(task()).catch_unwind().await.is_err() {
        tracing::error!("a task panicked, and starts again");
        mark_failed();
        tokio::time::sleep(PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_is_marked_as_failed_and_starts_again() {
        let (starts, failures) = (Cell::new(0), Cell::new(0));
        let task = || async { assert!(starts.replace(starts.get() + 1) > 0, "the first panics") };
        on_panic(task, || failures.set(failures.get() + 1)).await;
        assert_eq!((starts.get(), failures.get()), (2, 1));
    }
}
