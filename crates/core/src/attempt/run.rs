//! Tending the open attempt.

use std::time::Duration;

use jobferry_api::{Attempt, Outcome, Reason};
use kube::core::ApiResource;

use super::{Decision, edit, failover, gate::Gate, lease, pause, pin, seed, start, withdraw};
use crate::{
    Confirm, Copy, Origin, OriginState, Purpose, Request, Scheduler, Serving, Snapshot, Step,
    Worker,
    copy::{State, follow::Edits},
    ownership,
    placement::{self, Placement},
    propagate::Dependencies,
    report::Report,
    status::{self, deadline},
    time::after,
};

/// An open attempt whose copy can be seen.
pub(super) struct Stay<'a> {
    pub snapshot: &'a Snapshot,
    pub origin: &'a Origin,
    pub attempt: &'a Attempt,
    pub worker: &'a Worker,
    pub copy: &'a Copy,
    pub gate: Gate<'a>,
    pub edits: Edits<'a>,
    /// Why the copy may only shrink or stop, if the origin asks for more than that.
    pub restraint: Option<Report>,
}

pub(super) fn tend(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
    attempt: &Attempt,
) -> Decision {
    let is_lost = |worker: &&Worker| {
        let is_looked_for = worker.kinds.contains_key(&origin.kind.resource);
        !worker.link.is_ready()
            || (worker.spec.abandoned && is_looked_for && !worker.shows(&origin.target()))
    };
    if let Some(lost) = snapshot.worker_of(attempt).filter(is_lost) {
        return failover::wait_or_leave(snapshot, origin, memory, scheduler, attempt, lost);
    }
    let worker = match usable_worker(snapshot, origin, memory, attempt) {
        Ok(worker) => worker,
        Err(report) => return Decision { report, ..Decision::default() },
    };
    let copy = snapshot.copy_of(attempt);
    let last_seen = copy.or(memory.departed.as_ref());
    let has_rival = ownership::rival(snapshot, origin).is_some();
    if !has_rival && last_seen.is_some_and(|copy| copy.result(snapshot).is_some()) {
        // The result is on its way to the origin.
        return Decision::default();
    }
    let Some(copy) = copy.filter(|copy| !copy.is_deleting()) else {
        return withdraw::after_deletion(snapshot, origin, worker, copy, last_seen);
    };
    let (gate, edits) = (Gate::of(snapshot, origin, worker, copy), Edits::between(origin, copy));
    let restraint = edit::restraint(snapshot, origin, worker, copy, &edits);
    let stay = Stay { snapshot, origin, attempt, worker, copy, gate, edits, restraint };

    let cause = match copy.state() {
        _ if !has_rival && status::wanted_success(snapshot, origin).is_some() => {
            return withdraw::make_way(&stay);
        }
        // Room elsewhere stays reserved while the copy stops.
        State::Stopped(cause @ (Outcome::StartTimeout | Outcome::Drained)) => {
            return Decision {
                seeks_worker: !origin.is_suspended(),
                ..withdraw::proceed(&stay, cause)
            };
        }
        State::Stopped(cause) => return withdraw::proceed(&stay, cause),
        // Another controller may have renewed the lease unseen.
        _ if lease::has_lapsed(snapshot, copy) => {
            return withdraw::proceed(&stay, Outcome::LeaseLapsed)
                .confirmed(Confirm::ManagerAndWorker);
        }
        _ if has_rival => return withdraw::proceed(&stay, Outcome::Contested),
        _ if worker.spec.abandoned && worker.is_leaving => {
            return withdraw::proceed(&stay, Outcome::Drained);
        }
        _ if ownership::is_evicted(snapshot, origin, copy) => {
            return withdraw::proceed(&stay, Outcome::Suspended).confirmed(Confirm::Manager);
        }
        _ if origin.is_suspended() => Some(Outcome::Suspended),
        _ if edit::needs_new_copy(&stay, memory) => {
            return withdraw::proceed(&stay, Outcome::Edited).confirmed(Confirm::Manager);
        }
        _ if stay.edits.need_restart() && stay.restraint.is_none() => Some(Outcome::Edited),
        _ if copy.is_outgrown_by(origin) => Some(Outcome::Edited),
        _ => None,
    };
    let stops_in_place = copy.was_released() && !origin.kind.is_job();
    let is_unwelcome = worker.sheds_work() || !worker.serves_namespace(origin.namespace());
    let decision = match cause {
        Some(cause) if stops_in_place => pause::proceed(&stay, cause),
        Some(cause) => withdraw::proceed(&stay, cause),
        None if is_unwelcome => stay.drain(memory, scheduler),
        None => stay.move_if_overdue(memory, scheduler),
    };
    Decision { is_restrained: stay.restraint.is_some(), ..decision }
}

