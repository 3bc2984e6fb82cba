//! What the controller serves: probes and metrics, the aggregated API, and the virtual Node's port.

mod adoptions;
mod exec;
mod findings;
mod job_runs;
pub(crate) mod kubelet;
mod logs;
mod node_trust;
mod permissions;
mod probes;
mod remote_pod;
mod reviews;
pub(crate) mod routes;
mod serve;
mod streams;
mod teams;
mod tls;
mod trust;
mod views;
mod worker_views;

pub(crate) use self::probes::Probes;
pub(crate) use self::views::Views;
