//! What must hold of each origin, after every event or once the faults have stopped.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    job::{BACKOFF_LIMIT, COMPLETIONS, EndedAttempt, Job},
    pod::{is_deleting, is_gated},
    validation::{count, holds, indexes, is_finished, validate_status},
    worker::{Phase, Pod},
};

impl Job {
    pub(crate) fn check_status(&self, new: &Value) {
        let (spec, old) = (&self.origin.current["spec"], &self.origin.current["status"]);
        assert!(!is_finished(old), "promise 2: a finished origin's status was changed");
        let failures: u64 = self.workers.iter().map(|worker| worker.own_failures).sum();
        let is_failing = holds(new, "FailureTarget") || holds(new, "Failed");
        assert!(
            count(new, "failed") <= failures && (!is_failing || failures > BACKOFF_LIMIT),
            "promise 2: a lapse or a deletion was taken for the job's failure"
        );
        let is_complete = holds(new, "Complete") || holds(new, "Completed");
        assert!(
            !is_complete || self.succeeded.len() == COMPLETIONS,
            "promise 2: complete too early"
        );
        let active = |status: &Value| {
            count(status, "active") + count(&status["replicatedJobsStatus"][0], "active")
        };
        if spec["suspend"] == true && !is_finished(new) {
            let is_winding_down = new["startTime"].is_null() && active(new) <= active(old);
            assert!(is_winding_down, "promise 3: a suspended origin was given {new}");
        }
        if self.kind.is_job() {
            assert_eq!(validate_status(spec, old, new), Ok(()), "promise 4: {old} to {new}");
            assert!(
                indexes(&new["completedIndexes"]).unwrap().is_subset(&self.succeeded),
                "promise 2: an index is said to have succeeded, and has not"
            );
        }
    }

    pub(crate) fn check_copy(&mut self, worker: usize) {
        let copy = &self.workers[worker].copy.current;
        if !self.kind.is_job()
            && copy["spec"]["suspend"] == true
            && self.live_pods().next().is_some()
        {
            self.sights.insert("paused in place".into());
        }
    }

    pub(crate) fn check_record(&mut self, status: &Value) {
        let reason =
            status["reason"].as_str().filter(|it| ["NoCapacity", "OverLimit"].contains(it));
        self.sights.extend(reason.map(Into::into));
        let Some(attempt) = status["attempts"].as_array().and_then(|all| all.last()) else {
            return;
        };
        let (Some(outcome), number) = (attempt["outcome"].as_str(), count(attempt, "number"))
        else {
            return;
        };
        if self.ended.contains_key(&number) {
            return;
        }
        let progress = &status["progress"];
        let completed = indexes(&progress["completedIndexes"]).unwrap();
        let mut copies = self.workers.iter().map(|worker| &worker.copy.current);
        let copy = copies.find(|copy| copy["metadata"]["uid"] == attempt["copyUID"]);
        match (outcome, copy.map(|copy| &copy["status"])) {
            ("Suspended" | "Drained" | "Preempted", Some(last)) if self.kind.is_job() => {
                let is_kept = indexes(&last["completedIndexes"]).unwrap().is_subset(&completed);
                assert!(is_kept, "progress was lost in a withdrawal");
            }
            ("Suspended", Some(last)) => {
                assert!(count(last, "succeeded") == 0, "a JobSet was not suspended in place")
            }
            ("Succeeded" | "Failed", Some(last)) => {
                assert!(
                    is_finished(last),
                    "promise 4: an attempt that runs on is recorded as {outcome}"
                );
            }
            _ => {}
        }
        self.sights.insert(outcome.into());
        self.sights.extend(attempt["preemptedFor"].as_str().map(Into::into));
        self.ended.insert(number, EndedAttempt { completed, failed: count(progress, "failed") });
    }

    pub(crate) fn check_pods(&mut self, mode: &str) {
        if self.kind.is_pod() {
            return self.check_pod_runs();
        }
        if self.overlaps() {
            assert!(mode == "Timeout", "promise 1: two copies run at once");
            self.sights.insert("overlap".into());
        }
        for pod in self.live_pods() {
            for (_, earlier) in self.ended.range(..pod.attempt) {
                assert!(
                    !earlier.completed.contains(&pod.index),
                    "promise 2: index {} runs again",
                    pod.index
                );
                assert!(
                    earlier.failed <= pod.failures_before,
                    "a move gave the Job its retries back"
                );
            }
        }
    }

    /// Whether pods run that nothing but jobferry would ever stop.
    pub(crate) fn has_unwanted_pods(&self) -> bool {
        let origin = &self.origin.current;
        let is_unwanted = origin.is_null()
            || is_deleting(origin)
            || is_finished(&origin["status"])
            || origin["spec"]["suspend"] == true;
        self.overlaps() || (is_unwanted && self.live_pods().next().is_some())
    }

    /// `None` once all is as it should end.
    pub(crate) fn unfinished_business(&self) -> Option<&'static str> {
        let copies = self.workers.iter().filter(|worker| !worker.copy.current.is_null()).count();
        let (origin, dispatch) = (&self.origin.current, &self.dispatch.current);
        let has_pods = self.workers.iter().any(|worker| !worker.pods.is_empty());
        if self.overlaps() {
            Some("promise 1: the overlap does not end")
        } else if self.has_unwanted_pods() {
            Some("pods run for an origin that is suspended, finished or gone")
        } else if origin.is_null() {
            (copies > 0 || has_pods || !dispatch.is_null())
                .then_some("promise 6: something is left")
        } else if is_deleting(origin) {
            Some("promise 6: a deleted pod stays")
        } else if (origin["spec"]["suspend"] == true || is_gated(origin))
            && !is_finished(&origin["status"])
        {
            (dispatch["status"]["reason"] != "Suspended")
                .then_some("promise 8: a wait has the wrong reason")
        } else {
            let is_over =
                is_finished(&origin["status"]) && dispatch["metadata"]["finalizers"].is_null();
            (!is_over || copies > 1).then_some("the job does not come to an end")
        }
    }

    fn overlaps(&self) -> bool {
        let runs = self.workers.iter().enumerate().flat_map(|(number, worker)| {
            let live = worker.pods.iter().filter(|pod| pod.phase == Phase::Running);
            live.map(move |pod| (number, pod.attempt))
        });
        runs.collect::<BTreeSet<_>>().len() > 1
    }

    pub(crate) fn live_pods(&self) -> impl Iterator<Item = &Pod> {
        self.workers
            .iter()
            .flat_map(|worker| &worker.pods)
            .filter(|pod| pod.phase == Phase::Running)
    }
}
