//! What follows from each phase and event. `docs/architecture.md` draws this table.

use jobferry_api::Outcome;

use self::{Event::*, Phase::*};
use super::decision::Decision;
use super::event::Event;
use super::phase::Phase;
use super::placed::Placed;
use super::{Context, conclude, failover, launch, pod, preempted, recover, withdraw};
use crate::action::Confirm;
use crate::restore::predecessor;
use crate::rules::lost_record;
use crate::scheduler::Scheduler;

pub(crate) fn next(context: &Context, scheduler: &mut Scheduler) -> Decision {
    let job = &context.job;
    if let Some(cause) = predecessor::find(job, context.manager.installation) {
        return Decision::saying(cause);
    }
    if let Some(later) = lost_record::later_than_open(job) {
        return recover::record_again(context, later);
    }
    let phase = Phase::of(context);
    let stops_in_place = !job.origin.kind.is_job();
    let mut decision = match (&phase, phase.placed().and_then(Placed::event)) {
        (Pending, _) => launch::next(context, scheduler),
        // The manager has lost the binding, as when it is restored from a snapshot.
        (Running(_) | Finished, _)
            if let Some(copy) = job.copy()
                && copy.kind.is_pod()
                && !job.origin.is_bound() =>
        {
            pod::bind(context, copy)
        }
        (Finished, _) => Decision::default(),
        (Concluded(ending), _) => conclude::close(job, *ending),
        (Terminating(worker), _) => pod::terminate(job, worker),
        (Deleted(worker), _) => {
            pod::follow_stuck_deletion(job, withdraw::after_deletion(job, worker))
        }
        (Unobserved(cause), _) => Decision::saying(cause.clone()),
        (Unreachable(attempt, worker), _) => {
            failover::wait_or_leave(context, scheduler, attempt, worker)
        }

        (Inert(it) | Paused(it), None) => it.release().waking_at(it.start_deadline()),
        (Running(it), None) => it.follow_origin().waking_at(it.start_deadline()),
        (Running(it) | Paused(it), Some(Suspend)) if stops_in_place => it.pause(Outcome::Suspended),
        (Running(it) | Paused(it), Some(Edit)) if stops_in_place => it.pause(Outcome::Edited),

        (Stopping(it, _), Some(EarlierSuccess)) => it.supersede(),
        // Room elsewhere stays reserved while the copy stops.
        (Stopping(it, outcome @ (Outcome::StartTimeout | Outcome::Drained)), _) => {
            it.withdraw(*outcome).seeking_worker(!job.origin.spec.is_suspended)
        }
        (Stopping(it, outcome), _) => it.withdraw(*outcome),

        (Inert(it) | Running(it) | Paused(it), Some(event)) => match event {
            EarlierSuccess => it.supersede(),
            BoundForOther => it.withdraw(Outcome::Superseded),
            // Another controller may have renewed the lease unseen.
            LeaseLapsed => it.withdraw(Outcome::LeaseLapsed).confirmed(Confirm::ManagerAndWorker),
            Contested => it.withdraw(Outcome::Contested),
            WorkerLeaving => it.withdraw(Outcome::Drained),
            Evicted => it.withdraw(Outcome::Suspended).confirmed(Confirm::Manager),
            Suspend => it.withdraw(Outcome::Suspended),
            EditRefused => it.withdraw(Outcome::Edited).confirmed(Confirm::Manager),
            Edit => it.withdraw(Outcome::Edited),
            Preempt => it.make_room(),
            Drain => it.drain(scheduler),
            StartOverdue => it.try_another_worker(scheduler),
        },
    };
    if job.record.open().is_some() || scheduler.grant(job.origin.uid()).is_some() {
        decision.steps.extend(pod::lift_time_limits(job));
    }
    let decision = preempted::tell_why(context, decision);
    let is_restricted = phase.placed().is_some_and(|it| it.restriction.is_some());
    Decision { is_restricted: decision.is_restricted || is_restricted, ..decision }
}
