//! What an open attempt holds: a place on its worker, room for the pods that are on their way, and a
//! part of its team's share.

use jiff::Timestamp;
use jobferry_api::{Attempt, Reason};

use super::demand;
use crate::capacity::{OriginPods, PodBatch};
use crate::model::{Charge, CopyState, Excess, Job, Manager, Pod, Worker};
use crate::pods::Refusals;
use crate::rules::volumes;
use crate::scheduler::{Loss, OpenAttempt, Rank, Scheduler};
use crate::util::time;

#[derive(Default)]
pub(crate) struct Reserved {
    /// The limit that keeps the copy from growing as its origin has, or from resuming.
    pub excess: Option<Excess>,
    /// When it may next be preempted, if not now.
    pub preemptible_at: Option<Timestamp>,
}

/// Until `protected_until` it is not preempted, since its stop or eviction has been refused.
pub(crate) fn update(
    job: &Job,
    manager: &Manager,
    refusals: &mut Refusals,
    protected_until: Option<Timestamp>,
    scheduler: &mut Scheduler,
) -> Reserved {
    let Job { origin, record, fleet, now, .. } = *job;
    if let Some(last) = record.last() {
        scheduler.recall_service(
            last.pool.as_deref().unwrap_or(origin.pool()),
            origin.namespace(),
            last.placed_at.0,
        );
    }
    let attempt = record.open().filter(|_| !origin.has_ended());
    let Some((attempt, worker)) = attempt.zip(attempt.and_then(|it| fleet.worker_of(it))) else {
        scheduler.vacate(origin.uid());
        return Reserved::default();
    };
    let (charge, excess) = charge(job, worker, scheduler);
    let sharing = scheduler.sharing_of(job.pool()).filter(|sharing| sharing.preempt);
    let old_enough_at = sharing.map(|it| time::after(attempt.placed_at.0, it.min_runtime.length()));
    let preemptible_at = old_enough_at.map(|at| protected_until.map_or(at, |until| until.max(at)));
    let is_stopping = origin.is_deleting()
        || job.copy().is_some_and(|copy| {
            copy.is_deleting()
                || matches!(copy.state, CopyState::Stopped(_))
                || (copy.state == CopyState::Paused && origin.spec.is_suspended)
        });
    let is_preemptible = !is_stopping && preemptible_at.is_some_and(|at| at <= now);
    let unread = || Rank { origin_uid: origin.uid().into(), ..Rank::default() };
    let rank = demand::rank(job, manager);
    let open = OpenAttempt {
        loss: loss(job).filter(|_| is_preemptible && rank.is_some()),
        // Its status changes the version, and no other part of this.
        rank: rank.map_or_else(unread, |rank| Rank { version: 0, ..rank }),
        worker: worker.name.clone(),
        copy_uid: attempt.copy_uid.clone(),
        placed_at: attempt.placed_at.0,
        charge,
        is_stopping,
        is_protected: protected_until.is_some_and(|until| now < until),
    };
    scheduler.occupy(open, batches(job, manager, (attempt, worker), refusals).as_deref());
    Reserved { excess, preemptible_at: preemptible_at.filter(|at| *at > now) }
}

/// What its copy asks for, and what its origin asks for beyond that if no limit is in the way.
fn charge(job: &Job, worker: &Worker, scheduler: &mut Scheduler) -> (Charge, Option<Excess>) {
    let (origin, copy) = (job.origin, job.copy());
    let is_idle = copy.is_some_and(|it| it.state == CopyState::Paused)
        && !job.fleet.has_live_pods(&worker.name);
    let mut held = if is_idle { demand::no_charge(job) } else { demand::charge(job, copy, false) };
    if let Some(room) = worker.room.as_ref().filter(|_| origin.kind.has_runtime()) {
        held.raise_to_requests(
            &room
                .lock()
                .requested_by(OriginPods { uid: origin.uid(), namespace: origin.namespace() }),
        );
    }
    if origin.spec.is_suspended || scheduler.sharing_of(job.pool()).is_none() {
        return (held, None);
    }
    let wanted = demand::charge(job, copy, true);
    let excess = scheduler.excess_of_growth(origin.uid(), &held, &wanted);
    if excess.is_none() {
        held.raise_to(&wanted);
    }
    (held, excess)
}

