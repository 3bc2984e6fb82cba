//! Passes changes of Pod Security labels on to the namespaces that jobferry has created on a worker.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jobferry_api::keys;
use jobferry_core::{
    Labels, Link, ManagerNamespace, Object, Target, Worker, follow_pod_security, offers,
};
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, core::ObjectMeta};
use tokio::sync::Notify;

use super::connector::Connector;
use crate::informer::{Cache, Scope, Watcher, cache};
use crate::manager::Manager;

/// For a write that has failed, as under the role of an earlier release, or a pool that has changed.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn follow(worker: &Watcher, Connector { manager, leadership, .. }: &Connector) {
    // Such an account creates none.
    if !worker.confined_to.is_empty() {
        return;
    }
    let trim = |it: Object| {
        Some((it.name_any(), Arc::new(ObjectMeta { managed_fields: None, ..it.metadata })))
    };
    let (labels, created_changed) = (
        format!("{}={}", keys::MANAGER_ID, manager.installation.manager_id),
        Arc::<Notify>::default(),
    );
    let created = worker.start(
        Scope { labels: Some(labels), ..Scope::of::<Namespace>() },
        Cache::notifying(trim, &created_changed),
    );
    let (mut manager_changed, mut leader_changed) =
        (manager.namespaces_changed.subscribe(), leadership.changes.subscribe());
    let mut first_seen = HashMap::new();
    loop {
        let mut is_refused = false;
        for name in created.keys() {
            let Some((labels, seen)) = manager.namespaces.get(&name).zip(created.get(&name)) else {
                continue;
            };
            let first_seen = first_seen.entry(name.clone()).or_insert_with(|| labels.clone());
            let change = |is_offered_worker| {
                follow_pod_security(
                    ManagerNamespace { labels: &labels, first_seen, is_offered_worker },
                    &seen,
                )
            };
            let is_due = leadership.holds() && change(true).is_some();
            let Some(request) = is_due
                .then(|| change(is_offered(manager, &worker.server.name, &name, &labels)))
                .flatten()
            else {
                continue;
            };
            let target = Target::typed::<Namespace>(None, &name);
            if let Err(error) =
                cache::write_through(&worker.server, created.if_for(&target), &target, &request)
                    .await
            {
                tracing::warn!(worker = &*worker.server.name, namespace = &*name, %error, "cannot update the Pod Security labels");
                is_refused |= error.code() == Some(403);
            }
        }
        tokio::select! {
            () = created_changed.notified(), if !is_refused => {}
            Ok(()) = manager_changed.changed(), if !is_refused => {}
            Ok(()) = leader_changed.changed() => {}
            () = tokio::time::sleep(LOOK_AGAIN_AFTER) => {}
        }
    }
}

fn is_offered(manager: &Manager, worker: &str, namespace: &str, labels: &Labels) -> bool {
    manager.workers.get(worker).is_some_and(|cluster| {
        let (worker, mut pools) = (
            Worker::new(&cluster, Link::connecting()),
            manager.pools.values().into_iter().flatten(),
        );
        pools.any(|pool| offers(&manager.installation, &pool, &worker, Some((namespace, labels))))
    })
}
