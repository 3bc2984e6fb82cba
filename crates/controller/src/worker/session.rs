//! Connects to a worker with one kubeconfig, and reconnects for as long as the session lives.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jobferry_api::Readiness;
use jobferry_core::{Connection, Link};
use k8s_openapi::apimachinery::pkg::version::Info;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Remote, kubeconfig};
use crate::{
    failure::CallError,
    server::{CALL_DEADLINE, Server},
    startup::Shared,
    watch::Health,
};

const PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// The remote is there only while the connection is Ready.
type State = (Connection, Option<Arc<Remote>>);

pub(crate) struct Session {
    pub kubeconfig: Vec<u8>,
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<()>,
}

impl Session {
    pub(crate) fn open(worker: &str, kubeconfig: &[u8], shared: &Arc<Shared>) -> Self {
        let state = Arc::new(Mutex::new((Link::connecting().into(), None)));
        let keeper = Keeper {
            worker: worker.into(),
            kubeconfig: kubeconfig.into(),
            state: state.clone(),
            shared: shared.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(keeper.run()));
        Self { kubeconfig: kubeconfig.into(), state, _task: task }
    }

    pub(crate) fn state(&self) -> State {
        self.state.lock().clone()
    }
}

struct Keeper {
    worker: String,
    kubeconfig: Vec<u8>,
    state: Arc<Mutex<State>>,
    shared: Arc<Shared>,
}

impl Keeper {
    async fn run(self) {
        loop {
            let Err(link) = self.stay_connected().await;
            self.publish(link.into(), None);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(2000..3000))).await;
        }
    }

    /// Each connection begins anew, with the cluster's identity and fresh lists, because what
    /// answers after an outage may be another cluster, or this one restored from a backup.
    async fn stay_connected(&self) -> Result<Infallible, Link> {
        let server = self.dial().await?;
        server.probe().await.map_err(unreachable)?;
        let cluster_uid = server.cluster_uid().await.map_err(unreachable)?;
        let version: Info = server.read("/version").await.map_err(unreachable)?;

        let remote = Arc::new(Remote::watch(server.clone(), &self.shared));
        let report_health = async {
            loop {
                remote.health_changed.notified().await;
                let Some(link) = link_of(remote.health()) else { continue };
                let remote = link.is_ready().then(|| remote.clone());
                let (cluster_uid, version) =
                    (Some(cluster_uid.clone()), Some(version.git_version.clone()));
                self.publish(Connection { link, cluster_uid, version }, remote);
            }
        };
        let error = tokio::select! {
            error = probe_until_lost(&server) => error,
            never = report_health => never,
        };
        server.close();
        Err(unreachable(error))
    }

    async fn dial(&self) -> Result<Server, Link> {
        let config = kubeconfig::load(&self.kubeconfig, &self.shared.kubeconfig_features)?;
        let (worker, metrics) = (self.worker.clone(), self.shared.metrics.clone());
        let build = tokio::task::spawn_blocking(move || Server::new(&worker, config, metrics));
        match tokio::time::timeout(CALL_DEADLINE, build).await {
            Ok(Ok(Ok(server))) => Ok(server),
            Ok(_) => Err(kubeconfig::invalid("its certificates or credentials cannot be loaded")),
            Err(_) => Err(kubeconfig::invalid("its credential plugin did not answer in time")),
        }
    }

    fn publish(&self, connection: Connection, remote: Option<Arc<Remote>>) {
        *self.state.lock() = (connection, remote);
        self.shared.fleet_changed.notify_one();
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

fn link_of(health: Health) -> Option<Link> {
    match health {
        Health::Starting => None,
        Health::Live => Some(Link::new(Readiness::Connected, "The worker is connected.")),
        Health::Failing { code, message } => Some(refusal(code, &message).unwrap_or_else(|| {
            Link::new(
                Readiness::WatchFailing,
                format!("The controller {message}. It keeps trying."),
            )
        })),
    }
}

fn unreachable(error: CallError) -> Link {
    refusal(error.code(), &error.to_string()).unwrap_or_else(|| {
        let cause = error.to_string();
        let message = format!(
            "The worker's API server is not answering as ready: {}. Check it, and the kubeconfig's \
             server and CA.",
            cause.lines().find(|line| !line.starts_with("[+]")).unwrap_or_default()
        );
        Link::new(Readiness::Unreachable, message)
    })
}

fn refusal(code: Option<u16>, cause: &str) -> Option<Link> {
    match code? {
        401 => Some(Link::new(
            Readiness::Unauthorized,
            "The worker does not accept the kubeconfig's credentials. Replace them in the Secret.",
        )),
        403 => Some(Link::new(
            Readiness::Forbidden,
            format!("Apply config/rbac/worker.yaml on the worker, which refuses access: {cause}"),
        )),
        _ => None,
    }
}
