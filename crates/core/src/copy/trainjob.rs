//! A TrainJob's pod templates are in a runtime on the worker, and the job holds only patches for
//! them. Trainer refuses a patch for a job that the runtime lacks, and a patch's tolerations replace
//! those that came before it.

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::action::Target;
use crate::model::{Origin, Presence, Worker};
use crate::util::json;

const JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
const TOLERATIONS: &str = "/template/spec/template/spec/tolerations";

/// The runtime that the origin names, as `worker` has it.
pub(crate) fn runtime(origin: &Origin, worker: &Worker) -> Presence {
    let reference = &origin.object.data["spec"]["runtimeRef"];
    let Some(name) = reference["name"].as_str().filter(|_| origin.kind.has_runtime()) else {
        return Presence::Absent;
    };
    let (kind, namespace) = match reference["kind"].as_str() {
        Some("TrainingRuntime") => ("TrainingRuntime", Some(origin.namespace().into())),
        _ => ("ClusterTrainingRuntime", None),
    };
    let ApiResource { group, version, .. } = &origin.kind.resource;
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    worker.find(&Target { resource, namespace, name: name.into() }, origin)
}

/// Makes our patch, which is the last, name each of the runtime's jobs, with the tolerations that
/// the worker's must be added to. Returns the paths of tolerations that no patch may gain.
pub(super) fn patch_each_job(origin: &Origin, worker: &Worker, copy: &mut Value) -> Vec<String> {
    let patches = json::items(&copy["spec"]["runtimePatches"]).split_last();
    let Some((ours, theirs)) = patches.filter(|_| origin.kind.has_runtime()) else {
        return Vec::new();
    };
    let jobs_of = |patch: &Value| patch.pointer(JOBS).map(json::items).unwrap_or_default().to_vec();
    let in_runtime = match runtime(origin, worker) {
        Presence::Present(runtime) => {
            json::items(&runtime.data["spec"]["template"]["spec"]["replicatedJobs"]).to_vec()
        }
        _ => jobs_of(ours),
    };
    let patched: Vec<_> = theirs.iter().map(jobs_of).collect();
    let jobs = in_runtime.iter().map(|job| {
        let mut patch = json!({ "name": job["name"], "template": { "spec": { "template": {} } } });
        let versions = patched.iter().flatten().rev().filter(|other| other["name"] == job["name"]);
        let tolerations = versions.chain([job]).find_map(|version| version.pointer(TOLERATIONS));
        if let Some(own) = tolerations.filter(|_| !worker.spec.overrides.tolerations.is_empty()) {
            json::set(&mut patch, TOLERATIONS, own.clone());
        }
        patch
    });
    let path = |patch: usize| format!("/spec/runtimePatches/{patch}{JOBS}");
    json::set(copy, &path(patched.len()), jobs.collect());

    let numbered = patched.iter().enumerate().flat_map(|(patch, jobs)| {
        jobs.iter().enumerate().map(move |(number, job)| (patch, number, job))
    });
    numbered
        .filter(|(.., job)| job.pointer(TOLERATIONS).is_none())
        .map(|(patch, number, _)| format!("{}/{number}{TOLERATIONS}", path(patch)))
        .collect()
}
