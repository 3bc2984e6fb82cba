//! Which kinds the controller runs: the built-in ones and the JobKinds, as far as the manager
//! serves them.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use jobferry_api::{JobKind, KindState};
use jobferry_core::{Kind, Ready, Request, Target};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use serde_json::json;
use tokio::{sync::watch, time::MissedTickBehavior};

use super::{caches::Manager, election::Leadership};
use crate::client::{DISCOVERY_INTERVAL, Served};
use crate::informer::Health;
use crate::workqueue::SchedulerLock;

/// The outcome of checking a JobKind against its CRD, by the JobKind's UID and generation.
type Checks = HashMap<(Option<String>, Option<i64>), Result<(), String>>;

/// Also tells `health` how the manager's watches are doing.
pub(crate) async fn run(
    manager: Arc<Manager>,
    scheduler: Arc<SchedulerLock>,
    leadership: Arc<Leadership>,
    builtin: Vec<Arc<Kind>>,
    health: watch::Sender<Health>,
) {
    let (mut served, mut checks) = (None, Checks::new());
    let mut discovery = tokio::time::interval(DISCOVERY_INTERVAL);
    discovery.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let has_changed = tokio::select! {
            _ = discovery.tick() => match manager.server().discover().await {
                Ok(now) => {
                    // The CRD may have gained the field that was missing.
                    checks.retain(|_, check| check.is_ok());
                    scheduler.read(|_| manager.dependencies.prune());
                    served.replace(now) != served
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot ask the manager for its kinds");
                    false
                }
            },
            () = manager.watcher.changed.notified() => true,
        };
        let Some(served) = &served else { continue };
        if has_changed {
            manager.dependencies.reconsider(served);
        }
        manager.watch_optional(served);
        if manager.job_kinds.is_starting() {
            continue;
        }

        let names = manager.job_kinds.keys();
        let described: Vec<_> =
            names.iter().flat_map(|name| manager.job_kinds.get_all(name)).collect();
        let (mut kinds, mut verdicts) = (Vec::new(), Vec::new());
        for job_kind in &described {
            let kind = Arc::new(Kind::new(job_kind.spec.clone()));
            let refusal = examine(&manager, served, &mut checks, job_kind, &kind).await.err();
            kinds.extend(refusal.is_none().then(|| kind.clone()));
            verdicts.push((job_kind, kind, refusal));
        }
        let can_run =
            |kind: &Kind| served.has(&kind.resource) && (!kind.is_pod() || manager.node.is_some());
        for kind in builtin.iter().filter(|kind| can_run(kind)) {
            let name = |kind: &Kind| (kind.resource.group.clone(), kind.resource.plural.clone());
            if !kinds.iter().any(|known| name(known) == name(kind)) {
                kinds.push(kind.clone());
            }
        }
        manager.watch_origins(kinds);

        let has_started = *health.borrow() == Health::Live;
        health.send_replace(manager.health(has_started));
        for (job_kind, kind, refusal) in verdicts.into_iter().filter(|_| leadership.holds()) {
            if let Some((state, message)) = refusal.or_else(|| state_of(&manager, &kind)) {
                write_status(&manager, job_kind, state, &message).await;
            }
        }
    }
}

async fn examine(
    manager: &Manager,
    served: &Served,
    checks: &mut Checks,
    job_kind: &JobKind,
    kind: &Kind,
) -> Result<(), (KindState, String)> {
    let (name, version) = (job_kind.name_any(), &kind.resource.version);
    let key = (job_kind.uid(), job_kind.metadata.generation);
    if !served.has(&kind.resource) {
        checks.remove(&key);
        let message = format!(
            "The manager does not serve {name} in {version}. Install its CRD, or correct spec.version."
        );
        return Err((KindState::NotServed, message));
    }
    if !checks.contains_key(&key) {
        let crd =
            manager.server().get(&Target::typed::<CustomResourceDefinition>(None, &name)).await;
        let crd = crd
            .map_err(|error| (KindState::NotWatchable, format!("Cannot read the CRD: {error}")))?;
        let crd = crd.ok_or((KindState::NotServed, format!("There is no CRD {name}.")))?;
        checks.insert(key.clone(), jobferry_core::check_kind(&job_kind.spec, &crd.data));
    }
    checks[&key].clone().map_err(|fault| (KindState::Invalid, fault))
}

fn state_of(manager: &Manager, kind: &Arc<Kind>) -> Option<(KindState, String)> {
    match manager.origins.healths().into_iter().find(|(watched, _)| watched == kind)?.1 {
        Health::Starting => None,
        Health::Live => Some((KindState::Accepted, "Jobs of this kind are run.".into())),
        Health::Failing { message, .. } => {
            Some((KindState::NotWatchable, format!("The controller {message}")))
        }
    }
}

/// A write that fails is repeated at the next discovery.
async fn write_status(manager: &Manager, job_kind: &JobKind, state: KindState, message: &str) {
    let mut status = job_kind.status.clone().unwrap_or_default();
    let ready =
        Ready { holds: Some(state == KindState::Accepted), reason: state.as_str(), message };
    ready.set_in(&mut status.conditions, &job_kind.metadata, Timestamp::now());
    if job_kind.status.as_ref() != Some(&status) {
        let target = Target::typed::<JobKind>(None, &job_kind.name_any());
        manager.write_own(&target, &Request::set_status(&job_kind.metadata, json!(status))).await;
    }
}
