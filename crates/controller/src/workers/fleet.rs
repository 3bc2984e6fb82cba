//! Keeps a session for each WorkerCluster, and one shared view of them all.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::{Readiness, WorkerCluster};
use jobferry_core::{Link, Worker};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::sync::watch;

use super::connector::{Connector, Settings};
use super::locations::Locations;
use super::remote::Remote;
use super::session::{Session, SessionState};
use super::status::Observed;
use super::{profile, readiness, status};
use crate::manager::Manager;

/// How soon to repeat a failed write, or count again what is left on a worker that is being emptied.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The workers at one moment.
#[derive(Default)]
pub(crate) struct Fleet {
    pub workers: Arc<[Worker]>,
    /// Those that are Ready, by name.
    pub remotes: BTreeMap<String, Arc<Remote>>,
    by_number: HashMap<u32, Arc<Remote>>,
    locations: Arc<Locations>,
}

/// By the UID of the WorkerCluster.
type Sessions = HashMap<String, Session>;

pub(crate) async fn run(connector: Arc<Connector>, view: watch::Sender<Arc<Fleet>>) {
    let Connector { manager, leadership, scheduler, .. } = &*connector;
    let mut sessions = Sessions::new();
    loop {
        let (all, previous) = (manager.workers.values(), view.borrow().clone());
        sessions.retain(|uid, _| all.iter().any(|it| it.metadata.uid.as_ref() == Some(uid)));
        let observed = all.iter().map(|it| observe(&connector, &mut sessions, it, &all, &previous));
        let observed: Vec<_> = observed.collect();
        let remotes =
            observed.iter().filter_map(|it| Some((it.worker.name.clone(), it.remote.clone()?)));
        let workers = observed.iter().map(|it| it.worker.clone()).collect();
        let by_number = remotes.clone().map(|(_, it)| (it.location.number, it)).collect();
        let locations = connector.locations.clone();
        let fleet = Arc::new(Fleet { workers, remotes: remotes.collect(), by_number, locations });
        scheduler.update(|scheduler| {
            scheduler.set_fleet(&fleet.workers);
            view.send_replace(fleet.clone());
        });
        announce(&connector, &previous, &fleet);
        drop(previous);

        let writes = observed.iter().filter(|_| leadership.holds());
        let writes = writes.map(|observed| status::write(manager, scheduler, observed));
        let has_failed = futures::future::join_all(writes).await.contains(&false);
        let is_emptying = fleet.workers.iter().any(Worker::is_emptying);
        tokio::select! {
            () = manager.workers_changed.notified() => {}
            () = tokio::time::sleep(LOOK_AGAIN_AFTER), if has_failed || is_emptying => {}
        }
    }
}

fn observe<'a>(
    connector: &Arc<Connector>,
    sessions: &mut Sessions,
    cluster: &'a WorkerCluster,
    all: &[Arc<WorkerCluster>],
    previous: &Fleet,
) -> Observed<'a> {
    let Manager { installation, secrets, .. } = &*connector.manager;
    let secret = secrets.get(&cluster.spec.kubeconfig_secret.name);
    let session = connect(connector, sessions, cluster, secret.as_deref());
    let former = session.as_ref().map(|session| session.former_namespaces());
    let former_namespaces = former.unwrap_or_default();
    let SessionState { mut connection, kinds, capacity_error, counts_devices, barred_from, remote } =
        session.map_or_else(SessionState::from, Session::state);
    connection.secret_version = secret.and_then(|secret| secret.resource_version());
    let all = all.iter().map(Arc::as_ref);
    let link = jobferry_core::worker_link(cluster, &connection, all, &installation.cluster_uid);
    let since = previous.worker(&cluster.name_any()).and_then(|was| was.unreachable_since);
    let is_unreachable = link.readiness == Readiness::Unreachable;
    let worker = Worker {
        kinds,
        blindness: capacity_error,
        counts_devices,
        barred_from,
        former_namespaces,
        inventory: remote.as_ref().map(|remote| remote.dependencies.clone() as _),
        room: remote.as_ref().and_then(|remote| remote.capacity()),
        unreachable_since: is_unreachable.then(|| since.unwrap_or_else(Timestamp::now)),
        ..Worker::new(cluster, link.clone())
    };
    let remote = remote.filter(|_| worker.link.is_ready());
    Observed { cluster, connection, link, remote, worker }
}

