//! Where an origin's latest attempt is in its life, as its record and its copy show.

use jobferry_api::{Attempt, Outcome};
use kube::core::ApiResource;

use super::{Context, placed::Placed};
use crate::kind::Ending;
use crate::model::{Cause, CopyState, Job, Serving, Worker};
use crate::rules::ownership;

pub(super) enum Phase<'a> {
    /// No attempt is open. An inert copy may be on its way.
    Pending,
    /// The copy is on record, and has not been released.
    Inert(Placed<'a>),
    Running(Placed<'a>),
    /// Suspended in place, for a kind whose progress lives in the copy.
    Paused(Placed<'a>),
    /// The copy has been told to stop for good. The attempt ends when its pods have.
    Stopping(Placed<'a>, Outcome),
    /// The copy has a result, which is on its way to the origin.
    Finished,
    /// The origin is a Pod that is being deleted.
    Terminating(&'a Worker),
    /// Someone else has deleted the copy, or the cache has not seen it yet.
    Deleted(&'a Worker),
    Unreachable(&'a Attempt, &'a Worker),
    /// The copy could not be seen if it were there. With no cause, that is about to change.
    Unobserved(Option<Cause>),
    /// The origin has its result.
    Concluded(Ending),
}

impl<'a> Phase<'a> {
    pub(super) fn of(context: &'a Context<'a>) -> Self {
        let Context { job: job @ Job { origin, record, fleet, .. }, manager, .. } = context;
        let attempt = match (origin.status.ending, record.open()) {
            (Some(ending), _) => return Self::Concluded(ending),
            (None, None) => return Self::Pending,
            (None, Some(attempt)) => attempt,
        };
        let Some(worker) = fleet.worker_of(attempt) else {
            let worker = attempt.cluster.clone();
            return Self::Unobserved(Some(Cause::WorkerRemoved { worker }));
        };
        let is_looked_for = worker.kinds.contains_key(&origin.kind.resource);
        let is_given_up = worker.spec.abandoned && is_looked_for && !worker.shows(&origin.target);
        if !worker.link.is_ready() || is_given_up {
            return Self::Unreachable(attempt, worker);
        }
        if let Err(cause) = can_observe(job, worker) {
            return Self::Unobserved(cause);
        }
        let is_contested = ownership::other_owner(manager, origin, *record).is_some();
        if !is_contested && job.last_seen_copy().is_some_and(|copy| job.result_of(copy).is_some()) {
            return Self::Finished;
        }
        if origin.is_deleting() {
            return Self::Terminating(worker);
        }
        let Some(copy) = job.copy().filter(|copy| !copy.is_deleting()) else {
            return Self::Deleted(worker);
        };
        let placed = Placed::new(context, attempt, worker, copy);
        match copy.state {
            CopyState::Inert => Self::Inert(placed),
            CopyState::Released => Self::Running(placed),
            CopyState::Paused => Self::Paused(placed),
            CopyState::Stopped(outcome) => Self::Stopping(placed, outcome),
        }
    }

    pub(super) fn placed(&self) -> Option<&Placed<'a>> {
        use Phase::*;
        let (Inert(it) | Running(it) | Paused(it) | Stopping(it, _)) = self else { return None };
        Some(it)
    }
}

fn can_observe(job: &Job, on: &Worker) -> Result<(), Option<Cause>> {
    let (worker, namespace) = (on.name.clone(), job.origin.namespace());
    Err(Some(match on.kinds.get(&job.origin.kind.resource) {
        _ if !on.watches_namespace(namespace) => {
            Cause::NamespaceNotWatched { worker, namespace: namespace.into() }
        }
        None => return Err(None),
        Some(Serving::Unwatchable(why)) => Cause::KindNotWatchable { worker, error: why.clone() },
        // A CRD that stops serving a version keeps its objects. One that is deleted deletes them first.
        Some(Serving::NoCrd) if job.deleted_copy.is_none() => {
            let ApiResource { kind, api_version, .. } = job.origin.kind.resource.clone();
            Cause::KindNotServed { worker, kind, api_version }
        }
        Some(Serving::Yes | Serving::NoCrd) => return Ok(()),
    }))
}
