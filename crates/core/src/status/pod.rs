//! A Pod's status: why it waits, and then what a kubelet would write of it. It gets no IP, to which
//! a Service in the manager would route.

use std::time::Duration;

use jobferry_api::{Outcome, Reason};
use serde_json::{Value, json};

use super::fields::{set, set_condition};
use super::{Source, other_kinds};
use crate::model::{Copy, Job, Origin, pod::GATED};
use crate::util::json;

const FIELDS: [&str; 6] =
    ["phase", "reason", "message", "startTime", "resize", "observedGeneration"];
/// Each list of containers, and that of their statuses.
const CONTAINERS: [(&str, &str); 3] = [
    ("initContainers", "initContainerStatuses"),
    ("containers", "containerStatuses"),
    ("ephemeralContainers", "ephemeralContainerStatuses"),
];
/// A kubelet's. The others are set in the manager, and stay.
const CONDITIONS: [&str; 7] = [
    "PodReadyToStartContainers",
    "Initialized",
    "Ready",
    "ContainersReady",
    "PodResizePending",
    "PodResizeInProgress",
    "AllContainersRestarting",
];
const SCHEDULED: &str = "PodScheduled";
const DISRUPTED: &str = "DisruptionTarget";

pub(super) fn next(job: &Job, source: Source) -> Value {
    let origin = job.origin;
    let mut status = super::raw(&origin.object).as_object().cloned().unwrap_or_default().into();
    if !origin.is_bound() {
        tell_why_it_waits(job, &mut status);
        return status;
    }
    if let Some(copy) = source.copy() {
        follow(origin, copy, &mut status);
    }
    match source {
        Source::Unknown | Source::Finished(..) => {}
        Source::Running(copy) if copy.ending().is_none() => {}
        Source::Running(_) | Source::Deleted(_) | Source::Nothing => fail(job, &mut status),
    }
    status
}

/// How long `new` waits for the next change. A pod goes through several states as it starts, and a
/// kubelet takes a second or two from its last container's exit to its final phase.
pub(super) fn delay(origin: &Origin, new: &Value) -> Duration {
    let old = super::raw(&origin.object);
    let is_ready = |status| json::condition(status, "Ready").is_some();
    let containers = json::items(&new["containerStatuses"]);
    let has_exited = |container: &Value| container["state"]["terminated"].is_object();
    if !origin.is_bound() || old["phase"] != new["phase"] {
        Duration::ZERO
    } else if !containers.is_empty() && containers.iter().all(has_exited) {
        Duration::from_secs(3)
    } else if is_ready(old) != is_ready(new) {
        Duration::ZERO
    } else {
        Duration::from_millis(600)
    }
}

/// The API server itself tells of a scheduling gate.
fn tell_why_it_waits(job: &Job, status: &mut Value) {
    let waits = !job.origin.spec.is_suspended && job.record.reason() != Some(Reason::Starting);
    if let Some(record) = job.record.status().filter(|record| waits && !record.message.is_empty()) {
        // `kubectl describe` prints this, and not a condition's reason.
        status["message"] = format!("{}: {}", record.reason, record.message).into();
        set_condition(status, condition(job, SCHEDULED, false, &record.reason, &record.message));
    }
}

fn follow(origin: &Origin, copy: &Copy, status: &mut Value) {
    let (theirs, spec) = (other_kinds::translated(origin, copy), &origin.object.data["spec"]);
    FIELDS.iter().for_each(|field| set(status, field, theirs[field].clone()));
    // Without those of the containers that a webhook has added on the worker.
    for (containers, statuses) in CONTAINERS {
        let is_own = |it: &&Value| {
            json::items(&spec[containers]).iter().any(|own| own["name"] == it["name"])
        };
        let own: Vec<_> = json::items(&theirs[statuses]).iter().filter(is_own).collect();
        set(status, statuses, json!(Some(own).filter(|own| !own.is_empty())));
    }

    let mut conditions = json::items(&status["conditions"]).to_vec();
    let is_kubelets = |it: &Value| CONDITIONS.iter().any(|kind| it["type"] == *kind);
    conditions.retain(|it| !is_kubelets(it) || find(&theirs, &it["type"]).is_some());
    set(status, "conditions", json!(Some(conditions).filter(|all| !all.is_empty())));
    for condition in json::items(&theirs["conditions"]) {
        let is_taken = match condition["type"].as_str().unwrap_or_default() {
            SCHEDULED if condition["status"] == "True" => {
                json::condition(status, SCHEDULED).is_none()
            }
            SCHEDULED => condition["reason"] != GATED || copy.spec.is_suspended,
            // The manager would take it back from a pod that is neither ended nor being deleted.
            DISRUPTED => {
                (copy.ending().is_some() || origin.is_deleting()) && condition["status"] == "True"
            }
            _ => is_kubelets(condition),
        };
        if is_taken {
            let condition = with_readiness_gates(spec, status, condition);
            set_condition(status, condition);
        }
    }
}

