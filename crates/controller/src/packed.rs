//! What there is one of for each job is cached packed, since its tree is ten times the size of its text.

use std::sync::Arc;

use jobferry_api::Dispatch;
use jobferry_core::{Copy, Kind, Object, Origin, Summary};

use crate::{
    lean::Lean,
    packer::{Json, Packer},
};

pub(crate) struct PackedOrigin {
    pub pool: Box<str>,
    kind: Arc<Kind>,
    local_operator: Option<String>,
    json: Json,
}

impl PackedOrigin {
    pub(crate) fn new(packer: &Packer, origin: Origin) -> Option<Arc<Self>> {
        let (pool, json) = (origin.pool().into(), packer.pack(&origin.object)?);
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
            object: object(&self.json)?,
            local_operator: self.local_operator.clone(),
            written_fields: Vec::new(),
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
    pub(crate) fn new(
        packer: &Packer,
        worker: &Arc<str>,
        address: &str,
        copy: Copy,
    ) -> Option<Arc<Self>> {
        let json = packer.pack(&copy.object)?;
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
            object: object(&self.json)?,
        })
    }
}

pub(crate) struct PackedDispatch {
    pub summary: Summary,
    json: Json,
}

impl PackedDispatch {
    pub(crate) fn new(packer: &Packer, dispatch: &Dispatch) -> Option<Arc<Self>> {
        Some(Arc::new(Self { summary: Summary::of(dispatch), json: packer.pack(dispatch)? }))
    }

    pub(crate) fn unpack(&self) -> Option<Arc<Dispatch>> {
        self.json.read()
    }
}

fn object(json: &Json) -> Option<Arc<Object>> {
    json.read().map(|Lean(object)| Arc::new(object))
}
