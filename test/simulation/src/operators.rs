//! A worker's Job controller. A JobSet is run as the one Job that it has, with a JobSet's status.

use serde_json::{Value, json};

use crate::{
    clock::time,
    job::{BACKOFF_LIMIT, COMPLETIONS},
    validation::{count, holds, indexes},
    worker::{Phase, Pod, Worker},
};

impl Worker {
    /// Makes and deletes pods, and returns a merge patch for the copy's status.
    pub(crate) fn operate(&mut self, copy: &Value, now: i64) -> Value {
        if copy["kind"] == "Job" {
            return self.run_job(copy, &copy["spec"], &copy["status"], now);
        }
        let (spec, old) = (&copy["spec"]["replicatedJobs"][0]["template"]["spec"], &copy["status"]);
        let job = self.run_job(copy, spec, &old["job"], now);
        let kinds = [("Suspended", "Suspended"), ("Complete", "Completed"), ("Failed", "Failed")];
        let kinds = kinds.into_iter().filter(|(of_job, _)| holds(&job, of_job)).map(|(_, own)| own);
        json!({
            "conditions": conditions(kinds, old, time(now + self.traits.skew)),
            "replicatedJobsStatus": [{ "name": "main", "active": count(&job, "active").min(1) }],
            "succeeded": job["succeeded"],
            "job": job,
        })
    }

    fn run_job(&mut self, copy: &Value, spec: &Value, old: &Value, now: i64) -> Value {
        let (uid, clock) = (&copy["metadata"]["uid"], time(now + self.traits.skew));
        let (mut done, mut failed) =
            (indexes(&old["completedIndexes"]).unwrap(), count(old, "failed"));
        for pod in self.pods.iter_mut().filter(|pod| pod.copy_uid == *uid && !pod.is_counted) {
            pod.is_counted = pod.phase != Phase::Running;
            done.extend((pod.phase == Phase::Succeeded).then_some(pod.index));
            failed += u64::from(pod.phase == Phase::Failed);
        }
        let was_failing = holds(old, "FailureTarget");
        let is_exhausted = !was_failing && failed > BACKOFF_LIMIT;
        let is_failing =
            was_failing || is_exhausted || (self.is_past_deadline(now) && done.len() < COMPLETIONS);
        let is_live = |pod: &&mut Pod| pod.copy_uid == *uid && pod.phase == Phase::Running;

        let (mut status, mut kinds) = (json!({}), Vec::new());
        if is_failing || copy["spec"]["suspend"] == true {
            for pod in self.pods.iter_mut().filter(is_live).filter(|pod| pod.deleted_at.is_none()) {
                pod.deleted_at = Some(now);
                failed += u64::from(is_failing);
                self.own_failures += u64::from(is_exhausted);
            }
            kinds.push(if is_failing { "FailureTarget" } else { "Suspended" });
        } else {
            if old["startTime"].is_null() {
                (status["startTime"], self.started_at) = (clock.clone(), now);
            }
            for index in (0..COMPLETIONS as u64).filter(|index| !done.contains(index)) {
                let running: Vec<_> =
                    self.pods.iter_mut().filter(is_live).map(|pod| pod.index).collect();
                if (running.len() as u64) < count(spec, "parallelism") && !running.contains(&index)
                {
                    self.create_pod(copy, &spec["template"], index, failed);
                }
            }
        }

        let left: Vec<_> =
            self.pods.iter_mut().filter(is_live).map(|pod| pod.deleted_at.is_some()).collect();
        let terminating = left.iter().filter(|is_deleted| **is_deleted).count();
        let active = left.len() - terminating;
        for (field, pods) in [
            ("active", active),
            ("ready", active),
            ("terminating", terminating),
            ("succeeded", done.len()),
        ] {
            status[field] = pods.into();
        }
        status["failed"] = failed.into();
        status["completedIndexes"] =
            Vec::from_iter(done.iter().map(u64::to_string)).join(",").into();
        if is_failing && left.is_empty() {
            kinds.push("Failed");
        } else if !is_failing && done.len() == COMPLETIONS {
            kinds.extend(["SuccessCriteriaMet", "Complete"]);
            status["completionTime"] = clock.clone();
        }
        status["conditions"] = conditions(kinds, old, clock);
        status
    }
}

fn conditions(kinds: impl IntoIterator<Item = &'static str>, old: &Value, clock: Value) -> Value {
    let conditions = kinds.into_iter().map(|kind| {
        let known = old["conditions"].as_array().and_then(|all| all.iter().find(|c| c["type"] == kind));
        // The reason does not give a lapse away.
        known.cloned().unwrap_or_else(|| json!({ "type": kind, "status": "True", "reason": "Any", "lastTransitionTime": clock }))
    });
    conditions.collect()
}
