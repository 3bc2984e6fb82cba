//! An attempt that makes room for another job. It is withdrawn as in a drain, and a Pod is evicted.

use std::time::Duration;

use jobferry_api::Outcome;

use super::decision::{Change, Decision};
use super::{Context, placed::Placed};
use crate::model::{Cause, CopyState};

impl Placed<'_> {
    pub(super) fn make_room(&self) -> Decision {
        if self.context.job.origin.is_bound() {
            self.evicting_after(Duration::ZERO)
        } else {
            self.withdraw(Outcome::Preempted)
        }
    }
}

/// Once it has begun to stop, its record gets the ground, and keeps it.
pub(super) fn tell_why(context: &Context, mut decision: Decision) -> Decision {
    let Context { job, preempted_for, .. } = context;
    let Some(attempt) = job.record.open() else { return decision };
    let is_stopped =
        job.copy().is_some_and(|it| it.state == CopyState::Stopped(Outcome::Preempted));
    let ground = job.record.preempted_for().or(*preempted_for);
    let Some(ground) = ground.filter(|_| is_stopped || job.origin.is_deleting()) else {
        return decision;
    };
    match &mut decision.change {
        _ if attempt.preempted_for.is_none() => decision.change = Some(Change::Preempt(ground)),
        Some(Change::Close(outcome @ (Outcome::CopyDeleted | Outcome::Failed), _))
            if job.origin.is_deleting() =>
        {
            *outcome = Outcome::Preempted
        }
        _ => {}
    }
    let is_stopping =
        matches!(decision.cause, Some(Cause::Withdrawing { .. } | Cause::Terminating { .. }));
    if is_stopping || attempt.preempted_for.is_none() {
        decision.cause = Some(Cause::Preempted { worker: attempt.cluster.clone(), ground });
    }
    decision
}
