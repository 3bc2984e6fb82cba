//! All that is known about one origin. Any part of it may be out of date.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Attempt, ClusterPool, Dispatch, FormerOwner};

use crate::action::Target;
use crate::model::{
    Admission, Always, Checkpoints, Copy, Fleet, Installation, Inventory, Job, Manager, Origin,
    Pod, Presence, Record, Worker, Workloads,
};
use crate::pods::Owners;
use crate::scheduler::Scheduler;
use crate::util::Labels;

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
    /// Likewise, for an origin that is gone and has left a copy and no sign of its deletion.
    pub checkpoints: Option<Checkpoints>,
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
    /// Whether the manager has the virtual Node.
    pub has_node: bool,
    /// Why no Pod may be bound to it now.
    pub node_fault: Option<String>,
    /// The manager's other objects.
    pub inventory: Arc<dyn Inventory>,
    pub workers: Arc<[Worker]>,
    /// The origin's copies, and their pods, on every Ready worker.
    pub copies: Vec<Copy>,
    pub pods: Vec<Arc<Pod>>,
    /// Those that have outlasted their copies, for their logs. They are not among `pods`.
    pub kept_pods: Vec<Arc<Pod>>,
    /// Whether the owners of some of `pods` are still being looked up.
    pub has_unproved_pods: bool,
    /// For an unfinished origin with no copy on record: any manager's copies of its name.
    pub namesakes: Vec<Copy>,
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
            checkpoints: None,
            admission: Admission::NoKueue,
            workloads: Workloads::default(),
            dispatch: None,
            dispatches_deleted_until: Timestamp::MIN,
            namespace_labels: None,
            pool: None,
            inventory: Arc::new(Always(Presence::Absent)),
            workers,
            copies: Vec::new(),
            pods: Vec::new(),
            kept_pods: Vec::new(),
            has_node: false,
            node_fault: None,
            has_unproved_pods: false,
            namesakes: Vec::new(),
        }
    }

    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.record().open()
    }

    pub fn worker_of(&self, attempt: &Attempt) -> Option<&Worker> {
        self.fleet().worker_of(attempt)
    }

    /// Where the origin is or was, as far as anything here tells.
    pub fn origin_target(&self) -> Option<Target> {
        self.shared_target().map(Arc::unwrap_or_clone)
    }

    fn shared_target(&self) -> Option<Arc<Target>> {
        let recorded = || self.dispatch.as_deref().map(Target::origin_of);
        let remembered = || recorded().or_else(|| self.copies.first().map(Copy::target));
        self.origin.as_ref().map(|it| it.target.clone()).or_else(|| remembered().map(Arc::new))
    }

    /// The origin's namespace, while there is any trace of it.
    pub fn namespace(&self) -> Option<String> {
        let of_kept_pod = || Some(self.kept_pods.first()?.namespace().into());
        self.shared_target().map_or_else(of_kept_pod, |target| target.namespace.clone())
    }

    /// For an origin that is gone: whether what is left shows that no restore has lost it.
    pub fn shows_deletion(&self) -> bool {
        self.record().is_original() || self.opted_out.is_some() || self.is_terminating
    }

    /// One may have become the origin's own since `copies` were read.
    pub fn set_namesakes(&mut self, namesakes: Vec<Copy>) {
        let is_adopted = |it: &&Copy| {
            it.is_of(&self.installation)
                && it.is_genuine()
                && it.origin_uid() == Some(&self.origin_uid)
                && self.copies.iter().all(|known| known.uid() != it.uid())
        };
        let adopted = Vec::from_iter(namesakes.iter().filter(is_adopted).cloned());
        self.copies.extend(adopted);
        self.namesakes = namesakes;
    }

    /// Whether `namesakes` could bear on a decision.
    pub fn needs_namesakes(&self) -> bool {
        let misses_copy = |attempt| self.fleet().copy_of(attempt).is_none();
        self.origin.as_ref().is_some_and(|it| !it.has_ended())
            && self.open_attempt().is_none_or(misses_copy)
    }

    /// Those whose labels the pods of the origin's adopted copies have.
    pub fn former_owners(&self) -> Vec<FormerOwner> {
        let recorded = self.record().attempts().iter().flat_map(|it| it.adopted_from.clone());
        recorded.chain(self.copies.iter().flat_map(Copy::former_owners)).collect()
    }

    /// Leaves out the copies and pods that only have the origin's labels, and sets the kept pods apart.
    pub fn drop_lookalikes(&mut self) {
        self.kept_pods.extend(self.pods.extract_if(.., |pod| pod.is_kept()));
        if let Some(namespace) = self.kept_pods.first().and_then(|_| self.namespace()) {
            self.kept_pods.retain(|pod| pod.namespace() == namespace);
        }
        let (own, pods) = (self.shared_target(), std::mem::take(&mut self.pods));
        self.copies.retain(|copy| own.as_ref().is_some_and(|own| copy.is_at(own)));
        // A live read finds a copy by its UID, whoever has adopted it.
        let is_others =
            |it: &mut Copy| it.is_marked_for_other(&self.installation, &self.origin_uid);
        self.namesakes.extend(self.copies.extract_if(.., is_others));
        (self.pods, self.has_unproved_pods) = match self.owners() {
            Some(owners) if owners.target.resource.group.is_empty() => {
                (self.copies_as_pods(), false)
            }
            owners => owners.map(|it| it.keep_own(pods)).unwrap_or_default(),
        };
    }

    /// A Pod's copy is its only pod, once it has lost the gate that keeps it inert.
    fn copies_as_pods(&self) -> Vec<Arc<Pod>> {
        let ungated = self.copies.iter().filter(|copy| !copy.spec.is_shut);
        ungated.filter_map(|copy| Pod::trim(&copy.worker, &copy.object)).map(Arc::new).collect()
    }

    /// The scheduler hears of these from the watches too, but perhaps only after this decision.
    pub(super) fn describe_to(&self, scheduler: &mut Scheduler, origin: &Origin) {
        if let Some(labels) = &self.namespace_labels {
            scheduler.set_namespace(origin.namespace(), Some(labels));
        }
        scheduler.set_pool(origin.pool(), self.pool.as_ref().and_then(|pool| pool.as_ref().ok()));
    }

    pub(crate) fn record(&self) -> Record<'_> {
        Record(self.dispatch.as_deref())
    }

    pub(super) fn fleet(&self) -> Fleet<'_> {
        let Self { workers, copies, pods, kept_pods, has_unproved_pods, namesakes, .. } = self;
        Fleet { workers, copies, pods, kept_pods, has_unproved_pods: *has_unproved_pods, namesakes }
    }

    pub(crate) fn manager(&self) -> Manager<'_> {
        Manager {
            installation: &self.installation,
            inventory: &*self.inventory,
            pool: self.pool.as_ref(),
            namespace_labels: self.namespace_labels.as_deref(),
            admission: self.admission,
            workloads: self.workloads,
            has_node: self.has_node,
            node_fault: self.node_fault.as_deref(),
        }
    }

    pub(super) fn job<'a>(&'a self, origin: &'a Origin) -> Job<'a> {
        let (now, record, fleet) = (self.now, self.record(), self.fleet());
        Job { now, origin, record, fleet, deleted_copy: None, deleted_record: None }
    }

    pub(super) fn owners(&self) -> Option<Owners<'_>> {
        let (origin_uid, target) = (&self.origin_uid, self.shared_target()?);
        let has_readable_owners =
            self.origin.as_ref().is_none_or(|origin| origin.kind.has_readable_owners());
        let (record, fleet) = (self.record(), self.fleet());
        Some(Owners { origin_uid, target, has_readable_owners, record, fleet })
    }
}
