//! As much of a Dispatch as is needed to count all of them.

use jobferry_api::{Dispatch, Reason};

#[derive(Debug)]
pub struct Summary {
    pub reason: Option<Reason>,
    pub worker: Box<str>,
    /// The cluster of the open attempt.
    pub(crate) open_on: Option<Box<str>>,
    pub copy_kept: bool,
    pub(crate) namespace: Box<str>,
    /// The ids of the managers that its copies were adopted from.
    pub former_managers: Vec<String>,
    /// The clusters that have had a copy, and may still have one.
    clusters: Vec<Box<str>>,
}

impl Summary {
    /// Whether the cluster with this UID has had a copy.
    pub fn has_been_on(&self, cluster_uid: Option<&str>) -> bool {
        self.clusters.iter().any(|uid| Some(&**uid) == cluster_uid)
    }

    pub fn of(dispatch: &Dispatch) -> Self {
        let status = dispatch.status.as_ref();
        let mut clusters: Vec<Box<str>> =
            dispatch.attempts().iter().map(|attempt| attempt.cluster_uid.as_str().into()).collect();
        clusters.dedup();
        let former_owners = dispatch.attempts().iter().flat_map(|attempt| &attempt.adopted_from);
        Self {
            reason: status.and_then(|status| Reason::parse(&status.reason)),
            worker: status.and_then(|status| status.cluster.as_deref()).unwrap_or_default().into(),
            open_on: dispatch.open_attempt().map(|attempt| attempt.cluster_uid.as_str().into()),
            copy_kept: status.is_some_and(|status| status.copy_kept),
            namespace: dispatch.metadata.namespace.as_deref().unwrap_or_default().into(),
            former_managers: former_owners.map(|it| it.manager_id.clone()).collect(),
            clusters,
        }
    }
}
