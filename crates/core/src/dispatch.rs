//! Writing the Dispatch: the record of attempts, and the reason for the present state.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{
    Attempt, Dispatch, DispatchSpec, DispatchStatus, OriginRef, Outcome, Reason, keys,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::{
    Confirm, MetricsDelta, Notice, Origin, OriginState, Purpose, Request, Site, Snapshot, Step,
    Target,
    attempt::{Change, Decision, pin},
    json,
    report::Report,
    slots::PodSummary,
    status::deadline,
    time::after,
};

const QUICK_JOB: Duration = Duration::from_secs(5);
const KEPT_ATTEMPTS: usize = 10;
const LONGEST_EVENT: usize = 1000;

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
    memory: &OriginState,
    Decision { report, change, mut confirm, .. }: Decision,
    summary: Option<PodSummary>,
    keeps_copy: bool,
) -> Option<Step> {
    let old = snapshot.dispatch.as_deref();
    if old.is_none() && report.is_none() && change.is_none() {
        return None;
    }
    let mut new = old.cloned().unwrap_or_else(|| blank(origin));
    let status = new.status.get_or_insert_default();
    let mut notice = None;
    // A write with no other news waits, so that pod churn costs about one write a second.
    let mut delay = Duration::from_secs(1);
    let mut not_before = first_listing(origin, status.attempts.last(), summary.as_ref());

    if let Some(PodSummary { pods, totals, has_started, uses_claims, .. }) = summary {
        (status.pods, status.pod_totals) = (pods, totals);
        if let Some(attempt) = status.attempts.last_mut().filter(|_| has_started) {
            attempt.started_at.get_or_insert(Time(snapshot.now));
            attempt.used_claims |= uses_claims;
        }
    }
    status.copy_kept |= keeps_copy;
    if let Some(report) = report.filter(|report| report.is_news_to(status)) {
        if report.is_trouble() && status.reason != report.reason.as_str() {
            let (reason, message) = (report.reason.as_str(), report.message.clone());
            notice = Some(Notice { warning: true, reason, message });
        }
        let ends_pod_trouble =
            matches!(Reason::parse(&status.reason), Some(Reason::PodStuck | Reason::PodRefused));
        let report = if ends_pod_trouble { report.once_it_lasts() } else { report };
        // A job that is over at once goes from Starting to its result.
        let has_begun =
            status.reason == Reason::Starting.as_str() && report.reason == Reason::Running;
        (delay, not_before) = (if has_begun { delay } else { report.delay }, Timestamp::MIN);
        (status.reason, status.message) = (report.reason.to_string(), report.text());
    }
    if change.is_some() {
        (delay, not_before) = (Duration::ZERO, Timestamp::MIN);
    }
    let is_urgent = matches!(change, Some(Change::Lease(_)));
    match change {
        Some(Change::Open(attempt, remark)) => {
            notice = Some(open(status, origin, *attempt, &remark))
        }
        Some(Change::Restore(record)) => *status = *record,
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
    let tally = MetricsDelta::of(snapshot, origin, memory, status);
    let is_pinned = origin.ending().is_none() && pin::home(snapshot, origin).is_some();
    let held = new.open_attempt().is_some() || is_pinned;
    set_finalizer(&mut new, held);
    if old == Some(&new) {
        return None;
    }
    // With the finalizer, this keeps an origin that is deleted in the foreground until its pods go.
    for owner in new.metadata.owner_references.iter_mut().flatten() {
        owner.block_owner_deletion = Some(true);
    }

    if old.is_none() && memory.has_seen_dispatch {
        // It may have gone with its origin, which our cache would then be slow to show.
        confirm = confirm.max(Confirm::Manager);
    }
    Some(Step { notice, tally, delay, not_before, is_urgent, confirm, ..store(&new) })
}

/// For a Dispatch whose origin is on its way out.
pub(crate) fn say(dispatch: &Dispatch, report: Report) -> Option<Step> {
    let mut new = dispatch.clone();
    let status = new.status.as_mut().filter(|status| report.is_news_to(status))?;
    (status.reason, status.message) = (report.reason.to_string(), report.message);
    Some(Step { delay: report.delay, ..store(&new) })
}

pub(crate) fn is_held(dispatch: &Dispatch) -> bool {
    dispatch.finalizers().iter().any(|finalizer| finalizer == keys::ATTEMPT_FINALIZER)
}

/// A job that is over quickly lists its pods in the write that ends its attempt, at no extra cost.
fn first_listing(
    origin: &Origin,
    attempt: Option<&Attempt>,
    summary: Option<&PodSummary>,
) -> Timestamp {
    let is_routine =
        summary.and_then(|summary| summary.totals.as_ref()).is_none_or(|t| t.replacements == 0);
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

fn open(status: &mut DispatchStatus, origin: &Origin, attempt: Attempt, remark: &str) -> Notice {
    let message = format!("Placed on {} (attempt {}).{remark}", attempt.cluster, attempt.number);
    status.cluster = Some(attempt.cluster.clone());
    status.attempts.push(attempt);
    trim(&mut status.attempts, origin);
    Notice { warning: false, reason: "Placed", message: json::shorten(message, LONGEST_EVENT) }
}

/// Drops the oldest attempts that no rule reads. The rules read seven at most.
fn trim(attempts: &mut Vec<Attempt>, origin: &Origin) {
    let deadline = origin.object.data.pointer(deadline::PATH);
    let read =
        [pin::last_run(attempts), deadline.and(deadline::first_since_resumed(attempts, origin))];
    let read = read.map(|attempt| attempt.map(|attempt| attempt.number));
    let mut excess = attempts.len().saturating_sub(KEPT_ATTEMPTS);
    attempts.retain(|attempt| {
        let is_read =
            read.contains(&Some(attempt.number)) || attempt.ended_as(Outcome::StartTimeout);
        let stays = is_read || excess == 0;
        excess -= usize::from(!stays);
        stays
    });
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
