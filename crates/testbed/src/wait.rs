//! Waits for a state, up to a deadline.

use std::time::Duration;

use anyhow::{Context, Result};

/// Only a failure takes this long, even on a machine that is busy with other things.
const DEADLINE_SECONDS: u64 = 240;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Asks `check` until it has an answer. `WAIT_SECONDS` makes it give up sooner.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let poll = async {
        loop {
            match check().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    };
    let seconds =
        std::env::var("WAIT_SECONDS").map_or(Ok(DEADLINE_SECONDS), |text| text.parse())?;
    tokio::time::timeout(Duration::from_secs(seconds), poll)
        .await
        .with_context(|| format!("gave up waiting for {what}"))
}
