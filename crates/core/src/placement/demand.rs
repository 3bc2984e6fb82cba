//! The pods that a job has yet to run, as they would be on a worker.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use k8s_openapi::{api::node::v1::RuntimeClass, api::scheduling::v1::PriorityClass};
use serde_json::json;

use super::admission;
use crate::action::Target;
use crate::capacity::{Demand, PodBatch, PodShape, claimed_by};
use crate::kind::PodSet;
use crate::model::{
    Charge, Copy, DryRun, Job, Manager, Origin, PodTemplate, Presence, Priority, ReferenceKind,
    Worker, progress,
};
use crate::scheduler::Rank;
use crate::util::json;

/// From the origin as it would be sent, or from its running `copy`, which may have been scaled.
pub(super) fn of(job: &Job, manager: &Manager, worker: &Worker, copy: Option<&Copy>) -> Demand {
    let origin = job.origin;
    let (mut stages, mut preempts) = (BTreeMap::<_, Vec<_>>::new(), true);
    for set in copy.map_or(&origin.spec, |copy| &copy.spec).whole_pod_sets() {
        let written = origin.spec.pod_sets.iter().find(|own| own.id == set.id);
        let answer = written.map(|written| admission::answer(origin, worker, &written.template));
        let admitted = match &answer {
            Some(DryRun::Admitted(pod)) => Some(PodTemplate::parse(&pod.data, pod)),
            _ => None,
        };
        let template = admitted.as_ref().unwrap_or(&set.template);
        let mut shape = template.shape.clone();
        if admitted.is_none() {
            adapt(&mut shape, origin, worker, template);
        }
        // One dry run answers for many jobs, whose claims may differ.
        add_devices(&mut shape, manager, origin, worker, &set.template);
        // Not knowing is no ground for "never". Assume what GKE and EKS do, and leave the rest to
        // the start timeout.
        if answer == Some(DryRun::Refused) {
            Arc::make_mut(&mut shape).tolerate_devices();
        }
        preempts &=
            priority(manager, origin, template).unwrap_or(template.priority).evicts_placeholders();
        let count = set.width().min(left_to_run(job, copy, set));
        if count > 0 {
            let batch = PodBatch { pod_set: set.id.clone(), shape, count, unschedulable: 0 };
            stages.entry(set.stage).or_default().push(batch);
        }
    }
    let is_divisible = origin.kind.is_job();
    Demand { stages: stages.into_values().collect(), is_divisible, preempts, jobs: 1 }
}

/// Whether the origin's demand is the same on `worker` as on any other of which this holds.
pub(super) fn is_plain(origin: &Origin, worker: &Worker) -> bool {
    let is_unasked = |template| admission::answer(origin, worker, template) == DryRun::Unasked;
    !overrides_scheduling(worker)
        && origin
            .spec
            .templates()
            .all(|it| is_unasked(it) && it.runtime_class.is_none() && it.claim_templates.is_empty())
}

/// The most that the job asks for at one time, as its origin has it or else its `copy`.
pub(super) fn charge(job: &Job, copy: Option<&Copy>, as_in_origin: bool) -> Charge {
    let origin = job.origin;
    let spec = copy.filter(|_| !as_in_origin).map_or(&origin.spec, |copy| &copy.spec);
    let (mut charge, mut later_stages) = (no_charge(job), BTreeMap::<_, Charge>::new());
    for set in spec.whole_pod_sets() {
        let count = set.width().min(left_to_run(job, copy, set));
        let stage = match set.stage {
            0 => &mut charge,
            later => later_stages.entry(later).or_default(),
        };
        stage.add_pods(&set.template, count.into(), origin.kind.is_pod());
    }
    later_stages.values().for_each(|stage| charge.raise_to(stage));
    charge.raise_to_requests(&spec.trainers);
    charge
}

pub(super) fn no_charge(job: &Job) -> Charge {
    Charge {
        pool: job.pool().into(),
        namespace: job.origin.namespace().into(),
        ..Charge::default()
    }
}

