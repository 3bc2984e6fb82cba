//! One name in an API server, with every state that it has had. A cache is a position in those.

use std::sync::Arc;

use jobferry_core::{FailureClass, Object, Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    clock::time,
    pod::{is_deleting, is_gated},
    validation::is_finished,
};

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

    /// Unlike an edit, it brings back the object's generation too.
    pub(crate) fn restore(&mut self, mut object: Value) {
        if !object.is_null() {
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
                    new["status"] = json!({});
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
            Request::PatchSubresource(name, _) => unreachable!("no history edits a pod's {name}"),
            Request::CreateSubresource("binding", binding) => {
                if new["spec"]["nodeName"].is_string() || is_deleting(&new) || is_gated(&new) {
                    return Err(FailureClass::Stale);
                }
                let metadata = json!({ "annotations": binding["metadata"]["annotations"] });
                json_patch::merge(
                    &mut new,
                    &json!({ "metadata": metadata, "spec": { "nodeName": "jobferry" } }),
                );
            }
            Request::Delete { uid, .. } | Request::DeletePod { uid, .. }
                if new["metadata"]["uid"] != **uid =>
            {
                return Err(FailureClass::Stale);
            }
            Request::DeletePod { grace_seconds, .. } => {
                return Ok(deleted_pod(new, *grace_seconds, now));
            }
            Request::CreateSubresource(..) | Request::Delete { .. } if new["kind"] == "Pod" => {
                return Ok(deleted_pod(new, 30, now));
            }
            Request::CreateSubresource(name, _) => unreachable!("only a pod has {name}"),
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
        let is_gone = is_deleting(&new) && metadata["finalizers"].is_null() && new["kind"] != "Pod";
        Ok(if is_gone { Value::Null } else { new })
    }
}

/// Only a pod whose containers may be running gets its grace period.
fn deleted_pod(mut pod: Value, grace_seconds: i64, now: i64) -> Value {
    if grace_seconds == 0 || pod["spec"]["nodeName"].is_null() || is_finished(&pod["status"]) {
        return Value::Null;
    }
    if !is_deleting(&pod) {
        let metadata = json!({ "deletionTimestamp": time(now + grace_seconds), "deletionGracePeriodSeconds": grace_seconds });
        json_patch::merge(&mut pod["metadata"], &metadata);
    }
    pod
}
