//! A pod that a worker refuses to create never exists. The only trace is an Event on its maker.

use jiff::Timestamp;
use jobferry_api::Reason;

use crate::{Owner, Pod, Snapshot, lookalike::Descent, report::Report};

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

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        let attempt = snapshot.open_attempt();
        let number = attempt.map(|attempt| attempt.number);
        self.latest.take_if(|refusal| Some(refusal.attempt) != number);
        let worker = attempt.and_then(|attempt| snapshot.worker_of(attempt));
        for refusal in std::mem::take(&mut self.unproved) {
            let target = snapshot.origin_target().filter(|target| {
                Some(refusal.attempt) == number
                    && target.namespace.as_ref() == Some(&refusal.namespace)
            });
            let Some((worker, target)) = worker.zip(target) else { continue };
            match snapshot.descent(worker, &target, &refusal.maker) {
                _ if !worker.link.is_ready() => self.unproved.push(refusal),
                Descent::Pending => self.unproved.push(refusal),
                Descent::Ours
                    if self.latest.as_ref().is_none_or(|known| known.at <= refusal.at) =>
                {
                    self.latest = Some(refusal.into());
                }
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

    /// No Event says that a refusal is over, but a later pod or a full house does.
    pub(super) fn report<'a>(
        &self,
        pods: impl Iterator<Item = &'a Pod> + Clone,
        worker: &str,
        width: u64,
    ) -> Option<Report> {
        let refusal = self.latest.as_ref().filter(|refusal| {
            pods.clone().all(|pod| pod.created_at() <= Some(refusal.at))
                && (pods.filter(|pod| pod.is_active()).count() as u64) < width
        })?;
        let message = format!("{worker} refuses to create a pod: {}", refusal.message);
        Some(Report::new(Reason::PodRefused, message))
    }
}
