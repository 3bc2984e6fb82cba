//! Beginning an attempt: an inert copy first, then the record that names it.

use jobferry_api::{Attempt, Outcome, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Change, Course, failover, run};
use crate::{
    Copy, Memory, Origin, Purpose, Request, Scheduler, Site, Snapshot, Step, Worker,
    copy::{build, follow::Edits},
    limits, ownership,
    placement::{self, Placement},
    propagate,
    report::Report,
    restore,
    status::{self, deadline, job},
};

pub(super) fn next(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &Memory,
    scheduler: &mut Scheduler,
) -> Course {
    if is_decided(snapshot, origin) || is_dispatch_leaving(snapshot) {
        return Course::default();
    }
    if let Some(refusal) = refusal(snapshot, origin) {
        return Course::saying(refusal);
    }
    if origin.is_suspended() {
        return Course::saying(suspended());
    }
    let course = match leftover(snapshot) {
        Some(report) => {
            let is_moving = snapshot.attempts().last().is_some_and(|last| {
                last.ended_as(Outcome::StartTimeout) || last.ended_as(Outcome::Drained)
            });
            Course { seeks_worker: is_moving, ..Course::saying(report) }
        }
        None => Course { seeks_worker: true, ..place(snapshot, origin, memory, scheduler) },
    };
    course.waking_at(deadline::expiry(snapshot, origin))
}

/// Why no worker is asked at all.
pub(crate) fn refusal(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    let unmet = || origin.kind.unmet_requirement(&origin.object.data);
    ownership::rival(snapshot, origin)
        .or_else(|| unmet().map(|remedy| Report::new(Reason::Unsupported, remedy)))
        .or_else(|| limits::excess(origin).map(|excess| Report::new(Reason::TooLarge, excess)))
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

fn is_dispatch_leaving(snapshot: &Snapshot) -> bool {
    snapshot.dispatch.as_ref().is_some_and(|d| d.metadata.deletion_timestamp.is_some())
}

/// What an earlier attempt has left that might still run.
fn leftover(snapshot: &Snapshot) -> Option<Report> {
    let copy = snapshot.copies.iter().find(|copy| copy.was_released());
    let pod = snapshot.pods.iter().find(|pod| pod.may_run());
    let worker = copy.map(|copy| &copy.worker).or(pod.map(|pod| &pod.worker))?;
    Some(awaiting_cleanup(worker))
}

pub(super) fn awaiting_cleanup(worker: &str) -> Report {
    let message = format!("Waiting for the last copy and its pods to be gone from {worker}.");
    Report::new(Reason::AwaitingCleanup, message)
}

fn place(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &Memory,
    scheduler: &mut Scheduler,
) -> Course {
    let worker = match placement::choose(snapshot, origin, memory, scheduler, |_| true) {
        Placement::On(worker) => worker,
        Placement::Nowhere { report, retry_at } => {
            return Course { report, wake_at: retry_at, ..Course::default() };
        }
    };
    match snapshot.copies.iter().find(|copy| copy.worker == worker.name) {
        Some(copy) => record(snapshot, origin, worker, copy),
        None => {
            let namespace = propagate::namespace::create(snapshot, origin, worker);
            Course::doing([namespace.unwrap_or_else(|| create(snapshot, origin, worker))])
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

fn record(snapshot: &Snapshot, origin: &Origin, worker: &Worker, copy: &Copy) -> Course {
    let attempt = Attempt {
        number: snapshot.next_attempt_number(),
        cluster: worker.name.clone(),
        cluster_uid: worker.cluster_uid.clone().unwrap_or_default(),
        copy_uid: copy.uid().into(),
        placed_at: Time(snapshot.now),
        failover: failover::terms(snapshot, origin),
        lease: None,
        started_at: None,
        ended_at: None,
        outcome: None,
    };
    Course {
        change: Some(Change::Open(attempt.into())),
        ..Course::saying(run::running(&worker.name))
    }
}
