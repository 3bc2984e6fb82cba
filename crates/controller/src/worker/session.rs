//! Connects to a worker with one kubeconfig, and reconnects for as long as the session lives.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use jobferry_api::SecretKey;
use jobferry_core::{Connection, Link, Serving};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::ApiResource;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lifetime, Remote, kubeconfig,
    link::{link_of, unreachable},
    plugin, token,
};
use crate::{
    discovery::{DISCOVERY_INTERVAL, Served},
    failure::CallError,
    restart,
    server::{CALL_DEADLINE, Server},
    shared::Shared,
};

const PROBE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct SessionState {
    pub connection: Connection,
    pub kinds: HashMap<ApiResource, Serving>,
    pub blindness: Option<String>,
    pub barred_from: Vec<String>,
    /// Only while the connection is Ready.
    pub remote: Option<Arc<Remote>>,
}

impl From<Link> for SessionState {
    fn from(link: Link) -> Self {
        Self {
            connection: link.into(),
            kinds: HashMap::new(),
            blindness: None,
            barred_from: Vec::new(),
            remote: None,
        }
    }
}

/// What a session is opened with. Other terms need another session.
#[derive(Clone, PartialEq)]
pub(crate) struct Terms {
    pub secret: SecretKey,
    pub kubeconfig: Vec<u8>,
    pub checks_capacity: bool,
    pub namespaces: Vec<String>,
    /// No longer among `namespaces`, but they had copies when the session was opened.
    pub former_namespaces: Vec<String>,
}

pub(crate) struct Session {
    pub terms: Terms,
    state: Arc<Mutex<SessionState>>,
    _task: AbortOnDropHandle<()>,
}

impl Session {
    pub(crate) fn open(worker: &str, terms: Terms, shared: &Arc<Shared>) -> Self {
        let state = Arc::new(Mutex::new(Link::connecting().into()));
        let keeper = Keeper {
            worker: worker.into(),
            terms: terms.clone(),
            state: state.clone(),
            shared: shared.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            restart::on_panic(|| keeper.run(), || keeper.publish(Link::connecting().into())).await
        }));
        Self { terms, state, _task: task }
    }

    pub(crate) fn state(&self) -> SessionState {
        self.state.lock().clone()
    }
}

struct Credentials {
    config: kube::Config,
    plugin_expiry: Option<Timestamp>,
}

struct Keeper {
    worker: String,
    terms: Terms,
    state: Arc<Mutex<SessionState>>,
    shared: Arc<Shared>,
}

impl Keeper {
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
            kubeconfig::load(&self.terms.kubeconfig, &self.shared.kubeconfig_features)?;
        let plugin_expiry = plugin::resolve(&mut config.auth_info).await?;
        Ok(Credentials { config, plugin_expiry })
    }

    /// Each connection begins anew, with the cluster's identity and fresh lists, because what
    /// answers after an outage may be another cluster, or this one restored from a backup.
    /// It ends well only with fresh credentials from a plugin.
    async fn stay_connected(&self, credentials: Credentials) -> Result<Credentials, Link> {
        let Credentials { config, plugin_expiry } = credentials;
        let token = config.auth_info.token.clone().filter(|_| plugin_expiry.is_none());
        let token = token.as_ref().map(ExposeSecret::expose_secret);
        let claims = token.and_then(token::Claims::of);
        let lifetime = claims
            .map_or(Lifetime { ends: plugin_expiry, renewal_due: None }, |claims| {
                claims.lifetime()
            });
        self.shared.metrics.set_lifetime(&self.worker, lifetime);

        let server = self.dial(config).await?;
        server.probe().await.map_err(unreachable)?;
        let cluster_uid = server.cluster_uid().await.map_err(unreachable)?;
        let version: Info = server.read("/version").await.map_err(unreachable)?;
        let served = server.discover().await.map_err(unreachable)?;

        let remote = Remote::watch(server.clone(), &self.terms, lifetime, &self.shared);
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
            never = token::keep_fresh(&server, token, &self.terms, &self.shared) => match never {},
            never = self.keep_watching(Arc::new(remote), served, cluster_uid, version.git_version) => match never {},
        };
        server.close();
        Err(unreachable(error))
    }

    /// Follows the kinds on both sides, and publishes how the watches are doing.
    async fn keep_watching(
        &self,
        remote: Arc<Remote>,
        mut served: Served,
        cluster_uid: String,
        version: String,
    ) -> Infallible {
        let mut wanted = self.shared.kinds.subscribe();
        let mut next_discovery = Instant::now() + DISCOVERY_INTERVAL;
        let (mut has_started, mut has_news) = (false, true);
        loop {
            if std::mem::replace(&mut has_news, true) {
                remote.lookups.reconsider(&served);
            }
            let kinds = remote.watch_copies(&wanted.borrow_and_update().clone(), &served);
            if let Some(link) = link_of(remote.health(has_started)) {
                has_started |= link.is_ready();
                let (blindness, barred_from) = (remote.blindness(), remote.barred_from());
                let remote = link.is_ready().then(|| remote.clone());
                let connection = Connection {
                    link,
                    cluster_uid: Some(cluster_uid.clone()),
                    version: Some(version.clone()),
                    secret_version: None,
                };
                self.publish(SessionState { connection, kinds, blindness, barred_from, remote });
            }
            tokio::select! {
                () = remote.watcher.changed.notified() => {}
                Ok(()) = wanted.changed() => {}
                () = tokio::time::sleep_until(next_discovery) => {
                    let changed = remote.watcher.server.discover().await.ok().filter(|now| *now != served);
                    remote.lookups.prune();
                    has_news = changed.is_some();
                    served = changed.unwrap_or(served);
                    next_discovery = Instant::now() + DISCOVERY_INTERVAL;
                }
            }
        }
    }

    async fn dial(&self, config: kube::Config) -> Result<Server, Link> {
        let (worker, metrics) = (self.worker.clone(), self.shared.metrics.clone());
        let build = tokio::task::spawn_blocking(move || Server::new(&worker, config, metrics));
        match tokio::time::timeout(CALL_DEADLINE, build).await {
            Ok(Ok(Ok(server))) => Ok(server),
            Ok(_) => Err(kubeconfig::invalid("its certificates or credentials cannot be loaded")),
            Err(_) => Err(kubeconfig::invalid("its auth provider did not answer in time")),
        }
    }

    fn publish(&self, mut new: SessionState) {
        let mut old = self.state.lock();
        // Some errors, such as an expired certificate's, tell the time. That is no news.
        let gist =
            |state: &SessionState| state.connection.link.message.replace(char::is_numeric, "");
        if gist(&old) == gist(&new) {
            new.connection.link.message.clone_from(&old.connection.link.message);
        }
        if (&old.connection, &old.kinds, &old.blindness, &old.barred_from)
            != (&new.connection, &new.kinds, &new.blindness, &new.barred_from)
        {
            *old = new;
            self.shared.fleet_changed.notify_one();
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
