//! What is stored of an origin, a copy, a Dispatch and an object that a job names.

use std::sync::{Arc, OnceLock};

use jobferry_api::Dispatch;
use jobferry_core::{Copy, Kind, Object, Origin, Summary, Target};
use serde_json::Value;

use super::stored::{Storable, Stored};
use crate::client::SlimObject;

pub(crate) type StoredOrigin = Arc<Stored<Origin>>;
pub(crate) type StoredCopy = Arc<Stored<Copy>>;
pub(crate) type StoredDispatch = Arc<Stored<Arc<Dispatch>>>;
pub(crate) type StoredObject = Arc<Stored<Arc<Object>>>;

pub(crate) struct OriginHeader {
    pub pool: Box<str>,
    pub address: Box<str>,
    kind: Arc<Kind>,
    local_operator: Option<String>,
    applied: Arc<OnceLock<u64>>,
}

pub(crate) struct CopyHeader {
    pub address: Arc<str>,
    pub has_ended: bool,
    pub is_finished_pod: bool,
    kind: Arc<Kind>,
    worker: Arc<str>,
}

/// What an origin and its copies have in common: their kind, namespace and name.
pub(crate) fn address(Target { resource, namespace, name }: &Target) -> String {
    ["copies", &resource.plural, namespace.as_deref().unwrap_or_default(), name].join("/")
}

pub(crate) fn origin(origin: Origin) -> StoredOrigin {
    let header = OriginHeader {
        pool: origin.pool().into(),
        address: address(&origin.target()).into(),
        kind: origin.kind.clone(),
        local_operator: origin.local_operator.clone(),
        applied: origin.applied.clone(),
    };
    Stored::new(header, origin)
}

pub(crate) fn copy(copy: Copy, worker: &Arc<str>) -> StoredCopy {
    let header = CopyHeader {
        address: address(&copy.target()).into(),
        has_ended: copy.has_ended(),
        is_finished_pod: copy.is_finished_pod(),
        kind: copy.kind.clone(),
        worker: worker.clone(),
    };
    Stored::new(header, copy)
}

pub(crate) fn dispatch(dispatch: Dispatch) -> StoredDispatch {
    Stored::new(Summary::of(&dispatch), dispatch.into())
}

pub(crate) fn whole(object: Object, version: u64) -> StoredObject {
    Stored::new(version, object.into())
}

impl Storable for Origin {
    type Header = OriginHeader;

    fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.object)
    }

    fn from_json(header: &OriginHeader, json: &[u8]) -> Option<Self> {
        let mut origin = Self::parse(&header.kind, object(json)?);
        origin.local_operator.clone_from(&header.local_operator);
        origin.applied.clone_from(&header.applied);
        Some(origin)
    }

    fn bytes(&self) -> usize {
        bytes_of_object(&self.object)
    }
}

impl Storable for Copy {
    type Header = CopyHeader;

    fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.object)
    }

    fn from_json(header: &CopyHeader, json: &[u8]) -> Option<Self> {
        Some(Self::parse(&header.worker, &header.kind, object(json)?))
    }

    fn bytes(&self) -> usize {
        bytes_of_object(&self.object)
    }
}

impl Storable for Arc<Dispatch> {
    type Header = Summary;

    fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    fn from_json(_: &Summary, json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    fn bytes(&self) -> usize {
        3000 + 400 * self.status.as_ref().map_or(0, |it| it.pods.len() + it.attempts.len())
    }
}

impl Storable for Arc<Object> {
    /// Its `resourceVersion`.
    type Header = u64;

    fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    fn from_json(_: &u64, json: &[u8]) -> Option<Self> {
        object(json)
    }

    fn bytes(&self) -> usize {
        bytes_of_object(self)
    }
}

fn object(json: &[u8]) -> Option<Arc<Object>> {
    serde_json::from_slice(json).ok().map(|SlimObject(object)| object.into())
}

fn bytes_of_object(Object { metadata, data, .. }: &Object) -> usize {
    let annotations = metadata.annotations.iter().flatten();
    4000 + annotations.map(|(key, value)| key.len() + value.len()).sum::<usize>() + bytes_of(data)
}

/// The smallest node of a map has room for eleven fields.
fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 640 + fields.values().map(|it| 32 + bytes_of(it)).sum::<usize>(),
        Value::Array(items) => items.iter().map(|it| 32 + bytes_of(it)).sum(),
        other => other.as_str().map_or(0, str::len),
    }
}
