//! A worker's admission may add tolerations to a pod, or change what it requests. So before a job
//! is told that it cannot fit, its pods are created there in a dry run.

use jobferry_api::Overrides;
use k8s_openapi::api::core::v1 as core;
use serde_json::json;

use crate::action::Target;
use crate::capacity::{Shortfall, WhenEmpty};
use crate::copy::build;
use crate::kind::PodSet;
use crate::model::{DryRun, Origin, PodTemplate, Worker};
use crate::propagate::namespace;
use crate::util::json;

/// What the worker has said of such a pod, if it has been asked.
pub(super) fn answer(origin: &Origin, worker: &Worker, template: &PodTemplate) -> DryRun {
    worker.inventory().dry_run(key(template, &worker.spec.overrides), None, origin.uid())
}

/// Asks the worker, if that could change the `shortfall`. Tells whether an answer is awaited.
pub(super) fn ask(origin: &Origin, worker: &Worker, shortfall: &Shortfall) -> bool {
    let could_change = shortfall.when_empty == WhenEmpty::Never || shortfall.has_tainted_devices;
    let mut is_awaited = false;
    for PodSet { path, template, .. } in origin.spec.whole_pod_sets().filter(|_| could_change) {
        let mut answer = answer(origin, worker, template);
        if answer == DryRun::Unasked {
            // A namespace is made only for a job that fits. Until then, another stands in for it.
            let is_missing = namespace::is_missing(origin, worker);
            let namespace = if is_missing { "default" } else { origin.namespace() };
            let overrides = &worker.spec.overrides;
            let pod = build::trial_pod(origin, path, worker);
            let question = Some((Target::typed::<core::Pod>(Some(namespace), ""), pod));
            answer = worker.inventory().dry_run(key(template, overrides), question, origin.uid());
        }
        is_awaited |= answer == DryRun::Pending;
    }
    is_awaited
}

fn key(&PodTemplate { admission_key, .. }: &PodTemplate, overrides: &Overrides) -> u64 {
    let is_plain = *overrides == Overrides::default();
    if is_plain { admission_key } else { json::fingerprint(&(admission_key, json!(overrides))) }
}
