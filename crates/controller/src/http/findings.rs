//! The checks that only the controller can make, since they are about its own access.

use axum::{Json, extract::State};
use futures::future::join_all;
use jiff::Timestamp;
use jobferry_api::view::{Adoption, AdoptionState, Finding, Grade, List};
use jobferry_api::{Propagate, roles};
use jobferry_core::{Serving, Worker, offers};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::ResourceExt;
use serde_json::Value;

use super::{adoptions, permissions, permissions::Reach, views, views::Views};
use crate::client::CallResult;
use crate::informer::Health;
use crate::metrics::Lifetime;
use crate::workers::Remote;

/// In seconds, with room for a failed try.
const RENEWAL_TAKES: i64 = 120;

const LONG_WEEKEND_HOURS: i64 = 72;

/// A worker that was joined with the role of an earlier release cannot run these, and is sound.
const LATER_KINDS: [&str; 2] = ["appwrappers", "rayservices"];

pub(super) async fn list(State(views): State<Views>) -> Json<Value> {
    let (fleet, namespace) = (views.fleet(), &views.manager.installation.namespace);
    let reach = Reach { home: namespace, namespaces: &[], reads_nodes: true };
    let lacking = permissions::lacking(views.manager.server(), roles::MANAGER, reach).await;
    let mut items = vec![
        Finding::new(None, "controller", Grade::Ok, env!("CARGO_PKG_VERSION")),
        permitted(None, lacking, "Upgrade the chart, or apply config/rbac/manager.yaml."),
    ];
    for guarded in &GUARDED {
        items.extend(unsent(&views, guarded).await);
    }
    items.extend(virtual_node(&views, reach).await);
    items.extend(unclaimed(&views).await);
    items.extend(views.manager.checkpoints.failure.lock().as_ref().map(|error| {
        let message =
            format!("None can be stored, so copies of deleted jobs may be left behind: {error}");
        Finding::new(None, "checkpoints", Grade::Warning, message)
    }));
    let of_workers =
        fleet.workers.iter().map(async |worker| match fleet.remotes.get(&worker.name) {
            Some(remote) => {
                let always =
                    [access(worker, remote).await, kinds(worker), credentials(worker, remote)];
                let faults = [missing_kueue(worker, remote).await, out_of_reach(&views, worker)];
                always.into_iter().chain(faults.into_iter().flatten()).collect()
            }
            None => {
                let message = format!("The controller is not connected. {}", worker.link.message);
                vec![Finding::new(Some(&worker.name), "permissions", Grade::Failed, message)]
            }
        });
    items.extend(join_all(of_workers).await.into_iter().flatten());
    views::answer("FindingList", List { items })
}

/// The copies that a restore has left without an origin.
async fn unclaimed(views: &Views) -> Option<Finding> {
    let message = match adoptions::find(&views.manager, &views.fleet()).await {
        Ok(found) => {
            let mut ours =
                found.iter().map(|it| &it.0).filter(|it| it.state != AdoptionState::Foreign);
            let Adoption { kind, namespace, name, worker, .. } = ours.next()?;
            format!(
                "Copies that no job here has, as after a restore: {}, such as {kind} {namespace}/{name} \
                 on {worker}. They are kept. `jobferry adopt --dry-run` lists them.",
                ours.count() + 1
            )
        }
        Err(error) => format!("The checkpoints cannot be read: {error}"),
    };
    Some(Finding::new(None, "copies", Grade::Warning, message))
}

/// Whether the API server can call the Node is for `jobferry check` to find out.
async fn virtual_node(views: &Views, reach: Reach<'_>) -> Option<Finding> {
    let health = views.manager.node.as_ref()?.health();
    let lacking = permissions::lacking(views.manager.server(), roles::NODE, reach).await;
    let rights = permitted(None, lacking, "Set the chart's node.enabled, or apply config/node.");
    let (result, message) = match health {
        _ if rights.result != Grade::Ok => (Grade::Failed, rights.message),
        Health::Failing { message, .. } => (Grade::Failed, format!("No pod is shown: {message}.")),
        Health::Live | Health::Starting => (Grade::Ok, "jobs' pods are shown".into()),
    };
    Some(Finding::new(None, "node", result, message))
}

async fn access(worker: &Worker, remote: &Remote) -> Finding {
    let (namespaces, reads_nodes) = (&worker.spec.namespaces, worker.spec.capacity_check);
    let reach = Reach { home: roles::SYSTEM_NAMESPACE, namespaces, reads_nodes };
    let lacking = permissions::lacking(&remote.watcher.server, roles::WORKER, reach).await;
    permitted(Some(&worker.name), lacking, "Join it again, or apply config/rbac/worker.yaml there.")
}

fn permitted(
    worker: Option<&str>,
    lacking: CallResult<Vec<ResourceAttributes>>,
    remedy: &str,
) -> Finding {
    let (result, message) = match lacking {
        Ok(lacking) if lacking.is_empty() => (Grade::Ok, "all that the controller needs".into()),
        Ok(lacking) => {
            let result =
                if lacking.iter().all(is_dispensable) { Grade::Warning } else { Grade::Failed };
            let lacking: Vec<_> = lacking.iter().map(permissions::words).collect();
            (result, format!("The controller may not {}. {remedy}", lacking.join(", ")))
        }
        Err(error) => (Grade::Failed, format!("They could not be asked for: {error}")),
    };
    Finding::new(worker, "permissions", result, message)
}

