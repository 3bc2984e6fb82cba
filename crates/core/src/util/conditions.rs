//! The conditions in a status.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Debug)]
pub(crate) struct Conditions(pub Box<[Condition]>);

impl Conditions {
    pub(crate) fn of(status: &Value) -> Self {
        Self(json::items(&status["conditions"]).iter().map(json::parse).collect())
    }

    pub(crate) fn when_true(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name && condition.status == "True")
    }

    pub(crate) fn when_false(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name && condition.status == "False")
    }

    pub(crate) fn true_since(&self, name: &str) -> Option<Timestamp> {
        self.when_true(name)?.last_transition_time
    }
}
