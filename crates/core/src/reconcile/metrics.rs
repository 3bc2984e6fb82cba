//! What a write to a Dispatch adds to the metrics.

use jiff::Timestamp;
use jobferry_api::{DispatchStatus, Ground};

use crate::action::MetricsDelta;
use crate::model::Job;
use crate::util::time;

pub(super) fn delta(job: &Job, new: &DispatchStatus, seeking: Option<Timestamp>) -> MetricsDelta {
    let replacements = |it: &DispatchStatus| it.pod_totals.as_ref().map_or(0, |t| t.replacements);
    let begun = new.attempts.last().filter(|new| new.number == job.record.next_number());
    let has_moved =
        begun.zip(job.record.last()).is_some_and(|(a, b)| a.cluster_uid != b.cluster_uid);
    // Stored times are whole seconds, so they count only for a wait that began before this controller.
    let since = time::plus(job.waiting_since(), 1).min(seeking.unwrap_or(job.now));
    let preempted = new.attempts.last().filter(|_| job.record.preempted_for().is_none());
    MetricsDelta {
        team: None,
        preempted_for: preempted.and_then(|it| Ground::parse(it.preempted_for.as_ref()?)),
        worker: new.cluster.clone().unwrap_or_default(),
        waited: begun.map(|_| job.now.duration_since(since).unsigned_abs()),
        moved_after: job.record.last_outcome().filter(|_| has_moved),
        replacements: replacements(new).saturating_sub(job.record.status().map_or(0, replacements)),
    }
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
