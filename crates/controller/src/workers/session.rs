//! Connects to a worker with one kubeconfig, and reconnects for as long as the session lives.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join};
use jiff::Timestamp;
use jobferry_core::{Connection, Link, Serving};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::ApiResource;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::connector::{Connector, Settings};
use super::remote::Remote;
use super::token::Token;
use super::{credentials, plugin, readiness};
use crate::client::{CALL_DEADLINE, CallError, DISCOVERY_INTERVAL, Served, Server};
use crate::informer::restart;
use crate::metrics::Lifetime;

const PROBE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct SessionState {
    pub connection: Connection,
    pub kinds: HashMap<ApiResource, Serving>,
    pub capacity_error: Option<String>,
    pub barred_from: Vec<String>,
    /// Only while the connection is Ready.
    pub remote: Option<Arc<Remote>>,
}

impl From<Link> for SessionState {
    fn from(link: Link) -> Self {
        let (kinds, barred_from) = Default::default();
        Self { connection: link.into(), kinds, capacity_error: None, barred_from, remote: None }
    }
}

pub(crate) struct Session {
    pub settings: Settings,
    state: Arc<Mutex<SessionState>>,
    _task: AbortOnDropHandle<()>,
}

impl Session {
    pub(crate) fn open(worker: &str, settings: Settings, connector: &Arc<Connector>) -> Self {
        let state = Arc::new(Mutex::new(Link::connecting().into()));
        let session = SessionTask {
            worker: worker.into(),
            settings: settings.clone(),
            state: state.clone(),
            connector: connector.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            restart::on_panic(|| session.run(), || session.publish(Link::connecting().into())).await
        }));
        Self { settings, state, _task: task }
    }

    pub(crate) fn state(&self) -> SessionState {
        self.state.lock().clone()
    }
}

struct Credentials {
    config: kube::Config,
    plugin_expiry: Option<Timestamp>,
}

struct SessionTask {
    worker: String,
    settings: Settings,
    state: Arc<Mutex<SessionState>>,
    connector: Arc<Connector>,
}

