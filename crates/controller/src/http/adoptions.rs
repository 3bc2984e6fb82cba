//! Lists the copies that no origin of this manager has, and adopts those that an administrator names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use axum::{Json, body::Bytes, extract::State, http::StatusCode};
use futures::{StreamExt, stream};
use jobferry_api::view::{Adoption, AdoptionList, AdoptionRequest, AdoptionState};
use jobferry_core::{Copy, NotAdopted, Step, Unclaimed};
use serde_json::Value;

use super::views::{self, Refusal, Views};
use crate::client::CallResult;
use crate::informer::{StoredOrigin, cache};
use crate::manager::Manager;
use crate::workers::Fleet;

const WRITES_AT_ONCE: usize = 16;

pub(super) async fn list(State(views): State<Views>) -> Result<Json<Value>, Refusal> {
    let fleet = views.fleet();
    let found = find(&views.manager, &fleet).await.map_err(unreadable)?;
    Ok(answer(&fleet, found.into_iter().map(|(item, _)| item).collect()))
}

pub(super) async fn create(
    State(views): State<Views>,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let asked: AdoptionRequest = serde_json::from_slice(&body)
        .map_err(|error| Refusal::bad_request(format!("cannot read the request: {error}")))?;
    let (asked, fleet) = (HashSet::<_>::from_iter(asked.copy_uids), views.fleet());
    let mut found = find(&views.manager, &fleet).await.map_err(unreadable)?;
    found.retain(|(item, _)| asked.contains(&item.copy_uid));
    let writes = Vec::from_iter(found.into_iter().map(|it| adopt(&views.manager, &fleet, it)));
    Ok(answer(&fleet, stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await))
}

async fn adopt(
    manager: &Manager,
    fleet: &Fleet,
    (item, step): (Adoption, Option<Step>),
) -> Adoption {
    let Some((mut step, remote)) = step.zip(fleet.remotes.get(&item.worker)) else { return item };
    manager.checkpoints.stamp(&mut step.request);
    let (server, cache) = (&remote.watcher.server, remote.cache_for_answer(&step));
    match cache::write_through(server, cache, &step.target, &step.request).await {
        Ok(()) => {
            let Adoption { worker, namespace, name, manager_id, .. } = &item;
            tracing::info!(worker, namespace, name, from = manager_id, "adopted a copy");
            Adoption { state: AdoptionState::Adopted, ..item }
        }
        Err(error) => Adoption { state: AdoptionState::Failed, message: error.to_string(), ..item },
    }
}

/// In the order of their addresses, each with the write that would adopt it.
pub(super) async fn find(
    manager: &Manager,
    fleet: &Fleet,
) -> CallResult<Vec<(Adoption, Option<Step>)>> {
    let unclaimed = unclaimed_copies(manager, fleet);
    if unclaimed.is_empty() {
        return Ok(Vec::new());
    }
    let (checkpoints, origins) = (manager.checkpoints.read().await?, origins_by_address(manager));
    let mut found = Vec::new();
    for (address, namesakes) in &unclaimed {
        let origin = origins.get(&**address).and_then(|stored| stored.load());
        let origin = origin.as_ref();
        let record = origin.and_then(|origin| manager.dispatch(origin.uid()));
        for copy in namesakes {
            let dispatch = copy.origin_uid().and_then(|uid| manager.dispatch(uid));
            let successor = origin.map(|origin| (origin, record.as_deref()));
            let adoption = fleet.worker(&copy.worker).and_then(|worker| {
                Unclaimed { copy, worker, dispatch: dispatch.as_deref(), successor, namesakes }
                    .adoption(&manager.installation, &checkpoints)
            });
            found.extend(adoption.map(|adoption| (copy, adoption)));
        }
    }

    // A manager of which any work is ours is an earlier self, so its other copies are ours to report.
    let mut selves = HashSet::from([manager.installation.manager_id.clone()]);
    selves.extend(found.iter().filter(|it| it.1.is_ok()).map(|it| it.0.owner().manager_id));
    selves.extend(
        manager.dispatches.values().iter().flat_map(|it| it.header.former_managers.clone()),
    );
    let listed = found.into_iter().map(|(copy, adoption)| {
        let is_ours = selves.contains(&copy.owner().manager_id);
        (describe(copy, adoption.as_ref().err().copied(), is_ours), adoption.ok())
    });
    Ok(listed.collect())
}

fn unclaimed_copies(manager: &Manager, fleet: &Fleet) -> BTreeMap<Arc<str>, Vec<Copy>> {
    let mut by_address = BTreeMap::<_, Vec<_>>::new();
    for (origin_uid, stored) in fleet.remotes.values().flat_map(|remote| remote.all_copies()) {
        if manager.origins.get_all(&origin_uid).is_empty() {
            by_address.entry(stored.header.address.clone()).or_default().extend(stored.load());
        }
    }
    by_address
}

fn origins_by_address(manager: &Manager) -> HashMap<Box<str>, StoredOrigin> {
    let origins = manager.origins.keys().into_iter().flat_map(|uid| manager.origins.get_all(&uid));
    origins.map(|origin| (origin.header.address.clone(), origin)).collect()
}

fn describe(copy: &Copy, objection: Option<NotAdopted>, is_ours: bool) -> Adoption {
    let target = copy.target();
    Adoption {
        worker: copy.worker.clone(),
        kind: target.resource.kind,
        namespace: target.namespace.unwrap_or_default(),
        name: target.name,
        copy_uid: copy.uid().into(),
        manager_id: copy.owner().manager_id,
        finished: copy.has_ended(),
        state: match objection {
            None => AdoptionState::Adoptable,
            Some(NotAdopted::NoOrigin | NotAdopted::OtherTemplates) if !is_ours => {
                AdoptionState::Foreign
            }
            Some(_) => AdoptionState::Kept,
        },
        message: objection.map(NotAdopted::sentence).unwrap_or_default().into(),
    }
}

fn answer(fleet: &Fleet, items: Vec<Adoption>) -> Json<Value> {
    let unseen = fleet.workers.iter().filter(|worker| !worker.link.is_ready());
    let unseen_workers = unseen.map(|worker| worker.name.clone()).collect();
    views::answer("AdoptionList", AdoptionList { items, unseen_workers })
}

fn unreadable(error: impl std::fmt::Display) -> Refusal {
    Refusal(StatusCode::BAD_GATEWAY, format!("cannot read the checkpoints: {error}"))
}
