//! The pods that a job has yet to run, as they would be on a worker.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::scheduling::v1::PriorityClass;
use serde_json::Value;

use super::{
    admission::{self, Question},
    shape::PodShape,
};
use crate::{
    Copy, Origin, Presence, Snapshot, Target, Worker, copy::overrides, kind::PodSet,
    propagate::runtime_class, status::progress,
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Each stage's pods run at once, after those of the stage before.
    pub(super) stages: Vec<Vec<PodBatch>>,
    /// Whether some of the pods are of any use without the others.
    pub is_divisible: bool,
    /// Whether the worker's scheduler would evict pods of negative priority for them.
    pub(super) preempts: bool,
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

impl PodBatch {
    /// For a copy's pods, which are counted only in its own namespace.
    pub(crate) fn within(self, namespace: &str) -> Self {
        Self { pod_set: pod_set_in(namespace, &self.pod_set), ..self }
    }
}

pub(super) fn pod_set_in(namespace: &str, pod_set: &str) -> String {
    format!("{namespace}/{pod_set}")
}

impl Demand {
    /// From the origin as it would be sent, or from its running `copy`, which may have been scaled.
    pub(crate) fn of(
        snapshot: &Snapshot,
        origin: &Origin,
        worker: &Worker,
        copy: Option<&Copy>,
    ) -> Self {
        let job = &copy.map_or(&origin.object, |copy| &copy.object).data;
        let (mut stages, mut preempts) = (BTreeMap::<_, Vec<_>>::new(), true);
        // A template with no containers is only a patch for one that we cannot see.
        for set in origin.kind.pod_sets(job).iter().filter(|set| set.has_containers()) {
            let mut template = set.template.clone();
            overrides::apply_to_template(&worker.spec.overrides, &mut template);
            runtime_class::apply(snapshot, worker, &mut template);
            if let Some(written) = origin.object.data.pointer(&set.path) {
                admission::apply(
                    Question::of(origin, written).answer(snapshot, worker),
                    &mut template,
                );
            }
            preempts &= may_preempt(snapshot, &template["spec"]);
            let count = set.width().min(left_to_run(snapshot, origin, copy, set));
            let shape = Arc::new(PodShape::of(&template["spec"]));
            let batch = PodBatch { pod_set: set.id(), shape, count, unschedulable: 0 };
            if count > 0 {
                stages.entry(set.stage).or_default().push(batch);
            }
        }
        Self {
            stages: stages.into_values().collect(),
            is_divisible: origin.kind.is_job(),
            preempts,
        }
    }

    /// Whether the origin's demand is the same on `worker` as on any other of which this holds.
    pub(crate) fn is_plain(origin: &Origin, worker: &Worker) -> bool {
        let overrides = &worker.spec.overrides;
        let has_runtime_class = |set: &PodSet| set.template["spec"]["runtimeClassName"].is_string();
        overrides.node_selector.is_empty()
            && overrides.tolerations.is_empty()
            && !origin.kind.pod_sets(&origin.object.data).iter().any(has_runtime_class)
    }

    /// The pods that are to run now.
    pub(crate) fn current(&self) -> &[PodBatch] {
        self.stages.first().map_or(&[], Vec::as_slice)
    }
}

fn may_preempt(snapshot: &Snapshot, spec: &Value) -> bool {
    let target =
        spec["priorityClassName"].as_str().map(|name| Target::typed::<PriorityClass>(None, name));
    let (priority, never_preempts) = match target.map(|target| snapshot.find_in_manager(&target)) {
        Some(Presence::Present(class)) => {
            (class.data["value"].as_i64(), class.data["preemptionPolicy"] == "Never")
        }
        _ => (spec["priority"].as_i64(), spec["preemptionPolicy"] == "Never"),
    };
    priority.unwrap_or(0) >= 0 && !never_preempts
}

fn left_to_run(snapshot: &Snapshot, origin: &Origin, copy: Option<&Copy>, set: &PodSet) -> u32 {
    if origin.kind.is_job() {
        let done = progress::total(snapshot, origin, copy);
        return match set.indexes {
            Some(completions) => completions.saturating_sub(progress::settled(&done)),
            // A work queue makes no more pods after its first success.
            None if done.succeeded > 0 => 0,
            None => u32::MAX,
        };
    }
    let id = set.id();
    let succeeded =
        snapshot.pods.iter().filter(|pod| copy.is_some() && pod.is_of(&id) && pod.has_succeeded());
    let total = set.groups.unwrap_or(1).saturating_mul(set.indexes.or(set.size).unwrap_or(1));
    total.saturating_sub(succeeded.count().try_into().unwrap_or(u32::MAX))
}
