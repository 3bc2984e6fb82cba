//! Writes, as values.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::Dispatch;
use json_patch::PatchOperation;
use kube::core::{ApiResource, GroupVersionKind, ObjectMeta, Resource};
use serde_json::Value;

use crate::{MetricsDelta, json};

/// One write. The steps of a plan do not depend on each other, and each is safe if it comes late.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub purpose: Purpose,
    pub site: Site,
    pub target: Target,
    pub request: Request,
    pub confirm: Confirm,
    /// An Event for the origin, once the write has succeeded.
    pub notice: Option<Notice>,
    pub tally: MetricsDelta,
    /// How long the write waits for a later one that would make it needless.
    pub(crate) delay: Duration,
    pub(crate) not_before: Timestamp,
    /// A lease is running out, so it is retried every second.
    pub(crate) is_urgent: bool,
    /// The version of the object that the step was derived from.
    pub(crate) basis: String,
}

impl Step {
    pub(crate) fn new(purpose: Purpose, site: Site, target: Target, request: Request) -> Self {
        Self {
            purpose,
            site,
            target,
            request,
            confirm: Confirm::No,
            notice: None,
            tally: MetricsDelta::default(),
            delay: Duration::ZERO,
            not_before: Timestamp::MIN,
            is_urgent: purpose == Purpose::RenewLease,
            basis: String::new(),
        }
    }

    pub fn urgency(&self) -> Urgency {
        match self.purpose {
            _ if self.is_urgent => Urgency::Lease,
            Purpose::WriteStatus | Purpose::StopCopy => Urgency::Status,
            Purpose::CreateNamespace | Purpose::CreateCopy => Urgency::New,
            Purpose::DeleteCopy | Purpose::DeleteDispatch | Purpose::DeleteOrigin => Urgency::Chore,
            _ if !self.delay.is_zero() => Urgency::Chore,
            _ => Urgency::Begun,
        }
    }

    /// Whether the answer must stay out of the cache. A new Dispatch counts only once the watch
    /// delivers it, since the watch has by then told of any earlier one.
    pub fn awaits_watch(&self) -> bool {
        self.purpose == Purpose::WriteDispatch && matches!(self.request, Request::Create(_))
    }

    pub(crate) fn confirmed(self, confirm: Confirm) -> Self {
        Self { confirm, ..self }
    }
}

/// The order in which a busy server is given writes. What has begun is finished first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Lease,
    Status,
    Begun,
    Chore,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    CreateNamespace,
    CreateCopy,
    Propagate,
    SeedCopy,
    ReleaseCopy,
    UpdateCopy,
    RenewLease,
    StopCopy,
    DeleteCopy,
    WriteStatus,
    WriteDispatch,
    DeleteDispatch,
    DeleteOrigin,
}

impl Purpose {
    /// Completes "could not …".
    pub fn verb(self) -> &'static str {
        match self {
            Self::CreateNamespace => "create the namespace",
            Self::CreateCopy => "create the copy",
            Self::Propagate => "send an object that the pods need",
            Self::SeedCopy => "give the copy its progress",
            Self::ReleaseCopy => "release the copy",
            Self::UpdateCopy => "update the copy",
            Self::RenewLease => "renew the copy's lease",
            Self::StopCopy => "stop the copy",
            Self::DeleteCopy => "delete the copy",
            Self::WriteStatus => "write the origin's status",
            Self::WriteDispatch => "write the Dispatch",
            Self::DeleteDispatch => "delete the Dispatch",
            Self::DeleteOrigin => "delete the expired origin",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Manager,
    /// The WorkerCluster of this name.
    Worker(String),
}

impl std::fmt::Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Manager => "the manager",
            Self::Worker(name) => name,
        })
    }
}

/// An object's address within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    pub fn typed<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> Self {
        let resource = ApiResource::erase::<K>(&());
        Self { resource, namespace: namespace.map(Into::into), name: name.into() }
    }

    pub fn of(resource: &ApiResource, metadata: &ObjectMeta) -> Self {
        Self {
            resource: resource.clone(),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    pub fn origin_of(dispatch: &Dispatch) -> Self {
        let origin = &dispatch.spec.origin;
        let (group, version) = origin.api_version.split_once('/').unwrap_or_default();
        let kind = GroupVersionKind::gvk(group, version, &origin.kind);
        Self {
            resource: ApiResource::from_gvk_with_plural(&kind, &origin.resource),
            namespace: dispatch.metadata.namespace.clone(),
            name: origin.name.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Create(Value),
    /// Compare-and-swap, on the `resourceVersion` in the object.
    Replace(Value),
    Patch(Vec<PatchOperation>),
    PatchStatus(Vec<PatchOperation>),
    /// In the foreground, the object stays until its pods are gone.
    Delete {
        uid: String,
        foreground: bool,
    },
}

impl Request {
    /// Replaces a status whole, since a merge would keep counts that have fallen to zero. It fails
    /// if the object has changed since it was seen.
    pub fn set_status(seen: &ObjectMeta, status: Value) -> Self {
        let version = seen.resource_version.as_deref().unwrap_or_default();
        Self::PatchStatus(vec![
            json::add("/metadata/resourceVersion", version),
            json::add("/status", status),
        ])
    }
}

/// What must be read from a server, not a cache, before a step is taken. The step is taken only
/// if it is decided again on that reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirm {
    #[default]
    No,
    /// The origin and its Dispatch.
    Manager,
    /// Those, and the copy and pods on the open attempt's worker.
    ManagerAndWorker,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}