/// `None` if it is about to have a result, or if its volume claims would go with its copy.
fn loss(job: &Job) -> Option<Loss> {
    let Job { origin, record, .. } = *job;
    let copy = job.copy().filter(|it| it.ending().is_none() && it.status.announced.is_none())?;
    Some(match volumes::needs_its_data(origin, record) {
        true if copy.spec.has_claim_templates || copy.kind.has_runtime() => return None,
        _ if origin.is_bound() && origin.controller_uid().is_none() => Loss::Everything,
        false if origin.kind.is_job() || !copy.was_released() => Loss::RunningPods,
        _ => Loss::ProgressOrPlace,
    })
}

/// `None` while it is suspended.
fn batches(
    job: &Job,
    manager: &Manager,
    (attempt, worker): (&Attempt, &Worker),
    refusals: &mut Refusals,
) -> Option<Vec<PodBatch>> {
    let Job { origin, record, fleet, .. } = *job;
    let copy = fleet.copy_of(attempt).filter(|copy| copy.was_released());
    let is_stopped = copy.is_some_and(|copy| copy.state != CopyState::Released);
    if origin.spec.is_suspended && is_stopped && !fleet.has_live_pods(&worker.name) {
        return None;
    }
    if is_stopped || !worker.spec.capacity_check {
        return Some(Vec::new());
    }
    let demand = demand::of(job, manager, worker, copy);
    let pods = copy.iter().flat_map(|copy| fleet.pods_of(copy)).filter(|pod| pod.is_active());
    let wanted: u64 = demand.current().iter().map(|batch| u64::from(batch.count)).sum();
    if wanted > 0 && pods.clone().count() as u64 >= wanted {
        refusals.end();
    }
    let is_overdue = manager.start_deadline(attempt.placed_at.0).is_some_and(|at| at <= job.now);
    // The Dispatch gives these reasons only once they have lasted.
    let makes_no_pods = match record.reason() {
        _ if refusals.any() => true,
        Some(Reason::PodRefused | Reason::QueuedOnWorker | Reason::SuspendedOnWorker) => true,
        Some(Reason::CopyRefused | Reason::NamespaceForbidden) if copy.is_none() => true,
        _ => is_overdue && attempt.started_at.is_none() && fleet.pods.is_empty(),
    };
    let is_unschedulable = pods.clone().any(|pod| pod.is_unschedulable);
    let reserved = demand.current().iter().map(|batch| {
        let up_to_all = |pods: usize| u32::try_from(pods).unwrap_or(u32::MAX).min(batch.count);
        let own = pods.clone().filter(|pod| pod.is_of(&batch.pod_set));
        let count = if makes_no_pods { up_to_all(own.clone().count()) } else { batch.count };
        // The worker's capacity does not know an adopted copy's bound pods by their labels.
        let is_counted = |pod: &&Pod| !attempt.adopted_from.is_empty() && pod.entry.node.is_some();
        let count = count.saturating_sub(up_to_all(own.clone().filter(is_counted).count()));
        let own = own.filter(|pod| !is_counted(pod));
        // Pods that are yet to be made would fare no better than those that have been.
        let schedulable = up_to_all(own.filter(|pod| !pod.is_unschedulable).count());
        let unschedulable = if is_unschedulable { count.saturating_sub(schedulable) } else { 0 };
        let pod_set = PodBatch::key(origin.namespace(), &batch.pod_set);
        PodBatch { pod_set, shape: batch.shape.clone(), count, unschedulable }
    });
    Some(reserved.collect())
}
