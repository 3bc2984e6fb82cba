//! A Job's status: as near to its copy's as the manager's API server will accept.

use jiff::Timestamp;
use jobferry_api::Progress;
use serde_json::{Value, json};

use super::{Source, deadline, progress};
use crate::{
    Copy, Origin, Snapshot,
    copy::{State, follow::Edits},
    json,
    kind::Ending,
};

/// The condition that announces an ending, and the one that makes it final.
fn conditions_of(ending: Ending) -> (&'static str, &'static str) {
    match ending {
        Ending::Succeeded => ("SuccessCriteriaMet", "Complete"),
        Ending::Failed => ("FailureTarget", "Failed"),
    }
}

/// The ending that a status has announced. It can never be taken back.
pub(crate) fn announced(status: &Value) -> Option<Ending> {
    let endings = [Ending::Succeeded, Ending::Failed];
    endings.into_iter().find(|ending| json::condition(status, conditions_of(*ending).0).is_some())
}

pub(super) fn next(snapshot: &Snapshot, origin: &Origin, source: Source) -> Value {
    let mut status = Draft::of(origin, snapshot.now);
    status.set_progress(origin, &progress::total(snapshot, origin, source.copy()));
    status.set_suspended(origin.is_suspended());
    match source {
        Source::Unknown => {}
        Source::Finished(copy, ending) => status.finish(ending, copy.status()),
        Source::Running(copy) if origin.is_suspended() => status.wind_down(copy),
        Source::Running(copy) => status.mirror(snapshot, origin, copy),
        Source::Departed(_) => status.set_pods(0, 0, 0),
        Source::Nothing => {
            status.set_pods(0, 0, 0);
            if let Some(ending) = announced(origin.status()) {
                status.finish(ending, &Value::Null);
            } else if deadline::expiry(snapshot, origin)
                .is_some_and(|expiry| expiry <= snapshot.now)
            {
                let why = "The Job's deadline passed while it waited for a worker";
                status.set_condition(status.condition(
                    "FailureTarget",
                    true,
                    "DeadlineExceeded",
                    why,
                ));
                status.finish(Ending::Failed, &Value::Null);
            }
        }
    }
    status.value
}

/// Whether a Job's controller is between seeing pods end and counting them.
pub(crate) fn has_uncounted_pods(status: &Value) -> bool {
    let uncounted = &status["uncountedTerminatedPods"];
    ["succeeded", "failed"].iter().any(|list| !json::items(&uncounted[list]).is_empty())
}

pub(crate) fn count(status: &Value, field: &str) -> i64 {
    status[field].as_i64().unwrap_or(0).max(0)
}

struct Draft {
    value: Value,
    now: Timestamp,
}

impl Draft {
    fn of(origin: &Origin, now: Timestamp) -> Self {
        Self { value: origin.status().as_object().cloned().unwrap_or_default().into(), now }
    }

    fn mirror(&mut self, snapshot: &Snapshot, origin: &Origin, copy: &Copy) {
        let theirs = copy.status();
        self.set_pods(
            count(theirs, "active"),
            count(theirs, "ready"),
            count(theirs, "terminating"),
        );
        // The start of a stopped or outdated copy belongs to a run that the origin has left behind.
        if self.value["startTime"].is_null()
            && copy.state() == State::Released
            && !Edits::between(origin, copy).need_restart()
        {
            self.set("startTime", theirs["startTime"].clone());
        }
        for condition in json::items(&theirs["conditions"]) {
            let undecided = announced(&self.value).is_none() && condition["status"] == "True";
            let taken = match condition["type"].as_str().unwrap_or_default() {
                "" | "Suspended" | "Complete" | "Failed" => false,
                "SuccessCriteriaMet" => undecided && !copy.is_outgrown_by(origin),
                "FailureTarget" => undecided && copy.failures_count(snapshot),
                _ => true,
            };
            if taken {
                self.set_condition(condition.clone());
            }
        }
    }

    /// Counts only fall, or move from active to terminating.
    fn wind_down(&mut self, copy: &Copy) {
        let (ours, theirs) = (&self.value, copy.status());
        let lower = |field| count(ours, field).min(count(theirs, field));
        let leaving = count(ours, "terminating") + count(ours, "active") - lower("active");
        self.set_pods(lower("active"), lower("ready"), count(theirs, "terminating").min(leaving));
    }

    fn finish(&mut self, ending: Ending, theirs: &Value) {
        self.set_pods(0, 0, 0);
        self.set("uncountedTerminatedPods", Value::Null);

        let (interim, last) = conditions_of(announced(&self.value).unwrap_or(ending));
        for (kind, companion) in [(interim, last), (last, interim)] {
            let model = (json::condition(&self.value, kind))
                .or(json::condition(theirs, kind))
                .or(json::condition(theirs, companion))
                .or(json::condition(&self.value, companion));
            let mut condition =
                model.cloned().unwrap_or_else(|| self.condition(kind, true, "", ""));
            condition["type"] = kind.into();
            self.set_condition(condition);
        }

        let ended = theirs["completionTime"].as_str().and_then(|time| time.parse().ok());
        let ended = ended.unwrap_or(self.now);
        let started = deadline::start_time(&self.value).or(deadline::start_time(theirs));
        let started = started.unwrap_or(ended);
        self.set("startTime", time(started));
        if last == "Complete" {
            // The two times may come from different clusters' clocks.
            self.set("completionTime", time(ended.max(started)));
        }
    }

    fn set_suspended(&mut self, suspended: bool) {
        let shown = json::condition(&self.value, "Suspended").is_some();
        if suspended && !shown {
            self.set_condition(self.condition("Suspended", true, "JobSuspended", "Job suspended"));
        } else if shown && !suspended {
            self.set_condition(self.condition("Suspended", false, "JobResumed", "Job resumed"));
        }
        if suspended {
            // A startTime freezes the pod template, and the deadline restarts on resume.
            self.set("startTime", Value::Null);
        }
    }

    fn set_progress(&mut self, origin: &Origin, progress: &Progress) {
        if *progress != progress::read(&self.value) {
            for (field, value) in progress::fields(origin, progress) {
                self.set(field, value);
            }
        }
    }

    /// An absent count means zero, and turning one into the other is not worth a write.
    fn set_pods(&mut self, active: i64, ready: i64, terminating: i64) {
        let counts =
            [("active", active), ("ready", ready.min(active)), ("terminating", terminating)];
        if counts.iter().any(|(field, n)| count(&self.value, field) != *n) {
            for (field, n) in counts {
                self.set(field, json!(Some(n).filter(|n| *n > 0 || field != "active")));
            }
        }
    }

    fn condition(&self, kind: &str, holds: bool, reason: &str, message: &str) -> Value {
        json!({
            "type": kind,
            "status": if holds { "True" } else { "False" },
            "reason": reason,
            "message": message,
            "lastProbeTime": time(self.now),
            "lastTransitionTime": time(self.now),
        })
    }

    fn set_condition(&mut self, condition: Value) {
        let mut conditions = json::items(&self.value["conditions"]).to_vec();
        match conditions.iter_mut().find(|known| known["type"] == condition["type"]) {
            Some(known) => *known = condition,
            None => conditions.push(condition),
        }
        self.set("conditions", conditions.into());
    }

    fn set(&mut self, field: &str, value: Value) {
        if let Some(fields) = self.value.as_object_mut() {
            match value {
                Value::Null => fields.remove(field),
                value => fields.insert(field.into(), value),
            };
        }
    }
}

fn time(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}
