//! Connects to a worker with one account, and reconnects for as long as the session lives.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join};
use jiff::Timestamp;
use jobferry_core::{Connection, Link, Serving};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::ApiResource;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::connector::{Connector, Settings};
use super::remote::Remote;
use super::token::Token;
use super::{credentials, credentials::Feature, namespaces, plugin, readiness, token};
use crate::client::{CALL_DEADLINE, CallError, DISCOVERY_INTERVAL, Served, Server};
use crate::informer::restart;
use crate::metrics::Lifetime;

const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// Each call carries a token, and these are most of the traffic to an idle worker.
const IDLE_PROBE_INTERVAL: Duration = Duration::from_secs(30);
const IDLE_DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct SessionState {
    pub connection: Connection,
    pub kinds: HashMap<ApiResource, Serving>,
    pub capacity_error: Option<String>,
    pub counts_devices: bool,
    pub barred_from: Vec<String>,
    /// Only while the connection is Ready.
    pub remote: Option<Arc<Remote>>,
}

impl From<Link> for SessionState {
    fn from(link: Link) -> Self {
        let (kinds, barred_from) = Default::default();
        Self {
            connection: link.into(),
            kinds,
            capacity_error: None,
            counts_devices: false,
            barred_from,
            remote: None,
        }
    }
}

pub(crate) struct Session {
    settings: watch::Sender<Settings>,
    state: Arc<Mutex<SessionState>>,
    _task: AbortOnDropHandle<()>,
}

impl Session {
    pub(crate) fn open(worker: &str, settings: Settings, connector: &Arc<Connector>) -> Self {
        let (state, settings) =
            (Arc::new(Mutex::new(Link::connecting().into())), watch::Sender::new(settings));
        let session = SessionTask {
            worker: worker.into(),
            settings: settings.subscribe(),
            state: state.clone(),
            connector: connector.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            restart::on_panic(|| session.run(), || session.publish(Link::connecting().into())).await
        }));
        Self { settings, state, _task: task }
    }

    pub(super) fn state(&self) -> SessionState {
        self.state.lock().clone()
    }

    pub(super) fn former_namespaces(&self) -> Vec<String> {
        self.settings.borrow().former_namespaces.clone()
    }

    /// Tells whether it can go on with these settings. One that is in trouble begins anew with a new
    /// token, which may have come with the missing rights.
    pub(super) fn take(&self, new: Settings) -> bool {
        let old = self.settings.borrow().clone();
        if old == new {
            return true;
        }
        let goes_on = token::is_renewal(&old.kubeconfig, &new.kubeconfig)
            && Settings { kubeconfig: new.kubeconfig.clone(), ..old } == new
            && self.state.lock().is_sound();
        if goes_on {
            self.settings.send_replace(new);
        }
        goes_on
    }
}

impl SessionState {
    fn is_sound(&self) -> bool {
        let can_watch = !self.kinds.values().any(|it| matches!(it, Serving::Unwatchable(_)));
        self.remote.is_some()
            && can_watch
            && self.capacity_error.is_none()
            && self.barred_from.is_empty()
    }
}

struct Credentials {
    from: Settings,
    config: kube::Config,
    plugin_expiry: Option<Timestamp>,
}

impl Credentials {
    /// A plugin's token is for the plugin to renew.
    fn token(&self) -> Option<Token<'_>> {
        let token = self.config.auth_info.token.as_ref().filter(|_| self.plugin_expiry.is_none());
        Token::parse(token?.expose_secret())
    }

    fn lifetime(&self) -> Lifetime {
        let of_plugin = Lifetime { ends: self.plugin_expiry, renewal_due: None };
        self.token().map_or(of_plugin, |token| token.lifetime())
    }
}

