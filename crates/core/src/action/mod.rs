//! Writes as values: what is sent, how it can fail, and when it is sent again.

mod backoff;
mod failure;
mod notice;
mod request;
mod step;

pub(crate) use self::backoff::{Backoff, FailedWrite, LONGEST_BACKOFF, StepKey};
pub use self::failure::{Failure, FailureClass};
pub use self::notice::Notice;
pub use self::request::{Request, Site, Target};
pub use self::step::{Confirm, MetricsDelta, Purpose, Step, Urgency};