/// Jobs run without these permissions: on guesses where the controller could have asked, and with
/// no way into their pods.
fn is_dispensable(access: &ResourceAttributes) -> bool {
    let parts = [&access.verb, &access.resource, &access.subresource].map(Option::as_deref);
    matches!(
        parts,
        [Some("create" | "patch" | "delete"), Some("pods" | "serviceaccounts"), None]
            | [Some("patch"), Some("namespaces"), None]
            | [
                ..,
                Some(
                    "finalizers"
                        | "exec"
                        | "attach"
                        | "portforward"
                        | "resize"
                        | "ephemeralcontainers"
                )
            ]
    ) || matches!(
        parts,
        [
            _,
            Some(
                "trainingruntimes" | "clustertrainingruntimes" | "deviceclasses" | "resourceslices"
            ),
            _
        ]
    ) || parts[1].is_some_and(|resource| LATER_KINDS.contains(&resource))
}

/// The objects that a pool can ask to have sent, and that need a role of their own.
struct Guarded {
    is_sent: fn(&Propagate) -> bool,
    resource: &'static str,
    field: &'static str,
    kind: &'static str,
}

const GUARDED: [Guarded; 2] = [
    Guarded { is_sent: |it| it.secrets, resource: "secrets", field: "secrets", kind: "Secrets" },
    Guarded {
        is_sent: |it| it.service_accounts,
        resource: "serviceaccounts",
        field: "serviceAccounts",
        kind: "ServiceAccounts",
    },
];

async fn unsent(
    views: &Views,
    Guarded { is_sent, resource, field, kind }: &Guarded,
) -> Option<Finding> {
    let manager = &views.manager;
    let pools = manager.pools.values().into_iter().flatten();
    let pools: Vec<_> = pools.filter(|pool| is_sent(&pool.spec.propagate)).collect();
    if pools.is_empty() || permissions::may_list(manager.server(), resource, None).await {
        return None;
    }
    let (fleet, installation) = (views.fleet(), &views.manager.installation);
    let offered = manager.namespaces.keys().into_iter().filter(|name| {
        let labels = manager.namespaces.get(name).unwrap_or_default();
        let offers = |pool| {
            fleet.workers.iter().any(|w| offers(installation, pool, w, Some((name, &labels))))
        };
        pools.iter().any(|pool| offers(pool))
    });
    let closed = offered.collect::<Vec<_>>().into_iter().map(async |name| {
        (!permissions::may_list(manager.server(), resource, Some(&name)).await).then_some(name)
    });
    let closed: Vec<_> = join_all(closed).await.into_iter().flatten().collect();
    let pools: Vec<_> = pools.iter().map(|pool| pool.name_any()).collect();
    let message = format!(
        "propagate.{field} of the pool {} has no effect in {}, where the controller may not read \
         {kind}. Set the chart's propagate{kind}, or apply config/rbac/optional/{resource}.yaml.",
        pools.join(", "),
        closed.join(", "),
    );
    (!closed.is_empty()).then(|| Finding::new(None, "settings", Grade::Warning, message))
}

async fn missing_kueue(worker: &Worker, remote: &Remote) -> Option<Finding> {
    worker.spec.kueue.as_ref()?;
    let served = remote.watcher.server.discover().await.ok()?;
    let message = "It has kueue.queueName and no Kueue, so its jobs wait. Install Kueue there, or remove the field.";
    (!served.has_group("kueue.x-k8s.io"))
        .then(|| Finding::new(Some(&worker.name), "settings", Grade::Failed, message))
}

/// The copies in namespaces where the account has lost its role.
fn out_of_reach(views: &Views, worker: &Worker) -> Option<Finding> {
    if worker.barred_from.is_empty() {
        return None;
    }
    let dispatches =
        views.manager.dispatches.values().into_iter().filter_map(|stored| stored.load());
    let copies = dispatches.filter_map(|dispatch| {
        let (namespace, origin) = (dispatch.namespace()?, &dispatch.spec.origin);
        let is_here = Some(&dispatch.attempts().last()?.cluster_uid) == worker.cluster_uid.as_ref();
        (is_here && worker.barred_from.contains(&namespace))
            .then(|| format!("{} {namespace}/{}", origin.kind, origin.name))
    });
    let mut copies: Vec<_> = copies.collect();
    copies.sort();
    let message = format!(
        "The controller can no longer reach the copies of {}. Restore its role in their namespace \
         until they are gone, or delete them there.",
        copies.join(", ")
    );
    (!copies.is_empty())
        .then(|| Finding::new(Some(&worker.name), "copies", Grade::Warning, message))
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
        let mut unwatchable =
            worker.kinds.iter().filter(|(_, it)| matches!(it, Serving::Unwatchable(_)));
        let is_sound = unwatchable.all(|(resource, _)| LATER_KINDS.contains(&&*resource.plural));
        let result = if is_sound { Grade::Warning } else { Grade::Failed };
        (result, format!("The controller cannot watch {kinds}. Add them to its role there."))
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
    let Lifetime { ends, renewal_due } = *remote.lifetime.lock();
    let margin = ends.zip(renewal_due).map(|(ends, due)| ends.duration_since(due).as_hours());
    let (result, message) = match (ends, margin) {
        (None, _) => (Grade::Ok, "They state no expiry.".into()),
        (Some(at), _) if renewal_due.is_some_and(is_overdue) => (
            Grade::Warning,
            format!("They expire at {at:.0}, and have not been renewed. Join the worker again."),
        ),
        (Some(at), Some(hours @ ..LONG_WEEKEND_HOURS)) => (
            Grade::Warning,
            format!(
                "They expire at {at:.0}. They are renewed, but a controller that is away for over {hours} h \
                 can be locked out. Join it with --long-lived-token, or use a credential plugin."
            ),
        ),
        (Some(at), _) => (Grade::Ok, format!("valid until {at:.0}")),
    };
    Finding::new(Some(&worker.name), "credentials", result, message)
}
