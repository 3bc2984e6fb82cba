//! The pods that a job wants to run on a worker.

use std::sync::Arc;

use super::pod_shape::PodShape;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Each stage's pods run at once, after those of the stage before.
    pub stages: Vec<Vec<PodBatch>>,
    /// Whether some of the pods are of any use without the others.
    pub is_divisible: bool,
    /// Whether the worker's scheduler would evict pods of negative priority for them.
    pub preempts: bool,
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
