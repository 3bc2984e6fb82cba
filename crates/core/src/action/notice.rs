//! What an Event says.

use jiff::Timestamp;
use jobferry_api::keys;
use serde_json::{Value, json};

use super::request::Target;

/// Only a worker's Event has a reason that is not one of ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice<Reason = &'static str> {
    pub warning: bool,
    pub reason: Reason,
    pub message: String,
}

impl<Reason: AsRef<str>> Notice<Reason> {
    /// An Event about the object with this address and UID. It has no name yet.
    pub fn event(&self, about: &Target, uid: &str, now: Timestamp) -> Value {
        let now = format!("{now:.0}");
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "involvedObject": {
                "apiVersion": about.resource.api_version,
                "kind": about.resource.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": uid,
            },
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason.as_ref(),
            "message": self.message,
            "source": { "component": "jobferry" },
            "reportingComponent": keys::CONTROLLER,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        })
    }
}