/// By the manager's class, which sets the order of jobs. `None` until the classes are read.
pub(super) fn priority(manager: &Manager, origin: &Origin, of: &PodTemplate) -> Option<Priority> {
    match priority_class(manager, origin, of) {
        Presence::Present(class) => Some(Priority::of_class(&class)),
        Presence::Pending | Presence::Late => None,
        _ => Some(of.priority),
    }
}

/// With the highest of the pods' priorities. `None` until the manager's classes are read.
pub(super) fn rank(job: &Job, manager: &Manager) -> Option<Rank> {
    let origin = job.origin;
    let value = |template| match priority_class(manager, origin, template) {
        Presence::Present(class) => Some(Priority::of_class(&class).value),
        Presence::Pending | Presence::Late => None,
        _ => Some(0),
    };
    let priorities: Vec<_> = origin.spec.templates().map(value).collect::<Option<_>>()?;
    Some(Rank {
        priority: Reverse(priorities.into_iter().max().unwrap_or(0)),
        created: origin.created_at().unwrap_or(job.now),
        version: json::version(&origin.object).parse().unwrap_or(0),
        origin_uid: origin.uid().into(),
    })
}

fn priority_class(manager: &Manager, origin: &Origin, of: &PodTemplate) -> Presence {
    let find =
        |name| manager.inventory.find(&Target::typed::<PriorityClass>(None, name), origin.uid());
    of.priority_class.as_deref().map_or(Presence::Absent, find)
}

/// Adds what the worker's overrides and its RuntimeClass will add.
fn adapt(shape: &mut Arc<PodShape>, origin: &Origin, worker: &Worker, template: &PodTemplate) {
    if overrides_scheduling(worker) {
        Arc::make_mut(shape).add_scheduling(json::parse(&json!(worker.spec.overrides)));
    }
    let find = |name| worker.find(&Target::typed::<RuntimeClass>(None, name), origin);
    if let Some(Presence::Present(class)) = template.runtime_class.as_deref().map(find) {
        Arc::make_mut(shape).add_runtime_class(&class);
    }
}

/// By the template that the pods will get: the worker's own, or else the manager's.
fn add_devices(
    shape: &mut Arc<PodShape>,
    manager: &Manager,
    origin: &Origin,
    worker: &Worker,
    template: &PodTemplate,
) {
    for name in template.claim_templates.iter().filter(|_| worker.counts_devices) {
        let target = ReferenceKind::ResourceClaimTemplate.target(origin.namespace(), name);
        let holder = match worker.find(&target, origin) {
            Presence::Present(it) if !manager.installation.has_marked(&it) => worker.inventory(),
            _ => manager.inventory,
        };
        if let Presence::Present(claim) = holder.read(&target, origin.uid()) {
            Arc::make_mut(shape).requests.add(&claimed_by(&claim), 1);
        }
    }
}

fn overrides_scheduling(worker: &Worker) -> bool {
    !worker.spec.overrides.node_selector.is_empty() || !worker.spec.overrides.tolerations.is_empty()
}

fn left_to_run(job: &Job, copy: Option<&Copy>, set: &PodSet<PodTemplate>) -> u32 {
    if job.origin.kind.is_job() {
        let done = progress::total(job, copy);
        return match set.indexes {
            Some(completions) => completions.saturating_sub(progress::settled(&done)),
            // A work queue makes no more pods after its first success.
            None if done.succeeded > 0 => 0,
            None => u32::MAX,
        };
    }
    let own = job.fleet.pods.iter().filter(|pod| copy.is_some() && pod.is_of(&set.id));
    let succeeded = own.filter(|pod| pod.has_succeeded()).count();
    let total = set.groups.unwrap_or(1).saturating_mul(set.indexes.or(set.size).unwrap_or(1));
    total.saturating_sub(succeeded.try_into().unwrap_or(u32::MAX))
}
