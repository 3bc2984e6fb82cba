use std::sync::Arc;

use jobferry_api::keys;
use serde_json::Value;

use crate::{Kind, Object, Target, json, kind::Ending};

/// A job in the manager that has been handed to jobferry.
#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Arc<Kind>,
    pub object: Arc<Object>,
}

impl Origin {
    /// The object as an origin, if it opts in and is not being deleted.
    pub fn claim(kind: &Arc<Kind>, object: Object) -> Option<Self> {
        let managed_by = object.data.pointer(kind.managed_by).and_then(Value::as_str);
        let ours = managed_by == Some(keys::CONTROLLER);
        (ours && object.metadata.deletion_timestamp.is_none())
            .then(|| Self { kind: kind.clone(), object: Arc::new(object) })
    }

    pub fn uid(&self) -> &str {
        json::uid(&self.object)
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn pool(&self) -> &str {
        json::label(&self.object, keys::POOL).unwrap_or(keys::DEFAULT_POOL)
    }

    /// The origin's address in the manager, which is also its copy's address on a worker.
    pub fn target(&self) -> Target {
        Target::of(&self.kind.resource, &self.object.metadata)
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.object.data["spec"]
    }

    pub(crate) fn status(&self) -> &Value {
        &self.object.data["status"]
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.kind.is_suspended(&self.object.data)
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.kind.ending(&self.object.data)
    }
}
