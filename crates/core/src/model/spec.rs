//! What is read from the spec of an origin or a copy.

use std::sync::Arc;

use jobferry_api::{SpecPath, keys};
use serde_json::{Value, json};

use crate::capacity::{PodShape, Resources};
use crate::kind::{Kind, PodSet};
use crate::util::{Object, json};

pub(crate) const DEFAULT_GRACE_SECONDS: i64 = 30;

/// The claims that a JobSet's and a LeaderWorkerSet's operators make.
const CLAIM_TEMPLATES: [&str; 2] =
    ["/spec/volumeClaimPolicies", "/spec/leaderWorkerTemplate/volumeClaimTemplates"];

#[derive(Debug)]
pub(crate) struct JobSpec {
    pub pod_sets: Vec<PodSet<PodTemplate>>,
    pub is_suspended: bool,
    /// It lets no pod run: it is suspended, or of a kind that is stopped by having no replicas.
    pub is_shut: bool,
    pub replicas: Option<u64>,
    pub ttl_seconds_after_finished: Option<u64>,
    pub active_deadline_seconds: Option<i64>,
    pub completions: Option<u64>,
    pub parallelism: Option<u64>,
    pub is_indexed: bool,
    pub has_backoff_limit_per_index: bool,
    pub has_claim_templates: bool,
    /// What a TrainJob says of its trainers, whose templates are on the worker.
    pub trainers: Resources,
    /// These two are for a Pod: its node, and where the gate that keeps a copy inert is among its gates.
    pub node: Option<Box<str>>,
    pub inert_gate: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct PodTemplate {
    /// One without is only a patch for a template that we cannot see.
    pub has_containers: bool,
    pub shape: Arc<PodShape>,
    pub limits: Resources,
    pub has_deadline: bool,
    pub priority: Priority,
    pub priority_class: Option<Box<str>>,
    pub runtime_class: Option<Box<str>>,
    /// The ResourceClaimTemplates from which each pod gets a claim.
    pub claim_templates: Box<[Box<str>]>,
    pub grace_seconds: Option<i64>,
    pub mounts_claim: bool,
    pub has_ephemeral_volume: bool,
    /// Of what admission is taken to look at, so that jobs of one sort share a dry run.
    pub admission_key: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Priority {
    pub value: i32,
    pub may_preempt: bool,
}

impl JobSpec {
    pub(crate) fn parse(kind: &Kind, job: &Object) -> Self {
        let (data, spec) = (&job.data, &job.data["spec"]);
        let number = |path: &Option<SpecPath>| json::at(data, path.as_ref()?)?.as_u64();
        let (gate, shut) = kind.gate(None, false);
        let gates = if kind.is_pod() { json::items(&spec["schedulingGates"]) } else { &[] };
        let inert_gate = gates.iter().position(|gate| gate["name"] == keys::INERT_GATE);
        let is_shut = inert_gate.is_some() || json::at(data, gate) == Some(&shut);
        let mut claim_templates = CLAIM_TEMPLATES.iter().filter_map(|path| json::at(data, path));
        let read = |template| {
            let mut template = PodTemplate::parse(template, job);
            if kind.is_pod() {
                Arc::make_mut(&mut template.shape).unbind();
            }
            template
        };
        let mut trainers = Resources::default();
        if kind.has_runtime() {
            let pod =
                json!({ "containers": [{ "resources": spec["trainer"]["resourcesPerNode"] }] });
            trainers.add(
                &PodShape::of(&pod).requests,
                spec["trainer"]["numNodes"].as_i64().unwrap_or(1).max(0),
            );
        }
        Self {
            trainers,
            pod_sets: kind.pod_sets(data, read),
            is_suspended: !gates.is_empty() || (is_shut && kind.spec.suspend.is_some()),
            is_shut,
            node: spec["nodeName"].as_str().filter(|_| kind.is_pod()).map(Into::into),
            inert_gate,
            replicas: number(&kind.spec.replicas),
            ttl_seconds_after_finished: number(&kind.spec.ttl_seconds_after_finished),
            active_deadline_seconds: spec["activeDeadlineSeconds"].as_i64(),
            completions: spec["completions"].as_u64(),
            parallelism: spec["parallelism"].as_u64(),
            is_indexed: spec["completionMode"] == "Indexed",
            has_backoff_limit_per_index: !spec["backoffLimitPerIndex"].is_null(),
            has_claim_templates: claim_templates.any(|list| !json::items(list).is_empty()),
        }
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &PodTemplate> {
        self.pod_sets.iter().map(|set| &set.template)
    }

    pub(crate) fn grace_seconds(&self) -> i64 {
        self.templates()
            .find_map(|template| template.grace_seconds)
            .unwrap_or(DEFAULT_GRACE_SECONDS)
    }

    /// The pod sets whose pods can be seen in the job.
    pub(crate) fn whole_pod_sets(&self) -> impl Iterator<Item = &PodSet<PodTemplate>> {
        self.pod_sets.iter().filter(|set| set.template.has_containers)
    }
}

impl PodTemplate {
    pub(crate) fn parse(template: &Value, job: &Object) -> Self {
        let (metadata, spec) = (&template["metadata"], &template["spec"]);
        let any = |list, field| json::items(&spec[list]).iter().any(|item| !item[field].is_null());
        let names = ["serviceAccountName", "priorityClassName", "runtimeClassName"];
        let names @ [_, priority_class, runtime_class] = names.map(|field| spec[field].as_str());
        let is_own = |value: &Value| value == json::uid(job) || value == json::name(job);
        let labels = metadata["labels"].as_object().into_iter().flatten();
        let labels: Vec<_> = labels.filter(|(_, value)| !is_own(value)).collect();
        let shape = Arc::new(PodShape::of(spec));
        let claims = json::items(&spec["resourceClaims"]).iter();
        let admitted_by = (json::namespace(job), &shape, labels, &metadata["annotations"], names);
        Self {
            admission_key: json::fingerprint(&admitted_by),
            has_containers: any("containers", "image"),
            shape,
            limits: Resources::limits_of(spec),
            has_deadline: !spec["activeDeadlineSeconds"].is_null(),
            priority: Priority::parse(spec, "priority"),
            priority_class: priority_class.map(Into::into),
            runtime_class: runtime_class.map(Into::into),
            claim_templates: claims
                .filter_map(|it| it["resourceClaimTemplateName"].as_str())
                .map(Into::into)
                .collect(),
            grace_seconds: spec["terminationGracePeriodSeconds"].as_i64(),
            mounts_claim: any("volumes", "persistentVolumeClaim"),
            has_ephemeral_volume: any("volumes", "ephemeral"),
        }
    }
}

impl Priority {
    pub(crate) fn of_class(class: &Object) -> Self {
        Self::parse(&class.data, "value")
    }

    fn parse(holder: &Value, field: &str) -> Self {
        Self {
            value: json::parse(&holder[field]),
            may_preempt: holder["preemptionPolicy"] != "Never",
        }
    }

    /// Whether a worker's scheduler would evict pods of negative priority for it.
    pub(crate) fn evicts_placeholders(self) -> bool {
        self.value >= 0 && self.may_preempt
    }
}
