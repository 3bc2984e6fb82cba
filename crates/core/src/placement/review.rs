//! Where a job would go now. It takes no ticket and reserves nothing.

use jobferry_api::{Reason, keys, view::JobReview};

use super::{Scheduler, explain_misses, filter, request, screen, verdict, verdict::Objection};
use crate::{
    Origin, OriginState, Snapshot, access, attempt::launch, json, propagate::Dependencies,
    report::Report,
};

/// Also tells whether every cache that it needs has been filled.
pub fn review(snapshot: &Snapshot, origin: &Origin, scheduler: &Scheduler) -> (JobReview, bool) {
    let blank = JobReview { pool: origin.pool().into(), ..JobReview::default() };
    let labels = snapshot.namespace_labels.clone().unwrap_or_default();
    let refusal = not_opted_in(origin).or_else(|| launch::refusal(snapshot, origin));
    let grant = match refusal.map_or_else(|| access::check(snapshot, origin, &labels), Err) {
        Ok(grant) => grant,
        Err(Report { reason, message, .. }) => {
            return (
                JobReview { reason: Some(reason.to_string()), refusal: Some(message), ..blank },
                true,
            );
        }
    };

    let holder = snapshot.open_attempt().and_then(|attempt| snapshot.worker_of(attempt));
    let (mut willing, mut objections) =
        screen(snapshot, origin, &grant, &OriginState::default(), |worker| {
            holder.is_none_or(|holder| holder.name != worker.name)
        });
    // Only the origin's own task remembers a refusal, and its Dispatch tells of it.
    let status = snapshot.record();
    for refusing in willing.extract_if(.., |worker| {
        status.is_some_and(|s| filter::tells_of_rebuff(&s.message, &worker.name))
    }) {
        let objection =
            Objection { reason: Reason::CopyRefused, ..Objection::new("has refused the copy") };
        objections.push((refusing.name.clone(), objection));
    }
    let (chosen, rejections) = scheduler.try_out(request(snapshot, origin, &willing, grant.pool));
    objections.extend(explain_misses(snapshot, origin, rejections));

    let fitting = willing.iter().map(|worker| {
        let caveats = Dependencies::on(snapshot, origin, worker).and_then(|s| s.caveats_on(worker));
        let caveats = caveats.unwrap_or_default().to_string();
        (
            worker.name.clone(),
            if caveats.is_empty() { "fits".into() } else { format!("fits.{caveats}") },
        )
    });
    let others =
        objections.iter().map(|(worker, objection)| (worker.clone(), objection.words.clone()));
    let holding = holder.map(|holder| (holder.name.clone(), "has the job".into()));
    let verdicts = fitting.chain(others).chain(holding).collect();
    let is_sure = !objections.iter().any(|(_, objection)| objection.is_unsure);
    let worker = holder.map(|holder| holder.name.clone()).or(chosen);
    let report = worker.is_none().then(|| verdict::explain(origin.pool(), &mut objections));
    let reason = report.as_ref().map(|report| report.reason.to_string());
    let refusal = report.filter(|_| objections.is_empty()).map(|report| report.message);
    (JobReview { worker, reason, refusal, verdicts, ..blank }, is_sure)
}

fn not_opted_in(origin: &Origin) -> Option<Report> {
    let remedy = match &origin.kind.spec.managed_by {
        Some(path) => format!("Set {} to {}", json::dotted(path), keys::CONTROLLER),
        None => format!("Give it the label {}", keys::POOL),
    };
    let message = format!("The job has not opted in, so jobferry would not run it. {remedy}.");
    (!origin.opts_in()).then(|| Report::new(Reason::Unsupported, message))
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
