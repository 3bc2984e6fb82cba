//! The single calls that decisions ask for.

use std::{sync::Arc, time::Duration};

use jobferry_core::{DryRun, Object, Presence, Target, Urgency};
use kube::core::ObjectMeta;
use serde_json::Value;

use super::answers::Reply;
use crate::client::{CallError, Server};

/// A cluster's admission seldom changes, and nothing tells when it does.
const ADMITTED_FOR: Duration = Duration::from_secs(300);
const REFUSED_FOR: Duration = Duration::from_secs(60);

pub(super) async fn owner(server: Server, target: Target, uid: String) -> Reply<Presence> {
    match server.get(&target).await {
        Ok(Some(Object { metadata, .. })) if metadata.uid == Some(uid) => {
            let ObjectMeta { uid, owner_references, .. } = metadata;
            let metadata = ObjectMeta { uid, owner_references, ..ObjectMeta::default() };
            let owner = Object { types: None, metadata, data: Value::Null };
            Reply::Final(Presence::Present(Arc::new(owner)))
        }
        Ok(_) => Reply::Final(Presence::Absent),
        Err(error) if matches!(error.code(), Some(403 | 404)) => {
            Reply::GoodFor(Presence::Unknown, REFUSED_FOR)
        }
        Err(_) => Reply::None,
    }
}

/// It passes through the namespace's webhooks as a write does, so it takes a turn as one.
pub(super) async fn dry_run(server: Server, key: u64, target: Target, new: Value) -> Reply<DryRun> {
    let namespace = target.namespace.as_deref().unwrap_or_default();
    let _turn = server.fair_queue.wait(namespace, (Urgency::Begun, key)).await;
    match server.unqueued().dry_run(&target, &new).await {
        Ok(admitted) => Reply::GoodFor(DryRun::Admitted(Arc::new(admitted)), ADMITTED_FOR),
        Err(CallError::Answered(status)) if status.is_already_exists() => {
            Reply::GoodFor(DryRun::Exists, ADMITTED_FOR)
        }
        Err(CallError::Answered(status)) if status.code != 429 => {
            tracing::debug!(worker = &*server.name, cause = status.message, "dry run refused");
            Reply::GoodFor(DryRun::Refused, REFUSED_FOR)
        }
        Err(_) => Reply::None,
    }
}
