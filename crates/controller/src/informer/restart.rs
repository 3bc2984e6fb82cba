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
