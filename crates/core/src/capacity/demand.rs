//! The pods that a job wants to run on a worker.

use std::{collections::BTreeMap, sync::Arc};

use super::pod_shape::PodShape;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Each stage's pods run at once, after those of the stage before.
    pub stages: Vec<Vec<PodBatch>>,
    /// Whether some of the pods are of any use without the others.
    pub is_divisible: bool,
    /// Whether the worker's scheduler would evict pods of negative priority for them.
    pub preempts: bool,
    /// How many of a worker's `maxJobs` it takes. More than one for origins that start together.
    pub jobs: usize,
}

/// Pods of one template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodBatch {
    pub pod_set: String,
    pub shape: Arc<PodShape>,
    pub count: u32,
    /// Those of them that only a node that is yet to be added could take.
    pub unschedulable: u32,
}

impl Demand {
    /// What several jobs need to start at once. None of them is of use without the others.
    pub(crate) fn together(all: &[&Self]) -> Self {
        let mut counts = BTreeMap::<_, u32>::new();
        for batch in all.iter().flat_map(|demand| demand.current()) {
            let count = counts.entry(batch.shape.clone()).or_default();
            *count = count.saturating_add(batch.count);
        }
        let batch =
            |(shape, count)| PodBatch { pod_set: String::new(), shape, count, unschedulable: 0 };
        let later = all.iter().flat_map(|demand| demand.stages.iter().skip(1).cloned());
        Self {
            stages: [counts.into_iter().map(batch).collect()].into_iter().chain(later).collect(),
            is_divisible: false,
            preempts: all.iter().all(|demand| demand.preempts),
            jobs: all.len(),
        }
    }

    /// The pods that are to run now.
    pub(crate) fn current(&self) -> &[PodBatch] {
        self.stages.first().map_or(&[], Vec::as_slice)
    }
}

impl PodBatch {
    /// A copy's pods count towards its reservation only in its own namespace.
    pub(crate) fn key(namespace: &str, pod_set: &str) -> String {
        format!("{namespace}/{pod_set}")
    }
}