impl Stay<'_> {
    /// A running job is not stopped while nowhere else can take it.
    fn drain(&self, memory: &OriginState, scheduler: &mut Scheduler) -> Decision {
        let Self { snapshot, origin, attempt, worker, copy, .. } = *self;
        let stay = |reason, why: String| {
            let state = match worker.sheds_work() {
                true => "draining".into(),
                false => format!("no longer open to the namespace {}", origin.namespace()),
            };
            let message = format!("{} is {state}, and the job stays there {why}", worker.name);
            Decision { report: Some(Report::new(reason, message)), ..self.keep_running() }
        };
        if pin::uses_data(snapshot, origin)
            && (attempt.started_at.is_some() || start::has_started(snapshot, copy))
        {
            return stay(Reason::PinnedByData, format!("with its data: {}.", pin::remedy()));
        }
        let decision = match placement::choose(snapshot, origin, memory, scheduler, |_| true) {
            Placement::On(_) => withdraw::proceed(self, Outcome::Drained),
            Placement::Nowhere { report: None, retry_at } => {
                Decision { report: None, ..self.keep_running() }.waking_at(retry_at)
            }
            Placement::Nowhere { report: Some(verdicts), retry_at } => stay(
                Reason::AwaitingMove,
                format!("until another worker can take it. {}", verdicts.message),
            )
            .waking_at(retry_at),
        };
        Decision { seeks_worker: true, ..decision }
    }

    fn move_if_overdue(&self, memory: &OriginState, scheduler: &mut Scheduler) -> Decision {
        let Self { snapshot, origin, attempt, worker, copy, .. } = *self;
        let deadline = start::deadline(snapshot, attempt, copy, memory.pods.refusals.any())
            .filter(|_| copy.state() != State::Paused);
        if deadline.is_none_or(|deadline| deadline > snapshot.now) {
            return self.keep_running().waking_at(deadline);
        }
        // Never back to where it has timed out, so it cannot bounce.
        let is_untried = |other: &Worker| {
            other.name != worker.name && !placement::has_timed_out_on(snapshot, other)
        };
        let decision = match placement::choose(snapshot, origin, memory, scheduler, is_untried) {
            Placement::On(_) => withdraw::proceed(self, Outcome::StartTimeout),
            Placement::Nowhere { retry_at, .. } => self.keep_running().waking_at(retry_at),
        };
        Decision { seeks_worker: true, ..decision }
    }

    fn keep_running(&self) -> Decision {
        let Self { snapshot, origin, worker, copy, .. } = *self;
        if copy.state() != State::Released {
            return self.release();
        }
        let dependencies = Dependencies::on(snapshot, origin, worker);
        let (mut steps, _) = self.deliver(dependencies.as_ref());
        let changes =
            if self.restraint.is_some() { self.edits.shrinking_patch() } else { self.changes() };
        steps.extend((!changes.is_empty()).then(|| {
            let step = copy.step(Purpose::UpdateCopy, Request::Patch(copy.guarded(changes)));
            step.confirmed(self.edits.confirm)
        }));
        steps.extend(self.gate.reactivate());
        let mut decision = lease::renew(self);
        decision.steps.extend(steps);
        let running = || {
            let caveats =
                dependencies.map_or(Some(Default::default()), |s| s.caveats_on(worker))?;
            Some(Report::new(Reason::Running, format!("Running on {}.{caveats}", worker.name)))
        };
        let report = self.restraint.clone().or_else(|| self.gate.holdup()).or_else(running);
        Decision { report, ..decision }
    }

    /// Releases an inert or paused copy, once it has all that it needs.
    pub(super) fn release(&self) -> Decision {
        let Self { snapshot, origin, worker, copy, .. } = *self;
        if let Some(restraint) = &self.restraint {
            return Decision::saying(restraint.clone());
        }
        let (mut steps, is_delivered) =
            self.deliver(Dependencies::on(snapshot, origin, worker).as_ref());
        let mut changes = self.changes();
        if origin.kind.is_job() {
            steps.extend(seed::step(snapshot, origin, copy));
            changes.extend(deadline::patch(snapshot, origin));
        }
        if is_delivered && steps.is_empty() {
            let confirm = if self.may_be_deleted() { Confirm::Manager } else { self.edits.confirm };
            return Decision::doing([self.gate.release(changes).confirmed(confirm)]);
        }
        // A shared object's new owner wakes no one, or each of its users would wake all the others.
        Decision::doing(steps).waking_at(Some(after(snapshot.now, Duration::from_secs(1))))
    }

    /// A deleted origin takes its Dispatch with it. A controller that has missed the deletion then
    /// creates another, so only a first Dispatch proves that no other copy runs.
    fn may_be_deleted(&self) -> bool {
        let created = self.origin.object.metadata.creation_timestamp.as_ref();
        !self.copy.was_released()
            && created.is_some_and(|created| created.0 <= self.snapshot.dispatches_deleted_until)
    }

    fn changes(&self) -> Vec<json_patch::PatchOperation> {
        self.edits.patch(self.snapshot, self.worker, self.attempt.number)
    }

    fn deliver(&self, dependencies: Option<&Dependencies>) -> (Vec<Step>, bool) {
        dependencies
            .map_or((Vec::new(), true), |dependencies| dependencies.deliver(self.worker, self.copy))
    }
}

