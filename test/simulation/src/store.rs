//! One name in an API server, with every state that it has had. A cache is a position in those.

use std::sync::Arc;

use jobferry_core::{FailureClass, Object, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::clock::time;

pub(crate) struct Store<T = Object> {
    name: String,
    /// Null while there is no object.
    pub current: Value,
    pub history: Vec<Option<Arc<T>>>,
}

impl<T: DeserializeOwned> Store<T> {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), current: Value::Null, history: vec![None] }
    }

    pub(crate) fn latest(&self) -> usize {
        self.history.len() - 1
    }

    pub(crate) fn put(&mut self, mut object: Value) {
        if object == self.current {
            return;
        }
        if !object.is_null() {
            let edits = u64::from(object["spec"] != self.current["spec"]);
            let generation = self.current["metadata"]["generation"].as_u64().unwrap_or(0) + edits;
            object["metadata"]["generation"] = generation.into();
            object["metadata"]["resourceVersion"] = self.history.len().to_string().into();
        }
        self.history.push(serde::Deserialize::deserialize(&object).unwrap());
        self.current = object;
    }

    /// Does nothing if there is no object.
    pub(crate) fn merge(&mut self, patch: &Value) {
        if !self.current.is_null() {
            let mut object = self.current.clone();
            json_patch::merge(&mut object, patch);
            self.put(object);
        }
    }

    /// The object as `request` would leave it.
    pub(crate) fn outcome(&self, request: &Request, now: i64) -> Result<Value, FailureClass> {
        let mut new = self.current.clone();
        match request {
            Request::Create(object) if new.is_null() => {
                new = object.clone();
                new["metadata"]["uid"] = format!("{}-{}", self.name, self.history.len()).into();
                if new["status"].is_null() {
                    new["status"] = serde_json::json!({});
                }
                return Ok(new);
            }
            Request::Create(object) if object["kind"] != "Dispatch" => {
                return Err(FailureClass::NameTaken);
            }
            Request::Create(_) => return Err(FailureClass::Stale),
            _ if new.is_null() => return Err(FailureClass::Stale),
            Request::Replace(object) => new = object.clone(),
            Request::Patch(patch) | Request::PatchStatus(patch) => {
                json_patch::patch(&mut new, patch).map_err(|_| FailureClass::Stale)?;
            }
            Request::DeletePod { .. } => unreachable!("the simulated manager has no mirror pods"),
            Request::Delete { uid, .. } if new["metadata"]["uid"] != **uid => {
                return Err(FailureClass::Stale);
            }
            Request::Delete { foreground, .. } => {
                new["metadata"]["deletionTimestamp"] = time(now);
                if *foreground {
                    new["metadata"]["finalizers"] = ["foregroundDeletion"].as_slice().into();
                }
            }
        }
        let metadata = &new["metadata"];
        if metadata["resourceVersion"] != self.current["metadata"]["resourceVersion"] {
            return Err(FailureClass::Stale);
        }
        let is_gone = metadata["deletionTimestamp"].is_string() && metadata["finalizers"].is_null();
        Ok(if is_gone { Value::Null } else { new })
    }
}
