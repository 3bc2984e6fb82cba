use std::time::Duration;

use anyhow::{Context, Result};

const DEADLINE: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Asks `check` until it has an answer.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let poll = async {
        loop {
            match check().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    };
    tokio::time::timeout(DEADLINE, poll)
        .await
        .with_context(|| format!("gave up waiting for {what}"))
}
