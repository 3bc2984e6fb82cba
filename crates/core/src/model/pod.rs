//! What jobferry keeps of a copy's pod, and why the pod is not running.

use compact_str::CompactString;
use jiff::Timestamp;
use jobferry_api::{PodSlot, keys};
use k8s_openapi::api::core::v1::{
    self, ContainerState, ContainerStateWaiting, ContainerStatus, PodStatus,
};
use kube::ResourceExt;

use super::{copy::Copy, kueue, shown::ShownPod};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::util::{Condition, Conditions, Object, json};

const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
pub(crate) const GATED: &str = "SchedulingGated";
pub(super) const LONGEST_MESSAGE: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// These three are inline, since each decision reads them of every pod several times.
    pub(crate) worker: CompactString,
    pub(crate) namespace: CompactString,
    pub(crate) pod_set: Option<CompactString>,
    pub(crate) owner: Option<Owner>,
    /// Lines of `key=value`, in a quarter of the memory that a map would take.
    labels: Box<str>,
    attempt_number: Option<u32>,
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
    pub(super) has_sandbox: bool,
    pub(super) has_restarted: bool,
    /// It has been taken from its copy, and stays for its log.
    is_kept: bool,
    /// A [`ShownPod`] as JSON, where there are mirrors.
    shown: Option<Box<str>>,
}

/// The object that controls another, in the same namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
}

impl Owner {
    pub(crate) fn of(object: &Object) -> Option<Self> {
        let owner =
            object.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        let [api_version, kind, name, uid] =
            [&owner.api_version, &owner.kind, &owner.name, &owner.uid].map(|s| s.as_str().into());
        Some(Self { api_version, kind, name, uid })
    }
}

impl Pod {
    pub fn trim(worker: &str, pod: &Object) -> Option<Self> {
        json::label(pod, keys::ORIGIN_UID)?;
        let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
        let (conditions, status) = (Conditions::of(status), json::parse::<PodStatus>(status));
        let labels: String = pod.labels().iter().flat_map(|(k, v)| [k, "=", v, "\n"]).collect();
        let mut inits = status.init_container_statuses.iter().flatten().flat_map(|c| &c.state);
        let [gates, volumes] = ["schedulingGates", "volumes"].map(|list| json::items(&spec[list]));
        let mut trimmed = Self {
            worker: worker.into(),
            namespace: json::namespace(pod).into(),
            pod_set: json::label(pod, keys::POD_SET).map(Into::into),
            owner: Owner::of(pod),
            labels: labels.as_str().into(),
            attempt_number: json::label(pod, keys::ATTEMPT).and_then(|text| text.parse().ok()),
            entry: PodSlot {
                name: pod.metadata.name.clone(),
                uid: pod.uid(),
                created_at: pod.creation_timestamp(),
                node: json::parse(&spec["nodeName"]),
                phase: status.phase.clone().or(Some("Pending".into())),
                ready: Some(conditions.when_true("Ready").is_some()),
                ..PodSlot::default()
            },
            termination_message: None,
            grace_seconds: spec["terminationGracePeriodSeconds"].as_i64(),
            is_deleting: pod.metadata.deletion_timestamp.is_some(),
            is_uncounted: pod.finalizers().iter().any(|name| name == JOB_TRACKING),
            has_begun: status.phase.as_ref().is_some_and(|phase| phase != "Pending")
                || inits.any(|state| state.running.is_some()),
            is_stuck: false,
            is_unschedulable: false,
            is_gated_by_kueue: gates.iter().any(|gate| gate["name"] == kueue::POD_GATE),
            mounts_claim: volumes.iter().any(|volume| volume["persistentVolumeClaim"].is_object()),
            has_sandbox: conditions.when_true("PodReadyToStartContainers").is_some(),
            has_restarted: containers(&status).any(|container| container.restart_count > 0),
            is_kept: false,
            shown: None,
        };
        trimmed.is_kept =
            json::label(pod, keys::KEPT) == Some(json::uid(pod)) && !trimmed.may_run();
        // The reason outlasts the last gate, until the scheduler has looked at the pod.
        let is_current = |it: &&Condition| !gates.is_empty() || it.reason.as_deref() != Some(GATED);
        trimmed.note_trouble(&status, conditions.when_false("PodScheduled").filter(is_current));
        Some(trimmed)
    }

