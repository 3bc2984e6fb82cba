//! When each of jobferry's pods ran, as the simulated kubelets saw it.

use std::{collections::BTreeMap, time::Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use parking_lot::Mutex;

/// By the pod's UID.
static RUNS: Mutex<BTreeMap<String, Run>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug)]
pub struct Run {
    pub origin_uid: String,
    /// Tells one copy's pods from another's, whatever their labels say.
    pub job_uid: String,
    pub index: Option<u64>,
    /// Its origin is a Pod, and `job_uid` is then of that pod's Job in the manager.
    pub is_of_pod: bool,
    pub started: Instant,
    pub ended: Option<Instant>,
}

impl Run {
    /// Whether the two ran at the same time, and are of different copies of one origin, or of
    /// different Pod origins for one index of a Job.
    pub fn overlaps(&self, other: &Self) -> bool {
        let outlasts_start = |a: &Self, b: &Self| a.ended.is_none_or(|ended| ended > b.started);
        let is_same_work = match self.origin_uid == other.origin_uid {
            true => self.job_uid != other.job_uid,
            false => {
                self.index.is_some() && (&self.job_uid, self.index) == (&other.job_uid, other.index)
            }
        };
        is_same_work && outlasts_start(self, other) && outlasts_start(other, self)
    }
}

pub fn runs() -> Vec<Run> {
    RUNS.lock().values().cloned().collect()
}

pub(super) fn note_start(pod: &Pod) {
    let label = |key: &str| pod.labels().get(key).cloned();
    if let (Some(uid), Some(origin_uid)) = (pod.uid(), label("jobferry.dev/origin-uid")) {
        let job_uid = label("batch.kubernetes.io/controller-uid").unwrap_or_default();
        let index =
            label("batch.kubernetes.io/job-completion-index").and_then(|index| index.parse().ok());
        RUNS.lock().entry(uid).or_insert(Run {
            origin_uid,
            job_uid,
            index,
            is_of_pod: pod.annotations().contains_key("jobferry.dev/origin"),
            started: Instant::now(),
            ended: None,
        });
    }
}

pub(super) fn note_end(pod: &Pod) {
    if let Some(run) = RUNS.lock().get_mut(&pod.uid().unwrap_or_default()) {
        run.ended.get_or_insert_with(Instant::now);
    }
}
