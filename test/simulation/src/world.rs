//! The truth: a manager with one Job, and two workers. The promises are checked here.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jobferry_core::{FailureClass, Purpose, Site, Step};
use serde_json::{Value, json};

use crate::{
    store::Store,
    validation::{count, holds, indexes, is_finished, validate_status},
    worker::Worker,
};

pub(crate) const COMPLETIONS: usize = 3;
/// Longer than the margin that jobferry adds to it.
pub(crate) const GRACE: i64 = 8;

pub(crate) fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

pub(crate) fn time(seconds: i64) -> Value {
    timestamp(seconds).to_string().into()
}

pub(crate) struct World {
    pub now: i64,
    pub mode: &'static str,
    pub origin: Store,
    pub dispatch: Store,
    pub workers: [Worker; 2],
    pub succeeded: BTreeSet<u64>,
    /// By number: how each ended attempt ended, and the indexes on record from then on.
    pub ended: BTreeMap<u64, (String, BTreeSet<u64>)>,
}

impl World {
    pub(crate) fn new(mode: &'static str, skews: [i64; 2]) -> Self {
        let mut origin = Store::new("origin");
        let template = json!({ "spec": { "terminationGracePeriodSeconds": GRACE, "containers": [{ "image": "x" }] } });
        origin.put(json!({
            "metadata": { "name": "job", "namespace": "ml", "uid": "origin" },
            "spec": {
                "managedBy": "jobferry.dev/controller", "suspend": false, "template": template,
                "completionMode": "Indexed", "completions": COMPLETIONS, "parallelism": 2,
            },
            "status": {},
        }));
        let workers = [Worker::new("east", skews[0]), Worker::new("west", skews[1])];
        Self {
            now: 0,
            mode,
            origin,
            dispatch: Store::new("dispatch"),
            workers,
            succeeded: BTreeSet::new(),
            ended: BTreeMap::new(),
        }
    }

    pub(crate) fn tick(&mut self) {
        self.now += 1;
        self.workers.iter_mut().for_each(|worker| worker.tick(self.now));
    }

    pub(crate) fn worker_at(&self, site: &Site) -> Option<usize> {
        self.workers.iter().position(|worker| *site == Site::Worker(worker.name.into()))
    }

    /// A request reaches its API server.
    pub(crate) fn apply(&mut self, step: &Step) -> Result<(), FailureClass> {
        if let Some(position) = self.worker_at(&step.site) {
            let worker = &mut self.workers[position];
            let new = worker.job.outcome(&step.request, time(self.now + worker.skew))?;
            worker.job.put(new);
        } else if step.purpose == Purpose::WriteStatus {
            let new = self.origin.outcome(&step.request, Value::Null)?;
            self.check_status(&new["status"]);
            self.origin.put(new);
        } else {
            let new = self.dispatch.outcome(&step.request, time(self.now))?;
            self.note_ended_attempt(&new["status"]);
            self.dispatch.put(new);
        }
        Ok(())
    }

    fn check_status(&self, new: &Value) {
        let (spec, old) = (&self.origin.current["spec"], &self.origin.current["status"]);
        assert_eq!(validate_status(spec, old, new), Ok(()), "promise 4: {old} to {new}");
        assert!(!is_finished(old), "promise 2: a finished origin's status was changed");
        assert!(
            !holds(new, "FailureTarget"),
            "promise 2: a lapse or a deletion was taken for the Job's failure"
        );
        let claimed = indexes(&new["completedIndexes"]).unwrap();
        assert!(
            claimed.is_subset(&self.succeeded),
            "promise 2: an index is said to have succeeded, and has not"
        );
        assert!(
            !holds(new, "Complete") || claimed.len() == COMPLETIONS,
            "promise 2: complete too early"
        );
        if spec["suspend"] == true && !is_finished(new) {
            let is_winding_down =
                new["startTime"].is_null() && count(new, "active") <= count(old, "active");
            assert!(is_winding_down, "promise 3: a suspended origin was given {new}");
        }
    }

    fn note_ended_attempt(&mut self, status: &Value) {
        let Some(attempt) = status["attempts"].as_array().and_then(|attempts| attempts.last())
        else {
            return;
        };
        let (Some(outcome), number) = (attempt["outcome"].as_str(), count(attempt, "number"))
        else {
            return;
        };
        let recorded = indexes(&status["progress"]["completedIndexes"]).unwrap();
        let mut copies = self.workers.iter().map(|worker| &worker.job.current);
        let copy = copies.find(|copy| copy["metadata"]["uid"] == attempt["copyUID"]);
        if let Some(copy) = copy.filter(|_| {
            ["Suspended", "Drained"].contains(&outcome) && !self.ended.contains_key(&number)
        }) {
            assert!(
                indexes(&copy["status"]["completedIndexes"]).unwrap().is_subset(&recorded),
                "progress was lost in a withdrawal"
            );
        }
        self.ended.entry(number).or_insert((outcome.into(), recorded));
    }

    pub(crate) fn check_pods(&self) {
        let running = || {
            self.workers
                .iter()
                .flat_map(|w| w.pods.iter().map(move |pod| (w.name, pod)))
                .filter(|(_, pod)| !pod.has_succeeded)
        };
        let runs: BTreeSet<_> = running().map(|(worker, pod)| (worker, pod.attempt)).collect();
        assert!(runs.len() <= 1 || self.mode == "Timeout", "promise 1: {runs:?} run at once");
        for (_, pod) in running() {
            let is_on_record = self
                .ended
                .range(..pod.attempt)
                .any(|(_, (_, recorded))| recorded.contains(&pod.index));
            assert!(!is_on_record, "promise 2: index {} runs again", pod.index);
        }
    }

    /// `None` once all is as it should end.
    pub(crate) fn unfinished_business(&self) -> Option<&'static str> {
        let copies = self.workers.iter().filter(|worker| !worker.job.current.is_null()).count();
        let mut pods = self.workers.iter().flat_map(|worker| &worker.pods);
        if self.origin.current.is_null() {
            return (copies > 0 || pods.next().is_some() || !self.dispatch.current.is_null())
                .then_some("promise 6: something is left");
        }
        let is_over = holds(&self.origin.current["status"], "Complete")
            && self.dispatch.current["metadata"]["finalizers"].is_null();
        (!is_over || copies > 1 || pods.any(|pod| !pod.has_succeeded))
            .then_some("the Job does not come to an end")
    }
}
