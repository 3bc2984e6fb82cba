use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::{Dispatch, DispatchStatus};

use crate::{
    Copy, Failure, Pod, PodRefusal, Purpose, Snapshot, Step, attempt::failover, json,
    pacing::Backoff, slots::PodMemory,
};

/// What the controller remembers of one origin between decisions. Losing it breaks no promise.
#[derive(Debug, Default)]
pub struct OriginState {
    pub(crate) backoff: Backoff,
    /// The last state of a deleted copy, which may hold progress or a result not yet delivered.
    pub(crate) departed: Option<Copy>,
    /// The last state of a Dispatch that someone has deleted.
    pub(crate) deleted_record: Option<Box<DispatchStatus>>,
    /// The origin is being deleted in the foreground.
    pub(crate) is_terminating: bool,
    /// The workers that have dropped fields of the copy.
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) pods: PodMemory,
    pub(crate) has_seen_dispatch: bool,
    /// The cluster that may hold a copy, until that has been seen to be gone.
    unswept_cluster: Option<String>,
    is_in_mass_outage: bool,
    pub(crate) mass_outage_ended: Option<Timestamp>,
    pub(crate) seeking_since: Option<Timestamp>,
    origin_fingerprint: u64,
}

#[derive(Debug)]
pub(crate) struct Dropped {
    pub worker: String,
    pub fields: Vec<String>,
    /// The worker may have been upgraded by then.
    pub retry_at: Timestamp,
}

impl OriginState {
    pub fn dispatch_departed(&mut self, dispatch: &Dispatch) {
        let record = dispatch.status.clone().filter(|status| !status.attempts.is_empty());
        self.deleted_record = record.map(Box::new).or(self.deleted_record.take());
    }

    pub fn copy_departed(&mut self, copy: Copy) {
        if copy.was_released() {
            self.departed = Some(copy);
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
        match result {
            Ok(()) => self.backoff.succeeded(step, now),
            Err(failure) => self.backoff.failed(step, failure, now),
        }
    }

    /// Whether it is worth keeping for an origin of which nothing can be seen.
    pub fn awaits_worker(&self) -> bool {
        self.unswept_cluster.is_some()
    }

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        self.has_seen_dispatch |= snapshot.dispatch.is_some();
        self.is_terminating |= snapshot.is_terminating;
        self.deleted_record
            .take_if(|_| snapshot.origin.is_none() || !snapshot.attempts().is_empty());
        self.dropped.retain(|dropped| dropped.retry_at > snapshot.now);
        self.pods.refusals.observe(snapshot);
        let open = snapshot.open_attempt();
        if snapshot.dispatch.is_some() {
            self.unswept_cluster = open.map(|attempt| attempt.cluster_uid.clone());
        }
        let is_away = |uid: &String| {
            snapshot
                .workers
                .iter()
                .any(|w| w.cluster_uid.as_ref() == Some(uid) && !w.link.is_ready())
        };
        self.unswept_cluster.take_if(|uid| open.is_none() && !is_away(uid));

        // Workers come back one by one, and the last of them must get its time too.
        let origin =
            snapshot.origin.as_ref().filter(|_| self.unswept_cluster.as_ref().is_some_and(is_away));
        let is_mass_outage =
            origin.is_some_and(|origin| failover::is_mass_outage(snapshot, origin));
        if std::mem::replace(&mut self.is_in_mass_outage, is_mass_outage) && !is_mass_outage {
            self.mass_outage_ended = Some(snapshot.now);
        }
        let last = open.or(self.deleted_record.as_ref().and_then(|record| record.attempts.last()));
        self.departed.take_if(|copy| last.is_none_or(|attempt| attempt.copy_uid != copy.uid()));

        let fingerprint = json::fingerprint(&snapshot.origin.as_ref().map(|origin| {
            let metadata = &origin.object.metadata;
            (metadata.generation, &metadata.labels, &metadata.annotations)
        }));
        if std::mem::replace(&mut self.origin_fingerprint, fingerprint) != fingerprint {
            self.backoff.forgive();
            self.dropped.clear();
        }
    }
}