struct SessionTask {
    worker: String,
    settings: watch::Receiver<Settings>,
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
        let (from, mut allowed) =
            (self.settings.borrow().clone(), self.connector.kubeconfig_features.clone());
        // A ClusterProfile's plugin is one that the controller's own flags name.
        allowed.extend(from.secret.is_none().then_some(Feature::Exec));
        let mut config = credentials::load(&from.kubeconfig, &allowed)?;
        let plugin_expiry = plugin::resolve(&mut config.auth_info).await?;
        Ok(Credentials { from, config, plugin_expiry })
    }

    /// Each connection begins anew, with the cluster's identity and fresh lists, because what
    /// answers after an outage may be another cluster, or this one restored from a backup.
    /// It ends well only with fresh credentials that could not be taken in place.
    async fn stay_connected(&self, credentials: Credentials) -> Result<Credentials, Link> {
        let lifetime = credentials.lifetime();
        self.connector.metrics.set_lifetime(&self.worker, lifetime);
        let unreachable = |error| readiness::unreachable(error, lifetime);

        let server = self.dial(credentials.config.clone()).await?;
        server.probe().await.map_err(unreachable)?;
        let cluster_uid = server.cluster_uid().await.map_err(unreachable)?;
        let version: Info = server.read("/version").await.map_err(unreachable)?;
        let served = server.discover().await.map_err(unreachable)?;

        let remote = Remote::watch(server.clone(), &credentials.from, lifetime, &self.connector);
        let (reached, version) = (Some(cluster_uid.clone()), Some(version.git_version));
        let found = Connection { cluster_uid: reached, version, ..Link::connecting().into() };
        let namespaces = namespaces::follow(&remote.watcher, &self.connector);
        let error = tokio::select! {
            error = probe_until_lost(&server) => error,
            fresh = self.renew_in_place(credentials, &remote, &cluster_uid) => {
                self.publish(Link::connecting().into());
                return fresh;
            }
            (never, _) = join(self.keep_watching(remote.clone(), served, found), namespaces) => match never {},
        };
        server.close();
        Err(readiness::unreachable(error, *remote.lifetime.lock()))
    }

    /// The watches go on from where they are, since a new list would count against `Fenced` leases.
    /// It ends when new credentials are not seen to lead to the same cluster.
    async fn renew_in_place(
        &self,
        mut current: Credentials,
        remote: &Remote,
        cluster_uid: &str,
    ) -> Result<Credentials, Link> {
        let mut settings = self.settings.clone();
        loop {
            let token = current.token();
            let renewal = token
                .as_ref()
                .map(|it| it.keep_fresh(&remote.watcher.server, &current.from, &self.connector));
            tokio::select! {
                Some(()) = OptionFuture::from(renewal) => {}
                () = plugin::nearly_expired(current.plugin_expiry) => {}
                Ok(()) = async { settings.wait_for(|now| *now != current.from).await.map(drop) } => {}
            }
            current = self.credentials().await?;
            let trial = self.dial(current.config.clone()).await?;
            if trial.cluster_uid().await.ok().as_deref() != Some(cluster_uid) {
                return Ok(current);
            }
            remote.watcher.server.set_client(trial.client());
            *remote.lifetime.lock() = current.lifetime();
            self.connector.metrics.set_lifetime(&self.worker, current.lifetime());
        }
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
        let (mut has_started, mut has_changed, mut discovered_at) = (false, true, Instant::now());
        loop {
            if std::mem::replace(&mut has_changed, true) {
                remote.dependencies.reconsider(&served);
            }
            let kinds = remote.watch_copies(&wanted.borrow_and_update().clone(), &served);
            let counts_devices = remote.watch_devices(&served);
            if let Some(link) = readiness::link_of(remote.health(has_started)) {
                has_started |= link.is_ready();
                let (capacity_error, barred_from) = (remote.capacity_error(), remote.barred_from());
                let remote = link.is_ready().then(|| remote.clone());
                let connection = Connection { link, ..found.clone() };
                let state = SessionState {
                    connection,
                    kinds,
                    capacity_error,
                    counts_devices,
                    barred_from,
                    remote,
                };
                self.publish(state);
            }
            tokio::select! {
                () = remote.watcher.changed.notified() => {}
                Ok(()) = wanted.changed() => {}
                () = tokio::time::sleep_until(next_discovery) => {
                    let (server, mut changed) = (&remote.watcher.server, None);
                    if !self.connector.scheduler.read(|scheduler| scheduler.is_idle(&self.worker)) {
                        server.note_activity();
                    }
                    if !server.is_idle() || discovered_at.elapsed() >= IDLE_DISCOVERY_INTERVAL {
                        discovered_at = Instant::now();
                        changed = server.discover().await.ok().filter(|now| *now != served);
                    }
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
        if (&old.connection, &old.kinds, &old.capacity_error, old.counts_devices, &old.barred_from)
            != (
                &new.connection,
                &new.kinds,
                &new.capacity_error,
                new.counts_devices,
                &new.barred_from,
            )
        {
            *old = new;
            self.connector.manager.workers_changed.notify_one();
        }
    }
}

/// A failed probe is repeated at once, since one lost connection is not a lost worker.
async fn probe_until_lost(server: &Server) -> CallError {
    loop {
        let probed_at = Instant::now();
        tokio::time::sleep(PROBE_INTERVAL).await;
        while server.is_idle() && probed_at.elapsed() < IDLE_PROBE_INTERVAL {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
        if server.probe().await.is_err()
            && let Err(error) = server.probe().await
        {
            return error;
        }
    }
}
