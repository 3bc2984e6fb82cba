//! What an open attempt holds: a place on its worker, and room for the pods that are on their way.

use jobferry_api::{Attempt, Reason};

use crate::{
    Copy, Scheduler, Snapshot,
    copy::State,
    fit::{Demand, PodBatch},
    slots::Refusals,
    time::after,
};

pub(crate) fn update(snapshot: &Snapshot, refusals: &mut Refusals, scheduler: &mut Scheduler) {
    let origin = snapshot.origin.as_ref().filter(|origin| origin.ending().is_none());
    let attempt = snapshot.open_attempt();
    let (Some(origin), Some(attempt), Some(worker)) =
        (origin, attempt, attempt.and_then(|attempt| snapshot.worker_of(attempt)))
    else {
        return scheduler.vacate(&snapshot.origin_uid);
    };
    let copy = snapshot.copy_of(attempt).filter(|copy| copy.was_released());
    let is_stopped = copy.is_some_and(|copy| copy.state() != State::Released);
    if origin.is_suspended() && is_stopped && !snapshot.has_live_pods(&worker.name) {
        return scheduler.occupy(origin.uid(), &worker.name, None);
    }
    if is_stopped || !worker.spec.capacity_check {
        return scheduler.occupy(origin.uid(), &worker.name, Some(&[]));
    }

    let demand = Demand::of(snapshot, origin, worker, copy);
    let pods = copy.iter().flat_map(|copy| snapshot.pods_of(copy)).filter(|pod| pod.is_active());
    let wanted: u64 = demand.current().iter().map(|batch| u64::from(batch.count)).sum();
    if wanted > 0 && pods.clone().count() as u64 >= wanted {
        refusals.end();
    }
    let makes_no_pods = refusals.any() || is_held_up(snapshot, attempt, copy);
    let is_unschedulable = pods.clone().any(|pod| pod.is_unschedulable);
    let reserved = demand.current().iter().map(|batch| {
        let count = |pods: usize| u32::try_from(pods).unwrap_or(u32::MAX).min(batch.count);
        let own = pods.clone().filter(|pod| pod.is_of(&batch.pod_set));
        let total = if makes_no_pods { count(own.clone().count()) } else { batch.count };
        // Pods that are yet to be made would fare no better than those that have been.
        let unschedulable = match is_unschedulable {
            true => total.saturating_sub(count(own.filter(|pod| !pod.is_unschedulable).count())),
            false => 0,
        };
        PodBatch { count: total, unschedulable, ..batch.clone().within(origin.namespace()) }
    });
    scheduler.occupy(origin.uid(), &worker.name, Some(&reserved.collect::<Vec<_>>()));
}

/// The Dispatch gives these reasons only once they have lasted.
fn is_held_up(snapshot: &Snapshot, attempt: &Attempt, copy: Option<&Copy>) -> bool {
    let reason = snapshot.record().and_then(|record| Reason::parse(&record.reason));
    let timeout = snapshot.pool_spec().map(|pool| pool.start_timeout.length());
    let is_overdue = timeout.is_some_and(|timeout| {
        !timeout.is_zero() && after(attempt.placed_at.0, timeout) <= snapshot.now
    });
    match (reason, copy) {
        (Some(Reason::PodRefused | Reason::QueuedOnWorker | Reason::SuspendedOnWorker), _) => true,
        (Some(Reason::CopyRefused | Reason::NamespaceForbidden), None) => true,
        _ => is_overdue && attempt.started_at.is_none() && snapshot.pods.is_empty(),
    }
}
