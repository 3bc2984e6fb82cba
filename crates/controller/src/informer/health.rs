//! Whether a watch is working.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::client::CallError;

/// A watch that ends sooner than this has not worked.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// From best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Live,
    Starting,
    Failing { code: Option<u16>, message: String },
}

impl Health {
    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self, Self::Failing { code: Some(403), .. })
    }

    pub(crate) fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().max().unwrap_or(Self::Live)
    }
}

pub(crate) struct HealthTracker {
    plural: String,
    state: Mutex<State>,
    changed: Arc<Notify>,
    /// By the server's clock.
    pub listed_at: Mutex<Timestamp>,
}

struct State {
    health: Health,
    errors_in_a_row: u32,
    accepted_at: Option<Instant>,
}

impl HealthTracker {
    pub(crate) fn new(plural: &str, changed: Arc<Notify>) -> Self {
        let state = State { health: Health::Starting, errors_in_a_row: 0, accepted_at: None };
        Self {
            plural: plural.into(),
            state: state.into(),
            changed,
            listed_at: Timestamp::MAX.into(),
        }
    }

    pub(crate) fn health(&self) -> Health {
        self.state.lock().health.clone()
    }

    pub(crate) fn has_just_begun(&self) -> bool {
        self.state.lock().accepted_at.is_some_and(|at| at.elapsed() < SHORTEST_LIFE)
    }

    /// After errors, a watch has to last before it is believed.
    pub(crate) fn accepted(self: Arc<Self>) {
        let now = Some(Instant::now());
        let mut state = self.state.lock();
        state.accepted_at = now;
        if state.errors_in_a_row == 0 {
            return self.set(&mut state, Health::Live);
        }
        drop(state);
        tokio::spawn(async move {
            tokio::time::sleep(SHORTEST_LIFE).await;
            let mut state = self.state.lock();
            if state.accepted_at == now {
                state.errors_in_a_row = 0;
                self.set(&mut state, Health::Live);
            }
        });
    }

    /// One dropped connection is routine. Returns how long to wait before the next try.
    pub(crate) fn failed(&self, error: &CallError) -> Duration {
        let mut state = self.state.lock();
        state.accepted_at = None;
        state.errors_in_a_row = state.errors_in_a_row.saturating_add(1);
        if state.errors_in_a_row > 1 || state.health != Health::Live {
            let message = format!("cannot watch {}: {error}", self.plural);
            self.set(&mut state, Health::Failing { code: error.code(), message });
        }
        Duration::from_millis((100 << state.errors_in_a_row.min(6)) + fastrand::u64(..100))
    }

    fn set(&self, state: &mut State, health: Health) {
        if state.health != health {
            state.health = health;
            self.changed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_watch_that_is_accepted_and_then_fails_each_time_is_failing() {
        let tracker = Arc::new(HealthTracker::new("jobs", Arc::default()));
        for is_live in [true, false, false] {
            tracker.clone().accepted();
            assert!(tracker.has_just_begun());
            tracker.failed(&CallError::Disconnected);
            assert_eq!(tracker.health() == Health::Live, is_live);
        }
    }
}
