//! What jobferry keeps of a copy's pod, and why the pod is not running.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{PodSlot, keys};
use kube::ResourceExt;
use serde_json::Value;

use crate::{Copy, Object, Owner, json, kueue};

const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
const LONGEST_MESSAGE: usize = 512;
const MOST_WARNINGS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub(crate) worker: String,
    pub(crate) namespace: Box<str>,
    pub(crate) owner: Option<Owner>,
    /// Lines of `key=value`, in a quarter of the memory that a map would take.
    labels: Box<str>,
    /// The pod as a Dispatch lists it, without its slot and its termination message.
    pub(crate) entry: PodSlot,
    /// A failed container's own words. They go into the Dispatch, and into no Event or log.
    pub(crate) termination_message: Option<Box<str>>,
    pub(crate) grace_seconds: Option<i64>,
    pub(crate) is_deleting: bool,
    /// One of its containers, an init container too, runs or has run.
    pub(crate) has_begun: bool,
    /// Its Job's controller has yet to count it.
    pub(crate) is_uncounted: bool,
    /// It will not run, or not for long, until something changes.
    pub(crate) is_stuck: bool,
    /// The scheduler has found no node for it, or may not look for one.
    pub(crate) is_unschedulable: bool,
    pub(crate) is_gated_by_kueue: bool,
    pub(crate) mounts_claim: bool,
    has_sandbox: bool,
    has_restarted: bool,
}

/// A Warning Event about a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct PodWarning {
    first_at: Option<Timestamp>,
    reason: Box<str>,
    message: Box<str>,
}

impl PodWarning {
    /// `None` for one that only repeats the pod's status.
    pub fn of(event: &Object) -> Option<Self> {
        let (reason, message) = (event.data["reason"].as_str()?, text(&event.data["message"])?);
        let is_repeat = ["BackOff", "FailedScheduling"].contains(&reason)
            || ["Error: ImagePullBackOff", "Error: ErrImagePull"].contains(&&*message);
        (!is_repeat).then(|| Self {
            first_at: event.creation_timestamp().map(|time| time.0),
            reason: reason.into(),
            message: json::shorten(message.trim().into(), LONGEST_MESSAGE).into(),
        })
    }
}

