//! Starts the controller's parts in order, and stops them.

mod node;
mod options;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{OptionFuture, join4};
use jobferry_core::{Installation, Kind};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::node::NodeSetup;
pub use self::options::Options;
use crate::client::{CallError, Server, own_kubeconfig};
use crate::http::{Probes, Views, routes};
use crate::informer::Health;
use crate::manager::{Election, Leadership, Manager, kinds};
use crate::metrics::Metrics;
use crate::reconcile::{Publisher, Reconciler};
use crate::workers::{Connector, fleet};
use crate::workqueue::{SchedulerLock, WorkItems, WorkQueue, task};

/// How long the first placement waits for slow workers, which may be the best or hold the job.
const WAIT_FOR_WORKERS: Duration = Duration::from_secs(5);
const WAIT_FOR_WRITES: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the manager's kubeconfig: {0}; name one with --kubeconfig")]
    LoadKubeconfig(String),
    #[error("cannot read the manager's kube-system namespace: {0}")]
    ReachManager(CallError),
    #[error("{0}; install the CRDs with `kubectl apply --server-side -f config/crd`")]
    FindCrds(String),
    #[error("{0}; grant the controller its role, which is in config/rbac/manager.yaml")]
    WatchManager(String),
    #[error("cannot listen on {0}; choose another address")]
    Listen(SocketAddr, #[source] std::io::Error),
    #[error("cannot read the built-in kinds: {0}")]
    ReadBuiltinKinds(String),
    #[error("the task that follows the manager's kinds has ended")]
    FollowKinds,
    #[error("cannot register metrics")]
    RegisterMetrics(#[from] prometheus::Error),
}

/// Runs until `stop` is cancelled, and then lets the writes in flight end.
pub async fn run(options: Options, stop: CancellationToken) -> Result<(), Error> {
    let (tasks, election) = (TaskTracker::new(), OnceLock::new());
    let result = stop.run_until_cancelled(start(options, &tasks, &election, &stop)).await;
    tasks.close();
    // Any write may be cut off safely, so a hung one is not waited for.
    let _ = tokio::time::timeout(WAIT_FOR_WRITES, tasks.wait()).await;
    if let Some(election) = election.get() {
        election.resign().await;
    }
    tracing::info!("stopped");
    result.unwrap_or(Ok(()))
}

async fn start(
    options: Options,
    tasks: &TaskTracker,
    election: &OnceLock<Election>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let (listener, address) = listen(options.listen).await?;
    let api_listener = OptionFuture::from(options.api_listen.map(listen)).await.transpose()?;
    let node_listener =
        OptionFuture::from(options.node.node_listen.map(listen)).await.transpose()?;

    let metrics = Arc::new(Metrics::new()?);
    let config = own_kubeconfig::load_kubeconfig(options.kubeconfig.as_deref(), options.context);
    let config = config.await.map_err(Error::LoadKubeconfig)?;
    let server = Server::new("", config, metrics.clone()).map_err(Error::ReachManager)?;
    let cluster_uid = server.cluster_uid().await.map_err(Error::ReachManager)?;
    let manager_id = options.manager_id.unwrap_or_else(|| cluster_uid.clone());
    tracing::info!(%address, manager_id, version = env!("CARGO_PKG_VERSION"), "starting");

    let node =
        OptionFuture::from(node_listener.map(|it| NodeSetup::new(it, options.node, &server)));
    let node = node.await.transpose().map_err(Error::ReachManager)?;
    let mirror_queue = node.as_ref().map(|node| node.queue.clone());
    let (queue, items) = WorkQueue::new(mirror_queue.clone());
    let scheduler = Arc::new(SchedulerLock::new(queue.clone()));
    let leadership = Arc::new(Leadership::new(options.leader_elect));
    let installation = Installation { manager_id, cluster_uid, namespace: options.namespace };
    let has_providers = !options.cluster_profile_provider.is_empty();
    let manager = Arc::new(Manager::watch(
        server,
        installation,
        &queue,
        &scheduler,
        mirror_queue,
        has_providers,
    ));
    let (report, health) = watch::channel(Health::Starting);
    let builtin =
        Kind::builtin().map_err(Error::ReadBuiltinKinds)?.into_iter().map(Arc::new).collect();
    let kinds = kinds::run(manager.clone(), scheduler.clone(), leadership.clone(), builtin, report);
    let kinds = tokio::spawn(kinds);
    let probes = Probes {
        metrics: metrics.clone(),
        scheduler: scheduler.clone(),
        queue: queue.clone(),
        manager: manager.clone(),
        health: health.clone(),
    };
    tokio::spawn(axum::serve(listener, probes.router()).into_future());
    wait_for_caches(health).await?;

    let elect =
        || Election::new(manager.server(), &manager.installation.namespace, leadership.clone());
    let election = options.leader_elect.then(|| election.get_or_init(elect));
    let connector = Arc::new(Connector {
        manager: manager.clone(),
        leadership: leadership.clone(),
        queue: queue.clone(),
        scheduler: scheduler.clone(),
        metrics: metrics.clone(),
        kubeconfig_features: options.allow_kubeconfig,
        profile_providers: options.cluster_profile_provider,
        token_renewed_at: Mutex::default(),
        locations: Arc::default(),
    });
    let ((view, fleet), tasks, stop) =
        (watch::channel(Arc::default()), tasks.clone(), stop.clone());
    let events = Publisher::new(manager.server().clone());
    let reconciler = Arc::new(Reconciler {
        manager,
        events,
        fleet,
        leadership,
        queue,
        scheduler,
        metrics,
        tasks,
        stop,
    });
    let origins =
        reconcile_origins(&reconciler, election, api_listener.map(|it| it.0), items, node);
    let Reconciler { scheduler, manager, .. } = &*reconciler;
    // A panic in any of these ends the process.
    let parts = join4(
        scheduler.offer_room(),
        manager.checkpoints.run(),
        fleet::run(connector, view),
        origins,
    );
    tokio::select! {
        _ = parts => Ok(()),
        _ = kinds => Err(Error::FollowKinds),
    }
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let cannot_listen = |error| Error::Listen(address, error);
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    Ok((listener, address))
}

async fn wait_for_caches(mut health: watch::Receiver<Health>) -> Result<(), Error> {
    loop {
        match health.borrow_and_update().clone() {
            Health::Live => return Ok(()),
            Health::Starting => {}
            Health::Failing { code: Some(404), message } => return Err(Error::FindCrds(message)),
            Health::Failing { code: Some(403), message } => {
                return Err(Error::WatchManager(message));
            }
            Health::Failing { message, .. } => tracing::warn!("{message}"),
        }
        health.changed().await.map_err(|_| Error::FollowKinds)?;
    }
}

async fn reconcile_origins(
    reconciler: &Arc<Reconciler>,
    election: Option<&Election>,
    api_listener: Option<TcpListener>,
    items: WorkItems,
    node: Option<NodeSetup>,
) {
    let mut fleet = reconciler.fleet.clone();
    let _ = fleet.changed().await;
    let settled =
        fleet.wait_for(|fleet| !fleet.workers.iter().any(|worker| worker.link.is_connecting()));
    let _ = tokio::time::timeout(WAIT_FOR_WORKERS, settled).await;

    let Reconciler { manager, queue, scheduler, tasks, stop, .. } = &**reconciler;
    let (manager, queue, scheduler) = (manager.clone(), queue.clone(), scheduler.clone());
    let views = Views { manager, queue: queue.clone(), scheduler, fleet, streams: Arc::default() };
    // Mirrors come first, since they must see each Dispatch as the last controller has left it.
    let node = OptionFuture::from(node.and_then(|node| node.start(reconciler, views.clone())));
    // The scheduler hears from every origin before it grants anything.
    let origins =
        task::start_all(reconciler.clone(), (queue, items), (tasks.clone(), stop.clone()));
    let serve_views = OptionFuture::from(api_listener.map(|it| routes::serve(it, views)));
    tracing::info!(origins = reconciler.queue.len(), "running");
    let lead = async {
        match election {
            Some(election) => election.campaign(|leads| reconciler.announce(leads)).await,
            None => reconciler.announce(true),
        }
    };
    let _ = tokio::join!(origins, node, lead, serve_views);
}
