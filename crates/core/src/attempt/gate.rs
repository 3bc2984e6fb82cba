//! Letting a copy run, and stopping it. Where the worker's Kueue has the copy, `suspend` is
//! Kueue's: the copy is released by handing it to its queue, and stopped through its Workload.

use std::sync::Arc;

use jobferry_api::{Reason, keys};
use json_patch::PatchOperation;
use kube::ResourceExt;

use crate::{
    Copy, Object, Origin, Purpose, Request, Site, Snapshot, Step, Target, Worker,
    copy::{State, annotation_path},
    json,
    kueue::{ADMISSION_GATE, INERT_QUEUE, QUEUE_LABEL, workload_resources},
    report::Report,
};

pub(super) struct Gate<'a> {
    origin: &'a Origin,
    worker: &'a Worker,
    copy: &'a Copy,
    /// One, unless it is a LeaderWorkerSet, which has one for each group.
    workloads: Vec<(Target, Arc<Object>)>,
    has_gated_pods: bool,
}

impl<'a> Gate<'a> {
    pub(super) fn of(
        snapshot: &Snapshot,
        origin: &'a Origin,
        worker: &'a Worker,
        copy: &'a Copy,
    ) -> Self {
        let mut gate = Self { origin, worker, copy, workloads: Vec::new(), has_gated_pods: false };
        if gate.queue().is_some() {
            gate.workloads = find_workloads(snapshot, worker, copy);
            gate.has_gated_pods =
                snapshot.pods_of(copy).any(|pod| pod.is_gated_by_kueue && pod.is_active());
        }
        gate
    }

    pub(super) fn release(&self, mut changes: Vec<PatchOperation>) -> Step {
        let kueue = self.worker.spec.kueue.as_ref().filter(|_| !self.copy.was_released());
        let label = json::child("/metadata/labels", QUEUE_LABEL);
        if let Some(kueue) = kueue {
            changes.push(json::add(&label, kueue.queue_name.as_str()));
        } else if json::label(&self.copy.object, QUEUE_LABEL) == Some(INERT_QUEUE) {
            changes.push(json::remove(&label));
        }
        if json::annotation(&self.copy.object, ADMISSION_GATE).is_some() {
            changes.push(json::remove(&annotation_path(ADMISSION_GATE)));
        }
        let kueue_unsuspends =
            self.is_queued() || (kueue.is_some() && self.origin.kind.spec.suspend.is_some());
        if !kueue_unsuspends {
            changes.push(self.set(true));
        }
        self.copy.advance(Purpose::ReleaseCopy, State::Released, changes)
    }

    /// The next write towards `state`, in which no pod may run, if any is needed. The first also
    /// makes `changes`.
    pub(super) fn stop(&self, state: State, mut changes: Vec<PatchOperation>) -> Option<Step> {
        let shut = self.workload().is_none().then(|| self.set(false));
        if self.copy.state() != state || (shut.is_some() && !self.copy.is_shut()) {
            changes.extend(shut);
            return Some(self.copy.advance(Purpose::StopCopy, state, changes));
        }
        let (_, workload) =
            self.workload().filter(|(_, workload)| workload.data["spec"]["active"] != false)?;
        let mut annotations = workload.metadata.annotations.clone().unwrap_or_default();
        annotations.insert(keys::STATE.into(), state.encode());
        self.patch_workload(
            Purpose::StopCopy,
            json::add("/metadata/annotations", serde_json::json!(annotations)),
            false,
        )
    }

    /// Undoes our own deactivation of a released copy's Workload, and no one else's.
    pub(super) fn reactivate(&self) -> Option<Step> {
        json::annotation(&self.workload()?.1, keys::STATE)?;
        self.patch_workload(Purpose::ReleaseCopy, json::remove(&annotation_path(keys::STATE)), true)
    }

    /// Why a released copy may not run its pods, if it may not.
    pub(super) fn holdup(&self) -> Option<Report> {
        let worker = &self.worker.name;
        if !self.copy.is_suspended() && !self.has_gated_pods {
            return None;
        }
        let Some(queue) = self.queue() else {
            let message = format!("The copy has been suspended on {worker}. Resume it there.");
            return Some(Report::new(Reason::SuspendedOnWorker, message));
        };
        let conditions = self
            .workloads
            .iter()
            .flat_map(|(_, workload)| json::items(&workload.data["status"]["conditions"]));
        let unmet = conditions.filter(|c| c["type"] == "QuotaReserved" && c["status"] == "False");
        // Kueue does not always replace what it said before the release.
        let why =
            unmet.filter_map(|c| c["message"].as_str()).find(|why| !why.contains(INERT_QUEUE));
        let why = why.map(|why| format!(": {why}"));
        let message = format!(
            "Waiting in the Kueue queue {queue} on {worker}{}",
            why.as_deref().unwrap_or(".")
        );
        Some(Report::new(Reason::QueuedOnWorker, message).once_it_lasts())
    }

    /// Kueue holds a kind without `suspend` by gating its pods, which leaves the replicas to us.
    fn is_queued(&self) -> bool {
        self.origin.kind.spec.suspend.is_some() && self.queue().is_some()
    }

    fn queue(&self) -> Option<&str> {
        json::label(&self.copy.object, QUEUE_LABEL).filter(|queue| *queue != INERT_QUEUE)
    }

    /// The Workload through which the copy is stopped.
    fn workload(&self) -> Option<&(Target, Arc<Object>)> {
        self.workloads.last().filter(|_| self.is_queued())
    }

    fn set(&self, open: bool) -> PatchOperation {
        let (path, value) = self.origin.kind.gate(&self.origin.object.data, open);
        json::add(path, value)
    }

    fn patch_workload(&self, purpose: Purpose, mark: PatchOperation, active: bool) -> Option<Step> {
        let (target, workload) = self.workload()?;
        let patch = vec![
            json::add("/metadata/resourceVersion", json::version(workload)),
            mark,
            json::add("/spec/active", active),
        ];
        Some(Step::new(
            purpose,
            Site::Worker(self.worker.name.clone()),
            target.clone(),
            Request::Patch(patch),
        ))
    }
}

/// Oldest first, in the newest version that the worker serves.
fn find_workloads(snapshot: &Snapshot, worker: &Worker, copy: &Copy) -> Vec<(Target, Arc<Object>)> {
    let mut served = workload_resources().into_iter();
    let Some(resource) = served.find(|resource| {
        snapshot.ask(worker, |inventory, uid| inventory.serves(resource, uid)) == Some(true)
    }) else {
        return Vec::new();
    };
    let workloads = snapshot.dependents_on(worker, &resource, copy.uid()).into_iter().flatten();
    let mut workloads: Vec<_> =
        workloads.map(|workload| (Target::of(&resource, &workload.metadata), workload)).collect();
    workloads
        .sort_by_key(|(target, workload)| (workload.creation_timestamp(), target.name.clone()));
    workloads
}
