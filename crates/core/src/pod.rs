//! What jobferry keeps of a copy's pod, and why the pod is not running.

use jiff::Timestamp;
use jobferry_api::{PodSlot, keys};
use kube::ResourceExt;
use serde_json::Value;

use crate::{Copy, Object, json};

const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
const LONGEST_MESSAGE: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub(crate) worker: String,
    /// Lines of `key=value`, in a quarter of the memory that a map would take.
    labels: Box<str>,
    /// The pod as a Dispatch lists it, without its slot.
    pub(crate) entry: PodSlot,
    pub(crate) is_deleting: bool,
    /// One of its containers, an init container too, runs or has run.
    pub(crate) has_begun: bool,
    /// Its Job's controller has yet to count it.
    pub(crate) is_uncounted: bool,
    /// It will not run, or not for long, until something changes.
    pub(crate) is_stuck: bool,
}

impl Pod {
    pub fn trim(worker: &str, pod: &Object) -> Option<Self> {
        json::label(pod, keys::ORIGIN_UID)?;
        let status = &pod.data["status"];
        let mut trimmed = Self {
            worker: worker.into(),
            labels: pod
                .labels()
                .iter()
                .flat_map(|(key, value)| [key, "=", value, "\n"])
                .collect::<String>()
                .as_str()
                .into(),
            entry: PodSlot {
                name: pod.metadata.name.clone(),
                uid: pod.metadata.uid.clone(),
                created_at: pod.metadata.creation_timestamp.clone(),
                node: text(&pod.data["spec"]["nodeName"]),
                phase: text(&status["phase"]).or(Some("Pending".into())),
                ready: Some(json::condition(status, "Ready").is_some()),
                ..PodSlot::default()
            },
            is_deleting: pod.metadata.deletion_timestamp.is_some(),
            is_uncounted: pod.finalizers().iter().any(|name| name == JOB_TRACKING),
            has_begun: status["phase"].as_str().is_some_and(|phase| phase != "Pending")
                || json::items(&status["initContainerStatuses"])
                    .iter()
                    .any(|init| init["state"]["running"].is_object()),
            is_stuck: false,
        };
        trimmed.explain(status);
        Some(trimmed)
    }

    pub fn origin_uid(&self) -> &str {
        self.label(keys::ORIGIN_UID).unwrap_or_default()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn worker(&self) -> &str {
        &self.worker
    }

    /// An earlier attempt may have left pods on the same worker.
    pub(crate) fn belongs_to(&self, copy: &Copy) -> bool {
        self.worker == copy.worker
            && self.number(keys::ATTEMPT).is_none_or(|n| Some(n) == copy.attempt_number())
    }

    pub(crate) fn is_of(&self, pod_set: &str) -> bool {
        self.label(keys::POD_SET) == Some(pod_set)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.entry.phase.as_deref() == Some("Succeeded")
    }

    pub(crate) fn number(&self, label: &str) -> Option<u32> {
        self.label(label)?.parse().ok()
    }

    pub(crate) fn created_at(&self) -> Option<Timestamp> {
        self.entry.created_at.as_ref().map(|time| time.0)
    }

    /// A pod that is being deleted may run until it is gone, or its kubelet says otherwise.
    pub(crate) fn may_run(&self) -> bool {
        !has_ended(&self.entry)
    }

    fn explain(&mut self, status: &Value) {
        let lists = ["initContainerStatuses", "containerStatuses"];
        let containers = || lists.iter().flat_map(|list| json::items(&status[list]));
        let (cause, exit) = if !self.may_run() {
            let exits = containers().map(|container| &container["state"]["terminated"]);
            let exit =
                exits.filter(|exit| exit.is_object()).min_by_key(|exit| exit["exitCode"] == 0);
            // A container's own last words are not repeated, since they may be anything it knew.
            self.entry.reason = exit.and_then(|exit| text(&exit["reason"]));
            (Some(status).filter(|status| status["reason"].is_string()), exit)
        } else if self.is_deleting {
            self.entry.reason = Some("Terminating".into());
            (None, None)
        } else {
            let is_routine = |reason: &Value| {
                reason.is_null() || reason == "ContainerCreating" || reason == "PodInitializing"
            };
            let waiting = containers()
                .find(|container| !is_routine(&container["state"]["waiting"]["reason"]));
            let mut conditions = json::items(&status["conditions"]).iter();
            let unscheduled =
                conditions.find(|c| c["type"] == "PodScheduled" && c["status"] == "False");
            let cause = waiting.map(|container| &container["state"]["waiting"]).or(unscheduled);
            self.is_stuck = cause.is_some();
            (cause, waiting.map(|container| &container["lastState"]["terminated"]))
        };
        if let Some(cause) = cause {
            self.entry.reason = text(&cause["reason"]);
            self.entry.message =
                text(&cause["message"]).map(|text| json::shorten(text, LONGEST_MESSAGE));
        }
        self.entry.exit_code = exit.and_then(|exit| exit["exitCode"].as_i64()?.try_into().ok());
    }
}

pub(crate) fn has_ended(entry: &PodSlot) -> bool {
    matches!(entry.phase.as_deref(), Some("Succeeded" | "Failed"))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::pod;

    #[test]
    fn a_pod_says_why_it_is_not_running_or_how_it_ended() {
        let container = |state| json!({ "state": state });
        let exited = |code, reason| {
            container(
                json!({ "terminated": { "exitCode": code, "reason": reason, "message": "hunter2" } }),
            )
        };
        let waiting = |reason| container(json!({ "waiting": { "reason": reason } }));
        let crashing = json!({ "state": { "waiting": { "reason": "CrashLoopBackOff" } }, "lastState": exited(2, "Error")["state"] });
        let unscheduled =
            json!([{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }]);
        for (status, reason, exit_code, is_stuck) in [
            (json!({}), None, None, false),
            (
                json!({ "phase": "Pending", "containerStatuses": [waiting("ContainerCreating")] }),
                None,
                None,
                false,
            ),
            (
                json!({ "phase": "Pending", "conditions": unscheduled }),
                Some("Unschedulable"),
                None,
                true,
            ),
            (
                json!({ "initContainerStatuses": [waiting("ErrImagePull")], "containerStatuses": [waiting("PodInitializing")] }),
                Some("ErrImagePull"),
                None,
                true,
            ),
            (json!({ "containerStatuses": [crashing] }), Some("CrashLoopBackOff"), Some(2), true),
            (
                json!({ "phase": "Failed", "containerStatuses": [exited(0, "Completed"), exited(137, "OOMKilled")] }),
                Some("OOMKilled"),
                Some(137),
                false,
            ),
            (
                json!({ "phase": "Failed", "reason": "Evicted", "containerStatuses": [exited(137, "Error")] }),
                Some("Evicted"),
                Some(137),
                false,
            ),
            (
                json!({ "phase": "Succeeded", "containerStatuses": [exited(0, "Completed")] }),
                Some("Completed"),
                Some(0),
                false,
            ),
        ] {
            let pod = pod(json!({ "status": status }));
            assert_eq!(
                (pod.entry.reason.as_deref(), pod.entry.exit_code, pod.is_stuck),
                (reason, exit_code, is_stuck)
            );
            assert_eq!(pod.entry.message, None);
        }
    }
}