/// The worker's session, which is opened anew whenever its settings change.
fn connect<'a>(
    connector: &Arc<Connector>,
    sessions: &'a mut Sessions,
    cluster: &WorkerCluster,
    secret: Option<&Secret>,
) -> Result<&'a Session, Link> {
    let (uid, manager) = (cluster.uid().unwrap_or_default(), &connector.manager);
    let (open, stored) = (sessions.remove(&uid), &cluster.spec.kubeconfig_secret);
    let kubeconfig = match (
        &cluster.spec.cluster_profile,
        secret.and_then(|it| it.data.as_ref()?.get(&stored.key)),
    ) {
        (Some(profile), _) => profile::kubeconfig(connector, profile)?,
        (None, Some(kubeconfig)) => kubeconfig.0.clone(),
        (None, None) => {
            let path = format!("{}/{}", manager.installation.namespace, stored.name);
            return Err(readiness::kubeconfig_missing(&path, &stored.key, secret.is_some()));
        }
    };
    let settings = |former_namespaces| Settings {
        secret: cluster.spec.cluster_profile.is_none().then(|| stored.clone()),
        kubeconfig: kubeconfig.clone(),
        checks_capacity: cluster.spec.capacity_check,
        namespaces: cluster.spec.namespaces.clone(),
        former_namespaces,
    };
    let current = open.filter(|it| it.take(settings(it.former_namespaces())));
    Ok(sessions.entry(uid).or_insert(current.unwrap_or_else(|| {
        let dispatches = manager.dispatches.values();
        let former =
            jobferry_core::former_namespaces(cluster, dispatches.iter().map(|it| &it.header));
        Session::open(&cluster.name_any(), settings(former), connector)
    })))
}

/// Wakes the origins that a change concerns, and no others: a flapping worker stays its own problem.
fn announce(connector: &Connector, old: &Fleet, new: &Fleet) {
    let Connector { manager, queue, scheduler, metrics, .. } = connector;
    let mut names: Vec<_> =
        old.workers.iter().chain(&*new.workers).map(|w| w.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|name| {
        let remote = |fleet: &Fleet| fleet.remotes.get(*name).map(Arc::as_ptr);
        old.worker(name) != new.worker(name) || remote(old) != remote(new)
    });
    // First, since a worker that has just connected may have thousands of jobs with nothing to do.
    if !names.is_empty() {
        scheduler.wake_unplaced();
    }
    for name in &names {
        let link = new.worker(name).map(|worker| &worker.link);
        if let Some(link) = link.filter(|link| Some(*link) != old.worker(name).map(|w| &w.link)) {
            tracing::info!(worker = name, reason = %link.readiness, "{}", link.message);
        }
        metrics.set_worker_ready(name, link.map(Link::is_ready));
        scheduler.read(|scheduler| scheduler.holders_of(name).for_each(|uid| queue.wake(uid)));
        for uid in new.remotes.get(*name).into_iter().flat_map(|remote| remote.origin_uids()) {
            queue.wake(&uid);
        }
        // The mirrors of ended attempts depend on whether their worker is still there.
        if let Some((node, worker)) = manager.node.as_ref().zip(old.worker(name)) {
            let was_here = |uid: &Arc<str>| {
                manager
                    .dispatches
                    .get(uid)
                    .is_some_and(|it| it.header.has_been_on(worker.cluster_uid.as_deref()))
            };
            node.pods.keys().into_iter().filter(was_here).for_each(|uid| node.queue.wake(&uid));
        }
    }
}

impl Fleet {
    /// Those that may have copies or pods under this key, in the order of their names.
    pub(crate) fn remotes_with(&self, key: &str) -> Vec<&Remote> {
        let found = self.locations.of(key).into_iter().filter_map(|it| self.by_number.get(&it));
        let mut found = Vec::from_iter(found.map(|remote| &**remote));
        found.sort_by_key(|remote| &remote.watcher.server.name);
        found
    }

    pub(crate) fn worker(&self, name: &str) -> Option<&Worker> {
        let position = self.workers.binary_search_by(|worker| worker.name.as_str().cmp(name));
        self.workers.get(position.ok()?)
    }
}
