//! Where a job would go now, for `jobferry explain`.

use jobferry_api::{Reason, view::JobReview};
use serde_json::json;

use super::snapshot::Snapshot;
use crate::action::Backoff;
use crate::model::{Cause, Manager, Origin, Verdict, Verdicts};
use crate::placement::Placer;
use crate::scheduler::Scheduler;
use crate::wording;
use crate::wording::verdicts;

/// Also tells whether every cache that it needs has been filled.
pub fn review(snapshot: &Snapshot, origin: &Origin, scheduler: &Scheduler) -> (JobReview, bool) {
    let labels = snapshot.namespace_labels.clone().unwrap_or_default();
    let manager = Manager { namespace_labels: Some(&labels), ..snapshot.manager() };
    let placer = Placer {
        job: snapshot.job(origin),
        manager,
        backoff: &Backoff::default(),
        dropped: &[],
        seeking_since: None,
    };
    let not_opted_in = match origin.kind.is_pod() {
        true => Cause::SchedulerNotNamed,
        false => Cause::NotOptedIn { managed_by: origin.kind.spec.managed_by.clone() },
    };
    let (worker, verdicts, cause) =
        match if origin.opts_in() { placer.try_out(scheduler) } else { Err(not_opted_in) } {
            Ok((Some(worker), verdicts)) => (Some(worker), verdicts, None),
            Ok((None, verdicts)) => {
                (None, verdicts.clone(), Some(Cause::not_placed(origin.pool(), verdicts)))
            }
            Err(refusal) => (None, Verdicts::new(), Some(refusal)),
        };
    let (standing, over_limit) =
        placer.standing(scheduler).filter(|_| !verdicts.is_empty()).unzip();
    let could_run = cause.as_ref().is_none_or(|cause| cause.reason() == Reason::NoCapacity);
    let over_limit = over_limit.flatten().filter(|_| could_run);
    let (worker, is_refused) =
        (worker.filter(|_| over_limit.is_none()), verdicts.is_empty() || over_limit.is_some());
    let cause = over_limit.or(cause);
    let refusal = cause.as_ref().filter(|_| is_refused);
    let review = JobReview {
        standing,
        pool: origin.pool().into(),
        worker,
        reason: cause.as_ref().map(|cause| cause.reason().to_string()),
        refusal: refusal.map(wording::message),
        refusal_value: refusal.map(|refusal| json!(refusal)),
        verdicts: verdicts.iter().map(|(it, v)| (it.clone(), verdicts::phrase(it, v))).collect(),
        verdict_values: verdicts.iter().map(|(it, verdict)| (it.clone(), json!(verdict))).collect(),
    };
    (review, !verdicts.values().any(Verdict::is_unsure))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Purpose, testing::*};

    #[test]
    fn a_review_agrees_with_the_decision_and_reserves_nothing() {
        let sized = |name, cpu| with_nodes(worker(name, json!({})), &[node(cpu, json!({}))]);
        let mut world = World::sized(1, 4).workers([sized("east", 2), sized("west", 4)]);
        let review = |world: &World| {
            super::review(
                &world.snapshot,
                world.snapshot.origin.as_ref().unwrap(),
                &world.scheduler,
            )
            .0
        };
        let first = review(&world);
        assert_eq!(first.worker.as_deref(), Some("west"));
        assert_eq!(first.verdicts["east"], "0/1 nodes fit: 1 insufficient cpu (can never fit)");
        assert_eq!(review(&world), first);
        assert_eq!(world.step(Purpose::CreateCopy).unwrap().site.to_string(), "west");
        assert_eq!(review(&world.running()).verdicts["west"], "has the job");
    }
}