impl SessionTask {
    async fn run(&self) {
        let mut next = self.credentials().await;
        loop {
            next = match next {
                Ok(credentials) => self.stay_connected(credentials).await,
                Err(link) => {
                    self.publish(link.into());
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(2000..3000))).await;
                    self.credentials().await
                }
            };
        }
    }

    async fn credentials(&self) -> Result<Credentials, Link> {
        let mut config =
            credentials::load(&self.settings.kubeconfig, &self.connector.kubeconfig_features)?;
        let plugin_expiry = plugin::resolve(&mut config.auth_info).await?;
        Ok(Credentials { config, plugin_expiry })
    }

    /// Each connection begins anew, with the cluster's identity and fresh lists, because what
    /// answers after an outage may be another cluster, or this one restored from a backup.
    /// It ends well only with fresh credentials from a plugin.
    async fn stay_connected(&self, credentials: Credentials) -> Result<Credentials, Link> {
        let Credentials { config, plugin_expiry } = credentials;
        let token = config.auth_info.token.clone().filter(|_| plugin_expiry.is_none());
        let token = token.as_ref().and_then(|token| Token::parse(token.expose_secret()));
        let of_plugin = Lifetime { ends: plugin_expiry, renewal_due: None };
        let lifetime = token.as_ref().map_or(of_plugin, Token::lifetime);
        self.connector.metrics.set_lifetime(&self.worker, lifetime);

        let server = self.dial(config).await?;
        server.probe().await.map_err(readiness::unreachable)?;
        let cluster_uid = server.cluster_uid().await.map_err(readiness::unreachable)?;
        let version: Info = server.read("/version").await.map_err(readiness::unreachable)?;
        let served = server.discover().await.map_err(readiness::unreachable)?;

        let remote = Remote::watch(server.clone(), &self.settings, lifetime, &self.connector);
        let (cluster_uid, version) = (Some(cluster_uid), Some(version.git_version));
        let found = Connection { cluster_uid, version, ..Link::connecting().into() };
        let renewal =
            token.as_ref().map(|it| it.keep_fresh(&server, &self.settings, &self.connector));
        let renewal = OptionFuture::from(renewal);
        let refresh = async {
            plugin::nearly_expired(plugin_expiry).await;
            self.credentials().await
        };
        let error = tokio::select! {
            error = probe_until_lost(&server) => error,
            fresh = refresh => {
                self.publish(Link::connecting().into());
                return fresh;
            }
            (never, _) = join(self.keep_watching(remote.into(), served, found), renewal) => match never {},
        };
        server.close();
        Err(readiness::unreachable(error))
    }

    /// Follows the kinds on both sides, and publishes how the watches are doing.
    async fn keep_watching(
        &self,
        remote: Arc<Remote>,
        mut served: Served,
        found: Connection,
    ) -> Infallible {
        let mut wanted = self.connector.manager.kinds.subscribe();
        let mut next_discovery = Instant::now() + DISCOVERY_INTERVAL;
        let (mut has_started, mut has_changed) = (false, true);
        loop {
            if std::mem::replace(&mut has_changed, true) {
                remote.dependencies.reconsider(&served);
            }
            let kinds = remote.watch_copies(&wanted.borrow_and_update().clone(), &served);
            if let Some(link) = readiness::link_of(remote.health(has_started)) {
                has_started |= link.is_ready();
                let (capacity_error, barred_from) = (remote.capacity_error(), remote.barred_from());
                let remote = link.is_ready().then(|| remote.clone());
                let connection = Connection { link, ..found.clone() };
                let state = SessionState { connection, kinds, capacity_error, barred_from, remote };
                self.publish(state);
            }
            tokio::select! {
                () = remote.watcher.changed.notified() => {}
                Ok(()) = wanted.changed() => {}
                () = tokio::time::sleep_until(next_discovery) => {
                    let changed = remote.watcher.server.discover().await.ok().filter(|now| *now != served);
                    self.connector.scheduler.read(|_| remote.dependencies.prune());
                    has_changed = changed.is_some();
                    served = changed.unwrap_or(served);
                    next_discovery = Instant::now() + DISCOVERY_INTERVAL;
                }
            }
        }
    }

    async fn dial(&self, config: kube::Config) -> Result<Server, Link> {
        let (worker, metrics) = (self.worker.clone(), self.connector.metrics.clone());
        let build = tokio::task::spawn_blocking(move || Server::new(&worker, config, metrics));
        match tokio::time::timeout(CALL_DEADLINE, build).await {
            Ok(Ok(Ok(server))) => Ok(server),
            Ok(_) => Err(credentials::invalid("its certificates or credentials cannot be loaded")),
            Err(_) => Err(credentials::invalid("its auth provider did not answer in time")),
        }
    }

    fn publish(&self, mut new: SessionState) {
        let mut old = self.state.lock();
        // Some errors, such as an expired certificate's, tell the time. That is no news.
        let essentials =
            |state: &SessionState| state.connection.link.message.replace(char::is_numeric, "");
        if essentials(&old) == essentials(&new) {
            new.connection.link.message.clone_from(&old.connection.link.message);
        }
        if (&old.connection, &old.kinds, &old.capacity_error, &old.barred_from)
            != (&new.connection, &new.kinds, &new.capacity_error, &new.barred_from)
        {
            *old = new;
            self.connector.manager.workers_changed.notify_one();
        }
    }
}

/// A failed probe is repeated at once, since one lost connection is not a lost worker.
async fn probe_until_lost(server: &Server) -> CallError {
    loop {
        tokio::time::sleep(PROBE_INTERVAL).await;
        if server.probe().await.is_err()
            && let Err(error) = server.probe().await
        {
            return error;
        }
    }
}
