//! Writing the Dispatch: the record of attempts, and the reason for the present state.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{
    Attempt, Dispatch, DispatchSpec, DispatchStatus, OriginRef, Outcome, Reason, keys,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use serde_json::json;

use crate::{
    Confirm, Memory, Notice, Origin, Purpose, Request, Site, Snapshot, Step, Tally, Target,
    attempt::{Change, Course},
    slots::Roster,
    time::after,
};

const QUICK_JOB: Duration = Duration::from_secs(5);
const KEPT_ATTEMPTS: usize = 10;

/// One origin has one Dispatch name, so creating the Dispatch takes the lock on the origin.
pub fn name(origin_name: &str, origin_uid: &str) -> String {
    let stem = &origin_name[..origin_name.floor_char_boundary(200)];
    let suffix = &origin_uid[..origin_uid.floor_char_boundary(8)];
    format!("{}-{suffix}", stem.trim_end_matches(['.', '-']))
}

/// The write that puts a course and a roster on record, unless they are there already.
pub(crate) fn write(
    snapshot: &Snapshot,
    origin: &Origin,
    memory: &Memory,
    Course { report, change, mut confirm, .. }: Course,
    roster: Option<Roster>,
) -> Option<Step> {
    let old = snapshot.dispatch.as_deref();
    if old.is_none() && report.is_none() {
        return None;
    }
    let mut new = old.cloned().unwrap_or_else(|| blank(origin));
    let status = new.status.get_or_insert_default();
    let mut notice = None;
    // A write with no other news waits, so that pod churn costs about one write a second.
    let mut patience = Duration::from_secs(1);
    let mut not_before = first_listing(origin, status.attempts.last(), roster.as_ref());

    if let Some(Roster { pods, totals, has_started, .. }) = roster {
        (status.pods, status.pod_totals) = (pods, totals);
        if let Some(attempt) = status.attempts.last_mut().filter(|_| has_started) {
            attempt.started_at.get_or_insert(Time(snapshot.now));
        }
    }
    if let Some(report) = report.filter(|report| report.is_news_to(status)) {
        if report.is_trouble() && status.reason != report.reason.as_str() {
            let (reason, message) = (report.reason.as_str(), report.message.clone());
            notice = Some(Notice { warning: true, reason, message });
        }
        let ends_pod_trouble =
            matches!(Reason::parse(&status.reason), Some(Reason::PodStuck | Reason::PodRefused));
        let report = if ends_pod_trouble { report.once_it_lasts() } else { report };
        (patience, not_before) = (report.patience, Timestamp::MIN);
        (status.reason, status.message) = (report.reason.to_string(), report.message);
    }
    if change.is_some() {
        (patience, not_before) = (Duration::ZERO, Timestamp::MIN);
    }
    let is_urgent = matches!(change, Some(Change::Lease(_)));
    match change {
        Some(Change::Open(attempt)) => notice = Some(open(status, *attempt)),
        Some(Change::Lease(lease)) => {
            if let Some(attempt) = status.attempts.last_mut() {
                attempt.lease = Some(lease);
            }
        }
        Some(Change::Close { outcome, progress }) => {
            notice = close(status, outcome, Time(snapshot.now)).or(notice);
            status.progress = progress.or(status.progress.take());
        }
        None => {}
    }
    let tally = Tally::of(snapshot, origin, memory, status);
    let held = new.open_attempt().is_some();
    set_finalizer(&mut new, held);

    if old.is_none() && memory.has_seen_dispatch {
        // It may have gone with its origin, which our cache would then be slow to show.
        confirm = confirm.max(Confirm::Manager);
    }
    (old != Some(&new)).then(|| Step {
        notice,
        tally,
        patience,
        not_before,
        is_urgent,
        confirm,
        ..store(&new)
    })
}

/// A job that is over quickly lists its pods in the write that ends its attempt, at no extra cost.
fn first_listing(origin: &Origin, attempt: Option<&Attempt>, roster: Option<&Roster>) -> Timestamp {
    let is_routine =
        roster.and_then(|roster| roster.totals.as_ref()).is_none_or(|t| t.replacements == 0);
    let young =
        attempt.filter(|attempt| attempt.ended_at.is_none() && origin.kind.can_end() && is_routine);
    young.map_or(Timestamp::MIN, |attempt| after(attempt.placed_at.0, QUICK_JOB))
}

