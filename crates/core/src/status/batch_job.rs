//! A Job's status: as near to its copy's as the manager's API server will accept.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Source, fields, seed};
use crate::copy::Edits;
use crate::kind::Ending;
use crate::model::{Copy, CopyState, Job, JobStatus, progress};
use crate::util::json;

pub(super) fn next(job: &Job, source: Source) -> Value {
    let origin = job.origin;
    let value = super::raw(&origin.object).as_object().cloned().unwrap_or_default().into();
    let mut status = Draft { value, old: &origin.status, now: job.now };
    let progress = progress::total(job, source.copy());
    if progress != origin.status.progress {
        seed::progress_fields(origin, &progress).into_iter().for_each(|(k, v)| status.set(k, v));
    }
    status.set_suspended(origin.spec.is_suspended);
    match source {
        Source::Unknown => {}
        Source::Finished(copy, ending) => status.finish(ending, super::raw(&copy.object)),
        Source::Running(copy) if origin.spec.is_suspended => status.wind_down(&copy.status),
        Source::Running(copy) => status.mirror(job, copy),
        Source::Nothing if let Some(ending) = origin.status.announced => {
            status.finish(ending, &Value::Null)
        }
        Source::Nothing if job.is_past_deadline() => {
            let why = "The Job's deadline passed while it waited for a worker";
            status.set_condition(status.condition("FailureTarget", true, "DeadlineExceeded", why));
            status.finish(Ending::Failed, &Value::Null);
        }
        Source::Nothing | Source::Deleted(_) => status.set_pods(0, 0, 0),
    }
    status.value
}

struct Draft<'a> {
    value: Value,
    old: &'a JobStatus,
    now: Timestamp,
}

impl Draft<'_> {
    fn mirror(&mut self, job: &Job, copy: &Copy) {
        let theirs = super::raw(&copy.object);
        self.set_pods(copy.status.active, copy.status.ready, copy.status.terminating);
        // The start of a stopped or outdated copy belongs to a run that the origin has left behind.
        if self.old.start_time.is_none()
            && copy.state == CopyState::Released
            && !Edits::between(job.origin, copy).need_restart()
        {
            self.set("startTime", theirs["startTime"].clone());
        }
        for condition in json::items(&theirs["conditions"]) {
            let undecided =
                Ending::announced_in(&self.value).is_none() && condition["status"] == "True";
            let taken = match condition["type"].as_str().unwrap_or_default() {
                "" | "Suspended" | "Complete" | "Failed" => false,
                "SuccessCriteriaMet" => undecided && !copy.is_outgrown_by(job.origin),
                "FailureTarget" => undecided && job.counts_failures_of(copy),
                _ => true,
            };
            if taken {
                self.set_condition(condition.clone());
            }
        }
    }

    /// Counts only fall, or move from active to terminating.
    fn wind_down(&mut self, theirs: &JobStatus) {
        let (active, ready) =
            (self.old.active.min(theirs.active), self.old.ready.min(theirs.ready));
        let leaving = self.old.terminating + self.old.active - active;
        self.set_pods(active, ready, theirs.terminating.min(leaving));
    }

    fn finish(&mut self, ending: Ending, theirs: &Value) {
        self.set_pods(0, 0, 0);
        self.set("uncountedTerminatedPods", Value::Null);

        let (interim, last) = Ending::announced_in(&self.value).unwrap_or(ending).conditions();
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

        let read = |status: &Value, field| json::parse::<Option<Timestamp>>(&status[field]);
        let ended = read(theirs, "completionTime").unwrap_or(self.now);
        let started = read(&self.value, "startTime").or(read(theirs, "startTime")).unwrap_or(ended);
        self.set("startTime", time(started));
        if last == "Complete" {
            // The two times may come from different clusters' clocks.
            self.set("completionTime", time(ended.max(started)));
        }
    }

    fn set_suspended(&mut self, suspended: bool) {
        let shown = self.old.conditions.when_true("Suspended").is_some();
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

    /// An absent count means zero, and turning one into the other is not worth a write.
    fn set_pods(&mut self, active: i64, ready: i64, terminating: i64) {
        let (old, ready) = (self.old, ready.min(active));
        if (old.active, old.ready, old.terminating) != (active, ready, terminating) {
            self.set("active", json!((active > 0).then_some(active)));
            self.set("ready", ready.into());
            self.set("terminating", terminating.into());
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
        fields::set_condition(&mut self.value, condition);
    }

    fn set(&mut self, field: &str, value: Value) {
        fields::set(&mut self.value, field, value);
    }
}

fn time(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}
