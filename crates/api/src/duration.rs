//! Durations as Kubernetes writes them, such as `1h30m`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A length of time as Kubernetes writes it, such as `90s` or `1h30m`. It keeps its spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration {
    text: String,
    length: std::time::Duration,
}

impl Duration {
    pub(crate) fn hours(hours: u64) -> Self {
        Self { text: format!("{hours}h"), length: std::time::Duration::from_hours(hours) }
    }

    pub(crate) fn minutes(minutes: u64) -> Self {
        Self { text: format!("{minutes}m"), length: std::time::Duration::from_mins(minutes) }
    }

    pub fn length(&self) -> std::time::Duration {
        self.length
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<kube::core::Duration>() {
            Ok(parsed) if !parsed.is_negative() => Ok(Self { text, length: parsed.into() }),
            _ => Err(format!("{text:?} is not a duration such as 90s or 1h30m")),
        }
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.text
    }
}

impl std::fmt::Display for Duration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >= duration('0s')",
                "message": "must be a duration such as 90s or 1h30m",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_kubernetes_reads_them() {
        for (text, seconds) in [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400)] {
            let duration = Duration::try_from(text.to_owned()).unwrap();
            assert_eq!((duration.length().as_secs(), duration.to_string()), (seconds, text.into()));
        }
        for text in ["10", "1d", "-5s", "soon"] {
            assert!(Duration::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
