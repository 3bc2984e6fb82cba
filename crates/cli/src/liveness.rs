//! Whether a controller runs. Without one, all that the manager shows of jobs and workers is old.

use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, fmt::rfc2822};
use jobferry_api::{
    keys, roles,
    view::{API_SERVICE, GROUP_VERSION},
};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Client, client::Body};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(4);
/// A standby takes over well within this many seconds.
const LONGEST_SILENCE: i64 = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Liveness {
    Running,
    Absent {
        since: Option<Timestamp>,
    },
    /// It is installed without its API and without a Lease, or the manager does not answer.
    Unknown,
}

impl Liveness {
    pub(crate) async fn of(manager: &Client) -> Self {
        let api = format!("/apis/{GROUP_VERSION}");
        let is_silent = match get(manager, &api).await {
            Ok((200, ..)) => return Self::Running,
            Ok((code, ..)) => code == 503,
            Err(error) if error.is::<tokio::time::error::Elapsed>() => true,
            Err(_) => return Self::Unknown,
        };
        Self::by_records(manager, is_silent).await.unwrap_or(Self::Unknown)
    }

    async fn by_records(manager: &Client, is_api_silent: bool) -> Result<Self> {
        let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{API_SERVICE}");
        let (_, _, api) = get(manager, &path).await?;
        let home = api["spec"]["service"]["namespace"].as_str().unwrap_or(roles::SYSTEM_NAMESPACE);
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{home}/leases/{}", keys::LEASE);
        let (_, now, lease) = get(manager, &path).await?;
        let lease = serde_json::from_value::<Lease>(lease).ok().and_then(|lease| lease.spec);
        let lease = lease.unwrap_or_default();
        let is_held = lease.holder_identity.is_some_and(|holder| !holder.is_empty());

        Ok(match lease.renew_time.map(|time| time.0) {
            Some(at) if is_held && now.duration_since(at).as_secs() < LONGEST_SILENCE => {
                Self::Running
            }
            None if !is_api_silent => Self::Unknown,
            None => {
                let available = &api["status"]["conditions"][0];
                let since = available["lastTransitionTime"].as_str().and_then(|at| at.parse().ok());
                Self::Absent { since: since.filter(|_| available["status"] == "False") }
            }
            since => Self::Absent { since },
        })
    }

    /// A sentence, if no controller runs.
    pub(crate) fn complaint(self) -> Option<String> {
        match self {
            Self::Absent { since: Some(at) } => {
                Some(format!("No controller is running, since {at:.0}."))
            }
            Self::Absent { since: None } => Some("No controller is running.".into()),
            Self::Running | Self::Unknown => None,
        }
    }
}

/// With the server's time, since the user's clock may be wrong.
async fn get(manager: &Client, path: &str) -> Result<(u16, Timestamp, Value)> {
    let call = async {
        let (head, body) =
            manager.send(http::Request::get(path).body(Body::empty())?).await?.into_parts();
        let date = head.headers.get(http::header::DATE).and_then(|date| date.to_str().ok());
        let now = date.and_then(|date| rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
        Ok((head.status.as_u16(), now.unwrap_or_else(Timestamp::now), body))
    };
    tokio::time::timeout(PATIENCE, call).await?
}
