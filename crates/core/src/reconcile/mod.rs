//! One decision about one origin. Only this layer sees the whole snapshot.

mod cleanup;
pub(crate) mod dispatch;
pub(crate) mod job_run;
mod metrics;
pub(crate) mod mirrors;
mod reason;
mod retire;
pub(crate) mod review;
mod snapshot;
mod state;

use jiff::Timestamp;

pub use self::snapshot::Snapshot;
pub use self::state::OriginState;
use crate::action::{Backoff, Step};
use crate::attempt::{Context, transitions};
use crate::model::{Cause, Job, Origin};
use crate::placement::{Placer, group, reservation};
use crate::pods::{Owners, summary};
use crate::scheduler::Scheduler;
use crate::status;

#[derive(Debug, Default)]
pub struct Plan {
    /// The writes that are due. Once they are made, there may be more to decide.
    pub steps: Vec<Step>,
    /// When to decide again, if nothing changes before.
    pub wake_at: Option<Timestamp>,
    /// When to decide again even if the steps have not ended, because a lease is due.
    pub renew_at: Option<Timestamp>,
    /// Whether the origin's status needs a write, now or later.
    pub is_status_behind: bool,
}

pub fn decide(snapshot: &Snapshot, state: &mut OriginState, scheduler: &mut Scheduler) -> Plan {
    scheduler.set_time(snapshot.now);
    let owners = snapshot.owners();
    state.observe(snapshot, owners.as_ref());
    let plan = match snapshot.origin.as_ref().zip(owners) {
        Some((origin, owners)) => for_living_origin(snapshot, origin, &owners, state, scheduler),
        None => {
            scheduler.vacate(&snapshot.origin_uid);
            let held_until = state.hold_room(&snapshot.origin_uid, snapshot.now, scheduler);
            if held_until.is_none() {
                scheduler.cancel(&snapshot.origin_uid);
                scheduler.set_member(&snapshot.origin_uid, None);
            }
            scheduler.set_unplaced(&snapshot.origin_uid, state.awaits_worker());
            let mut steps = cleanup::without_origin(snapshot, state);
            steps.extend(retire::let_go(snapshot, state.is_terminating));
            Plan { steps, wake_at: held_until, ..Plan::default() }
        }
    };
    let (steps, due_at) = state.backoff.admit(plan.steps, snapshot.now);
    Plan { steps, wake_at: plan.wake_at.into_iter().chain(due_at).min(), ..plan }
}

/// All the steps that the origin calls for, due or not.
fn for_living_origin(
    snapshot: &Snapshot,
    origin: &Origin,
    owners: &Owners,
    state: &mut OriginState,
    scheduler: &mut Scheduler,
) -> Plan {
    let (deleted_copy, deleted_record) =
        (state.deleted_copy.as_deref(), state.deleted_record.as_deref());
    let (job, manager) =
        (Job { deleted_copy, deleted_record, ..snapshot.job(origin) }, snapshot.manager());

    // The attempt, and the room that it holds or asks for.
    snapshot.describe_to(scheduler, origin);
    let reserved = reservation::update(
        &job,
        &manager,
        &mut state.pods.refusals,
        state.protected_until,
        scheduler,
    );
    scheduler.set_member(origin.uid(), group::member(&job, false));
    let context = Context {
        job,
        manager,
        placer: Placer {
            job,
            manager,
            backoff: &state.backoff,
            dropped: &state.dropped,
            seeking_since: state.seeking_since,
        },
        has_refused_pods: state.pods.refusals.any(),
        awaited_members: scheduler.awaited_by(origin.uid()),
        preempted_for: scheduler.preemption_of(origin.uid()),
        excess: reserved.excess,
        mass_outage_ended: state.mass_outage_ended,
        dispatches_deleted_until: snapshot.dispatches_deleted_until,
    };
    let mut decision = transitions::next(&context, scheduler);
    state.dropped.extend(decision.dropped.take());
    state.seeking_since = decision.seeks_worker.then(|| state.seeking_since.unwrap_or(job.now));
    let holds_room = origin.is_deleting() && scheduler.awaits_replacement(origin.uid());
    if !decision.seeks_worker && !holds_room {
        scheduler.cancel(origin.uid());
    }
    scheduler.set_member(origin.uid(), group::member(&job, decision.is_ready));
    scheduler.tell_group_of(origin.uid());
    let is_unseen = job.record.open().is_some_and(|it| !job.fleet.shows(it, &origin.target));
    scheduler
        .set_unplaced(origin.uid(), decision.seeks_worker || decision.is_restricted || is_unseen);

    // The origin's status, the pods, and what is no longer needed.
    let mut steps = Vec::from_iter(status::sync(&job, &manager));
    let is_status_behind = !steps.is_empty();
    let mut pods = summary::of(&job, owners, &mut state.pods);
    let held = || {
        decision
            .preempting
            .as_ref()
            .or(scheduler.preemption_by(origin.uid()))
            .map(|it| &*it.cluster)
    };
    let cleanup =
        cleanup::for_origin(&job, &manager, scheduler.grant(origin.uid()).or_else(held), state);
    state.keeping_since = cleanup.keeping_since;
    let (expired, expires_at) = retire::expire(&job);
    let wake_at = [decision.wake_at, cleanup.wake_at, expires_at, reserved.preemptible_at]
        .into_iter()
        .flatten()
        .min();
    let renew_at = decision.renew_at;
    steps.extend(decision.steps.drain(..).chain(cleanup.steps));

    // The Dispatch, which tells of the gravest trouble.
    let is_running = matches!(decision.cause, Some(Cause::Running { .. }));
    let pod_trouble = pods.as_mut().and_then(|pods| pods.trouble.take()).filter(|_| is_running);
    let failing = failing_write(&steps, &state.backoff).filter(|_| !origin.has_ended());
    decision.cause = failing.or(pod_trouble).or(decision.cause);
    let remembered = dispatch::Remembered {
        backoff: &mut state.backoff,
        has_seen_dispatch: state.has_seen_dispatch,
        seeking_since: state.seeking_since,
    };
    let mut write = dispatch::write(&job, remembered, decision, pods, cleanup.keeps_copy);
    if let Some((write, team)) =
        write.as_mut().zip(scheduler.team_of(job.pool(), origin.namespace()))
    {
        write.tally.team = Some((job.pool().into(), team.into()));
    }
    steps.extend(write);
    steps.extend(expired.or_else(|| retire::finish_deletion(&job)));
    Plan { steps, wake_at, renew_at, is_status_behind }
}

/// A step that keeps failing is what the job really waits for. Placement reports a failed launch.
fn failing_write(steps: &[Step], backoff: &Backoff) -> Option<Cause> {
    let holds_up = |step: &&Step| !step.purpose.is_launch() && !step.purpose.is_for_logs();
    steps.iter().filter(holds_up).find_map(|step| {
        let write = backoff.last_failure(step).filter(|write| write.is_worth_reporting())?;
        Some(Cause::WriteFailed { site: step.site.clone(), write: write.clone() })
    })
}