/// The attempt's worker, or else what to report while it is waited for.
fn usable_worker<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    memory: &OriginState,
    attempt: &Attempt,
) -> Result<&'a Worker, Option<Report>> {
    let unavailable =
        |message| Err(Some(Report::new(Reason::WorkerUnavailable, message).once_it_lasts()));
    let Some(worker @ Worker { name, .. }) = snapshot.worker_of(attempt) else {
        let cluster = &attempt.cluster;
        return unavailable(format!(
            "The job may still be running on {cluster}, but no WorkerCluster leads there any more. Create it again."
        ));
    };
    if !worker.watches_namespace(origin.namespace()) {
        return unavailable(format!(
            "The job may still be running on {name}, which is no longer open to {}. Restore its role there, and its place in spec.namespaces.",
            origin.namespace()
        ));
    }
    match worker.kinds.get(&origin.kind.resource) {
        None => Err(None),
        Some(Serving::Unwatchable(cause)) => {
            unavailable(format!("Waiting for {name}, where the controller {cause}"))
        }
        // A CRD that stops serving a version keeps its objects. One that is deleted deletes them first.
        Some(Serving::NoCrd) if memory.departed.is_none() => {
            let ApiResource { kind, api_version, .. } = &origin.kind.resource;
            unavailable(format!(
                "The job may still be running on {name}, which no longer serves {kind} in {api_version}. Serve it again, or mark the worker abandoned if the job is gone."
            ))
        }
        Some(Serving::Yes | Serving::NoCrd) => Ok(worker),
    }
}
