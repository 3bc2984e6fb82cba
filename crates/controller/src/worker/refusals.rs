//! A pod that a worker refuses to create never exists. The only trace is an Event on its maker.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::keys;
use jobferry_core::{Object, PodRefusal, Target};
use k8s_openapi::api::core::v1::Event;
use kube::core::{ApiResource, GroupVersion};

use crate::{
    cache::Cache,
    queue::News,
    server::Server,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
};

#[derive(Clone, PartialEq)]
pub(super) struct Complaint {
    maker: Target,
    at: Timestamp,
    message: String,
}

pub(super) fn watch(watcher: &Watcher, shared: &Arc<Shared>) -> Watch<Complaint> {
    let warnings = Scope {
        fields: Some("type=Warning,involvedObject.kind!=Pod".into()),
        ..Scope::of::<Event>()
    };
    let (server, shared) = (watcher.server.clone(), shared.clone());
    let on_change = move |maker_uid: &str, old: Option<&Complaint>, new: Option<&Complaint>| {
        if let Some(complaint) =
            new.filter(|new| old != Some(new) && may_be_ours(&new.maker, &shared))
        {
            tokio::spawn(trace(
                server.clone(),
                shared.clone(),
                maker_uid.into(),
                complaint.clone(),
            ));
        }
    };
    watcher.start(warnings, Cache::new(complaint, on_change))
}

fn complaint(event: Object) -> Option<(String, Complaint)> {
    let (event, about) = (&event.data, &event.data["involvedObject"]);
    let reason = event["reason"].as_str()?;
    if !["FailedCreate", "FailedToCreate"].iter().any(|prefix| reason.starts_with(prefix)) {
        return None;
    }
    let version: GroupVersion = about["apiVersion"].as_str()?.parse().ok()?;
    let maker = Target {
        resource: ApiResource::from_gvk(&version.with_kind(about["kind"].as_str()?)),
        namespace: Some(about["namespace"].as_str()?.into()),
        name: about["name"].as_str()?.into(),
    };
    let times =
        [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    let at = times.iter().find_map(|time| time.as_str()?.parse().ok())?;
    Some((
        about["uid"].as_str()?.into(),
        Complaint { maker, at, message: event["message"].as_str()?.into() },
    ))
}

/// Operators make their pods themselves, or through Jobs and StatefulSets.
fn may_be_ours(maker: &Target, shared: &Shared) -> bool {
    let is_a_name = maker.name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let is_known = maker.resource.kind == "StatefulSet"
        || shared.kinds.borrow().iter().any(|kind| kind.resource.kind == maker.resource.kind);
    is_a_name && is_known
}

/// Reads the maker, whose labels or pod template say which origin it works for.
async fn trace(
    server: Server,
    shared: Arc<Shared>,
    maker_uid: String,
    complaint: Complaint,
) -> Option<()> {
    let maker = server.get(&complaint.maker).await.ok()??;
    let label = |key: &str| {
        let own = maker.metadata.labels.as_ref().and_then(|labels| labels.get(key));
        own.map(String::as_str)
            .or(maker.data["spec"]["template"]["metadata"]["labels"][key].as_str())
    };
    if maker.metadata.uid == Some(maker_uid)
        && label(keys::MANAGER_ID)? == shared.installation.manager_id
    {
        let Complaint { at, message, .. } = complaint;
        let refusal = PodRefusal { attempt: label(keys::ATTEMPT)?.parse().ok()?, at, message };
        shared.queue.post(label(keys::ORIGIN_UID)?, Some(News::PodRefused(refusal)));
    }
    Some(())
}
