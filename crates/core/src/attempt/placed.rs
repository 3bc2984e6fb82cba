//! An open attempt whose copy can be seen: releasing the copy, and keeping it as its origin is.

use jobferry_api::Attempt;

use super::{Context, decision::Decision, gate::Gate, lease};
use crate::action::{Confirm, Purpose, Request, Step};
use crate::copy::{Edits, edits, pod};
use crate::model::{Cause, Copy, CopyState, Job, Worker, deadline};
use crate::propagate::Dependencies;
use crate::rules::{access, limits, ownership};
use crate::status::seed;
use crate::util::{Patch, json, time};

pub(super) struct Placed<'a> {
    pub context: &'a Context<'a>,
    pub attempt: &'a Attempt,
    pub worker: &'a Worker,
    pub copy: &'a Copy,
    pub gate: Gate<'a>,
    pub edits: Edits<'a>,
    /// Why the copy may only shrink or stop, if the origin asks for more than that.
    pub restriction: Option<Cause>,
}

impl<'a> Placed<'a> {
    pub(super) fn new(
        context: &'a Context,
        attempt: &'a Attempt,
        worker: &'a Worker,
        copy: &'a Copy,
    ) -> Self {
        let Context { job: Job { origin, fleet, .. }, manager, .. } = context;
        let (edits, is_running) = (Edits::between(origin, copy), copy.state == CopyState::Released);
        let is_debugged = pod::add_ephemeral_containers(origin, worker, copy).is_some();
        // An edit or a release asks something new of a worker, so it must pass what a new job must.
        let refusal = || {
            access::lost_to(manager, origin, worker)
                .or_else(|| limits::refusal(origin).filter(|_| edits.change_spec()))
                .or_else(|| ownership::unadmitted(manager, origin))
                .or_else(|| context.excess.clone().map(Cause::OverLimit))
                .filter(|_| !is_running || is_debugged || edits.ask_for_more())
        };
        let by =
            (!is_running || is_debugged || !edits.is_empty()).then(refusal).flatten().map(Box::new);
        let restriction =
            by.map(|by| Cause::Restricted { worker: worker.name.clone(), is_running, by });
        let gate = Gate::of(origin, worker, copy, *fleet);
        Self { context, attempt, worker, copy, gate, edits, restriction }
    }

    /// For a job that should move, while it cannot.
    pub(super) fn stay(&self) -> Decision {
        if self.copy.state == CopyState::Released { self.follow_origin() } else { self.release() }
    }

    /// Releases an inert or paused copy, once it has all that it needs.
    pub(super) fn release(&self) -> Decision {
        let Self { context: Context { job, manager, .. }, worker, copy, .. } = *self;
        if self.restriction.is_some() {
            return Decision::saying(self.restriction.clone());
        }
        let dependencies = Dependencies::on(manager, job.origin, worker);
        let (mut steps, is_delivered) =
            dependencies.map_or((vec![], true), |it| it.deliver(worker, copy));
        let mut changes = self.changes();
        steps.extend(pod::take_resize(copy, &mut changes));
        if copy.kind.is_job() {
            steps.extend(seed::step(job, copy));
            let left = deadline::left(job.origin, job.record);
            changes.extend(left.map(|seconds| json::add(deadline::PATH, seconds)));
        }
        if !is_delivered || !steps.is_empty() {
            // A shared object's new owner wakes no one, or each of its users would wake the others.
            return Decision::doing(steps).waking_at(Some(time::plus(job.now, 1)));
        }
        let decision = match self.context.awaited_members.clone() {
            Some(headcount) if !job.origin.is_bound() => {
                Decision::saying(Cause::AwaitingGroup(headcount))
            }
            _ if job.origin.kind.is_pod() && !job.origin.is_bound() => {
                super::pod::bind(self.context, copy)
            }
            _ => {
                let confirm =
                    if self.may_be_deleted() { Confirm::Manager } else { self.edits.confirm };
                changes.push(edits::noting_generation(job.origin));
                Decision::doing([self.gate.release(changes).confirmed(confirm)])
            }
        };
        Decision { is_ready: true, ..decision }
    }

    /// Sends a running copy its origin's edits, the objects that it names, and its lease.
    pub(super) fn follow_origin(&self) -> Decision {
        let Self { context: Context { job, manager, .. }, worker, copy, .. } = *self;
        let dependencies = Dependencies::on(manager, job.origin, worker);
        let mut decision = lease::renew(self);
        decision.steps.extend(dependencies.iter().flat_map(|it| it.deliver(worker, copy).0));
        decision.steps.extend(self.updates().map(|step| step.confirmed(self.edits.confirm)));
        decision.steps.extend(self.gate.reactivate());
        let running = || {
            let caveats = dependencies.map_or(Some(Vec::new()), |it| it.caveats_on(worker))?;
            Some(Cause::Running { worker: worker.name.clone(), caveats })
        };
        decision.because(self.restriction.clone().or_else(|| self.gate.why_shut()).or_else(running))
    }

    /// The writes that bring a running copy up to date.
    fn updates(&self) -> impl Iterator<Item = Step> {
        let Self { context: Context { job, .. }, worker, copy, .. } = *self;
        let (mut changes, debugger) = match self.restriction {
            Some(_) => (self.edits.shrinking_patch(), None),
            None => (self.changes(), pod::add_ephemeral_containers(job.origin, worker, copy)),
        };
        let resize = pod::take_resize(copy, &mut changes);
        let edit = (!changes.is_empty())
            .then(|| copy.step(Purpose::UpdateCopy, Request::Patch(copy.guarded(changes))));
        [resize, edit, debugger].into_iter().flatten()
    }

    /// A deleted origin takes its Dispatch with it. A controller that has missed the deletion then
    /// creates another, so only a first Dispatch proves that no other copy runs.
    fn may_be_deleted(&self) -> bool {
        let Context { job, dispatches_deleted_until, .. } = self.context;
        let is_older = job.origin.created_at().is_some_and(|at| at <= *dispatches_deleted_until);
        // A Pod's binding is proof enough.
        is_older && !self.copy.was_released() && !job.origin.kind.is_pod()
    }

    fn changes(&self) -> Patch {
        let Self { context, attempt, worker, copy, .. } = *self;
        let to = context.destination(worker, attempt.number);
        self.edits.patch(to, context.job.record, lease::applies(attempt, copy))
    }
}
