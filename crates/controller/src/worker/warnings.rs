//! A worker's Warning Events. They are all that tells why a pod's volume cannot be mounted, or that
//! a pod was refused and never existed.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::keys;
use jobferry_core::{Object, Origin, Owner, PodRefusal, PodWarning, Target};
use k8s_openapi::api::core::v1::Event;
use kube::core::{ApiResource, GroupVersion};

use crate::{
    cache::Cache,
    health::Health,
    queue::News,
    server::Server,
    shared::Shared,
    watch::{Scope, Watch, Watcher},
};

pub(crate) struct Warnings {
    watch: Watch<Warning>,
    shared: Arc<Shared>,
}

#[derive(Clone, PartialEq)]
enum Warning {
    AboutPod(PodWarning),
    AboutMaker(Box<Complaint>),
}

/// That something could not create a pod.
#[derive(Clone, PartialEq)]
struct Complaint {
    maker: Target,
    maker_uid: String,
    at: Timestamp,
    message: String,
}

impl Warnings {
    pub(super) fn watch(watcher: &Watcher, shared: &Arc<Shared>) -> Self {
        let scope = Scope { fields: Some("type=Warning".into()), ..Scope::of::<Event>() };
        let (server, told) = (watcher.server.clone(), shared.clone());
        let on_change = move |topic: &str, old: Option<&Warning>, new: Option<&Warning>| match new {
            _ if old == new => {}
            Some(Warning::AboutPod(_)) => told.wake_interested(topic),
            Some(Warning::AboutMaker(complaint)) if may_be_ours(&complaint.maker, &told) => {
                tokio::spawn(trace(server.clone(), told.clone(), *complaint.clone()));
            }
            _ => {}
        };
        Self { watch: watcher.start(scope, Cache::new(trim, on_change)), shared: shared.clone() }
    }

    pub(super) fn health(&self) -> Health {
        self.watch.health()
    }

    pub(crate) fn of_pod(&self, uid: &str, origin: &Origin) -> Vec<PodWarning> {
        let topic = topic(origin.namespace(), uid);
        self.shared.interests.note(origin.uid(), &topic);
        let about_pod = |warning| match warning {
            Warning::AboutPod(warning) => Some(warning),
            Warning::AboutMaker(_) => None,
        };
        self.watch.get_all(&topic).into_iter().filter_map(about_pod).collect()
    }
}

/// With the Event's own namespace, since an Event may claim to be about anything.
fn topic(namespace: &str, about_uid: &str) -> String {
    format!("events/{namespace}/{about_uid}")
}

fn trim(event: Object) -> Option<(String, Warning)> {
    let (namespace, about) = (event.metadata.namespace.as_deref()?, &event.data["involvedObject"]);
    let warning = match about["kind"] == "Pod" {
        true => Warning::AboutPod(PodWarning::of(&event)?),
        false => Warning::AboutMaker(complaint(&event, namespace)?.into()),
    };
    Some((topic(namespace, about["uid"].as_str()?), warning))
}

fn complaint(event: &Object, namespace: &str) -> Option<Complaint> {
    let (event, about) = (&event.data, &event.data["involvedObject"]);
    let reason = event["reason"].as_str()?;
    if !["FailedCreate", "FailedToCreate"].iter().any(|prefix| reason.starts_with(prefix)) {
        return None;
    }
    let version: GroupVersion = about["apiVersion"].as_str()?.parse().ok()?;
    let maker = Target {
        resource: ApiResource::from_gvk(&version.with_kind(about["kind"].as_str()?)),
        namespace: Some(namespace.into()),
        name: about["name"].as_str()?.into(),
    };
    let times =
        [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    let at = times.iter().find_map(|time| time.as_str()?.parse().ok())?;
    let (maker_uid, message) = (about["uid"].as_str()?.into(), event["message"].as_str()?.into());
    Some(Complaint { maker, maker_uid, at, message })
}

/// Operators make their pods themselves, or through Jobs and StatefulSets.
fn may_be_ours(maker: &Target, shared: &Shared) -> bool {
    let is_a_name = maker.name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let is_known = maker.resource.kind == "StatefulSet"
        || shared.kinds.borrow().iter().any(|kind| kind.resource.kind == maker.resource.kind);
    is_a_name && is_known
}

/// Reads the maker, whose labels or pod template say which origin it works for.
async fn trace(server: Server, shared: Arc<Shared>, complaint: Complaint) -> Option<()> {
    let Complaint { maker: target, maker_uid, at, message } = complaint;
    let maker = server.get(&target).await.ok()??;
    let label = |key: &str| {
        let own = maker.metadata.labels.as_ref().and_then(|labels| labels.get(key));
        own.map(String::as_str)
            .or(maker.data["spec"]["template"]["metadata"]["labels"][key].as_str())
    };
    if maker.metadata.uid.as_ref() == Some(&maker_uid)
        && label(keys::MANAGER_ID)? == shared.installation.manager_id
    {
        let ApiResource { api_version, kind, .. } = target.resource;
        let [api_version, kind, name, uid] =
            [api_version, kind, target.name, maker_uid].map(Into::into);
        let refusal = PodRefusal {
            attempt: label(keys::ATTEMPT)?.parse().ok()?,
            at,
            message,
            maker: Owner { api_version, kind, name, uid },
            namespace: target.namespace?,
        };
        shared.queue.post(label(keys::ORIGIN_UID)?, Some(News::PodRefused(refusal)));
    }
    Some(())
}
