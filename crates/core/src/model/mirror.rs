//! A pod on the virtual Node. It is a mirror, unless someone else has bound it there.

use jobferry_api::keys;
use k8s_openapi::api::core::v1::Pod;
use kube::core::ObjectMeta;

use super::shown::{ShownPod, Status};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::util::{Condition, Labels, Object, json};

#[derive(Debug, PartialEq)]
pub struct Mirror {
    pub(crate) namespace: Box<str>,
    pub(crate) name: Box<str>,
    pub(crate) uid: Box<str>,
    version: Box<str>,
    /// `None` for a pod that jobferry has not made.
    origin_uid: Option<Box<str>>,
    /// `None` until it shows a pod.
    pub(crate) binding: Option<Binding>,
    pub(crate) is_deleting: bool,
    pub(crate) containers: Box<[Box<str>]>,
    pub(crate) phase: Box<str>,
    message: Option<Box<str>>,
    /// The API server sets it, and refuses a change.
    pub(crate) qos_class: Option<Box<str>>,
    pub(crate) status_fingerprint: u64,
}

/// Which pod a mirror shows, and so leads to. It is kept in the status, which tenants cannot write.
#[derive(Debug, PartialEq)]
pub(crate) struct Binding {
    pub origin_uid: Box<str>,
    pub attempt: u32,
    pub pod_uid: Box<str>,
}

impl Binding {
    pub(crate) fn condition(&self, mirror: &Mirror) -> Condition {
        let Self { origin_uid, attempt, pod_uid } = self;
        let message = Some(format!("{}/{origin_uid}/{attempt}/{pod_uid}", mirror.uid));
        Condition {
            r#type: keys::BOUND.into(),
            status: "True".into(),
            message,
            ..Condition::default()
        }
    }

    fn parse(status: &Status, mirror_uid: &str) -> Option<Self> {
        let condition = status.conditions.iter().find(|it| it.r#type == keys::BOUND)?;
        let parts: Vec<_> = condition.message.as_ref()?.split('/').collect();
        let [owner, origin_uid, attempt, pod_uid] = parts[..] else { return None };
        let attempt = attempt.parse().ok().filter(|_| owner == mirror_uid)?;
        Some(Self { origin_uid: origin_uid.into(), attempt, pod_uid: pod_uid.into() })
    }
}

impl Mirror {
    pub fn parse(pod: &Object) -> Self {
        let ShownPod { spec, status, .. } = ShownPod::parse(Labels::new(), &pod.data);
        let binding = Binding::parse(&status, json::uid(pod));
        let is_genuine = json::annotation(pod, keys::MIRROR) == Some(&json::address(pod));
        let labelled = json::label(pod, keys::ORIGIN_UID).filter(|_| is_genuine);
        Self {
            namespace: json::namespace(pod).into(),
            name: json::name(pod).into(),
            uid: json::uid(pod).into(),
            version: json::version(pod).into(),
            origin_uid: binding.as_ref().map(|it| &*it.origin_uid).or(labelled).map(Into::into),
            binding,
            is_deleting: pod.metadata.deletion_timestamp.is_some(),
            containers: spec.container_names().map(Into::into).collect(),
            qos_class: json::parse(&pod.data["status"]["qosClass"]),
            status_fingerprint: status.fingerprint(),
            phase: status.phase.into(),
            message: status.message.map(Into::into),
        }
    }

    pub fn origin_uid(&self) -> Option<&str> {
        self.origin_uid.as_deref()
    }

    /// The UID of the pod that it shows.
    pub fn pod_uid(&self) -> Option<&str> {
        self.binding.as_ref().map(|binding| &*binding.pod_uid)
    }

    /// The number of the attempt that its pod is of.
    pub fn attempt(&self) -> Option<u32> {
        self.binding.as_ref().map(|binding| binding.attempt)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Until it shows a pod, what its job waits for.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    pub(crate) fn has_container(&self, name: &str) -> bool {
        self.containers.iter().any(|own| **own == *name)
    }

    pub(crate) fn target(&self) -> Target {
        Target::typed::<Pod>(Some(&self.namespace), &self.name)
    }

    /// As much as a compare-and-swap needs.
    pub(crate) fn metadata(&self) -> ObjectMeta {
        ObjectMeta { resource_version: Some(self.version.to_string()), ..ObjectMeta::default() }
    }

    /// With no grace it goes at once. Otherwise it shows as Terminating until it is deleted again.
    pub(crate) fn delete(&self, grace_seconds: i64) -> Step {
        let request = Request::DeletePod { uid: self.uid.to_string(), grace_seconds };
        Step::new(Purpose::DeleteMirror, Site::Manager, self.target(), request)
    }
}
