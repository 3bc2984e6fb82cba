//! What is read from the status of an origin or a copy.

use jiff::Timestamp;
use jobferry_api::Progress;
use serde_json::Map;

use crate::kind::{Ending, Kind};
use crate::util::{Conditions, Object, json};

#[derive(Debug)]
pub(crate) struct JobStatus {
    pub is_empty: bool,
    pub conditions: Conditions,
    pub start_time: Option<Timestamp>,
    pub ending: Option<Ending>,
    /// A Job says how it will end before its last pods have gone.
    pub announced: Option<Ending>,
    /// Whether the operator has acted on a suspension.
    pub shows_suspended: bool,
    /// For a kind that explains a failure here, and not in a condition.
    pub message: Option<String>,
    pub progress: Progress,
    pub active: i64,
    pub ready: i64,
    pub terminating: i64,
    pub replicas: i64,
    /// A Job's controller is between seeing pods end and counting them.
    pub has_uncounted_pods: bool,
}

impl JobStatus {
    pub(crate) fn parse(kind: &Kind, job: &Object) -> Self {
        let status = &job.data["status"];
        let count = |field| status[field].as_i64().unwrap_or(0).max(0);
        let uncounted = |list| !json::items(&status["uncountedTerminatedPods"][list]).is_empty();
        Self {
            is_empty: status.as_object().is_none_or(Map::is_empty),
            conditions: Conditions::of(status),
            start_time: json::parse(&status["startTime"]),
            ending: kind.ending(&job.data),
            announced: Ending::announced_in(status),
            shows_suspended: kind.shows_suspended(&job.data),
            message: json::parse(&status["message"]),
            progress: json::parse(status),
            active: count("active"),
            ready: count("ready"),
            terminating: count("terminating"),
            replicas: count("replicas"),
            has_uncounted_pods: uncounted("succeeded") || uncounted("failed"),
        }
    }
}
