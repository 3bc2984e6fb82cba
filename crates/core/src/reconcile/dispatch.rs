//! Writing the Dispatch: the record of attempts, and the reason for the present state.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{
    Attempt, Dispatch, DispatchSpec, DispatchStatus, OriginRef, Outcome, Reason, keys,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::{ApiResource, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{metrics, reason};
use crate::action::{Backoff, Confirm, Notice, Purpose, Request, Site, Step, StepKey, Target};
use crate::attempt::{Change, Decision};
use crate::model::{Cause, Job, Origin, deadline};
use crate::pods::PodSummary;
use crate::rules::volumes;
use crate::util::{json, time};
use crate::wording;

const QUICK_JOB: Duration = Duration::from_secs(5);
const KEPT_ATTEMPTS: usize = 10;

/// The part of the origin's state that bears on the write.
pub(super) struct Remembered<'a> {
    pub backoff: &'a mut Backoff,
    pub has_seen_dispatch: bool,
    pub seeking_since: Option<Timestamp>,
}

/// One origin has one Dispatch name, so creating the Dispatch takes the lock on the origin.
pub fn name(origin_name: &str, origin_uid: &str) -> String {
    let suffix = &origin_uid[..origin_uid.floor_char_boundary(8)];
    format!("{}-{suffix}", json::stem(origin_name))
}

/// The write that puts a decision and the pods on record, unless they are there already or it has to wait.
pub(super) fn write(
    job: &Job,
    Remembered { backoff, has_seen_dispatch, seeking_since }: Remembered,
    Decision { cause, change, preempting, mut confirm, .. }: Decision,
    pods: Option<PodSummary>,
    keeps_copy: bool,
) -> Option<Step> {
    let (origin, old) = (job.origin, job.record.0);
    if old.is_none() && cause.is_none() && change.is_none() {
        return None;
    }
    let mut new = old.cloned().unwrap_or_else(|| blank(origin));
    let status = new.status.get_or_insert_default();
    // A write with no other news waits, so that pod churn costs about one write a second.
    // A Pod's own status tells the same sooner.
    let mut delay = Duration::from_secs(if origin.kind.is_pod() { 3 } else { 1 });
    let mut not_before = first_listing(job, pods.as_ref());
    if let Some(PodSummary { pods, totals, has_started, uses_claims, .. }) = pods {
        (status.pods, status.pod_totals) = (pods, totals);
        if let Some(attempt) = status.attempts.last_mut().filter(|_| has_started) {
            attempt.started_at.get_or_insert(Time(job.now));
            attempt.used_claims |= uses_claims;
        }
    }
    status.copy_kept |= keeps_copy;

    let (mut notice, was) = (None, job.record.reason());
    if let Some(cause) = cause.filter(|cause| reason::update(status, cause)) {
        let reason = cause.reason();
        if reason::is_trouble(reason) && Some(reason) != was {
            let message = wording::message(&cause);
            notice = Some(Notice { warning: true, reason: reason.as_str(), message });
        }
        let is_routine = (was, reason) == (Some(Reason::Starting), Reason::Running);
        if !(is_routine && origin.kind.is_pod()) {
            not_before = Timestamp::MIN;
        }
        delay = match was {
            // A job that is over at once goes from Starting to its result.
            _ if is_routine => Duration::from_secs(1),
            Some(Reason::PodStuck | Reason::PodRefused) => Duration::from_secs(2),
            _ => cause.delay(),
        };
    }
    if std::mem::replace(&mut status.preempting, preempting) != status.preempting {
        (delay, not_before) = (Duration::ZERO, Timestamp::MIN);
    }
    let is_preempted = matches!(change, Some(Change::Preempt(_)));
    let is_urgent = matches!(change, Some(Change::Lease(_)));
    if let Some(change) = change {
        (delay, not_before) = (Duration::ZERO, Timestamp::MIN);
        apply(status, &change, job);
        notice = status.attempts.last().and_then(|last| wording::notice(&change, last)).or(notice);
    }

    let is_pinned = !origin.has_ended() && volumes::pinned_to(origin, job.record).is_some();
    let is_needed = new.open_attempt().is_some() || is_pinned;
    set_finalizer(&mut new, is_needed);
    let key = || StepKey::new(Purpose::WriteDispatch, &Site::Manager, &target(&new));
    if old == Some(&new) || backoff.postpone(key(), (delay, not_before), job.now) {
        return None;
    }
    let tally = metrics::delta(job, new.status.get_or_insert_default(), seeking_since);
    if let Some(uid) = new.uid() {
        new.annotations_mut().insert(keys::OWN_UID.into(), uid);
    }
    // With the finalizer, this keeps an origin that is deleted in the foreground until its pods go.
    new.owner_references_mut().iter_mut().for_each(|it| it.block_owner_deletion = Some(true));
    if old.is_none() && has_seen_dispatch {
        // It may have gone with its origin, which our cache would then be slow to show.
        confirm = confirm.max(Confirm::Manager);
    }
    // How a deleted Pod has ended is no news.
    notice.take_if(|_| origin.is_deleting() && !is_preempted);
    Some(Step { notice, tally, delay, not_before, is_urgent, confirm, ..store(&new) })
}

