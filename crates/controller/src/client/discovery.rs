//! Asks a server which resources it has.

use std::{collections::HashSet, sync::Arc, time::Duration};

use http::{HeaderValue, StatusCode, header};
use kube::core::ApiResource;
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList};

use super::{error::CallError, error::CallResult, server::Server};

pub(crate) const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

/// The resources that a server serves, each as `group/version/plural`.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Served(Arc<HashSet<String>>);

impl Served {
    pub(crate) fn has(&self, resource: &ApiResource) -> bool {
        resource.group.is_empty()
            || self.0.contains(&format!("{}/{}", resource.api_version, resource.plural))
    }

    pub(crate) fn has_group(&self, group: &str) -> bool {
        self.0.iter().any(|resource| resource.split('/').next() == Some(group))
    }
}

/// A server's last answer, with its ETag.
pub(super) type Discovered = (HeaderValue, Served);

impl Server {
    /// One call, which needs no permission. It leaves out the core group, which every server has.
    pub(crate) async fn discover(&self) -> CallResult<Served> {
        let known = self.discovered.lock().clone();
        let mut request =
            http::Request::get("/apis").header(header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
        if let Some((tag, _)) = &known {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        let (head, body) = self.respond_whole(request).await?;
        if let Some((_, served)) = known.filter(|_| head.status == StatusCode::NOT_MODIFIED) {
            return Ok(served);
        }
        let groups: APIGroupDiscoveryList =
            serde_json::from_slice(&body).map_err(CallError::Unreadable)?;
        let mut served = HashSet::new();
        for group in groups.items {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            for version in group.versions {
                let prefix = format!("{name}/{}", version.version.unwrap_or_default());
                let plurals =
                    version.resources.into_iter().filter_map(|resource| resource.resource);
                served.extend(plurals.map(|plural| format!("{prefix}/{plural}")));
            }
        }
        let served = Served(served.into());
        *self.discovered.lock() =
            head.headers.get(header::ETAG).map(|tag| (tag.clone(), served.clone()));
        Ok(served)
    }
}
