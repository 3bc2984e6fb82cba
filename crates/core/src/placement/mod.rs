//! Why this worker: the filters, then priority, then the fewest active jobs.

mod scheduler;

use std::cmp::Reverse;

use jiff::Timestamp;
use jobferry_api::Reason;
use kube::core::SelectorExt;
pub use scheduler::Scheduler;

use crate::{
    FailureClass, Memory, Origin, Serving, Snapshot, Worker, access::Grant, attempt::launch,
    dispatch::Report, propagate,
};

pub(crate) enum Placement<'a> {
    On(&'a Worker),
    Nowhere { report: Option<Report>, retry_at: Option<Timestamp> },
}

/// Why a worker is passed over.
struct Objection {
    reason: Reason,
    words: String,
    retry_at: Option<Timestamp>,
    /// It will probably pass in a moment, so it is not worth a report.
    is_unsure: bool,
}

impl Objection {
    fn new(words: impl Into<String>) -> Self {
        Self {
            reason: Reason::NoWorkerAvailable,
            words: words.into(),
            retry_at: None,
            is_unsure: false,
        }
    }

    fn unsure(words: &str) -> Self {
        Self { is_unsure: true, ..Self::new(words) }
    }
}

pub(crate) fn choose<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    grant: &Grant,
    memory: &Memory,
    scheduler: &mut Scheduler,
) -> Placement<'a> {
    let members = snapshot.workers.iter().filter(|w| grant.pool_workers.matches(&w.labels));
    let verdicts: Vec<_> = members
        .map(|worker| (worker, objection(snapshot, origin, grant, memory, worker)))
        .collect();

    let willing = verdicts.iter().filter(|(_, objection)| objection.is_none());
    let best = willing.map(|(worker, _)| *worker).min_by_key(|worker| {
        let has_copy = snapshot.copies.iter().any(|copy| copy.worker == worker.name);
        let others = scheduler.jobs_on(&worker.name);
        (!has_copy, Reverse(worker.spec.priority), others, &worker.name)
    });
    if let Some(worker) = best {
        scheduler.assign(origin.uid(), &worker.name);
        return Placement::On(worker);
    }

    let objections: Vec<_> = verdicts
        .iter()
        .filter_map(|(worker, objection)| Some((*worker, objection.as_ref()?)))
        .collect();
    let undecided = objections.iter().any(|(_, objection)| objection.is_unsure);
    Placement::Nowhere {
        report: (!undecided).then(|| explain(origin, &objections)),
        retry_at: objections.iter().filter_map(|(_, objection)| objection.retry_at).min(),
    }
}

fn objection(
    snapshot: &Snapshot,
    origin: &Origin,
    grant: &Grant,
    memory: &Memory,
    worker: &Worker,
) -> Option<Objection> {
    if !grant.wanted_workers.matches(&worker.labels) {
        return Some(Objection::new("not selected by the job"));
    }
    if worker.spec.cordoned {
        return Some(Objection::new("cordoned"));
    }
    if worker.link.is_connecting() {
        return Some(Objection::unsure("connecting"));
    }
    if !worker.link.is_ready() {
        return Some(Objection::new(format!("not Ready ({})", worker.link.readiness)));
    }
    let kind = &origin.kind.resource;
    match worker.kinds.get(kind) {
        Some(Serving::Yes) => {}
        None => return Some(Objection::unsure("being asked for its kinds")),
        Some(Serving::NoCrd) => {
            return Some(Objection::new(format!(
                "serves no {} in {}",
                kind.kind, kind.api_version
            )));
        }
        Some(Serving::Unwatchable(cause)) => return Some(Objection::new(cause)),
    }
    if let Some(copy) = snapshot.copies.iter().find(|copy| copy.worker == worker.name) {
        let usable = launch::is_usable(snapshot, origin, copy);
        return (!usable).then(|| Objection::new("an outdated copy is being deleted"));
    }
    if !grant.pool.spec.propagate.namespaces && propagate::lacks_namespace(origin, worker) {
        let namespace = origin.namespace();
        return Some(Objection::new(format!(
            "no namespace {namespace}, and the pool creates none"
        )));
    }

    let (purpose, setback) = memory.pacer.rebuff(&worker.name, snapshot.now)?;
    let cause = format!("could not {}: {}", purpose.verb(), setback.failure.message);
    let (reason, words) = match setback.failure.class {
        FailureClass::NameTaken => (
            Reason::NoWorkerAvailable,
            format!(
                "another {} named {} is there (remove it, or use another name)",
                origin.kind.resource.kind,
                origin.name()
            ),
        ),
        FailureClass::Permanent => (Reason::CopyRefused, cause),
        FailureClass::Passing | FailureClass::Stale => (Reason::WorkerError, cause),
    };
    Some(Objection {
        reason,
        words,
        retry_at: Some(setback.retry_at),
        is_unsure: !setback.is_worth_reporting(),
    })
}

fn explain(origin: &Origin, objections: &[(&Worker, &Objection)]) -> Report {
    if objections.is_empty() {
        let message = format!(
            "The ClusterPool {} has no workers. Add a WorkerCluster that its clusterSelector matches.",
            origin.pool()
        );
        return Report::new(Reason::NoWorkerAvailable, message);
    }
    let verdicts = objections.iter().map(|(worker, o)| format!("{}: {}", worker.name, o.words));
    let verdicts = verdicts.collect::<Vec<_>>().join("; ");
    let any = |reason| objections.iter().any(|(_, objection)| objection.reason == reason);
    if any(Reason::CopyRefused) {
        let message =
            format!("Change the job or the worker's policy; it is tried again. {verdicts}");
        Report::new(Reason::CopyRefused, message)
    } else if any(Reason::WorkerError) {
        Report::new(Reason::WorkerError, verdicts)
    } else {
        Report::new(Reason::NoWorkerAvailable, verdicts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Purpose::*, testing::*, *};

    #[test]
    fn priority_comes_before_load_and_filters_before_both() {
        for (west, jobs_on_west, expected) in [
            (json!({}), 0, "west"),
            (json!({}), 2, "east"),
            (json!({ "spec": { "priority": 1 } }), 2, "west"),
            (json!({ "spec": { "priority": 1, "cordoned": true } }), 0, "east"),
            (json!({ "spec": { "priority": 1 }, "status": null }), 0, "east"),
        ] {
            let mut world = World::job().workers([worker("east", json!({})), worker("west", west)]);
            world.scheduler.assign("other", "east");
            (0..jobs_on_west).for_each(|n| world.scheduler.assign(&n.to_string(), "west"));
            assert_eq!(world.step(CreateCopy).unwrap().site, Site::Worker(expected.into()));
        }
    }

    #[test]
    fn a_worker_that_fails_is_passed_over_for_now_and_not_for_ever() {
        let mut world = World::job();
        for worker in ["east", "west"] {
            let step = world.step(CreateCopy).unwrap();
            assert_eq!(step.site, Site::Worker(worker.into()));
            let failure = Failure { class: FailureClass::Passing, message: "busy".into() };
            world.memory.step_ended(&step, Err(failure), at(10));
        }
        assert_eq!(world.purposes(), []);
        assert!(world.decide().wake_at.is_some());
        assert!(world.at(11).step(CreateCopy).is_some());
    }
}
