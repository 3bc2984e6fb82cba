//! What is particular to a Pod's attempt. The origin is bound to the virtual Node before its copy is
//! released. From then on it is never moved: it can only be evicted, for its owner to replace.

use std::time::Duration;

use jobferry_api::keys;
use serde_json::json;

use super::{Context, decision::Decision, placed::Placed, withdraw};
use crate::action::{Purpose, Request, Step};
use crate::model::{Cause, Job, Worker, tolerations};
use crate::scheduler::Scheduler;
use crate::util::time;

/// The replacement of a pod that was evicted just before may be on its way, and has the first claim
/// to the room that this one has found.
const WAIT_FOR_REPLACEMENTS: Duration = Duration::from_secs(2);

/// The write that keeps Kubernetes from evicting the origin while no controller runs.
pub(super) fn lift_time_limits(&Job { origin, .. }: &Job) -> Option<Step> {
    let is_exposed = origin.kind.is_pod() && !origin.has_ended() && !origin.is_deleting();
    let patch = is_exposed.then(|| tolerations::lifting_limits(&origin.object))??;
    Some(origin.step(Purpose::UpdateOrigin, Request::Patch(patch)))
}

impl Placed<'_> {
    /// The binding names the copy, so no other can ever be released.
    pub(super) fn bind(&self) -> Decision {
        let Self {
            context: Context { job: job @ Job { origin, .. }, manager, .. },
            worker,
            copy,
            ..
        } = *self;
        if let Some(error) = manager.node_fault {
            let decision = Decision::saying(Cause::NodeUnusable { error: error.into() });
            return decision.waking_at(Some(time::plus(job.now, 5)));
        }
        let annotations = json!({ keys::COPY_UID: copy.uid(), keys::WORKER: worker.name });
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": { "name": origin.name(), "uid": origin.uid(), "annotations": annotations },
            "target": { "kind": "Node", "name": keys::NODE },
        });
        let step = origin.step(Purpose::BindOrigin, Request::CreateSubresource("binding", binding));
        Decision::doing(lift_time_limits(job).is_none().then_some(step))
    }

    /// Through the manager's Eviction API, so that disruption budgets hold.
    pub(super) fn evict(&self) -> Decision {
        let origin = self.context.job.origin;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": origin.name() },
            "deleteOptions": { "preconditions": { "uid": origin.uid() } },
        });
        let step =
            origin.step(Purpose::EvictOrigin, Request::CreateSubresource("eviction", eviction));
        let mut decision =
            self.stay().because(Cause::Evicting { worker: self.worker.name.clone() });
        decision.steps.push(Step { delay: WAIT_FOR_REPLACEMENTS, ..step });
        decision
    }
}

/// The origin is being deleted, so its copy is, with the same grace period.
pub(super) fn terminate(context: &Context, scheduler: &mut Scheduler, worker: &Worker) -> Decision {
    let Context { job: job @ Job { origin, .. }, placer, .. } = context;
    let Some(copy) = job.copy() else { return withdraw::after_deletion(job, worker) };
    let decision = Decision::doing(copy.terminate(origin.deletion_grace()))
        .because(Cause::Terminating { worker: worker.name.clone() });
    if scheduler.grant(origin.uid()).is_none() {
        return decision;
    }
    // It was evicted for this room. Some owners make the replacement only when it is gone.
    placer.choose(scheduler, |_| true);
    decision.seeking_worker(true).waking_at(Some(time::plus(job.now, 1)))
}
