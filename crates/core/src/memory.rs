use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Copy, Failure, Pod, PodRefusal, Snapshot, Step, attempt::failover, json, pacing::Pacer,
    slots::PodMemory,
};

/// What the controller remembers of one origin between decisions. Losing it breaks no promise.
#[derive(Debug, Default)]
pub struct Memory {
    pub(crate) pacer: Pacer,
    /// The last state of a deleted copy, which may hold progress or a result not yet delivered.
    pub(crate) departed: Option<Copy>,
    pub(crate) pods: PodMemory,
    pub(crate) has_seen_dispatch: bool,
    /// The cluster that may hold a copy, until that has been seen to be gone.
    unswept_cluster: Option<String>,
    is_in_mass_outage: bool,
    pub(crate) mass_outage_ended: Option<Timestamp>,
    pub(crate) seeking_since: Option<Timestamp>,
    origin_fingerprint: u64,
}

impl Memory {
    pub fn copy_departed(&mut self, copy: Copy) {
        if copy.was_released() {
            self.departed = Some(copy);
        }
    }

    pub fn pod_departed(&mut self, pod: Arc<Pod>) {
        self.pods.departed.push(pod);
    }

    pub fn pod_refused(&mut self, refusal: PodRefusal) {
        let order = |refusal: &PodRefusal| (refusal.attempt, refusal.at);
        if self.pods.refusal.as_ref().is_none_or(|known| order(known) <= order(&refusal)) {
            self.pods.refusal = Some(refusal);
        }
    }

    pub fn step_ended(&mut self, step: &Step, result: Result<(), Failure>, now: Timestamp) {
        match result {
            Ok(()) => self.pacer.succeeded(step, now),
            Err(failure) => self.pacer.failed(step, failure, now),
        }
    }

    /// Whether it is worth keeping for an origin of which nothing can be seen.
    pub fn awaits_worker(&self) -> bool {
        self.unswept_cluster.is_some()
    }

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        self.has_seen_dispatch |= snapshot.dispatch.is_some();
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
        self.departed.take_if(|copy| open.is_none_or(|attempt| attempt.copy_uid != copy.uid()));

        let fingerprint = json::fingerprint(&snapshot.origin.as_ref().map(|origin| {
            let metadata = &origin.object.metadata;
            (metadata.generation, &metadata.labels, &metadata.annotations)
        }));
        if std::mem::replace(&mut self.origin_fingerprint, fingerprint) != fingerprint {
            self.pacer.forgive();
        }
    }
}
