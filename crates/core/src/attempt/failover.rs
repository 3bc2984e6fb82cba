//! What happens to an attempt whose worker is not Ready.

use jiff::Timestamp;
use jobferry_api::{Attempt, FailoverMode, FailoverTerms, Outcome, Reason, keys};

use super::{Decision, lease, pin, withdraw};
use crate::{
    Confirm, Origin, OriginState, Scheduler, Snapshot, Worker, access, json,
    placement::{self, Placement},
    report::Report,
    status::job,
    time::after,
};

/// The mode that the job asks for, if it does.
pub(crate) fn requested(origin: &Origin) -> Result<Option<FailoverMode>, Report> {
    let Some(text) = json::annotation(&origin.object, keys::FAILOVER) else { return Ok(None) };
    serde_json::from_value(text.trim().into()).map(Some).map_err(|_| {
        let message = format!(
            "Set the annotation {} to Never, Fenced or Timeout, not {text:?}.",
            keys::FAILOVER
        );
        Report::new(Reason::InvalidAnnotation, message)
    })
}

/// The terms of an attempt that begins now. They stay with it, whatever becomes of the pool.
pub(super) fn terms(snapshot: &Snapshot, origin: &Origin) -> Option<FailoverTerms> {
    let pool = &snapshot.pool_spec()?.failover;
    let mode = stricter(origin, pool.mode);
    (mode != FailoverMode::Never).then(|| FailoverTerms { mode, after: pool.after.clone() })
}

fn stricter(origin: &Origin, mode: FailoverMode) -> FailoverMode {
    requested(origin).map_or(FailoverMode::Never, |own| own.map_or(mode, |own| own.min(mode)))
}

/// When most of a pool vanishes at once, the fault is probably on the manager's side.
pub(crate) fn is_mass_outage(snapshot: &Snapshot, origin: &Origin) -> bool {
    let mut members = access::members(snapshot, origin);
    // These were never there, or are known to be gone.
    members.retain(|worker| !worker.spec.abandoned && worker.cluster_uid.is_some());
    let lost = members.iter().filter(|worker| worker.unreachable_since.is_some()).count();
    lost > 1 && lost * 2 > members.len()
}

pub(super) fn wait_or_leave(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
    attempt: &Attempt,
    worker: &Worker,
) -> Decision {
    let leave = || {
        let decision = withdraw::close(snapshot, origin, &worker.name, None, Outcome::WorkerLost);
        Decision { confirm: Confirm::Manager, seeks_worker: true, ..decision }
    };
    let wait = |outlook: &str| {
        let (name, readiness) = (&worker.name, worker.link.readiness);
        let message = format!(
            "Waiting for {name}, where the job may still be running. It is not Ready: {readiness}. {outlook}"
        );
        Decision::saying(Report::new(Reason::WorkerUnavailable, message).once_it_lasts())
    };
    if worker.spec.abandoned {
        return leave();
    }
    if worker.link.is_connecting() {
        return Decision::default();
    }
    match due(snapshot, origin, memory, attempt, worker) {
        Err(why_not) => {
            wait(&format!("{why_not}. Mark the worker abandoned if nothing runs there any more."))
        }
        Ok(due) if due > snapshot.now => wait("It fails over if that lasts.").waking_at(Some(due)),
        Ok(_) if origin.is_suspended() || job::announced(origin.status()).is_some() => leave(),
        // Until another worker has room, this one may yet return with the job still running.
        Ok(_) => match placement::choose(snapshot, origin, memory, scheduler, |other| {
            other.name != worker.name
        }) {
            Placement::On(_) => leave(),
            Placement::Nowhere { retry_at, .. } => Decision {
                seeks_worker: true,
                ..wait("It fails over as soon as another worker can take it.").waking_at(retry_at)
            },
        },
    }
}

/// When the attempt may be given up, or why it may not.
fn due(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &OriginState,
    attempt: &Attempt,
    worker: &Worker,
) -> Result<Timestamp, &'static str> {
    let terms = attempt
        .failover
        .as_ref()
        .filter(|terms| stricter(origin, terms.mode) != FailoverMode::Never);
    let terms = terms.ok_or("Its failover mode is Never")?;
    let since =
        worker.unreachable_since.ok_or("Only a worker that is unreachable is failed over")?;
    if pin::uses_data(snapshot, origin) {
        return Err("It is pinned there by its data");
    }
    if is_mass_outage(snapshot, origin) {
        return Err(
            "Most of the pool is unreachable, so the fault may be the manager's and nothing fails over",
        );
    }
    let waited = after(since.max(memory.mass_outage_ended.unwrap_or(since)), terms.after.length());
    match stricter(origin, terms.mode) {
        FailoverMode::Timeout => Ok(waited),
        _ => lease::fenced_at(origin, attempt)
            .map(|fenced| fenced.max(waited))
            .ok_or("Fenced acts as Never, since it holds only for a batch Job that was seen to start and that no Kueue can restart"),
    }
}
