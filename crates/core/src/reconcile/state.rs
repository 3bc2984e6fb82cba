//! What the controller remembers of one origin between decisions. Losing it breaks no promise.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Dispatch, DispatchStatus};

use super::snapshot::Snapshot;
use crate::action::{Backoff, Failure, FailureClass, Purpose, Step};
use crate::model::{Copy, DroppedFields, Pod, Record};
use crate::pods::{Owners, PodHistory, PodRefusal};
use crate::rules::failover_mode;
use crate::scheduler::Scheduler;
use crate::util::{json, time};

/// A Job waits before it replaces a pod: ten seconds, doubling with each failure in a row.
const LONGEST_HOLD_SECONDS: i64 = 360;
/// Other victims of the same preemption may have stopped in vain, so it is not tried again soon.
const PROTECTED_SECONDS: i64 = 600;

#[derive(Debug, Default)]
pub struct OriginState {
    pub(crate) backoff: Backoff,
    pub(crate) deleted_copy: Option<Box<Copy>>,
    pub(crate) deleted_record: Option<Box<DispatchStatus>>,
    /// The origin is being deleted in the foreground.
    pub(crate) is_terminating: bool,
    /// The workers that have dropped fields of the copy.
    pub(crate) dropped: Vec<(String, DroppedFields)>,
    pub(crate) pods: PodHistory,
    pub(crate) has_seen_dispatch: bool,
    /// A watch has told of the deletion. A Dispatch that is only missing from a list may be lost.
    pub(crate) was_dispatch_deleted: bool,
    /// The cluster that may hold a copy, until that has been seen to be gone.
    cluster_with_copy: Option<String>,
    is_in_mass_outage: bool,
    pub(crate) mass_outage_ended: Option<Timestamp>,
    pub(crate) seeking_since: Option<Timestamp>,
    pub(crate) keeping_since: Option<Timestamp>,
    /// A job whose stop or eviction has been refused is not chosen for preemption until then.
    pub(crate) protected_until: Option<Timestamp>,
    /// When the room for an evicted Pod's replacement is given up.
    room_held_until: Option<Timestamp>,

    origin_fingerprint: u64,
}

impl OriginState {
    pub fn dispatch_departed(&mut self, dispatch: &Dispatch) {
        let record = dispatch.status.clone().filter(|status| !status.attempts.is_empty());
        self.deleted_record = record.map(Box::new).or(self.deleted_record.take());
    }

    /// Follows [`Self::dispatch_departed`], if a watch has told of the deletion.
    pub fn dispatch_deleted(&mut self, dispatch: &Dispatch) {
        let record = Record(Some(dispatch));
        self.was_dispatch_deleted |= record.is_original();
        let cluster = record.last().map(|attempt| attempt.cluster_uid.clone());
        self.cluster_with_copy = cluster.or(self.cluster_with_copy.take());
    }

    /// Also for a Pod's copy that has finished, since its deletion would hide that it did so by itself.
    pub fn copy_departed(&mut self, copy: Copy) {
        let is_known = |known: &Copy| known.uid() == copy.uid() && known.is_finished_pod();
        if copy.was_released() && !self.deleted_copy.as_deref().is_some_and(is_known) {
            self.deleted_copy = Some(copy.into());
        }
    }

    pub fn pod_departed(&mut self, pod: Arc<Pod>) {
        self.pods.departed.push(pod);
    }

    pub fn pod_refused(&mut self, refusal: PodRefusal) {
        self.pods.refusals.hear(refusal);
    }

    pub fn step_ended(&mut self, step: &Step, result: Result<(), Failure>, now: Timestamp) {
        // The Dispatch may be gone again before the cache shows it.
        self.has_seen_dispatch |= step.purpose == Purpose::WriteDispatch;
        let is_stop = matches!(step.purpose, Purpose::EvictOrigin | Purpose::StopCopy);
        let is_refusal = |it: &Failure| {
            it.class == FailureClass::Permanent
                || (step.purpose == Purpose::EvictOrigin && it.class != FailureClass::Stale)
        };
        if is_stop && result.as_ref().is_err_and(is_refusal) {
            self.protected_until = Some(time::plus(now, PROTECTED_SECONDS));
        }
        match result {
            Ok(()) => self.backoff.succeeded(step, now),
            Err(failure) => self.backoff.failed(step, failure, now),
        }
    }

    /// Whether it is worth keeping for an origin of which nothing can be seen.
    pub fn awaits_worker(&self) -> bool {
        self.cluster_with_copy.is_some() || self.room_held_until.is_some()
    }

    /// For an origin that is gone: until when its room elsewhere waits for a replacement, if it does.
    pub(super) fn hold_room(
        &mut self,
        uid: &str,
        now: Timestamp,
        scheduler: &mut Scheduler,
    ) -> Option<Timestamp> {
        let until = self.room_held_until.unwrap_or(time::plus(now, LONGEST_HOLD_SECONDS));
        self.room_held_until = (now < until && scheduler.awaits_replacement(uid)).then_some(until);
        self.room_held_until
    }

    pub(super) fn observe(&mut self, snapshot: &Snapshot, owners: Option<&Owners>) {
        let (origin, record) = (snapshot.origin.as_ref(), snapshot.record());
        self.has_seen_dispatch |= snapshot.dispatch.is_some();
        self.was_dispatch_deleted &= origin.is_none() || snapshot.dispatch.is_none();
        self.is_terminating |= snapshot.is_terminating;
        self.dropped.retain(|(_, dropped)| dropped.retry_at > snapshot.now);
        self.pods.refusals.observe(owners);
        self.observe_outage(snapshot);

        self.deleted_record.take_if(|_| origin.is_none() || record.last().is_some());
        let last = record.open().or(self.deleted_record.as_ref().and_then(|it| it.attempts.last()));
        self.deleted_copy.take_if(|copy| last.is_none_or(|attempt| attempt.copy_uid != copy.uid()));

        let metadata = origin.map(|origin| &origin.object.metadata);
        let fingerprint =
            json::fingerprint(&metadata.map(|it| (it.generation, &it.labels, &it.annotations)));
        if std::mem::replace(&mut self.origin_fingerprint, fingerprint) != fingerprint {
            self.backoff.retry_refused();
            self.dropped.clear();
        }
    }

    fn observe_outage(&mut self, snapshot: &Snapshot) {
        let (open, workers) = (snapshot.open_attempt(), &snapshot.workers);
        if snapshot.dispatch.is_some() {
            self.cluster_with_copy = open.map(|attempt| attempt.cluster_uid.clone());
        }
        let is_away = |uid: &String| {
            workers.iter().any(|it| !it.link.is_ready() && it.cluster_uid.as_ref() == Some(uid))
        };
        self.cluster_with_copy.take_if(|uid| open.is_none() && !is_away(uid));
        // Workers come back one by one, and the last of them must get its time too.
        let is_mass_outage = snapshot.origin.is_some()
            && self.cluster_with_copy.as_ref().is_some_and(is_away)
            && failover_mode::is_mass_outage(snapshot.manager().pool_spec(), workers);
        if std::mem::replace(&mut self.is_in_mass_outage, is_mass_outage) && !is_mass_outage {
            self.mass_outage_ended = Some(snapshot.now);
        }
    }
}
