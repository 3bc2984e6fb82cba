//! Letting a copy run, and stopping it. Where the worker's Kueue has the copy, `suspend` is
//! Kueue's: the copy is released by handing it to its queue, and stopped through its Workload.

use std::sync::Arc;

use jobferry_api::{Reason, keys};
use json_patch::PatchOperation;

use crate::{
    Copy, Object, Origin, Presence, Purpose, Request, Site, Snapshot, Step, Target, Worker,
    copy::{State, annotation_path},
    json,
    kueue::{ADMISSION_GATE, QUEUE_LABEL, workload_resources},
    report::Report,
};

pub(super) struct Gate<'a> {
    origin: &'a Origin,
    worker: &'a Worker,
    copy: &'a Copy,
    workload: Option<(Target, Arc<Object>)>,
}

impl<'a> Gate<'a> {
    pub(super) fn of(
        snapshot: &Snapshot,
        origin: &'a Origin,
        worker: &'a Worker,
        copy: &'a Copy,
    ) -> Self {
        let mut gate = Self { origin, worker, copy, workload: None };
        if gate.is_queued() {
            gate.workload = find_workload(snapshot, worker, copy);
        }
        gate
    }

    pub(super) fn release(&self, mut changes: Vec<PatchOperation>) -> Step {
        let kueue = self.worker.spec.kueue.as_ref().filter(|_| !self.copy.was_released());
        if let Some(kueue) = kueue {
            changes.push(json::add(
                &json::child("/metadata/labels", QUEUE_LABEL),
                kueue.queue_name.as_str(),
            ));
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

    /// The next write towards `state`, in which no pod may run, if any is needed.
    pub(super) fn stop(&self, state: State) -> Option<Step> {
        let shut = self.workload.is_none().then(|| self.set(false));
        if self.copy.state() != state || (shut.is_some() && !self.copy.is_shut()) {
            return Some(self.copy.advance(Purpose::StopCopy, state, shut.into_iter().collect()));
        }
        let (_, workload) = self
            .workload
            .as_ref()
            .filter(|(_, workload)| workload.data["spec"]["active"] != false)?;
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
        json::annotation(&self.workload.as_ref()?.1, keys::STATE)?;
        self.patch_workload(Purpose::ReleaseCopy, json::remove(&annotation_path(keys::STATE)), true)
    }

    /// Why a released copy is suspended, if it is.
    pub(super) fn holdup(&self) -> Option<Report> {
        let worker = &self.worker.name;
        if !self.copy.is_suspended() {
            return None;
        }
        let Some(queue) = json::label(&self.copy.object, QUEUE_LABEL) else {
            let message = format!("The copy has been suspended on {worker}. Resume it there.");
            return Some(Report::new(Reason::SuspendedOnWorker, message));
        };
        let conditions = self
            .workload
            .iter()
            .flat_map(|(_, workload)| json::items(&workload.data["status"]["conditions"]));
        let unmet = conditions.filter(|c| c["type"] == "QuotaReserved" && c["status"] == "False");
        let why = unmet.filter_map(|c| c["message"].as_str()).map(|why| format!(": {why}")).next();
        let message = format!(
            "Waiting in the Kueue queue {queue} on {worker}{}",
            why.as_deref().unwrap_or(".")
        );
        Some(Report::new(Reason::QueuedOnWorker, message).once_it_lasts())
    }

    /// Kueue holds a kind without `suspend` by gating its pods, which leaves the replicas to us.
    fn is_queued(&self) -> bool {
        self.origin.kind.spec.suspend.is_some()
            && json::label(&self.copy.object, QUEUE_LABEL).is_some()
    }

    fn set(&self, open: bool) -> PatchOperation {
        let (path, value) = self.origin.kind.gate(&self.origin.object.data, open);
        json::add(path, value)
    }

    fn patch_workload(&self, purpose: Purpose, mark: PatchOperation, active: bool) -> Option<Step> {
        let (target, workload) = self.workload.as_ref()?;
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

/// An inventory knows a Workload by the UID of its job.
fn find_workload(
    snapshot: &Snapshot,
    worker: &Worker,
    copy: &Copy,
) -> Option<(Target, Arc<Object>)> {
    for resource in workload_resources() {
        match snapshot.find_on(
            worker,
            &Target { resource: resource.clone(), name: copy.uid().into(), ..copy.target() },
        ) {
            Presence::Present(workload) => {
                return Some((Target::of(&resource, &workload.metadata), workload));
            }
            Presence::Unserved => {}
            _ => break,
        }
    }
    None
}
