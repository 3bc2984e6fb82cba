use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::keys;
use serde_json::Value;

use crate::{Kind, Object, Target, json, kind::Ending};

/// The name under which API servers record our writes. They take it from the user agent.
const FIELD_MANAGER: &str = "jobferry";

/// A job in the manager that is not being deleted.
#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Arc<Kind>,
    pub object: Arc<Object>,
    /// Who else writes the status. Some operators have no `managedBy`, and some ignore it.
    pub local_operator: Option<String>,
    /// The fields that each writer has set, as in `managedFields`. Only a live read has them.
    pub written_fields: Vec<Value>,
}

impl Origin {
    pub fn new(kind: &Arc<Kind>, mut object: Object) -> Option<Self> {
        let writers = object.metadata.managed_fields.take().unwrap_or_default().into_iter();
        let (of_status, of_spec): (Vec<_>, Vec<_>) =
            writers.partition(|writer| writer.subresource.as_deref() == Some("status"));
        // Kueue writes the status of jobs that it does not run.
        let local_operator = (of_status.into_iter().filter_map(|writer| writer.manager))
            .find(|writer| writer != FIELD_MANAGER && !writer.contains("kueue") && !kind.is_job());
        let written_fields = of_spec.into_iter().filter_map(|w| Some(w.fields_v1?.0)).collect();
        object.metadata.deletion_timestamp.is_none().then(|| Self {
            kind: kind.clone(),
            object: Arc::new(object),
            local_operator,
            written_fields,
        })
    }

    pub fn opts_in(&self) -> bool {
        let names_pool = json::label(&self.object, keys::POOL).is_some();
        match self.managed_by() {
            Some(keys::CONTROLLER) => true,
            Some(keys::MULTIKUEUE) => names_pool,
            _ => names_pool && self.kind.spec.managed_by.is_none(),
        }
    }

    pub(crate) fn managed_by(&self) -> Option<&str> {
        self.object.data.pointer(self.kind.spec.managed_by.as_ref()?)?.as_str()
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

    /// When we last saw it suspended or resumed.
    pub(crate) fn resumed_at(&self) -> Option<Timestamp> {
        let mut conditions = json::items(&self.status()["conditions"]).iter();
        conditions.find(|c| c["type"] == "Suspended")?["lastTransitionTime"].as_str()?.parse().ok()
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.kind.ending(&self.object.data)
    }
}
