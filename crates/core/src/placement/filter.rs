//! What rules a worker out, before its room is looked at.

use jobferry_api::{Attempt, Reason};
use kube::core::SelectorExt;

use super::verdict::Objection;
use crate::{
    FailureClass, Origin, OriginState, Serving, Snapshot, Worker,
    access::Grant,
    attempt::{launch, pin},
    propagate::{Dependencies, Lack},
};

pub(super) struct Filter<'a> {
    pub snapshot: &'a Snapshot,
    pub origin: &'a Origin,
    pub grant: &'a Grant<'a>,
    pub dependencies: Dependencies<'a>,
    pub memory: &'a OriginState,
    pub home: Option<&'a Attempt>,
}

/// Whether a Dispatch's message has the words of [`Filter::rebuffed`] for this worker.
pub(super) fn tells_of_rebuff(message: &str, worker: &str) -> bool {
    ["could not", "another"]
        .iter()
        .any(|words| format!(" {message}").contains(&format!(" {worker}: {words} ")))
}

impl Filter<'_> {
    pub(super) fn objection(&self, worker: &Worker) -> Option<Objection> {
        (self.closed(worker))
            .or_else(|| self.unable(worker))
            .or_else(|| self.lacking(worker))
            .or_else(|| self.dropping(worker))
            .or_else(|| self.rebuffed(worker))
    }

    fn closed(&self, worker: &Worker) -> Option<Objection> {
        if !self.grant.wanted_workers.matches(&worker.labels) {
            Some(Objection::new("not selected by the job"))
        } else if !worker.serves_namespace(self.origin.namespace()) {
            Some(Objection::new(format!("not open to the namespace {}", self.origin.namespace())))
        } else if let Some(home) =
            self.home.filter(|home| Some(&home.cluster_uid) != worker.cluster_uid.as_ref())
        {
            let words = format!("the job's data is on {} ({})", home.cluster, pin::remedy());
            Some(Objection { reason: Reason::PinnedByData, ..Objection::new(words) })
        } else if let Some(closure) = worker.closure() {
            Some(Objection::new(closure))
        } else if worker.link.is_connecting() {
            Some(Objection::unsure())
        } else {
            (!worker.link.is_ready())
                .then(|| Objection::new(format!("not Ready ({})", worker.link.readiness)))
        }
    }

    fn unable(&self, worker: &Worker) -> Option<Objection> {
        let kind = &self.origin.kind.resource;
        let copy = self.snapshot.copies.iter().find(|copy| copy.worker == worker.name);
        match (worker.kinds.get(kind), &worker.blindness) {
            (None, _) => Some(Objection::unsure()),
            (Some(Serving::NoCrd), _) => {
                Some(Objection::new(format!("serves no {} in {}", kind.kind, kind.api_version)))
            }
            (Some(Serving::Unwatchable(cause)), _) => Some(Objection::new(cause)),
            (_, Some(cause)) => {
                Some(Objection::new(format!("{cause} (allow it, or set capacityCheck to false)")))
            }
            _ if copy.is_some_and(|copy| !launch::is_usable(self.snapshot, self.origin, copy)) => {
                Some(Objection::new("an earlier copy is still there"))
            }
            _ => None,
        }
    }

    fn lacking(&self, worker: &Worker) -> Option<Objection> {
        Some(match self.dependencies.lack_on(worker)? {
            Lack::Pending => Objection { holds_up: true, ..Objection::unsure() },
            Lack::Late => Objection::unsure(),
            Lack::Of(words) => {
                Objection { reason: Reason::MissingDependency, ..Objection::new(words) }
            }
        })
    }

    fn dropping(&self, worker: &Worker) -> Option<Objection> {
        let dropped = self.memory.dropped.iter().find(|dropped| dropped.worker == worker.name)?;
        let words = format!(
            "could not keep {} (its Kubernetes or its CRD is older, or has the feature off)",
            dropped.fields.join(", ")
        );
        let retry_at = Some(dropped.retry_at);
        Some(Objection { reason: Reason::CopyRefused, retry_at, ..Objection::new(words) })
    }

    fn rebuffed(&self, worker: &Worker) -> Option<Objection> {
        // The copy may have been made though its reply was lost.
        if self.snapshot.copies.iter().any(|copy| copy.worker == worker.name) {
            return None;
        }
        let (purpose, setback) = self.memory.backoff.rebuff(&worker.name, self.snapshot.now)?;
        let cause = format!("could not {}: {}", purpose.verb(), setback.failure.message);
        let (kind, name) = (&self.origin.kind.resource.kind, self.origin.name());
        let (reason, words) = match setback.failure.class {
            FailureClass::NameTaken => (
                Reason::NoWorkerAvailable,
                format!("another {kind} named {name} is there (remove it, or use another name)"),
            ),
            FailureClass::Permanent => (Reason::CopyRefused, cause),
            FailureClass::Passing | FailureClass::Stale => (Reason::WorkerError, cause),
        };
        Some(Objection {
            reason,
            words,
            retry_at: Some(setback.retry_at),
            is_unsure: !setback.is_worth_reporting(),
            holds_up: false,
        })
    }
}
