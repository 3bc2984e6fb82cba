//! What calls for a copy to stop or to move.

use jiff::Timestamp;

use super::{Context, placed::Placed};
use crate::action::Purpose;
use crate::copy::build;
use crate::model::{CopyState, DryRun};
use crate::pods::started;
use crate::rules::{ownership, volumes};
use crate::util::json;

/// Where several hold, the first counts.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// An earlier attempt's copy has succeeded.
    EarlierSuccess,
    /// The origin is a Pod, and a late binding has named an earlier copy.
    BoundForOther,
    LeaseLapsed,
    /// Something else in the manager runs the origin.
    Contested,
    /// The WorkerCluster is abandoned, and being deleted.
    WorkerLeaving,
    /// The manager's Kueue has taken back the quota.
    Evicted,
    Suspend,
    /// The worker refuses an edit, and would take a new copy that has it.
    EditRefused,
    /// An edit that running pods cannot follow.
    Edit,
    /// Another job has recorded that it needs the room.
    Preempt,
    Drain,
    StartOverdue,
}

impl Placed<'_> {
    pub(super) fn event(&self) -> Option<Event> {
        let Self { context: Context { job, manager, .. }, worker, copy, .. } = *self;
        let origin = job.origin;
        let is_contested = ownership::other_owner(manager, origin, job.record).is_some();
        Some(match copy.state {
            _ if !is_contested && job.undelivered_success().is_some() => Event::EarlierSuccess,
            CopyState::Stopped(_) => return None,
            _ if !copy.was_released() && origin.is_bound() && !origin.is_bound_for(copy.uid()) => {
                Event::BoundForOther
            }
            _ if job.has_lease_lapsed(copy) => Event::LeaseLapsed,
            _ if is_contested => Event::Contested,
            _ if worker.spec.abandoned && worker.is_leaving => Event::WorkerLeaving,
            _ if ownership::is_evicted(manager, origin, copy) => Event::Evicted,
            // A Pod cannot gain a gate, so one that is seen is old news.
            _ if origin.spec.is_suspended && !origin.kind.is_pod() => Event::Suspend,
            _ if self.needs_new_copy() => Event::EditRefused,
            _ if self.edits.need_restart() && self.restriction.is_none() => Event::Edit,
            _ if copy.is_outgrown_by(origin) => Event::Edit,
            _ if self.context.preempted_for.is_some() => Event::Preempt,
            _ if !worker.serves_namespace(origin.namespace()) => Event::Drain,
            _ if worker.sheds_work() => Event::Drain,
            _ if self.start_deadline().is_some_and(|at| at <= job.now) => Event::StartOverdue,
            _ => return None,
        })
    }

    /// When the attempt should move for not having started, if another worker can take it.
    pub(super) fn start_deadline(&self) -> Option<Timestamp> {
        let Context { job, manager, has_refused_pods, .. } = self.context;
        let since = started::held_up_since(job, *has_refused_pods)?;
        let can_move = self.copy.state != CopyState::Paused && !job.origin.is_bound();
        manager.start_deadline(since).filter(|_| can_move)
    }

    fn needs_new_copy(&self) -> bool {
        let Self { context: context @ Context { job, .. }, worker, copy, .. } = *self;
        let is_refused = |purpose| context.placer.backoff.is_refused(purpose, &copy.target());
        let is_stuck = || is_refused(Purpose::UpdateCopy) || is_refused(Purpose::ReleaseCopy);
        if job.origin.is_bound()
            || !self.edits.change_spec()
            || self.restriction.is_some()
            || !is_stuck()
        {
            return false;
        }
        let new = build::inert(job.origin, context.destination(worker, job.record.next_number()));
        let (key, question) = (json::fingerprint(&new), Some((copy.target(), new)));
        let answer = worker.inventory().dry_run(key, question, job.origin.uid());
        matches!(answer, DryRun::Exists | DryRun::Admitted(_))
            && (!copy.was_released()
                || volumes::owns_claims(job.origin, worker, copy) == Some(false))
    }
}
