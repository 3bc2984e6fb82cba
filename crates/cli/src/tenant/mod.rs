//! The commands that need access to one namespace of the manager, and nothing else.

pub(crate) mod clusters;
pub(crate) mod exec;
pub(crate) mod explain;
pub(crate) mod job_pods;
pub(crate) mod job_ref;
pub(crate) mod jobs;
pub(crate) mod kinds;
pub(crate) mod logs;
pub(crate) mod slot;
pub(crate) mod standing;
pub(crate) mod state;
pub(crate) mod teams;
pub(crate) mod undispatched;

#[cfg(test)]
pub(crate) fn sample_dispatches() -> (Vec<jobferry_api::Dispatch>, jiff::Timestamp) {
    let dispatches = serde_saphyr::from_multiple(include_str!("../../golden/dispatches.yaml"));
    (dispatches.unwrap(), "2027-01-01T12:00:00Z".parse().unwrap())
}
