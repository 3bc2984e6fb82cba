//! Keeps a session for each WorkerCluster, and one shared view of them all.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use jobferry_api::{Readiness, WorkerCluster};
use jobferry_core::{Link, Worker};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::sync::watch;

use crate::{
    manager::Manager,
    shared::Shared,
    upkeep::Upkeep,
    worker::{Remote, Session, SessionState, Terms},
};

/// How soon to repeat a failed write, or count again what is left on a worker that is being emptied.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The workers at one moment.
#[derive(Default)]
pub(crate) struct Fleet {
    pub workers: Arc<[Worker]>,
    /// Those that are Ready, by name.
    pub remotes: BTreeMap<String, Arc<Remote>>,
}

pub(crate) async fn run(
    manager: Arc<Manager>,
    shared: Arc<Shared>,
    view: watch::Sender<Arc<Fleet>>,
) {
    let mut sessions = HashMap::new();
    loop {
        let mut names = manager.workers.keys();
        names.sort();
        let all: Vec<_> = names.iter().filter_map(|name| manager.workers.get(name)).collect();
        sessions.retain(|uid: &String, _| all.iter().any(|w| w.metadata.uid.as_ref() == Some(uid)));

        let previous = view.borrow().clone();
        let (mut workers, mut remotes, mut upkeeps) = (Vec::new(), BTreeMap::new(), Vec::new());
        for cluster in &all {
            let secret = manager.secrets.get(&cluster.spec.kubeconfig_secret.name);
            let SessionState { mut connection, kinds, blindness, barred_from, remote } =
                connect(&shared, &manager, &mut sessions, cluster, secret.as_deref());
            connection.secret_version = secret.and_then(|secret| secret.resource_version());
            let link = jobferry_core::worker_link(
                cluster,
                &connection,
                all.iter().map(Arc::as_ref),
                &shared.installation.cluster_uid,
            );
            let mut worker = Worker::new(cluster, link.clone());
            (worker.kinds, worker.blindness, worker.barred_from) = (kinds, blindness, barred_from);
            let session = cluster.metadata.uid.as_ref().and_then(|uid| sessions.get(uid));
            worker.former_namespaces =
                session.map(|session| session.terms.former_namespaces.clone()).unwrap_or_default();
            worker.inventory = remote.as_ref().map(|remote| remote.lookups.clone() as _);
            worker.room = remote.as_ref().and_then(|remote| remote.room());
            let since = previous.worker(&worker.name).and_then(|was| was.unreachable_since);
            worker.unreachable_since = (link.readiness == Readiness::Unreachable)
                .then(|| since.unwrap_or_else(Timestamp::now));
            remotes.extend(
                remote.filter(|_| worker.link.is_ready()).map(|r| (worker.name.clone(), r)),
            );
            workers.push(worker);
            upkeeps.push(Upkeep { cluster, connection, link });
        }
        let fleet = Arc::new(Fleet { workers: workers.into(), remotes });
        shared.schedule(|scheduler| {
            scheduler.set_fleet(&fleet.workers);
            view.send_replace(fleet.clone());
        });
        announce(&shared, &previous, &fleet);
        drop(previous);

        let writes = upkeeps.iter().zip(&*fleet.workers).filter(|_| shared.leadership.holds()).map(
            |(upkeep, worker)| {
                upkeep.write(
                    &manager,
                    &shared,
                    worker,
                    fleet.remotes.get(&worker.name).map(Arc::as_ref),
                )
            },
        );
        let has_failed = futures::future::join_all(writes).await.contains(&false);
        let is_emptying = fleet.workers.iter().any(|worker| worker.is_emptying());
        tokio::select! {
            () = shared.fleet_changed.notified() => {}
            () = tokio::time::sleep(LOOK_AGAIN_AFTER), if has_failed || is_emptying => {}
        }
    }
}

/// The state of the worker's session, which is opened anew whenever its kubeconfig changes.
fn connect(
    shared: &Arc<Shared>,
    manager: &Manager,
    sessions: &mut HashMap<String, Session>,
    cluster: &WorkerCluster,
    secret: Option<&Secret>,
) -> SessionState {
    let uid = cluster.uid().unwrap_or_default();
    let (name, key) = (&cluster.spec.kubeconfig_secret.name, &cluster.spec.kubeconfig_secret.key);
    let Some(kubeconfig) = secret.and_then(|secret| secret.data.as_ref()?.get(key)) else {
        sessions.remove(&uid);
        let path = format!("{}/{name}", shared.installation.namespace);
        let message = match secret {
            Some(_) => {
                format!("The Secret {path} has no key {key:?}. Put the worker's kubeconfig there.")
            }
            None => format!(
                "There is no Secret {path}. Create it, with the worker's kubeconfig under {key:?}."
            ),
        };
        return Link::new(Readiness::KubeconfigMissing, message).into();
    };
    let session = sessions.get(&uid);
    let mut terms = Terms {
        secret: cluster.spec.kubeconfig_secret.clone(),
        kubeconfig: kubeconfig.0.clone(),
        checks_capacity: cluster.spec.capacity_check,
        namespaces: cluster.spec.namespaces.clone(),
        former_namespaces: session
            .map(|open| open.terms.former_namespaces.clone())
            .unwrap_or_default(),
    };
    match session.filter(|session| session.terms == terms) {
        Some(session) => session.state(),
        None => {
            let dispatches = manager.summaries();
            terms.former_namespaces =
                jobferry_core::former_namespaces(cluster, dispatches.iter().map(|d| &d.summary));
            let session = Session::open(&cluster.name_any(), terms, shared);
            sessions.entry(uid).insert_entry(session).get().state()
        }
    }
}

/// Wakes the origins that a change concerns, and no others: a flapping worker stays its own problem.
fn announce(shared: &Shared, old: &Fleet, new: &Fleet) {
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
        shared.wake_unplaced();
    }
    for name in &names {
        let link = new.worker(name).map(|worker| &worker.link);
        if let Some(link) = link.filter(|link| Some(*link) != old.worker(name).map(|w| &w.link)) {
            tracing::info!(worker = name, reason = %link.readiness, "{}", link.message);
        }
        shared.metrics.set_worker_ready(name, link.map(Link::is_ready));
        shared.scheduler.lock().holders_of(name).for_each(|uid| shared.queue.wake(uid));
        for uid in new.remotes.get(*name).into_iter().flat_map(|remote| remote.origin_uids()) {
            shared.queue.wake(&uid);
        }
    }
}

impl Fleet {
    fn worker(&self, name: &str) -> Option<&Worker> {
        let position = self.workers.binary_search_by(|worker| worker.name.as_str().cmp(name));
        self.workers.get(position.ok()?)
    }
}
