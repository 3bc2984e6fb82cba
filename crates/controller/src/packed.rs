//! What there is one of for each job is cached as JSON text, which is a tenth the size of its tree.

use std::sync::Arc;

use jobferry_api::Dispatch;
use jobferry_core::{Copy, Kind, Object, Origin, Summary};
use serde::{Serialize, de::DeserializeOwned};

use crate::lean::Lean;

struct Json(Box<[u8]>);

impl Json {
    fn of(value: &impl Serialize) -> Option<Self> {
        // A copy, since shrinking the buffer in place would leave holes in the heap.
        Some(Self(serde_json::to_vec(value).ok()?.as_slice().into()))
    }

    fn read<T: DeserializeOwned>(&self) -> Option<Arc<T>> {
        serde_json::from_slice(&self.0).ok()
    }

    fn object(&self) -> Option<Arc<Object>> {
        serde_json::from_slice(&self.0).ok().map(|Lean(object)| Arc::new(object))
    }
}

pub(crate) struct PackedOrigin {
    pub pool: Box<str>,
    kind: Arc<Kind>,
    local_operator: Option<String>,
    json: Json,
}

impl PackedOrigin {
    pub(crate) fn new(origin: Origin) -> Option<Arc<Self>> {
        let (pool, json) = (origin.pool().into(), Json::of(&origin.object)?);
        Some(Arc::new(Self {
            pool,
            kind: origin.kind,
            local_operator: origin.local_operator,
            json,
        }))
    }

    pub(crate) fn unpack(&self) -> Option<Origin> {
        Some(Origin {
            kind: self.kind.clone(),
            object: self.json.object()?,
            local_operator: self.local_operator.clone(),
        })
    }
}

pub(crate) struct PackedCopy {
    /// Its kind, namespace and name.
    pub address: Arc<str>,
    worker: Arc<str>,
    kind: Arc<Kind>,
    json: Json,
}

impl PackedCopy {
    pub(crate) fn new(worker: &Arc<str>, address: &str, copy: Copy) -> Option<Arc<Self>> {
        let json = Json::of(&copy.object)?;
        Some(Arc::new(Self {
            address: address.into(),
            worker: worker.clone(),
            kind: copy.kind,
            json,
        }))
    }

    pub(crate) fn unpack(&self) -> Option<Copy> {
        Some(Copy {
            worker: self.worker.to_string(),
            kind: self.kind.clone(),
            object: self.json.object()?,
        })
    }
}

pub(crate) struct PackedDispatch {
    pub summary: Summary,
    json: Json,
}

impl PackedDispatch {
    pub(crate) fn new(dispatch: &Dispatch) -> Option<Arc<Self>> {
        Some(Arc::new(Self { summary: Summary::of(dispatch), json: Json::of(dispatch)? }))
    }

    pub(crate) fn unpack(&self) -> Option<Arc<Dispatch>> {
        self.json.read()
    }
}