    /// Also keeps what a mirror shows.
    pub fn trim_for_mirror(worker: &str, pod: &Object) -> Option<Self> {
        let shown = serde_json::to_string(&ShownPod::parse(pod.annotations().clone(), &pod.data));
        Some(Self { shown: shown.ok().as_deref().map(Into::into), ..Self::trim(worker, pod)? })
    }

    pub(crate) fn shown(&self) -> ShownPod {
        self.shown.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.entry.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.entry.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn is_kept(&self) -> bool {
        self.is_kept
    }

    /// A write to the pod.
    pub(crate) fn step(&self, purpose: Purpose, request: Request) -> Step {
        let target = Target::typed::<v1::Pod>(Some(&self.namespace), self.name());
        Step::new(purpose, Site::Worker(self.worker().into()), target, request)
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

    pub fn manager_id(&self) -> &str {
        self.label(keys::MANAGER_ID).unwrap_or_default()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.lines().filter_map(|line| line.split_once('='))
    }

    pub fn worker(&self) -> &str {
        &self.worker
    }

    /// An earlier attempt may have left pods on the same worker.
    pub(crate) fn belongs_to(&self, copy: &Copy) -> bool {
        self.worker == copy.worker
            && self.attempt_number().is_none_or(|n| Some(n) == copy.attempt_number)
    }

    pub(crate) fn attempt_number(&self) -> Option<u32> {
        self.attempt_number
    }

    /// Whether it runs or is about to, and is not on its way out.
    pub(crate) fn is_active(&self) -> bool {
        self.may_run() && !self.is_deleting
    }

    pub(crate) fn is_of(&self, pod_set: &str) -> bool {
        self.pod_set.as_deref() == Some(pod_set)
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

    /// Why it is not running, or how it ended.
    fn note_trouble(&mut self, status: &PodStatus, unscheduled: Option<&Condition>) {
        let (cause, exit) = if !self.may_run() {
            let exits = containers(status).filter_map(|c| c.state.as_ref()?.terminated.as_ref());
            let exit = exits.min_by_key(|exit| exit.exit_code == 0);
            self.entry.reason = exit.and_then(|exit| exit.reason.clone());
            (status.reason.is_some().then_some((&status.reason, &status.message)), exit)
        } else if self.is_deleting {
            self.entry.reason = Some("Terminating".into());
            (None, None)
        } else {
            let (waiting, last_state) = containers(status).find_map(stuck_state).unzip();
            let waiting = waiting.map(|waiting| (&waiting.reason, &waiting.message));
            let cause = waiting.or(unscheduled.map(|c| (&c.reason, &c.message)));
            self.is_stuck = cause.is_some();
            self.is_unschedulable = unscheduled.is_some() && status.nominated_node_name.is_none();
            (cause, last_state.flatten().and_then(|state| state.terminated.as_ref()))
        };
        if let Some((reason, message)) = cause {
            self.entry.reason.clone_from(reason);
            self.entry.message = message.clone().map(|text| json::shorten(text, LONGEST_MESSAGE));
        }
        self.entry.exit_code = exit.map(|exit| exit.exit_code);
        let failure = exit.filter(|exit| exit.exit_code != 0);
        let last_words = failure.and_then(|exit| exit.message.as_deref()).map(str::trim);
        self.termination_message = (last_words.filter(|words| !words.is_empty()))
            .map(|words| json::shorten(words.into(), LONGEST_MESSAGE).into());
    }
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
}

/// A wait that is not part of every start, and the state before it.
fn stuck_state(of: &ContainerStatus) -> Option<(&ContainerStateWaiting, Option<&ContainerState>)> {
    let waiting = of.state.as_ref()?.waiting.as_ref()?;
    let is_routine = matches!(waiting.reason.as_deref()?, "ContainerCreating" | "PodInitializing");
    (!is_routine).then_some((waiting, of.last_state.as_ref()))
}

pub(crate) fn has_ended(entry: &PodSlot) -> bool {
    matches!(entry.phase.as_deref(), Some("Succeeded" | "Failed"))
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
