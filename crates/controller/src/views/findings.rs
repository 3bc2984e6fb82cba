//! The checks that only the controller can make, since they are about its own access.

use axum::{Json, extract::State};
use futures::future::join_all;
use jiff::Timestamp;
use jobferry_api::{
    roles,
    view::{Finding, Grade, List},
};
use jobferry_core::{Serving, Worker};
use serde_json::Value;

use super::{
    Views, answer,
    permissions::{self, Reach},
};
use crate::{failure::CallError, worker::Remote};

/// In seconds, with room for a failed try.
const RENEWAL_TAKES: i64 = 120;

pub(super) async fn list(State(views): State<Views>) -> Json<Value> {
    let (fleet, namespace) = (views.fleet(), &views.shared.installation.namespace);
    let reach = Reach { home: namespace, namespaces: &[], reads_nodes: true };
    let lacking = permissions::lacking(views.manager.server(), roles::MANAGER, reach).await;
    let mut items = vec![
        Finding::new(None, "controller", Grade::Ok, env!("CARGO_PKG_VERSION")),
        permitted(None, lacking, "Upgrade the chart, or apply config/rbac/manager.yaml."),
    ];
    let of_workers =
        fleet.workers.iter().map(async |worker| match fleet.remotes.get(&worker.name) {
            Some(remote) => {
                vec![access(worker, remote).await, kinds(worker), credentials(worker, remote)]
            }
            None => {
                let message = format!("The controller is not connected. {}", worker.link.message);
                vec![Finding::new(Some(&worker.name), "permissions", Grade::Failed, message)]
            }
        });
    items.extend(join_all(of_workers).await.into_iter().flatten());
    answer("FindingList", List { items })
}

async fn access(worker: &Worker, remote: &Remote) -> Finding {
    let (namespaces, reads_nodes) = (&worker.spec.namespaces, worker.spec.capacity_check);
    let reach = Reach { home: roles::SYSTEM_NAMESPACE, namespaces, reads_nodes };
    let lacking = permissions::lacking(&remote.watcher.server, roles::WORKER, reach).await;
    permitted(Some(&worker.name), lacking, "Join it again, or apply config/rbac/worker.yaml there.")
}

fn permitted(
    worker: Option<&str>,
    lacking: Result<Vec<String>, CallError>,
    remedy: &str,
) -> Finding {
    let (result, message) = match lacking {
        Ok(lacking) if lacking.is_empty() => (Grade::Ok, "all that the controller needs".into()),
        Ok(lacking) => {
            (Grade::Failed, format!("The controller may not {}. {remedy}", lacking.join(", ")))
        }
        Err(error) => (Grade::Failed, format!("They could not be asked for: {error}")),
    };
    Finding::new(worker, "permissions", result, message)
}

fn kinds(worker: &Worker) -> Finding {
    let named = |wanted: fn(&Serving) -> bool| {
        let kinds = worker.kinds.iter().filter(|(_, serving)| wanted(serving));
        let mut names: Vec<_> = kinds.map(|(resource, _)| resource.kind.as_str()).collect();
        names.sort_unstable();
        Some(names.join(", ")).filter(|names| !names.is_empty())
    };
    let (result, message) = if let Some(kinds) =
        named(|serving| matches!(serving, Serving::Unwatchable(_)))
    {
        (Grade::Failed, format!("The controller cannot watch {kinds}. Add them to its role there."))
    } else if let Some(kinds) = named(|serving| *serving == Serving::NoCrd) {
        (
            Grade::Warning,
            format!("The manager has {kinds}, and this worker does not. Such jobs go elsewhere."),
        )
    } else {
        (Grade::Ok, named(|_| true).unwrap_or_default())
    };
    Finding::new(Some(&worker.name), "kinds", result, message)
}

fn credentials(worker: &Worker, remote: &Remote) -> Finding {
    let is_overdue = |due| Timestamp::now().duration_since(due).as_secs() > RENEWAL_TAKES;
    let (result, message) = match remote.lifetime.ends {
        None => (Grade::Ok, "They state no expiry.".into()),
        Some(at) if remote.lifetime.renewal_due.is_some_and(is_overdue) => (
            Grade::Warning,
            format!("They expire at {at:.0}, and have not been renewed. Join the worker again."),
        ),
        Some(at) => (Grade::Ok, format!("valid until {at:.0}")),
    };
    Finding::new(Some(&worker.name), "credentials", result, message)
}
