//! Where a write goes, and what it sends.

use jobferry_api::Dispatch;
use json_patch::PatchOperation;
use kube::core::{ApiResource, GroupVersionKind, ObjectMeta, Resource};
use serde::Serialize;
use serde_json::Value;

use crate::util::json;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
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
        let name = metadata.name.clone().unwrap_or_default();
        Self { resource: resource.clone(), namespace: metadata.namespace.clone(), name }
    }

    /// For a target that is made from a tenant's words.
    pub fn is_safe_in_url(&self) -> bool {
        [&self.resource.version, &self.name].iter().all(|text| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        })
    }

    pub fn origin_of(dispatch: &Dispatch) -> Self {
        let origin = &dispatch.spec.origin;
        let (group, version) =
            origin.api_version.split_once('/').unwrap_or(("", &origin.api_version));
        let kind = GroupVersionKind::gvk(group, version, &origin.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &origin.resource);
        Self { resource, namespace: dispatch.metadata.namespace.clone(), name: origin.name.clone() }
    }
}

/// `Replace` is a compare-and-swap, on the `resourceVersion` in the object. An object that is
/// deleted in the foreground stays until its pods are gone.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Create(Value),
    Replace(Value),
    Patch(Vec<PatchOperation>),
    PatchStatus(Vec<PatchOperation>),
    Delete {
        uid: String,
        foreground: bool,
    },
    DeletePod {
        uid: String,
        grace_seconds: i64,
    },
    /// Of the pod's subresource with this name, such as `binding`.
    CreateSubresource(&'static str, Value),
    PatchSubresource(&'static str, Vec<PatchOperation>),
}

impl Request {
    /// In the background, and only if it is still the object that was seen.
    pub(crate) fn delete(seen: &ObjectMeta) -> Self {
        Self::Delete { uid: seen.uid.clone().unwrap_or_default(), foreground: false }
    }

    /// Replaces a status whole, since a merge would keep counts that have fallen to zero. It fails
    /// if the object has changed since it was seen.
    pub fn set_status(seen: &ObjectMeta, status: Value) -> Self {
        Self::PatchStatus(vec![json::unchanged_since(seen), json::add("/status", status)])
    }
}