/// A readiness gate is opened in the manager, where the Pod's owner and its Services are.
fn with_readiness_gates(spec: &Value, status: &Value, theirs: &Value) -> Value {
    let mut condition = theirs.clone();
    if theirs["type"] != "Ready" || theirs["status"] != "True" {
        return condition;
    }
    for gate in json::items(&spec["readinessGates"]).iter().map(|gate| &gate["conditionType"]) {
        match find(status, gate).filter(|it| it["status"] == "True") {
            Some(open)
                if open["lastTransitionTime"].as_str()
                    > condition["lastTransitionTime"].as_str() =>
            {
                condition["lastTransitionTime"] = open["lastTransitionTime"].clone();
            }
            Some(_) => {}
            None => {
                let message = format!("the readiness gate {gate} is not True");
                let closed = json!({ "status": "False", "reason": "ReadinessGatesNotReady", "message": message });
                json_patch::merge(&mut condition, &closed);
            }
        }
    }
    condition
}

/// The copy is gone or going, and has not ended by itself.
fn fail(job: &Job, status: &mut Value) {
    let (reason, message) = match job.record.last() {
        _ if job.origin.is_deleting() => ("Terminated", "The pod was deleted.".into()),
        Some(last) if last.ended_as(Outcome::WorkerLost) => {
            ("WorkerLost", format!("The pod's worker, {}, was given up.", last.cluster))
        }
        Some(last) if job.origin.is_bound_for(&last.copy_uid) => {
            ("CopyDeleted", format!("The pod's copy on {} was deleted or evicted.", last.cluster))
        }
        _ => (
            "CopyLost",
            "The pod is bound and has no copy. Leave spec.nodeName to jobferry.".into(),
        ),
    };
    json_patch::merge(status, &json!({ "phase": "Failed", "reason": reason, "message": message }));
    if !job.origin.is_deleting() && json::condition(status, DISRUPTED).is_none() {
        set_condition(status, condition(job, DISRUPTED, true, reason, &message));
    }
    for kind in ["Ready", "ContainersReady"] {
        if json::condition(status, kind).is_some() {
            set_condition(status, condition(job, kind, false, "PodFailed", &message));
        }
    }
    // As a kubelet reports a container that it cannot find.
    let lost = json!({ "terminated": { "exitCode": 137, "reason": "ContainerStatusUnknown", "message": message } });
    for (_, statuses) in CONTAINERS {
        let containers =
            status.get_mut(statuses).and_then(Value::as_array_mut).into_iter().flatten();
        for container in
            containers.filter(|it| it.is_object() && it["state"]["terminated"].is_null())
        {
            container["state"] = lost.clone();
            json_patch::merge(container, &json!({ "ready": false, "started": false }));
        }
    }
}

/// It keeps its time for as long as it keeps its status.
fn condition(job: &Job, kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    let holds = if holds { "True" } else { "False" };
    let known =
        find(super::raw(&job.origin.object), &kind.into()).filter(|it| it["status"] == holds);
    let since = known
        .map_or_else(|| format!("{:.0}", job.now).into(), |it| it["lastTransitionTime"].clone());
    json!({
        "type": kind, "status": holds, "reason": reason, "message": message,
        "lastProbeTime": null, "lastTransitionTime": since,
    })
}

fn find<'a>(status: &'a Value, kind: &Value) -> Option<&'a Value> {
    json::items(&status["conditions"]).iter().find(|condition| condition["type"] == *kind)
}
