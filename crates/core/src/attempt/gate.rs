//! Letting a copy run, and stopping it. Where the worker's Kueue has the copy, `suspend` is
//! Kueue's: the copy is released by handing it to its queue, and stopped through its Workload.

use jobferry_api::keys;
use json_patch::PatchOperation;
use kube::ResourceExt;
use serde_json::json;

use crate::action::{Purpose, Request, Step};
use crate::model::{
    ADMISSION_GATE, Cause, Copy, CopyState, Fleet, INERT_QUEUE, Origin, QUEUE_LABEL, Worker,
    Workload, kueue,
};
use crate::util::{Patch, json};

pub(super) struct Gate<'a> {
    origin: &'a Origin,
    worker: &'a Worker,
    copy: &'a Copy,
    /// Oldest first. There is one, unless it is a LeaderWorkerSet, which has one for each group.
    workloads: Vec<Workload>,
    has_gated_pods: bool,
}

impl<'a> Gate<'a> {
    pub(super) fn of(origin: &'a Origin, worker: &'a Worker, copy: &'a Copy, fleet: Fleet) -> Self {
        let mut gate = Self { origin, worker, copy, workloads: Vec::new(), has_gated_pods: false };
        if gate.queue().is_some() {
            gate.workloads = find_workloads(origin, worker, copy).unwrap_or_default();
            gate.has_gated_pods =
                fleet.pods_of(copy).any(|it| it.is_gated_by_kueue && it.is_active());
        }
        gate
    }

    pub(super) fn release(&self, mut changes: Patch) -> Step {
        let kueue = self.worker.spec.kueue.as_ref().filter(|_| !self.copy.was_released());
        if let Some(kueue) = kueue {
            changes.push(json::add(&json::label_path(QUEUE_LABEL), kueue.queue_name.as_str()));
        } else if json::label(&self.copy.object, QUEUE_LABEL) == Some(INERT_QUEUE) {
            changes.push(json::remove(&json::label_path(QUEUE_LABEL)));
        }
        if json::annotation(&self.copy.object, ADMISSION_GATE).is_some() {
            changes.push(json::remove(&json::annotation_path(ADMISSION_GATE)));
        }
        let kueue_unsuspends = self.has_suspend() && (kueue.is_some() || self.queue().is_some());
        match self.copy.spec.inert_gate {
            // Kueue may have put a gate of its own beside it.
            Some(place) => {
                let path = format!("{}/{place}", self.origin.kind.gate(None, true).0);
                changes.extend([
                    json::test(&json::child(&path, "name"), keys::INERT_GATE),
                    json::remove(&path),
                ]);
            }
            None if kueue_unsuspends || self.origin.kind.is_pod() => {}
            None => changes.push(self.set(true)),
        }
        // They are half of each event, and much of what each status write costs the worker. Other
        // kinds' operators use server-side apply, which needs them.
        changes.extend(self.origin.kind.is_job().then(json::untrack_fields));
        self.copy.advance(CopyState::Released, changes)
    }

    /// The next write towards `state`, in which no pod may run, if any is needed. The first also
    /// makes `changes`.
    pub(super) fn stop(&self, state: CopyState, mut changes: Patch) -> Option<Step> {
        let is_pod = self.origin.kind.is_pod();
        if is_pod && !self.copy.spec.is_shut {
            return self.copy.terminate(None);
        }
        let shut = (!is_pod && self.workload().is_none()).then(|| self.set(false));
        if self.copy.state != state || (shut.is_some() && !self.copy.spec.is_shut) {
            changes.extend(shut);
            return Some(self.copy.advance(state, changes));
        }
        let workload = self.workload().filter(|workload| workload.is_active)?;
        let mut annotations = workload.metadata.annotations.clone().unwrap_or_default();
        annotations.insert(keys::STATE.into(), state.encode());
        self.set_active(false, json::add("/metadata/annotations", json!(annotations)))
    }

    /// Undoes our own deactivation of a released copy's Workload, and no one else's.
    pub(super) fn reactivate(&self) -> Option<Step> {
        self.workload()?.metadata.annotations.as_ref()?.get(keys::STATE)?;
        self.set_active(true, json::remove(&json::annotation_path(keys::STATE)))
    }

    /// Why a released copy may not run its pods, if it may not.
    pub(super) fn why_shut(&self) -> Option<Cause> {
        let worker = self.worker.name.clone();
        (self.copy.spec.is_suspended || self.has_gated_pods).then(|| match self.queue() {
            Some(queue) => {
                let message = self.workloads.iter().find_map(|it| it.pending_message.clone());
                Cause::QueuedOnWorker { worker, queue: queue.into(), message }
            }
            None => Cause::SuspendedOnWorker { worker },
        })
    }

    /// Kueue holds a Pod, or a kind without `suspend`, by gating pods. That leaves our gate to us.
    fn has_suspend(&self) -> bool {
        self.origin.kind.spec.suspend.is_some() && !self.origin.kind.is_pod()
    }

    fn queue(&self) -> Option<&str> {
        json::label(&self.copy.object, QUEUE_LABEL).filter(|queue| *queue != INERT_QUEUE)
    }

    /// The Workload through which the copy is stopped.
    fn workload(&self) -> Option<&Workload> {
        self.workloads.last().filter(|_| self.has_suspend())
    }

    fn set(&self, open: bool) -> PatchOperation {
        let (path, value) = self.origin.kind.gate(self.origin.spec.replicas, open);
        json::add(path, value)
    }

    fn set_active(&self, active: bool, mark: PatchOperation) -> Option<Step> {
        let Workload { target, metadata, .. } = self.workload()?;
        let patch = vec![json::unchanged_since(metadata), mark, json::add("/spec/active", active)];
        let purpose = if active { Purpose::ReleaseCopy } else { Purpose::StopCopy };
        Some(self.worker.step(purpose, target.clone(), Request::Patch(patch)))
    }
}

/// In the newest version that the worker serves.
fn find_workloads(origin: &Origin, worker: &Worker, copy: &Copy) -> Option<Vec<Workload>> {
    let inventory = worker.inventory();
    let resource =
        kueue::workload_resources().into_iter().find(|it| inventory.serves(it, origin.uid()))?;
    let mut workloads = inventory.dependents(&resource, copy.uid(), origin.uid())?;
    workloads.sort_by_key(|workload| (workload.creation_timestamp(), workload.name_any()));
    Some(workloads.iter().map(|workload| Workload::parse(&resource, workload)).collect())
}
