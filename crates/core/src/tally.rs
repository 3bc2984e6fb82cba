//! What a write to a Dispatch adds to the metrics.

use std::time::Duration;

use jobferry_api::{DispatchStatus, Outcome};

use crate::{Origin, OriginState, Snapshot, placement, time::after};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricsDelta {
    pub worker: String,
    /// For a new attempt, how long the job has wanted a worker.
    pub waited: Option<Duration>,
    /// For a new attempt on another worker than the last, how that one ended.
    pub moved_after: Option<Outcome>,
    pub replacements: u32,
}

impl MetricsDelta {
    pub(crate) fn of(
        snapshot: &Snapshot,
        origin: &Origin,
        memory: &OriginState,
        new: &DispatchStatus,
    ) -> Self {
        let old = snapshot.record();
        let replacements = |status: Option<&DispatchStatus>| {
            status.and_then(|status| status.pod_totals.as_ref()).map_or(0, |t| t.replacements)
        };
        let begun = new.attempts.last().filter(|new| new.number == snapshot.next_attempt_number());
        let left = snapshot
            .attempts()
            .last()
            .filter(|last| begun.is_some_and(|attempt| attempt.cluster_uid != last.cluster_uid));
        Self {
            worker: new.cluster.clone().unwrap_or_default(),
            waited: begun.map(|_| waited(snapshot, origin, memory)),
            moved_after: left.and_then(|last| Outcome::parse(last.outcome.as_ref()?)),
            replacements: replacements(Some(new)).saturating_sub(replacements(old)),
        }
    }
}

/// Stored times are whole seconds, so they count only for a wait that began before this controller.
fn waited(snapshot: &Snapshot, origin: &Origin, memory: &OriginState) -> Duration {
    let stored = after(placement::waiting_since(snapshot, origin), Duration::from_secs(1));
    let since = stored.min(memory.seeking_since.unwrap_or(snapshot.now));
    snapshot.now.duration_since(since).unsigned_abs()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Purpose, testing::*};

    #[test]
    fn a_wait_is_timed_from_when_it_was_seen_or_else_from_the_jobs_creation() {
        for (created, seconds) in [(10, 5), (-85, 99)] {
            let world =
                World::job().origin(json!({ "metadata": { "creationTimestamp": time(created) } }));
            let mut world = world.taking(&[Purpose::CreateCopy]).at(15);
            let tally = world.step(Purpose::WriteDispatch).unwrap().tally;
            assert_eq!((tally.waited.unwrap().as_secs(), tally.moved_after), (seconds, None));
        }
    }
}
