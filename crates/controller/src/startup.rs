//! Starts the controller's parts in order, and stops them.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::{OptionFuture, join3};
use jobferry_core::{Installation, Kind, Scheduler};
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{Notify, mpsc, watch},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Options, catalog,
    election::{Election, Leadership},
    endpoints::Endpoints,
    failure::CallError,
    fleet,
    health::Health,
    interests::Interests,
    load_kubeconfig,
    manager::Manager,
    metrics::Metrics,
    queue::{Mailbox, Queue},
    reconcile::Reconciler,
    server::Server,
    shared::Shared,
    tending::{self, Next},
    views::{self, Views},
};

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
    let result = stop.run_until_cancelled(serve(options, &tasks, &election, &stop)).await;
    tasks.close();
    // Any write may be cut off safely, so a hung one is not waited for.
    let _ = tokio::time::timeout(WAIT_FOR_WRITES, tasks.wait()).await;
    if let Some(election) = election.get() {
        election.resign().await;
    }
    tracing::info!("stopped");
    result.unwrap_or(Ok(()))
}

async fn serve(
    options: Options,
    tasks: &TaskTracker,
    election: &OnceLock<Election>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let (listener, address) = listen(options.listen).await?;
    let api_listener = OptionFuture::from(options.api_listen.map(listen)).await.transpose()?;

    let metrics = Arc::new(Metrics::new()?);
    let config = load_kubeconfig(options.kubeconfig.as_deref(), options.context)
        .await
        .map_err(Error::LoadKubeconfig)?;
    let server = Server::new("", config, metrics.clone()).map_err(Error::ReachManager)?;
    let cluster_uid = server.cluster_uid().await.map_err(Error::ReachManager)?;

    let manager_id = options.manager_id.unwrap_or_else(|| cluster_uid.clone());
    tracing::info!(%address, manager_id, version = env!("CARGO_PKG_VERSION"), "starting");
    let (queue, mailboxes) = Queue::new();
    let shared = Arc::new(Shared {
        installation: Arc::new(Installation {
            manager_id,
            cluster_uid,
            namespace: options.namespace,
        }),
        kubeconfig_features: options.allow_kubeconfig,
        kinds: watch::Sender::default(),
        manager: server.clone(),
        leadership: Leadership::new(options.leader_elect),
        token_renewed_at: Mutex::default(),
        queue,
        interests: Interests::default(),
        scheduler: Mutex::default(),
        room_changed: Notify::new(),
        fleet_changed: Notify::new(),
        metrics,
    });
    let manager = Arc::new(Manager::watch(server, &shared));
    let (report_health, health) = watch::channel(Health::Starting);
    let builtin =
        Kind::builtin().map_err(Error::ReadBuiltinKinds)?.into_iter().map(Arc::new).collect();
    let catalog =
        tokio::spawn(catalog::run(manager.clone(), shared.clone(), builtin, report_health));
    let endpoints =
        Endpoints { shared: shared.clone(), manager: manager.clone(), health: health.clone() };
    tokio::spawn(axum::serve(listener, endpoints.router()).into_future());
    wait_for_caches(health).await?;

    let (view, fleet) = watch::channel(Arc::default());
    let (tasks, stop) = (tasks.clone(), stop.clone());
    let reconciler =
        Reconciler { shared: shared.clone(), manager: manager.clone(), fleet, tasks, stop };
    let election = options
        .leader_elect
        .then(|| election.get_or_init(|| Election::new(&shared.manager, &shared)));
    // A panic in any of these ends the process.
    let work = join3(
        shared.offer_room(),
        fleet::run(manager, shared.clone(), view),
        tend_origins(
            Arc::new(reconciler),
            election,
            api_listener.map(|(listener, _)| listener),
            mailboxes,
        ),
    );
    tokio::select! {
        _ = work => Ok(()),
        _ = catalog => Err(Error::FollowKinds),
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

async fn tend_origins(
    reconciler: Arc<Reconciler>,
    election: Option<&Election>,
    api_listener: Option<TcpListener>,
    mut mailboxes: mpsc::UnboundedReceiver<Arc<Mailbox>>,
) {
    let mut fleet = reconciler.fleet.clone();
    let _ = fleet.changed().await;
    let settled =
        fleet.wait_for(|fleet| !fleet.workers.iter().any(|worker| worker.link.is_connecting()));
    let _ = tokio::time::timeout(WAIT_FOR_WORKERS, settled).await;

    let spawn = |mailbox: Arc<Mailbox>, start| {
        let this = reconciler.clone();
        reconciler.tasks.spawn(async move {
            tending::tend(&*this, &this.shared.queue, &mailbox, start, &this.stop).await
        });
    };
    // The scheduler hears from every origin before it grants anything.
    for _ in 0..mailboxes.len() {
        if let Some(mailbox) = mailboxes.recv().await {
            let start = reconciler.take_stock(&mailbox);
            spawn(mailbox, start);
        }
    }
    let serve_views = OptionFuture::from(api_listener.map(|listener| {
        let (shared, manager) = (reconciler.shared.clone(), reconciler.manager.clone());
        views::serve(listener, Views { shared, manager, fleet, streams: Arc::default() })
    }));
    tracing::info!(origins = reconciler.shared.queue.len(), "running");
    let lead = async {
        match election {
            Some(election) => election.campaign().await,
            None => {
                reconciler.shared.metrics.leader.set(1);
                reconciler.shared.schedule(Scheduler::open);
                reconciler.shared.wake_unplaced();
            }
        }
    };
    let tend_new = async {
        while let Some(mailbox) = mailboxes.recv().await {
            spawn(mailbox, (Box::default(), Next::Again));
        }
    };
    tokio::join!(lead, tend_new, serve_views);
}