/// For a Dispatch whose origin is on its way out.
pub(super) fn say(dispatch: &Dispatch, cause: &Cause) -> Option<Step> {
    let mut new = dispatch.clone();
    reason::update(new.status.as_mut()?, cause)
        .then(|| Step { delay: cause.delay(), ..store(&new) })
}

/// A job that is over quickly lists its pods in the write that ends its attempt, at no extra cost.
/// A Pod that starts quickly is listed in the write that says that it runs.
fn first_listing(job: &Job, pods: Option<&PodSummary>) -> Timestamp {
    let is_routine = pods.and_then(|it| it.totals.as_ref()).is_none_or(|it| it.replacements == 0);
    let has_begun = job.origin.kind.is_pod() && pods.is_some_and(|pods| pods.has_started);
    let young = job.record.open().filter(|_| job.origin.kind.can_end() && is_routine && !has_begun);
    young.map_or(Timestamp::MIN, |attempt| time::after(attempt.placed_at.0, QUICK_JOB))
}

/// Lets go of the Dispatch of an origin that is gone. The garbage collector would not, if the
/// origin was deleted with its dependents orphaned, or has opted out.
pub(super) fn discard(dispatch: &Dispatch) -> Option<Step> {
    let mut released = dispatch.clone();
    set_finalizer(&mut released, false);
    let step = if released != *dispatch {
        store(&released)
    } else if dispatch.metadata.deletion_timestamp.is_none() {
        let request = Request::delete(&dispatch.metadata);
        Step::new(Purpose::DeleteDispatch, Site::Manager, target(dispatch), request)
    } else {
        return None;
    };
    Some(step.confirmed(Confirm::Manager))
}

fn apply(status: &mut DispatchStatus, change: &Change, job: &Job) {
    match (change, status.attempts.last_mut()) {
        (Change::Open(attempt, _) | Change::Reopen(attempt), last) => {
            if let Some(open) = last.filter(|last| last.ended_at.is_none()) {
                open.ended_at = Some(Time(job.now));
                open.outcome = Some(Outcome::Superseded.to_string());
            }
            status.cluster = Some(attempt.cluster.clone());
            status.attempts.push(Attempt::clone(attempt));
            trim(&mut status.attempts, job.origin);
        }
        (Change::Restore(record), _) => status.clone_from(record),
        (Change::Lease(lease), Some(last)) => last.lease = Some(lease.clone()),
        (Change::Preempt(ground), Some(last)) => last.preempted_for = Some(ground.to_string()),
        (Change::Close(outcome, progress), Some(last)) => {
            (last.ended_at, last.outcome) = (Some(Time(job.now)), Some(outcome.to_string()));
            status.progress = progress.clone().or(status.progress.take());
        }
        (Change::Lease(_) | Change::Preempt(_) | Change::Close(..), None) => {}
    }
}

/// Drops the oldest attempts that no rule reads. The rules read seven at most.
fn trim(attempts: &mut Vec<Attempt>, origin: &Origin) {
    let timed =
        origin.spec.active_deadline_seconds.and(deadline::first_since_resumed(origin, attempts));
    let read = [volumes::last_run(attempts), timed].map(|attempt| Some(attempt?.number));
    let mut excess = attempts.len().saturating_sub(KEPT_ATTEMPTS);
    attempts.retain(|attempt| {
        let is_read =
            read.contains(&Some(attempt.number)) || attempt.ended_as(Outcome::StartTimeout);
        let stays = is_read || excess == 0;
        excess -= usize::from(!stays);
        stays
    });
}

fn set_finalizer(dispatch: &mut Dispatch, is_needed: bool) {
    let ObjectMeta { finalizers, deletion_timestamp, .. } = &mut dispatch.metadata;
    let all = finalizers.get_or_insert_default();
    all.retain(|name| is_needed || name != keys::ATTEMPT_FINALIZER);
    if is_needed && deletion_timestamp.is_none() && !all.contains(&keys::ATTEMPT_FINALIZER.into()) {
        all.push(keys::ATTEMPT_FINALIZER.into());
    }
    finalizers.take_if(|all| all.is_empty());
}

/// With no status.
pub fn blank(origin: &Origin) -> Dispatch {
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
    let mut object = json!(dispatch);
    let request = if dispatch.metadata.resource_version.is_some() {
        // It has one writer, so the manager need not track whose each field is.
        json::untrack_fields_of(&mut object);
        Request::Replace(object)
    } else {
        Request::Create(object)
    };
    Step::new(Purpose::WriteDispatch, Site::Manager, target(dispatch), request)
}

fn target(dispatch: &Dispatch) -> Target {
    Target::of(&ApiResource::erase::<Dispatch>(&()), &dispatch.metadata)
}
