//! How a kind's own controller names and labels a pod, for a mirror that is there before the pod.

use serde_json::Value;

use super::Kind;
use crate::util::{Labels, json};

pub(crate) struct PodIdentity {
    pub name: String,
    /// Whether the controller adds random characters to the name.
    pub has_suffix: bool,
    pub labels: Labels,
}

impl Kind {
    /// For the pod of the template at `path` in the job of this name. `index` is `None` for a pod
    /// that nothing tells apart from its peers.
    pub(crate) fn pod_identity(
        &self,
        (name, job): (&str, &Value),
        path: &str,
        group: u32,
        index: Option<u32>,
    ) -> PodIdentity {
        let (slot_labels, api_group) = (&self.spec.slot_labels, &*self.resource.group);
        // Ray numbers the pods of only some groups.
        let index = index.filter(|_| api_group != "ray.io");
        let (group, index_text) =
            (index.map(|_| group.to_string()), index.map(|it| it.to_string()));
        let parts = [
            (&slot_labels.role, role(job, path)),
            (&slot_labels.group, group),
            (&slot_labels.index, index_text),
        ];
        let mut parts =
            Vec::from_iter(parts.into_iter().filter_map(|(key, it)| key.clone().zip(it)));
        let mut labels = Labels::from_iter(parts.clone());
        labels.extend(self.job_name_label().map(|key| (key.into(), name.into())));

        let has_leaders = self.resource.kind == "LeaderWorkerSet";
        parts.pop_if(|_| has_leaders && index == Some(0));
        PodIdentity {
            name: parts.iter().fold(name.into(), |name, (_, part)| format!("{name}-{part}")),
            has_suffix: !has_leaders && api_group != "kubeflow.org",
            labels,
        }
    }

    /// The label by which people list a job's pods. A Job has its own in its template.
    fn job_name_label(&self) -> Option<&'static str> {
        Some(match (&*self.resource.group, &*self.resource.kind) {
            (_, "JobSet" | "TrainJob") => "jobset.sigs.k8s.io/jobset-name",
            (_, "LeaderWorkerSet") => "leaderworkerset.sigs.k8s.io/name",
            (_, "RayCluster") => "ray.io/cluster",
            (_, "AppWrapper") => "workload.codeflare.dev/appwrapper",
            ("kubeflow.org", _) => "training.kubeflow.org/job-name",
            _ => return None,
        })
    }
}

/// The name of the nearest named object around the template, or else the key above it.
fn role(job: &Value, path: &str) -> Option<String> {
    let holders = path.rmatch_indices('/').filter_map(|(end, _)| json::at(job, &path[..end]));
    let mut names =
        holders.flat_map(|it| [&it["name"], &it["groupName"]]).filter_map(Value::as_str);
    let key = || path.rsplit('/').nth(1).map(|key| key.trim_end_matches("Spec"));
    names.next().or_else(key).filter(|role| *role != "spec").map(str::to_lowercase)
}