/// Lets go of the Dispatch of an origin that is gone. The garbage collector would not, if the
/// origin was deleted with its dependents orphaned, or has opted out.
pub(crate) fn discard(dispatch: &Dispatch) -> Option<Step> {
    let mut released = dispatch.clone();
    set_finalizer(&mut released, false);
    let step = if released != *dispatch {
        store(&released)
    } else if dispatch.metadata.deletion_timestamp.is_none() {
        let request = Request::Delete { uid: dispatch.metadata.uid.clone()?, foreground: false };
        Step::new(Purpose::DeleteDispatch, Site::Manager, target(dispatch), request)
    } else {
        return None;
    };
    Some(step.confirmed(Confirm::Manager))
}

fn open(status: &mut DispatchStatus, attempt: Attempt) -> Notice {
    let message = format!("Placed on {} (attempt {}).", attempt.cluster, attempt.number);
    status.cluster = Some(attempt.cluster.clone());
    status.attempts.push(attempt);
    status.attempts.drain(..status.attempts.len().saturating_sub(KEPT_ATTEMPTS));
    Notice { warning: false, reason: "Placed", message }
}

fn close(status: &mut DispatchStatus, outcome: Outcome, now: Time) -> Option<Notice> {
    let attempt = status.attempts.last_mut()?;
    attempt.ended_at = Some(now);
    attempt.outcome = Some(outcome.to_string());
    let message =
        format!("Attempt {} on {} has ended: {outcome}.", attempt.number, attempt.cluster);
    let warning =
        matches!(outcome, Outcome::CopyDeleted | Outcome::WorkerLost | Outcome::LeaseLapsed);
    let finished = matches!(outcome, Outcome::Succeeded | Outcome::Failed);
    (!finished).then_some(Notice { warning, reason: "Withdrawn", message })
}

fn set_finalizer(dispatch: &mut Dispatch, held: bool) {
    let metadata = &mut dispatch.metadata;
    let mut finalizers = metadata.finalizers.take().unwrap_or_default();
    if !held {
        finalizers.retain(|finalizer| finalizer != keys::ATTEMPT_FINALIZER);
    } else if !finalizers.iter().any(|finalizer| finalizer == keys::ATTEMPT_FINALIZER)
        && metadata.deletion_timestamp.is_none()
    {
        finalizers.push(keys::ATTEMPT_FINALIZER.into());
    }
    metadata.finalizers = Some(finalizers).filter(|finalizers| !finalizers.is_empty());
}

fn blank(origin: &Origin) -> Dispatch {
    let resource = &origin.kind.resource;
    let reference = OriginRef {
        api_version: resource.api_version.clone(),
        kind: resource.kind.clone(),
        resource: resource.plural.clone(),
        name: origin.name().into(),
        uid: origin.uid().into(),
    };
    let name = name(origin.name(), origin.uid());
    let mut dispatch = Dispatch::new(&name, DispatchSpec { origin: reference });
    dispatch.metadata.namespace = Some(origin.namespace().into());
    dispatch.metadata.labels = Some([(keys::ORIGIN_UID.into(), origin.uid().into())].into());
    dispatch.metadata.owner_references =
        origin.object.controller_owner_ref(resource).map(|owner| vec![owner]);
    dispatch
}

fn store(dispatch: &Dispatch) -> Step {
    let request = match dispatch.metadata.resource_version {
        Some(_) => Request::Replace(json!(dispatch)),
        None => Request::Create(json!(dispatch)),
    };
    Step::new(Purpose::WriteDispatch, Site::Manager, target(dispatch), request)
}

fn target(dispatch: &Dispatch) -> Target {
    let name = dispatch.metadata.name.as_deref().unwrap_or_default();
    Target::typed::<Dispatch>(dispatch.metadata.namespace.as_deref(), name)
}
