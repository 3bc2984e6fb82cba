//! Beginning an attempt: an inert copy first, then the record that names it.

use jobferry_api::{Attempt, Outcome, Preemption};

use super::{Context, decision, decision::Change, decision::Decision, failover, recover};
use crate::action::{LONGEST_BACKOFF, Purpose, Request};
use crate::copy::{build, dropped};
use crate::model::{Cause, Copy, DroppedFields, Fleet, Job, Worker, deadline};
use crate::placement::Placement;
use crate::propagate::{Dependencies, namespace};
use crate::rules::lost_record;
use crate::scheduler::Scheduler;
use crate::util::time;

pub(super) fn next(context: &Context, scheduler: &mut Scheduler) -> Decision {
    let Context { job: job @ Job { origin, record, .. }, placer, .. } = context;
    if !record.can_hold_attempt() {
        return Decision::default();
    }
    if let Some(lost) = lost_record::find(job) {
        return Decision { is_restricted: true, ..recover::record_again(context, lost) };
    }
    if is_decided(job) {
        return Decision::default();
    }
    if let Some(cause) = placer.refusal().or(origin.spec.is_suspended.then_some(Cause::Suspended)) {
        return Decision::saying(cause);
    }
    let is_moving = matches!(record.last_outcome(), Some(Outcome::StartTimeout | Outcome::Drained));
    let decision = match leftover(job.fleet) {
        Some(cause) => Decision::saying(cause).seeking_worker(is_moving),
        None => place(context, scheduler).seeking_worker(true),
    };
    let decision = keep_preempting(job, scheduler, decision);
    decision.waking_at(deadline::expiry(origin, *record))
}

/// A preemption stays on record until the job has started, or the scheduler has given it up.
fn keep_preempting(job: &Job, scheduler: &Scheduler, decision: Decision) -> Decision {
    let holds = decision.seeks_worker
        && decision.change.is_none()
        && !scheduler.has_given_up_preempting(job.origin.uid());
    let recorded = job.record.preempting().filter(|_| holds).cloned();
    Decision { preempting: decision.preempting.clone().or(recorded), ..decision }
}

/// A job that has been preempted says so for as long as it waits.
fn after_preemption(job: &Job, now: Cause) -> Cause {
    match job.record.last().zip(job.record.preempted_for()) {
        Some((last, ground)) => {
            Cause::AfterPreemption { worker: last.cluster.clone(), ground, now: now.into() }
        }
        None => now,
    }
}

/// Whether the origin's result is known, though its status may not show it yet.
fn is_decided(job: &Job) -> bool {
    use Outcome::{Failed, Succeeded, Superseded};
    matches!(job.record.last_outcome(), Some(Succeeded | Failed | Superseded))
        || job.origin.status.announced.is_some()
        || job.origin.is_bound()
        || job.is_past_deadline()
        || job.undelivered_success().is_some()
}

/// What an earlier attempt has left that might still run.
fn leftover(fleet: Fleet) -> Option<Cause> {
    let copy = fleet.copies.iter().find(|copy| copy.was_released());
    let pod = fleet.pods.iter().find(|pod| pod.may_run());
    let worker = copy.map(|copy| &*copy.worker).or(pod.map(|pod| pod.worker()))?;
    Some(Cause::AwaitingCleanup { worker: worker.into(), is_brief: false })
}

fn place(context: &Context, scheduler: &mut Scheduler) -> Decision {
    let Context { job: Job { origin, record, fleet, .. }, manager, placer, .. } = context;
    let worker = match placer.choose(scheduler, |_| true) {
        Placement::On(worker) => worker,
        Placement::Nowhere { cause, retry_at } => {
            let cause = cause.map(|cause| after_preemption(&context.job, cause));
            return Decision::saying(cause).waking_at(retry_at);
        }
    };
    Decision::doing([match fleet.copy_on(worker) {
        Some(copy) => return open(context, worker, copy, scheduler.preemption_by(origin.uid())),
        None if namespace::is_missing(origin, worker) => namespace::create(manager, origin, worker),
        None if let Some(step) =
            Dependencies::on(manager, origin, worker).and_then(|it| it.before_copy(worker)) =>
        {
            step
        }
        None => {
            let copy = build::inert(origin, context.destination(worker, record.next_number()));
            if let Some(decision) =
                unless_whole(context, worker, dropped::gate(origin, worker, &copy))
            {
                return decision;
            }
            worker.step(Purpose::CreateCopy, origin.target(), Request::Create(copy))
        }
    }])
}

/// What follows if the worker drops `fields` of a copy, or has yet to say.
fn unless_whole(
    context: &Context,
    worker: &Worker,
    fields: Option<Vec<String>>,
) -> Option<Decision> {
    let (Some(fields), now) = (fields, context.job.now) else { return Some(Decision::default()) };
    (!fields.is_empty()).then(|| {
        let dropped = DroppedFields { fields, retry_at: time::after(now, LONGEST_BACKOFF) };
        Decision {
            dropped: Some((worker.name.clone(), dropped)),
            wake_at: Some(now),
            ..Decision::default()
        }
    })
}

/// Records an inert copy, unless the worker has left fields out of it. A job that has to preempt
/// records that first, now that the worker is known to take it.
fn open(
    context: &Context,
    worker: &Worker,
    copy: &Copy,
    preemption: Option<&Preemption>,
) -> Decision {
    let Context { job: job @ Job { origin, .. }, manager, .. } = context;
    if let Some(decision) = unless_whole(context, worker, dropped::fields(origin, worker, copy)) {
        return decision;
    }
    if let Some(preemption) = preemption {
        let cause =
            Cause::Preempting { worker: worker.name.clone(), jobs: preemption.copy_uids.len() };
        let decision = Decision { preempting: Some(preemption.clone()), ..Decision::saying(cause) };
        // Pods that are slow to stop are not waited for without end.
        return decision.waking_at(Some(time::plus(job.now, 60)));
    }
    let dependencies = Dependencies::on(manager, origin, worker);
    let caveats = dependencies.and_then(|it| it.caveats_on(worker)).unwrap_or_default();
    let failover = failover::terms(manager, origin);
    let attempt = Attempt { failover, ..decision::new_attempt(job, worker, copy) };
    Decision::recording(Change::Open(attempt.into(), caveats.clone()))
        .because(Cause::Starting { worker: worker.name.clone(), caveats })
}
