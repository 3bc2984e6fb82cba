//! Which origins need a decision, and the task that makes it for each.

mod queue;
mod scheduler;
mod subscriptions;
pub(crate) mod task;

pub(crate) use self::queue::{Notification, WorkItem, WorkItems, WorkQueue};
pub(crate) use self::scheduler::SchedulerLock;
pub(crate) use self::task::{Next, Reconcile, until};
