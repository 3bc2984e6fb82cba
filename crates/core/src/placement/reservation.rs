//! What an open attempt holds: a place on its worker, and room for the pods that are on their way.

use jobferry_api::Reason;

use super::demand;
use crate::capacity::PodBatch;
use crate::model::{CopyState, Job, Manager};
use crate::pods::Refusals;
use crate::scheduler::Scheduler;

pub(crate) fn update(
    job: &Job,
    manager: &Manager,
    refusals: &mut Refusals,
    scheduler: &mut Scheduler,
) {
    let Job { origin, record, fleet, .. } = *job;
    let attempt = record.open().filter(|_| !origin.has_ended());
    let Some((attempt, worker)) = attempt.zip(attempt.and_then(|it| fleet.worker_of(it))) else {
        return scheduler.vacate(origin.uid());
    };
    let copy = fleet.copy_of(attempt).filter(|copy| copy.was_released());
    let is_stopped = copy.is_some_and(|copy| copy.state != CopyState::Released);
    if origin.spec.is_suspended && is_stopped && !fleet.has_live_pods(&worker.name) {
        return scheduler.occupy(origin.uid(), &worker.name, None);
    }
    if is_stopped || !worker.spec.capacity_check {
        return scheduler.occupy(origin.uid(), &worker.name, Some(&[]));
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
        // Pods that are yet to be made would fare no better than those that have been.
        let schedulable = up_to_all(own.filter(|pod| !pod.is_unschedulable).count());
        let unschedulable = if is_unschedulable { count.saturating_sub(schedulable) } else { 0 };
        let pod_set = PodBatch::key(origin.namespace(), &batch.pod_set);
        PodBatch { pod_set, shape: batch.shape.clone(), count, unschedulable }
    });
    scheduler.occupy(origin.uid(), &worker.name, Some(&reserved.collect::<Vec<_>>()));
}
