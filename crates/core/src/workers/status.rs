//! Whether a WorkerCluster is Ready.

use jiff::Timestamp;
use jobferry_api::{Readiness, Remaining, WorkerCluster, WorkerClusterStatus};
use kube::ResourceExt;

use super::ready::Ready;
use crate::model::Link;

/// What the connection to a worker has found out.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub link: Link,
    /// The UID of the `kube-system` namespace that the kubeconfig leads to.
    pub cluster_uid: Option<String>,
    pub version: Option<String>,
    /// The `resourceVersion` of the kubeconfig's Secret.
    pub secret_version: Option<String>,
}

impl From<Link> for Connection {
    fn from(link: Link) -> Self {
        Self { link, cluster_uid: None, version: None, secret_version: None }
    }
}

/// The connection's own verdict, unless it leads to a cluster that this worker must not use.
pub fn worker_link<'a>(
    worker: &WorkerCluster,
    connection: &Connection,
    all: impl IntoIterator<Item = &'a WorkerCluster>,
    manager_uid: &str,
) -> Link {
    let Some(reached) = connection.cluster_uid.as_deref() else { return connection.link.clone() };
    if worker.cluster_uid().is_some_and(|pinned| pinned != reached) {
        let message = "The kubeconfig now leads to another cluster. Restore it, or create another \
                       WorkerCluster for the new cluster.";
        return Link::new(Readiness::ClusterChanged, message);
    }
    if reached == manager_uid {
        let message = "The kubeconfig leads to the manager itself. Use a worker's kubeconfig.";
        return Link::new(Readiness::DuplicateCluster, message);
    }
    let holders = all.into_iter().filter(|other| other.cluster_uid() == Some(reached));
    let first = holders.min_by_key(|other| (other.creation_timestamp(), other.name_any()));
    match first.map(ResourceExt::name_any).filter(|first| *first != worker.name_any()) {
        Some(first) => Link::new(
            Readiness::DuplicateCluster,
            format!("The WorkerCluster {first} is for the same cluster. Delete one of the two."),
        ),
        None => connection.link.clone(),
    }
}

/// The status that the worker should have, if that is not the one it has.
pub fn worker_status(
    worker: &WorkerCluster,
    connection: &Connection,
    link: &Link,
    remaining: Option<Remaining>,
    now: Timestamp,
) -> Option<WorkerClusterStatus> {
    let old = worker.status.clone().unwrap_or_default();
    if link.is_connecting() && !old.conditions.is_empty() {
        return None;
    }
    let holds = (!link.is_connecting()).then(|| link.is_ready());
    let mut new = WorkerClusterStatus { remaining, ..old.clone() };
    new.secret_version = connection.secret_version.clone().filter(|_| holds.is_some());
    let ready = Ready { holds, reason: link.readiness.as_str(), message: &link.message };
    ready.set_in(&mut new.conditions, &worker.metadata, now);
    if link.is_ready() {
        new.cluster_uid.clone_from(&connection.cluster_uid);
        new.kubernetes_version.clone_from(&connection.version);
    }
    (new != old).then_some(new)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, worker_cluster};

    fn reaching(uid: &str) -> Connection {
        Connection { cluster_uid: Some(uid.into()), ..Link::new(Readiness::Connected, "").into() }
    }

    #[test]
    fn a_worker_is_ready_only_for_a_cluster_of_its_own() {
        let all =
            [worker_cluster("east", json!({})), worker_cluster("new", json!({ "status": null }))];
        for (worker, reached, expected) in [
            (0, "east", Readiness::Connected),
            (0, "west", Readiness::ClusterChanged),
            (1, "west", Readiness::Connected),
            (1, "east", Readiness::DuplicateCluster),
            (1, "manager", Readiness::DuplicateCluster),
        ] {
            assert_eq!(
                worker_link(&all[worker], &reaching(reached), &all, "manager").readiness,
                expected
            );
        }
    }

    #[test]
    fn neither_time_nor_a_restart_rewrites_the_status() {
        let (mut worker, up) =
            (worker_cluster("east", json!({ "status": null })), reaching("east"));
        worker.status = worker_status(&worker, &up, &up.link, None, at(0));
        assert_eq!(worker.cluster_uid(), Some("east"));
        assert_eq!(worker_status(&worker, &up, &up.link, None, at(60)), None);
        assert_eq!(
            worker_status(&worker, &Link::connecting().into(), &Link::connecting(), None, at(60)),
            None
        );
    }
}
