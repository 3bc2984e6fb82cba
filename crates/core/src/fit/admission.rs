//! A worker's admission may add tolerations to a pod, or change what it requests. So before a job
//! is told that it cannot fit, its pods are created there in a dry run.

use jobferry_api::Overrides;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{Shortfall, WhenEmpty, shape::PodShape};
use crate::{
    DryRun, Origin, Snapshot, Target, Worker,
    copy::{build, overrides},
    json,
    propagate::namespace,
};

/// What admission is taken to look at, so that jobs of one sort share an answer.
#[derive(Clone, Copy)]
pub(crate) struct Question(u64);

impl Question {
    pub(crate) fn of(origin: &Origin, template: &Value) -> Self {
        let (spec, labels) = (&template["spec"], template["metadata"]["labels"].as_object());
        let is_own = |value: &Value| *value == origin.uid() || *value == origin.name();
        let labels: Vec<_> =
            labels.into_iter().flatten().filter(|(_, value)| !is_own(value)).collect();
        let names =
            ["serviceAccountName", "priorityClassName", "runtimeClassName"].map(|f| &spec[f]);
        let annotations = &template["metadata"]["annotations"];
        Self(json::fingerprint(&(
            origin.namespace(),
            PodShape::of(spec),
            labels,
            annotations,
            names,
        )))
    }

    fn key(self, overrides: &Overrides) -> u64 {
        let is_plain = *overrides == Overrides::default();
        if is_plain { self.0 } else { json::fingerprint(&(self.0, json!(overrides))) }
    }

    pub(crate) fn answer(self, snapshot: &Snapshot, worker: &Worker) -> DryRun {
        snapshot.dry_run_on(worker, self.key(&worker.spec.overrides), None)
    }
}

/// Changes `template` as the worker's `answer` says that its pods will be changed.
pub(super) fn apply(answer: DryRun, template: &mut Value) {
    match answer {
        DryRun::Admitted(pod) => json::set(template, "/spec", pod.data["spec"].clone()),
        // Not knowing is no ground for "never". Assume what GKE and EKS do, and leave the rest to
        // the start timeout.
        DryRun::Refused => {
            let shape = PodShape::of(&template["spec"]);
            let tolerating =
                |name| json!({ "key": name, "operator": "Exists", "effect": "NoSchedule" });
            let tolerations = shape.requests.extended().map(tolerating).collect();
            overrides::add_scheduling(template, &Value::Null, &tolerations);
        }
        DryRun::Unasked | DryRun::Pending | DryRun::Exists => {}
    }
}

/// Asks the worker, if that could change the `shortfall`. Tells whether an answer is awaited.
pub(crate) fn ask(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    shortfall: &Shortfall,
) -> bool {
    if shortfall.when_empty != WhenEmpty::Never && !shortfall.has_tainted_devices {
        return false;
    }
    let mut is_awaited = false;
    for set in origin.kind.pod_sets(&origin.object.data).iter().filter(|set| set.has_containers()) {
        let question = Question::of(origin, set.template);
        let answer = match question.answer(snapshot, worker) {
            DryRun::Unasked => {
                let pod = trial_pod(snapshot, origin, worker, set.template);
                snapshot.dry_run_on(worker, question.key(&worker.spec.overrides), Some(pod))
            }
            answer => answer,
        };
        is_awaited |= answer == DryRun::Pending;
    }
    is_awaited
}

fn trial_pod(
    snapshot: &Snapshot,
    origin: &Origin,
    worker: &Worker,
    template: &Value,
) -> (Target, Value) {
    let mut pod = build::standalone(template);
    overrides::apply_to_template(&worker.spec.overrides, &mut pod);
    json::set(&mut pod, "/metadata/generateName", "jobferry-".into());
    // A namespace is made only for a job that fits. Until then, another shows what holds for all.
    let is_missing = namespace::is_missing(snapshot, origin, worker);
    let namespace = if is_missing { "default" } else { origin.namespace() };
    (Target::typed::<Pod>(Some(namespace), ""), pod)
}
