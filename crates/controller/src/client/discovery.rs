//! Asks a server which resources it has.

use std::{collections::HashSet, time::Duration};

use kube::core::ApiResource;

use super::{error::CallError, error::CallResult, server::CALL_DEADLINE, server::Server};

pub(crate) const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

/// The resources that a server serves, each as `group/version/plural`.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Served(HashSet<String>);

impl Served {
    pub(crate) fn has(&self, resource: &ApiResource) -> bool {
        resource.group.is_empty()
            || self.0.contains(&format!("{}/{}", resource.api_version, resource.plural))
    }

    pub(crate) fn has_group(&self, group: &str) -> bool {
        self.0.iter().any(|resource| resource.split('/').next() == Some(group))
    }
}

impl Server {
    /// One call, which needs no permission. It leaves out the core group, which every server has.
    pub(crate) async fn discover(&self) -> CallResult<Served> {
        let groups = tokio::time::timeout(CALL_DEADLINE, self.client.list_api_groups_aggregated());
        let mut served = HashSet::new();
        for group in groups.await.map_err(|_| CallError::TimedOut(CALL_DEADLINE))??.items {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            for version in group.versions {
                let prefix = format!("{name}/{}", version.version.unwrap_or_default());
                let plurals =
                    version.resources.into_iter().filter_map(|resource| resource.resource);
                served.extend(plurals.map(|plural| format!("{prefix}/{plural}")));
            }
        }
        Ok(Served(served))
    }
}
