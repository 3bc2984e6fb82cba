//! A mirror's status: its pod's, or why its job waits.

use std::time::Duration;

use jobferry_api::{Reason, keys};
use serde_json::json;

use super::{pairing::Subject, stub};
use crate::action::{Purpose, Request, Site, Step};
use crate::model::shown::Status;
use crate::model::{Binding, Job, Mirror, Origin};
use crate::pods::RecordedPod;
use crate::util::{Condition, Patch, json};
use crate::wording;

/// A new pod goes through several states in a moment, and so does one that ends.
const WAIT_FOR_MORE: Duration = Duration::from_millis(600);

pub(super) fn update(job: &Job, subject: &Subject, mirror: &Mirror) -> Option<Step> {
    let status = match subject {
        Subject::Pod(recorded) => of_pod(job.origin, recorded, mirror),
        Subject::Slot(_) => waiting(job)?,
        Subject::Unseen => return None,
    };
    if status.fingerprint() == mirror.status_fingerprint {
        return None;
    }
    let mut written = json!(status);
    written["qosClass"] = json!(mirror.qos_class);
    let mut patch = vec![json::unchanged_since(&mirror.metadata()), json::add("/status", written)];
    if let (Subject::Pod(recorded), None) = (subject, &mirror.binding) {
        // A pod's status subresource takes labels and annotations too.
        patch.extend(naming(job.origin, recorded));
    }
    let step = Step::new(
        Purpose::UpdateMirror,
        Site::Manager,
        mirror.target(),
        Request::PatchStatus(patch),
    );
    Some(Step {
        delay: if *status.phase == *mirror.phase { WAIT_FOR_MORE } else { Duration::ZERO },
        ..step
    })
}

fn of_pod(
    origin: &Origin,
    RecordedPod { pod, attempt, .. }: &RecordedPod,
    mirror: &Mirror,
) -> Status {
    let mut status = pod.shown().status;
    for statuses in [&mut status.init_container_statuses, &mut status.container_statuses] {
        statuses.retain(|container| mirror.has_container(&container.name));
    }
    let (origin_uid, pod_uid) = (origin.uid().into(), pod.uid().into());
    status.conditions.retain(|condition| condition.r#type != keys::BOUND);
    status
        .conditions
        .push(Binding { origin_uid, attempt: attempt.number, pod_uid }.condition(mirror));
    status
}

/// `None` until the Dispatch gives a reason.
fn waiting(job: &Job) -> Option<Status> {
    let record = job.record.status()?;
    let (reason, message) = match (job.record.reason()?, &record.cluster) {
        (Reason::Starting | Reason::Running, Some(worker)) => {
            (Reason::Starting, wording::awaiting_pod(worker))
        }
        (reason, _) => (reason, record.message.clone()),
    };
    Some(Status {
        phase: "Pending".into(),
        // `kubectl describe` prints this, and not a condition's reason.
        message: Some(format!("{reason}: {message}")),
        conditions: vec![Condition {
            r#type: "PodScheduled".into(),
            status: "False".into(),
            reason: Some(reason.to_string()),
            message: Some(message).filter(|message| !message.is_empty()),
            last_transition_time: None,
        }],
        ..Status::default()
    })
}

/// Tells people which pod the mirror shows, and adds the labels that its operator gave the pod.
fn naming(origin: &Origin, recorded: &RecordedPod) -> Patch {
    let (pod, labels) = (recorded.pod, stub::labels_of_pod(origin, recorded));
    let mut annotations = pod.shown().annotations;
    annotations.extend(
        [(keys::WORKER, pod.worker()), (keys::REMOTE_POD, pod.name())]
            .map(|(key, it)| (key.into(), it.into())),
    );
    let labels = labels.into_iter().map(|(key, value)| json::add(&json::label_path(&key), value));
    let annotations =
        annotations.into_iter().map(|(key, it)| json::add(&json::annotation_path(&key), it));
    labels.chain(annotations).collect()
}
