//! Logs survive a move. Before a withdrawn copy is deleted, its pods that have ended are taken from
//! it, so that they stay on the worker.

use jiff::Timestamp;
use jobferry_api::{SlotLabels, keys};
use serde_json::{Map, Value, json};

use crate::action::{Confirm, Purpose, Request, Step};
use crate::model::{Copy, Installation, Job, Pod};
use crate::util::{json, time};

/// As many as a round writes at once, so a worker that hangs on them costs one deadline.
const AT_ONCE: usize = 8;

/// The next writes that take `copy`'s ended pods from it, the failed ones first. A Job can have
/// thousands and its next attempt waits, so they get ten seconds, or one if the copy may still run.
pub(crate) fn detach(job: &Job, ours: &Installation, copy: &Copy, since: Timestamp) -> Vec<Step> {
    let has_time = job.now < time::plus(since, if job.fleet.has_stopped(copy) { 10 } else { 1 });
    let pods =
        job.fleet.pods.iter().filter(|pod| has_time && pod.belongs_to(copy) && can_stay(pod, copy));
    let pods = pods
        .clone()
        .filter(|pod| !pod.has_succeeded())
        .chain(pods.filter(|pod| pod.has_succeeded()));
    // An adopted copy's pods have had others.
    let marks = [(keys::MANAGER_ID, &*ours.manager_id), (keys::ORIGIN_UID, job.origin.uid())];
    pods.take(AT_ONCE).map(|pod| without_owner(pod, &copy.kind.spec.slot_labels, marks)).collect()
}

/// The next writes that delete these kept pods.
pub(crate) fn delete<'a>(pods: impl Iterator<Item = &'a Pod>) -> impl Iterator<Item = Step> {
    pods.filter(|pod| !pod.is_deleting).take(AT_ONCE).map(|pod| {
        let request = Request::Delete { uid: pod.uid().into(), foreground: false };
        pod.step(Purpose::DeleteKeptPod, request).confirmed(Confirm::Manager)
    })
}

/// It must not stand in a later attempt's way. Only a Job gives each pod a new name, and a pod
/// holds on to a claim that would go with the copy.
fn can_stay(pod: &Pod, copy: &Copy) -> bool {
    let is_of_job = pod.owner.as_ref().is_some_and(|owner| &*owner.kind == "Job");
    let is_over = !pod.may_run() && !pod.is_uncounted && !pod.is_deleting;
    is_of_job && is_over && (copy.kind.is_job() || !pod.mounts_claim)
}

/// It loses its other labels too, or a later copy that selects by them would adopt and count it.
fn without_owner(pod: &Pod, slot: &SlotLabels, marks: [(&str, &str); 2]) -> Step {
    let names_slot =
        |key| [&slot.role, &slot.group, &slot.index].iter().any(|it| it.as_deref() == Some(key));
    let labels = pod.labels().filter(|(key, _)| key.starts_with(keys::PREFIX) || names_slot(key));
    let labels = labels.chain(marks).chain([(keys::KEPT, pod.uid())]);
    let labels: Map<_, _> = labels.map(|(key, value)| (key.into(), Value::from(value))).collect();
    let patch = vec![
        json::test("/metadata/uid", pod.uid()),
        json::add("/metadata/labels", labels),
        json::add("/metadata/ownerReferences", json!([])),
    ];
    pod.step(Purpose::KeepPod, Request::Patch(patch))
}