impl Pod {
    pub fn trim(worker: &str, pod: &Object) -> Option<Self> {
        json::label(pod, keys::ORIGIN_UID)?;
        let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
        let mut trimmed = Self {
            worker: worker.into(),
            namespace: pod.metadata.namespace.as_deref().unwrap_or_default().into(),
            owner: Owner::of(pod),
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
                node: text(&spec["nodeName"]),
                phase: text(&status["phase"]).or(Some("Pending".into())),
                ready: Some(json::condition(status, "Ready").is_some()),
                ..PodSlot::default()
            },
            termination_message: None,
            grace_seconds: spec["terminationGracePeriodSeconds"].as_i64(),
            is_deleting: pod.metadata.deletion_timestamp.is_some(),
            is_uncounted: pod.finalizers().iter().any(|name| name == JOB_TRACKING),
            has_begun: status["phase"].as_str().is_some_and(|phase| phase != "Pending")
                || json::items(&status["initContainerStatuses"])
                    .iter()
                    .any(|init| init["state"]["running"].is_object()),
            is_stuck: false,
            is_unschedulable: false,
            is_gated_by_kueue: json::items(&spec["schedulingGates"])
                .iter()
                .any(|gate| gate["name"] == kueue::POD_GATE),
            mounts_claim: json::items(&spec["volumes"])
                .iter()
                .any(|volume| volume["persistentVolumeClaim"].is_object()),
            has_sandbox: json::condition(status, "PodReadyToStartContainers").is_some(),
            has_restarted: containers(status).any(|c| c["restartCount"].as_u64() > Some(0)),
        };
        trimmed.explain(status);
        Some(trimmed)
    }

    /// Adds the kubelet's Warning Events, which `find` gives by the pod's UID, to a pod in trouble.
    pub fn with_warnings(self: Arc<Self>, find: impl FnOnce(&str) -> Vec<PodWarning>) -> Arc<Self> {
        let is_well = self.entry.ready == Some(true) && !self.has_restarted;
        if is_well || self.has_succeeded() || (self.is_deleting && self.may_run()) {
            return self;
        }
        let mut warnings = find(self.entry.uid.as_deref().unwrap_or_default());
        let is_over = |warning: &PodWarning| {
            let is_about_setup =
                ["Mount", "Volume", "SandBox"].iter().any(|word| warning.reason.contains(word));
            is_about_setup && (self.has_sandbox || self.has_begun)
        };
        let known = self.entry.message.as_deref().unwrap_or_default();
        warnings.retain(|warning| !is_over(warning) && !known.contains(&*warning.message));
        warnings.sort_by(|a, b| (b.first_at, &a.message).cmp(&(a.first_at, &b.message)));
        warnings.dedup_by(|a, b| a.message == b.message);
        let Some(latest) = warnings.first() else { return self };

        let mut pod = Self::clone(&self);
        let blocks_start = !pod.has_begun && latest.reason.starts_with("Failed");
        pod.is_stuck |= blocks_start;
        pod.entry.reason.get_or_insert_with(|| latest.reason.to_string());
        let quoted = warnings.iter().take(MOST_WARNINGS).map(|warning| &*warning.message);
        let words: Vec<_> = self.entry.message.as_deref().into_iter().chain(quoted).collect();
        pod.entry.message = Some(words.join("; "));
        Arc::new(pod)
    }

    /// The pod as a Dispatch lists it, without its slot.
    pub(crate) fn listing(&self) -> PodSlot {
        let mut entry = self.entry.clone();
        if let Some(last_words) = &self.termination_message {
            let before = entry.message.map(|message| message + "; ").unwrap_or_default();
            entry.message = Some(format!("{before}termination message: {last_words}"));
        }
        entry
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
            && self.attempt_number().is_none_or(|n| Some(n) == copy.attempt_number())
    }

    pub(crate) fn attempt_number(&self) -> Option<u32> {
        self.number(keys::ATTEMPT)
    }

    /// Whether it runs or is about to, and is not on its way out.
    pub(crate) fn is_active(&self) -> bool {
        self.may_run() && !self.is_deleting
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
        let containers = || containers(status);
        let (cause, exit) = if !self.may_run() {
            let exits = containers().map(|container| &container["state"]["terminated"]);
            let exit =
                exits.filter(|exit| exit.is_object()).min_by_key(|exit| exit["exitCode"] == 0);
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
            self.is_unschedulable = unscheduled.is_some() && status["nominatedNodeName"].is_null();
            (cause, waiting.map(|container| &container["lastState"]["terminated"]))
        };
        if let Some(cause) = cause {
            self.entry.reason = text(&cause["reason"]);
            self.entry.message =
                text(&cause["message"]).map(|text| json::shorten(text, LONGEST_MESSAGE));
        }
        self.entry.exit_code = exit.and_then(|exit| exit["exitCode"].as_i64()?.try_into().ok());
        let failure = exit.filter(|exit| exit["exitCode"] != 0);
        let last_words = failure.and_then(|exit| exit["message"].as_str()).map(str::trim);
        self.termination_message = (last_words.filter(|words| !words.is_empty()))
            .map(|words| json::shorten(words.into(), LONGEST_MESSAGE).into());
    }
}

fn containers(status: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .iter()
        .flat_map(|list| json::items(&status[list]))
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
                json!({ "terminated": { "exitCode": code, "reason": reason, "message": "disk full\n" } }),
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
            let last_words = (exit_code > Some(0)).then_some("termination message: disk full");
            assert_eq!(pod.listing().message.as_deref(), last_words);
        }
    }
}
