//! What is particular to a Pod's attempt. The origin is bound to the virtual Node before its copy is
//! released. From then on it is never moved: it can only be evicted, for its owner to replace.

use std::time::Duration;

use jobferry_api::keys;
use serde_json::json;

use super::{Context, decision::Decision, placed::Placed, withdraw};
use crate::action::{Confirm, Purpose, Request, Step};
use crate::model::{Cause, Copy, Job, Worker, tolerations};

use crate::util::time;

/// A Job makes its next pod a second after one has finished, and that pod takes the room instead.
const WAIT_FOR_SIBLINGS: Duration = Duration::from_secs(2);
/// From the end of a grace period until a living kubelet has removed the pod.
const SECONDS_FOR_KUBELET: i64 = 30;

/// The write that keeps Kubernetes from evicting the origin while no controller runs.
pub(super) fn lift_time_limits(&Job { origin, .. }: &Job) -> Option<Step> {
    let is_exposed = origin.kind.is_pod() && !origin.has_ended() && !origin.is_deleting();
    let patch = is_exposed.then(|| tolerations::lifting_limits(&origin.object))??;
    Some(origin.step(Purpose::UpdateOrigin, Request::Patch(patch)))
}

/// The binding names the copy, so no other can ever be released.
pub(super) fn bind(Context { job, manager, .. }: &Context, copy: &Copy) -> Decision {
    if let Some(error) = manager.node_fault {
        let decision = Decision::saying(Cause::NodeUnusable { error: error.into() });
        return decision.waking_at(Some(time::plus(job.now, 5)));
    }
    let (origin, annotations) =
        (job.origin, json!({ keys::COPY_UID: copy.uid(), keys::WORKER: copy.worker }));
    let binding = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": { "name": origin.name(), "uid": origin.uid(), "annotations": annotations },
        "target": { "kind": "Node", "name": keys::NODE },
    });
    let step = origin.step(Purpose::BindOrigin, Request::CreateSubresource("binding", binding));
    Decision::doing(lift_time_limits(job).is_none().then_some(step))
}

impl Placed<'_> {
    /// For a drain.
    pub(super) fn evict(&self) -> Decision {
        self.evicting_after(WAIT_FOR_SIBLINGS)
            .because(Cause::Evicting { worker: self.worker.name.clone() })
    }

    /// Through the manager's Eviction API, so that disruption budgets hold.
    pub(super) fn evicting_after(&self, delay: Duration) -> Decision {
        let origin = self.context.job.origin;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "name": origin.name() },
            "deleteOptions": { "preconditions": { "uid": origin.uid() } },
        });
        let step =
            origin.step(Purpose::EvictOrigin, Request::CreateSubresource("eviction", eviction));
        let mut decision = self.stay();
        decision.steps.push(Step { delay, ..step });
        decision
    }
}

/// The origin is being deleted, so its copy is, with the same grace period.
pub(super) fn terminate(job: &Job, worker: &Worker) -> Decision {
    let Some(copy) = job.copy() else { return withdraw::after_deletion(job, worker) };
    Decision::doing(copy.terminate(job.origin.deletion_grace()))
        .because(Cause::Terminating { worker: worker.name.clone() })
}

/// A copy on a dead node stays Terminating. Its origin then does too, so that its controller may
/// replace it on the terms that it would in one cluster.
pub(super) fn follow_stuck_deletion(job: &Job, mut decision: Decision) -> Decision {
    let origin = job.origin;
    let is_replaceable = origin.is_bound() && origin.controller_uid().is_some();
    let deadline = job.copy().and_then(Copy::deleted_at).filter(|_| is_replaceable);
    let overdue_at = deadline.map(|at| time::plus(at, SECONDS_FOR_KUBELET));
    if overdue_at.is_some_and(|at| at <= job.now) {
        let request = Request::DeletePod { uid: origin.uid().into(), grace_seconds: 1 };
        decision
            .steps
            .push(origin.step(Purpose::DeleteOrigin, request).confirmed(Confirm::ManagerAndWorker));
    }
    decision.waking_at(overdue_at.filter(|at| *at > job.now))
}
