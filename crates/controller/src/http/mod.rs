//! What the controller serves: probes and metrics, and the aggregated API.

mod findings;
mod job_runs;
mod logs;
mod permissions;
mod probes;
mod reviews;
mod routes;
pub(crate) mod serve;
mod trust;
mod views;
mod worker_views;

pub(crate) use self::probes::Probes;
pub(crate) use self::views::Views;
