//! The commands that need access to one namespace of the manager, and nothing else.

pub(crate) mod clusters;
pub(crate) mod exec;
pub(crate) mod explain;
mod job_pods;
mod job_ref;
pub(crate) mod jobs;
pub(crate) mod logs;
mod slot;
mod standing;
mod state;
pub(crate) mod teams;
mod undispatched;

#[cfg(test)]
fn sample_dispatches() -> (Vec<jobferry_api::Dispatch>, jiff::Timestamp) {
    let dispatches = serde_saphyr::from_multiple(include_str!("../../golden/dispatches.yaml"));
    (dispatches.unwrap(), "2027-01-01T12:00:00Z".parse().unwrap())
}
