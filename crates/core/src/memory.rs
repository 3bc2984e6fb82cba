use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Copy, Failure, Pod, PodRefusal, Snapshot, Step, json, pacing::Pacer, slots::PodMemory,
};

/// What the controller remembers of one origin between decisions. Losing it breaks no promise.
#[derive(Debug, Default)]
pub struct Memory {
    pub(crate) pacer: Pacer,
    /// The last state of a deleted copy, which may hold progress or a result not yet delivered.
    pub(crate) departed: Option<Copy>,
    pub(crate) pods: PodMemory,
    pub(crate) has_seen_dispatch: bool,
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

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        self.has_seen_dispatch |= snapshot.dispatch.is_some();
        let open = snapshot.open_attempt();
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
