//! Beginning an attempt: an inert copy first, then the record that names it.

use jobferry_api::{Attempt, Dispatch, Outcome, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Change, Decision, failover, recover};
use crate::{
    Copy, Origin, OriginState, Purpose, Request, Scheduler, Site, Snapshot, Step, Worker,
    copy::{build, dropped, follow::Edits},
    dispatch, limits, ownership,
    placement::{self, Placement},
    propagate::{self, Dependencies},
    report::Report,
    restore,
    status::{self, deadline, job},
};

pub(super) fn next(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
) -> Decision {
    if is_dispatch_leaving(snapshot) {
        return Decision::default();
    }
    if let Some(decision) = recover::decision(snapshot, origin, memory) {
        // A restored origin may have its status too, and the brake says more.
        let brake = restore::brake(snapshot, origin).filter(|_| decision.change.is_none());
        return Decision { report: brake.or(decision.report), is_restrained: true, ..decision };
    }
    if is_decided(snapshot, origin) {
        return Decision::default();
    }
    if let Some(refusal) = refusal(snapshot, origin) {
        return Decision::saying(refusal);
    }
    if origin.is_suspended() {
        return Decision::saying(suspended());
    }
    let decision = match leftover(snapshot) {
        Some(report) => {
            let is_moving = snapshot.attempts().last().is_some_and(|last| {
                last.ended_as(Outcome::StartTimeout) || last.ended_as(Outcome::Drained)
            });
            Decision { seeks_worker: is_moving, ..Decision::saying(report) }
        }
        None => Decision { seeks_worker: true, ..place(snapshot, origin, memory, scheduler) },
    };
    decision.waking_at(deadline::expiry(snapshot, origin))
}

/// Why no worker is asked at all.
pub(crate) fn refusal(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    ownership::rival(snapshot, origin)
        .or_else(|| limits::refusal(origin))
        .or_else(|| ownership::unadmitted(snapshot, origin))
        .or_else(|| failover::requested(origin).err())
        .or_else(|| restore::brake(snapshot, origin))
}

pub(super) fn suspended() -> Report {
    Report::new(Reason::Suspended, "The job is suspended. It runs once it is resumed.")
}

/// Whether the origin's result is known, though its status may not show it yet.
fn is_decided(snapshot: &Snapshot, origin: &Origin) -> bool {
    let outcome =
        snapshot.attempts().last().and_then(|last| Outcome::parse(last.outcome.as_ref()?));
    matches!(outcome, Some(Outcome::Succeeded | Outcome::Failed | Outcome::Superseded))
        || job::announced(origin.status()).is_some()
        || deadline::expiry(snapshot, origin).is_some_and(|expiry| expiry <= snapshot.now)
        || status::wanted_success(snapshot, origin).is_some()
}

/// One that is being deleted cannot gain the finalizer that an attempt needs.
fn is_dispatch_leaving(snapshot: &Snapshot) -> bool {
    let is_leaving =
        |d: &&Dispatch| d.metadata.deletion_timestamp.is_some() && !dispatch::is_held(d);
    snapshot.dispatch.as_deref().filter(is_leaving).is_some()
}

/// What an earlier attempt has left that might still run.
fn leftover(snapshot: &Snapshot) -> Option<Report> {
    let copy = snapshot.copies.iter().find(|copy| copy.was_released());
    let pod = snapshot.pods.iter().find(|pod| pod.may_run());
    let worker = copy.map(|copy| &copy.worker).or(pod.map(|pod| &pod.worker))?;
    Some(awaiting_cleanup(worker))
}

pub(crate) fn awaiting_cleanup(worker: &str) -> Report {
    let message = format!("Waiting for the last copy and its pods to be gone from {worker}.");
    Report::new(Reason::AwaitingCleanup, message)
}

fn place(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
) -> Decision {
    let worker = match placement::choose(snapshot, origin, memory, scheduler, |_| true) {
        Placement::On(worker) => worker,
        Placement::Nowhere { report, retry_at } => {
            return Decision { report, wake_at: retry_at, ..Decision::default() };
        }
    };
    match snapshot.copies.iter().find(|copy| copy.worker == worker.name) {
        Some(copy) => record(snapshot, origin, worker, copy),
        None => {
            let namespace = propagate::namespace::create(snapshot, origin, worker);
            Decision::doing([namespace.unwrap_or_else(|| create(snapshot, origin, worker))])
        }
    }
}

/// Whether `copy` can serve the origin's next attempt. It may be one whose creation was never
/// acknowledged.
pub(crate) fn is_usable(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> bool {
    !copy.was_released()
        && copy.target() == origin.target()
        && !copy.is_deleting()
        && copy.attempt_number() == Some(snapshot.next_attempt_number())
        && !Edits::between(origin, copy).need_restart()
}

fn create(snapshot: &Snapshot, origin: &Origin, worker: &Worker) -> Step {
    let request = Request::Create(build::inert(snapshot, origin, worker));
    Step::new(Purpose::CreateCopy, Site::Worker(worker.name.clone()), origin.target(), request)
}

fn record(snapshot: &Snapshot, origin: &Origin, worker: &Worker, copy: &Copy) -> Decision {
    match dropped::fields(snapshot, origin, worker, copy) {
        None => return Decision::default(),
        Some(fields) if fields.is_empty() => {}
        Some(fields) => {
            let dropped = Some((worker.name.clone(), fields));
            return Decision { dropped, ..Decision::default() }.waking_at(Some(snapshot.now));
        }
    }
    let dependencies = Dependencies::on(snapshot, origin, worker);
    let caveats =
        dependencies.and_then(|dependencies| dependencies.caveats_on(worker)).unwrap_or_default();
    let report = Report::new(Reason::Starting, format!("Starting on {}.{caveats}", worker.name));
    let change = Change::Open(attempt(snapshot, origin, worker, copy).into(), caveats.to_string());
    Decision { change: Some(change), ..Decision::saying(report) }
}

pub(super) fn attempt(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    copy: &Copy,
) -> Attempt {
    Attempt {
        number: snapshot.next_attempt_number(),
        cluster: worker.name.clone(),
        cluster_uid: worker.cluster_uid.clone().unwrap_or_default(),
        copy_uid: copy.uid().into(),
        placed_at: Time(snapshot.now),
        failover: failover::terms(snapshot, origin),
        lease: None,
        started_at: None,
        used_claims: false,
        ended_at: None,
        outcome: None,
    }
}
