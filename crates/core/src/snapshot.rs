use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Attempt, ClusterPool, ClusterPoolSpec, Dispatch, DispatchStatus};
use kube::core::ApiResource;
use serde_json::Value;

use crate::{
    Admission, Copy, DryRun, Inventory, Labels, Object, Origin, Pod, Presence, Target, Worker,
    Workloads,
};

/// Who this controller is.
#[derive(Debug)]
pub struct Installation {
    /// Marks what this manager creates on workers, so that managers can share one.
    pub manager_id: String,
    /// The UID of the manager's `kube-system` namespace.
    pub cluster_uid: String,
    pub namespace: String,
}

/// All that is known about one origin. Any part of it may be out of date.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Timestamp,
    pub installation: Arc<Installation>,
    pub origin_uid: String,
    pub origin: Option<Origin>,
    /// In place of `origin`, one that exists but no longer opts in. Only a live read finds it.
    pub opted_out: Option<Origin>,
    /// Likewise, the origin that has taken the name of one that is gone, with its Dispatch.
    pub successor: Option<(Origin, Option<Arc<Dispatch>>)>,
    /// Likewise, whether the origin is being deleted in the foreground, and waits for its pods.
    pub is_terminating: bool,
    pub admission: Admission,
    pub workloads: Workloads,
    pub dispatch: Option<Arc<Dispatch>>,
    /// An origin that was created by this time, on the manager's clock, may have had an earlier
    /// Dispatch: one as young has been deleted, or the watch has missed events.
    pub dispatches_deleted_until: Timestamp,
    /// The labels of the origin's namespace, once that has been seen.
    pub namespace_labels: Option<Arc<Labels>>,
    /// The origin's pool, or why it does not parse.
    pub pool: Option<Result<Arc<ClusterPool>, String>>,
    /// The manager's other objects.
    pub inventory: Arc<dyn Inventory>,
    pub workers: Arc<[Worker]>,
    /// The origin's copies, and their pods, on every Ready worker.
    pub copies: Vec<Copy>,
    pub pods: Vec<Arc<Pod>>,
    /// Whether the owners of some of `pods` are still being looked up.
    pub has_unproved_pods: bool,
    /// For an origin that has never been placed: any manager's copies that have its name.
    pub namesakes: Vec<Copy>,
}

#[derive(Debug)]
struct Nothing;

impl Inventory for Nothing {
    fn find(&self, _: &Target, _: &str) -> Presence {
        Presence::Absent
    }
}

impl Snapshot {
    /// Nothing is known yet but the fleet.
    pub fn new(
        now: Timestamp,
        installation: Arc<Installation>,
        origin_uid: &str,
        workers: Arc<[Worker]>,
    ) -> Self {
        Self {
            now,
            installation,
            origin_uid: origin_uid.into(),
            origin: None,
            opted_out: None,
            successor: None,
            is_terminating: false,
            admission: Admission::NoKueue,
            workloads: Workloads::default(),
            dispatch: None,
            dispatches_deleted_until: Timestamp::MIN,
            namespace_labels: None,
            pool: None,
            inventory: Arc::new(Nothing),
            workers,
            copies: Vec::new(),
            pods: Vec::new(),
            has_unproved_pods: false,
            namesakes: Vec::new(),
        }
    }

    pub(crate) fn pool_spec(&self) -> Option<&ClusterPoolSpec> {
        Some(&self.pool.as_ref()?.as_ref().ok()?.spec)
    }

    /// What the Dispatch says.
    pub(crate) fn record(&self) -> Option<&DispatchStatus> {
        self.dispatch.as_ref()?.status.as_ref()
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        self.dispatch.as_deref().map_or(&[], Dispatch::attempts)
    }

    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.dispatch.as_ref()?.open_attempt()
    }

    pub(crate) fn next_attempt_number(&self) -> u32 {
        self.attempts().last().map_or(1, |last| last.number.saturating_add(1))
    }

    /// Names can be reused, so an attempt's worker is found by the identity of its cluster.
    pub fn worker_of(&self, attempt: &Attempt) -> Option<&Worker> {
        let same = |worker: &&Worker| worker.cluster_uid.as_ref() == Some(&attempt.cluster_uid);
        self.workers.iter().filter(same).max_by_key(|worker| worker.link.is_ready())
    }

    pub(crate) fn copy_of(&self, attempt: &Attempt) -> Option<&Copy> {
        self.copies.iter().find(|copy| copy.uid() == attempt.copy_uid)
    }

    pub(crate) fn find_in_manager(&self, target: &Target) -> Presence {
        self.inventory.find(target, &self.origin_uid)
    }

    pub(crate) fn find_on(&self, worker: &Worker, target: &Target) -> Presence {
        self.ask(worker, |inventory, uid| inventory.find(target, uid)).unwrap_or(Presence::Unknown)
    }

    pub(crate) fn read_on(&self, worker: &Worker, target: &Target) -> Presence {
        self.ask(worker, |inventory, uid| inventory.read(target, uid)).unwrap_or(Presence::Unknown)
    }

    pub(crate) fn dependents_on(
        &self,
        worker: &Worker,
        resource: &ApiResource,
        owner_uid: &str,
    ) -> Option<Vec<Arc<Object>>> {
        self.ask(worker, |inventory, uid| inventory.dependents(resource, owner_uid, uid))
            .unwrap_or(Some(Vec::new()))
    }

    pub(crate) fn dry_run_on(
        &self,
        worker: &Worker,
        key: u64,
        question: Option<(Target, Value)>,
    ) -> DryRun {
        self.ask(worker, |inventory, uid| inventory.dry_run(key, question, uid))
            .unwrap_or(DryRun::Unasked)
    }

    pub(crate) fn ask<T>(
        &self,
        worker: &Worker,
        question: impl FnOnce(&dyn Inventory, &str) -> T,
    ) -> Option<T> {
        Some(question(worker.inventory.as_deref()?, &self.origin_uid))
    }

    pub(crate) fn worker_named(&self, name: &str) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.name == name)
    }

    pub(crate) fn pods_of<'a>(&'a self, copy: &'a Copy) -> impl Iterator<Item = &'a Pod> + Clone {
        self.pods.iter().map(|pod| &**pod).filter(|pod| pod.belongs_to(copy))
    }

    pub(crate) fn has_live_pods(&self, worker: &str) -> bool {
        self.pods.iter().any(|pod| pod.worker == worker && pod.may_run())
    }

    /// Where the origin is or was, as far as anything here tells.
    pub fn origin_target(&self) -> Option<Target> {
        (self.origin.as_ref().map(Origin::target))
            .or_else(|| self.dispatch.as_deref().map(Target::origin_of))
            .or_else(|| self.copies.first().map(Copy::target))
    }
}
