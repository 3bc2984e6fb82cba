//! What rules a worker out, before its room is looked at.

use jobferry_api::Attempt;
use kube::core::{ApiResource, SelectorExt};

use super::Placer;
use crate::copy::edits;
use crate::model::{Dependency, Job, Serving, Verdict, Verdicts, Worker};
use crate::propagate::Dependencies;
use crate::rules::{Grant, volumes};

/// A worker that has passed the filters, with the caveats of running there.
pub(super) type Passed<'a> = (&'a Worker, Vec<Dependency>);

impl<'a> Placer<'a> {
    /// Of those `workers` that the pool has, the ones that pass and the verdicts of the others.
    pub(super) fn filter(
        &self,
        grant: &Grant,
        workers: impl IntoIterator<Item = &'a Worker>,
    ) -> (Vec<Passed<'a>>, Verdicts) {
        let dependencies = Dependencies::of(&self.manager, self.job.origin, &grant.pool.propagate);
        let home = volumes::pinned_to(self.job.origin, self.job.record);
        let (mut passed, mut verdicts) = (Vec::new(), Verdicts::new());
        for worker in workers.into_iter().filter(|it| grant.pool_workers.matches(&it.labels)) {
            let objection = self.closed(worker, grant, home).or_else(|| self.unable(worker));
            let caveats = objection.map_or_else(|| dependencies.check(worker), Err);
            match caveats.and_then(|caveats| self.refusing(worker).map_or(Ok(caveats), Err)) {
                Ok(caveats) => passed.push((worker, caveats)),
                Err(verdict) => _ = verdicts.insert(worker.name.clone(), verdict),
            }
        }
        (passed, verdicts)
    }

    fn closed(&self, worker: &Worker, grant: &Grant, home: Option<&Attempt>) -> Option<Verdict> {
        let namespace = self.job.origin.namespace();
        Some(match (home.filter(|home| !worker.had(home)), worker.closure()) {
            _ if !grant.wanted_workers.matches(&worker.labels) => Verdict::NotSelected,
            _ if !worker.serves_namespace(namespace) => {
                Verdict::NamespaceClosed { namespace: namespace.into() }
            }
            (Some(home), _) => Verdict::DataElsewhere { worker: home.cluster.clone() },
            (_, Some(state)) => Verdict::Closed { state },
            _ if worker.link.is_connecting() => Verdict::Unknown,
            _ if !worker.link.is_ready() => Verdict::NotReady { readiness: worker.link.readiness },
            _ => return None,
        })
    }

    fn unable(&self, worker: &Worker) -> Option<Verdict> {
        let Job { origin, record, fleet, .. } = self.job;
        let is_in_the_way = |copy| !edits::is_usable(origin, record, copy);
        Some(match (worker.kinds.get(&origin.kind.resource), worker.blindness.clone()) {
            (None, _) => Verdict::Unknown,
            (Some(Serving::NoCrd), _) => {
                let ApiResource { kind, api_version, .. } = origin.kind.resource.clone();
                Verdict::KindNotServed { kind, api_version }
            }
            (Some(Serving::Unwatchable(error)), _) => {
                Verdict::KindNotWatchable { error: error.clone() }
            }
            (_, Some(error)) => Verdict::CapacityNotWatchable { error },
            _ if fleet.copy_on(worker).is_some_and(is_in_the_way) => Verdict::EarlierCopy,
            _ => return None,
        })
    }

    fn refusing(&self, worker: &Worker) -> Option<Verdict> {
        let Job { origin, fleet, now, .. } = self.job;
        if let Some((_, dropped)) = self.dropped.iter().find(|(name, _)| *name == worker.name) {
            return Some(Verdict::DropsFields(dropped.clone()));
        }
        // The copy may have been made though its reply was lost.
        let write = self.backoff.failed_launch(&worker.name, now);
        let write = write.filter(|_| fleet.copy_on(worker).is_none())?;
        let (kind, name) = (origin.kind.resource.kind.clone(), origin.name().into());
        Some(Verdict::CreateFailed { kind, name, write: write.clone() })
    }
}
