//! What should happen next to an origin's attempts.

use jiff::Timestamp;
use jobferry_api::{Attempt, DispatchStatus, Ground, Lease, Outcome, Preemption, Progress};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::action::{Confirm, Step};
use crate::model::{Cause, Copy, Dependency, DroppedFields, Job, Worker};

#[derive(Default)]
pub(crate) struct Decision {
    pub steps: Vec<Step>,
    /// What the Dispatch should say. Without one, it keeps what it says.
    pub cause: Option<Cause>,
    pub change: Option<Change>,
    /// The room that the Dispatch should record it to be making for itself.
    pub preempting: Option<Preemption>,
    /// What the write to the Dispatch rests on.
    pub confirm: Confirm,
    /// Whether the origin keeps its place in the scheduler's queue, or the room that it was granted.
    pub seeks_worker: bool,
    /// Whether it waits for something that a change in the fleet or in its namespace could allow.
    pub is_restricted: bool,
    /// Whether nothing but its group could keep the copy from being released.
    pub is_ready: bool,
    /// A worker, and the fields that it has dropped from the inert copy.
    pub dropped: Option<(String, DroppedFields)>,
    pub wake_at: Option<Timestamp>,
    /// When the lease is next due.
    pub renew_at: Option<Timestamp>,
}

/// A change to the record of attempts.
pub(crate) enum Change {
    /// With the caveats of running on its worker.
    Open(Box<Attempt>, Vec<Dependency>),
    /// Records again an attempt whose copy has been found running.
    Reopen(Box<Attempt>),
    /// Writes a deleted record again.
    Restore(Box<DispatchStatus>),
    Lease(Lease),
    /// Says why the open attempt is being stopped.
    Preempt(Ground),
    Close(Outcome, Option<Progress>),
}

impl Decision {
    pub(super) fn doing(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }

    pub(super) fn saying(cause: impl Into<Option<Cause>>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    pub(super) fn recording(change: impl Into<Option<Change>>) -> Self {
        Self { change: change.into(), ..Self::default() }
    }

    pub(super) fn because(self, cause: impl Into<Option<Cause>>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub(super) fn seeking_worker(self, seeks_worker: bool) -> Self {
        Self { seeks_worker, ..self }
    }

    pub(super) fn waking_at(self, time: Option<Timestamp>) -> Self {
        Self { wake_at: self.wake_at.into_iter().chain(time).min(), ..self }
    }

    pub(super) fn confirmed(mut self, confirm: Confirm) -> Self {
        self.steps.iter_mut().for_each(|step| step.confirm = step.confirm.max(confirm));
        Self { confirm: self.confirm.max(confirm), ..self }
    }
}

pub(super) fn new_attempt(job: &Job, worker: &Worker, copy: &Copy) -> Attempt {
    Attempt {
        number: job.record.next_number(),
        cluster: worker.name.clone(),
        cluster_uid: worker.cluster_uid.clone().unwrap_or_default(),
        copy_uid: copy.uid().into(),
        pool: Some(job.origin.pool().into()),
        placed_at: Time(job.now),
        failover: None,
        lease: None,
        started_at: None,
        used_claims: false,
        preempted_for: None,
        adopted_from: Vec::new(),
        ended_at: None,
        outcome: None,
    }
}
