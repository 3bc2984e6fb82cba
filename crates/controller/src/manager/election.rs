//! Leader election on a Lease. It only saves work: no promise rests on there being one leader.

use std::{sync::Arc, time::Duration};

use jobferry_core::{Object, Request, Target};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::watch, time::Instant};

use crate::client::Server;
use crate::informer::{Cache, Health, Scope, Watch, Watcher, cache};

const NAME: &str = jobferry_api::keys::LEASE;
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Counted from before the renewal was sent, so the leader stops before a standby starts.
const LEAD_FOR: Duration = Duration::from_secs(8);
/// Counted on the standby's own clock, from when it last saw the Lease change.
const TAKE_OVER_AFTER: Duration = Duration::from_secs(10);

/// Until when this controller may write. Without an election, it always may.
pub(crate) struct Leadership {
    has_election: bool,
    until: Mutex<Option<Instant>>,
    pub changes: watch::Sender<bool>,
}

impl Leadership {
    pub(crate) fn new(has_election: bool) -> Self {
        Self { has_election, until: Mutex::default(), changes: watch::Sender::new(!has_election) }
    }

    pub(crate) fn holds(&self) -> bool {
        !self.has_election || self.until.lock().is_some_and(|until| Instant::now() < until)
    }
}

pub(crate) struct Election {
    leadership: Arc<Leadership>,
    watcher: Watcher,
    leases: Watch<(Arc<Object>, Instant)>,
    target: Target,
    identity: String,
}

impl Election {
    pub(crate) fn new(server: &Server, namespace: &str, leadership: Arc<Leadership>) -> Self {
        let watcher = Watcher::new(server.unqueued());
        let trim = |lease: Object| {
            (lease.name_any() == NAME).then(|| (NAME.into(), (Arc::new(lease), Instant::now())))
        };
        let scope = Scope { namespace: Some(namespace.into()), ..Scope::of::<Lease>() };
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        Self {
            leases: watcher.start(scope, Cache::notifying(trim, &watcher.changed)),
            target: Target::typed::<Lease>(Some(namespace), NAME),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            leadership,
            watcher,
        }
    }

    /// `announce` is told whenever this controller begins or ceases to lead.
    pub(crate) async fn campaign(&self, announce: impl Fn(bool)) {
        let mut next_renewal = Instant::now();
        loop {
            let (lease, now) = (self.leases.get(NAME), Instant::now());
            let holder = lease.as_ref().and_then(|(lease, _)| holder(lease));
            let is_ours = holder == Some(&self.identity);
            let theirs = lease.as_ref().filter(|_| holder.is_some() && !is_ours);
            let free_at = theirs.map(|(_, seen)| *seen + TAKE_OVER_AFTER);
            let due = free_at.unwrap_or(now).max(next_renewal);
            if !is_ours {
                self.lead_until(None, &announce);
            }
            if due <= now {
                // A standby that cannot see the Lease must not take it for abandoned.
                let may_try = is_ours || self.leases.health() == Health::Live;
                let has_won = may_try
                    && self.write(lease.as_ref().map(|(lease, _)| &**lease), &self.identity).await;
                let until = has_won.then(|| now + LEAD_FOR).or(*self.leadership.until.lock());
                self.lead_until(until, &announce);
                next_renewal = now + if has_won { RENEW_EVERY } else { RENEW_EVERY / 8 };
                continue;
            }
            let _ = tokio::time::timeout_at(due, self.watcher.changed.notified()).await;
        }
    }

    /// Lets a standby take over at once.
    pub(crate) async fn resign(&self) {
        self.lead_until(None, drop);
        let lease = self.watcher.server.get(&self.target);
        if let Ok(Ok(Some(lease))) = tokio::time::timeout(RENEW_EVERY, lease).await
            && holder(&lease) == Some(&self.identity)
        {
            self.write(Some(&lease), "").await;
        }
    }

    /// Compare-and-swap, on the version in `seen`.
    async fn write(&self, seen: Option<&Object>, holder: &str) -> bool {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": { "name": NAME, "resourceVersion": seen.and_then(ResourceExt::resource_version) },
            "spec": { "holderIdentity": holder, "leaseDurationSeconds": TAKE_OVER_AFTER.as_secs(), "renewTime": MicroTime(jiff::Timestamp::now()) },
        });
        let request = if seen.is_some() { Request::Replace(lease) } else { Request::Create(lease) };
        let leases = self.leases.if_for(&self.target);
        let write = cache::write_through(&self.watcher.server, leases, &self.target, &request);
        match tokio::time::timeout(RENEW_EVERY * 2, write).await {
            Ok(Err(error)) if error.code() != Some(409) => {
                tracing::warn!(%error, "cannot write the leader's Lease")
            }
            written => return matches!(written, Ok(Ok(()))),
        }
        false
    }

    fn lead_until(&self, until: Option<Instant>, announce: impl Fn(bool)) {
        let had_lapsed = !self.leadership.holds();
        *self.leadership.until.lock() = until;
        let leads = self.leadership.holds();
        // A lapse too brief to be announced has still put origins to sleep.
        if leads != *self.leadership.changes.borrow() || (leads && had_lapsed) {
            let role = if leads { "leading" } else { "standing by" };
            tracing::info!(identity = self.identity, "{role}");
            self.leadership.changes.send_replace(leads);
            announce(leads);
        }
    }
}

fn holder(lease: &Object) -> Option<&str> {
    lease.data["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}
