//! A pod that a worker refuses to create never exists. The only trace is an Event on its maker.

use jiff::Timestamp;

use super::owners::{Descent, Owners};
use crate::model::{Cause, Owner, Pod};

/// A worker's word, from an Event, that it would not create one of an attempt's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRefusal {
    pub attempt: u32,
    /// By the worker's clock.
    pub at: Timestamp,
    pub message: String,
    /// What tried to create the pod, and its namespace. It may only have the origin's labels.
    pub maker: Owner,
    pub namespace: String,
}

#[derive(Debug, Default)]
pub(crate) struct Refusals {
    unproved: Vec<PodRefusal>,
    /// The latest of the open attempt's.
    latest: Option<Box<PodRefusal>>,
}

impl Refusals {
    pub(crate) fn hear(&mut self, refusal: PodRefusal) {
        self.unproved.retain(|known| known.maker != refusal.maker);
        self.unproved.push(refusal);
    }

    /// Keeps those that are proved to be about the open attempt.
    pub(crate) fn observe(&mut self, owners: Option<&Owners>) {
        let attempt = owners.and_then(|owners| owners.record.open());
        let is_current = |it: &PodRefusal| Some(it.attempt) == attempt.map(|open| open.number);
        self.latest.take_if(|refusal| !is_current(refusal));
        for refusal in std::mem::take(&mut self.unproved).into_iter().filter(is_current) {
            let owners =
                owners.filter(|it| it.target.namespace.as_ref() == Some(&refusal.namespace));
            let worker = owners.zip(attempt).and_then(|(it, attempt)| it.fleet.worker_of(attempt));
            let Some((owners, worker)) = owners.zip(worker) else { continue };
            let is_latest = self.latest.as_ref().is_none_or(|known| known.at <= refusal.at);
            match owners.descent(worker, &refusal.maker) {
                _ if !worker.link.is_ready() => self.unproved.push(refusal),
                Descent::Pending => self.unproved.push(refusal),
                Descent::Ours if is_latest => self.latest = Some(refusal.into()),
                _ => {}
            }
        }
    }

    /// Whether the open attempt has been refused a pod, and has not had all its pods since. Events
    /// are throttled, so the lack of a new one says nothing.
    pub(crate) fn any(&self) -> bool {
        self.latest.is_some()
    }

    /// The attempt has all its pods.
    pub(crate) fn end(&mut self) {
        self.latest = None;
    }

    /// No Event says that a refusal is over, but a later pod does, and so do `width` active ones.
    pub(super) fn cause(&self, pods: &[&Pod], worker: &str, width: u64) -> Option<Cause> {
        let refusal = self.latest.as_ref().filter(|refusal| {
            pods.iter().all(|pod| pod.created_at() <= Some(refusal.at))
                && (pods.iter().filter(|pod| pod.is_active()).count() as u64) < width
        })?;
        Some(Cause::PodRefused { worker: worker.into(), message: refusal.message.clone() })
    }
}
