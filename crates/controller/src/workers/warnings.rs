//! A worker's Warning Events. They are all that tells why a pod's volume cannot be mounted, or that
//! a pod was refused and never existed.

use std::sync::Arc;

use jiff::Timestamp;
use jobferry_api::keys;
use jobferry_core::{
    Installation, Kind, Object, Origin, Owner, PodEvent, PodRefusal, PodWarning, Target,
};
use k8s_openapi::api::core::v1::Event;
use kube::core::{ApiResource, GroupVersion};

use crate::client::Server;
use crate::informer::{Cache, Health, Scope, Watch, Watcher};
use crate::manager::Manager;
use crate::workqueue::{Notification, WorkQueue};

pub(crate) struct Warnings {
    /// By the UID of what each is about, with its own namespace, since it may claim to be about anything.
    watch: Watch<(Box<str>, Warning)>,
}

#[derive(Clone, PartialEq)]
enum Warning {
    /// For the Dispatch unless it repeats the status, and for the mirror where there are any.
    AboutPod(Option<PodWarning>, Option<Box<PodEvent>>),
    AboutMaker(Box<FailedCreate>),
}

/// That something could not create a pod.
#[derive(Clone, PartialEq)]
struct FailedCreate {
    maker: Target,
    maker_uid: String,
    at: Timestamp,
    message: String,
}

impl Warnings {
    /// `wake` is told the UID of a pod that has a new one.
    pub(super) fn watch(
        watcher: &Watcher,
        manager: Arc<Manager>,
        queue: Arc<WorkQueue>,
        wake: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let scope = Scope { fields: Some("type=Warning".into()), ..Scope::of::<Event>() };
        let (server, has_mirrors) = (watcher.server.clone(), manager.node.is_some());
        let trim = move |event| trim(event, has_mirrors);
        let cache = Cache::on_change(trim, move |about_uid, _, new| match new {
            Some((_, Warning::AboutPod(..))) => wake(about_uid),
            Some((_, Warning::AboutMaker(it)))
                if may_be_ours(&it.maker, &manager.kinds.borrow()) =>
            {
                let installation = manager.installation.clone();
                tokio::spawn(trace(server.clone(), installation, queue.clone(), *it.clone()));
            }
            _ => {}
        });
        Self { watch: watcher.start(scope, cache) }
    }

    pub(super) fn health(&self) -> Health {
        self.watch.health()
    }

    pub(crate) fn of_pod(&self, uid: &str, origin: &Origin) -> Vec<PodWarning> {
        self.about_pod(uid, origin).filter_map(|(warning, _)| warning).collect()
    }

    pub(crate) fn for_mirror(&self, uid: &str, origin: &Origin) -> Vec<PodEvent> {
        self.about_pod(uid, origin).filter_map(|(_, event)| Some(*event?)).collect()
    }

    fn about_pod(
        &self,
        uid: &str,
        origin: &Origin,
    ) -> impl Iterator<Item = (Option<PodWarning>, Option<Box<PodEvent>>)> {
        self.watch.get_all(uid).into_iter().filter_map(|(namespace, warning)| match warning {
            Warning::AboutPod(warning, event) if *namespace == *origin.namespace() => {
                Some((warning, event))
            }
            _ => None,
        })
    }
}

fn trim(event: Object, has_mirrors: bool) -> Option<(String, (Box<str>, Warning))> {
    let (namespace, about) = (event.metadata.namespace.as_deref()?, &event.data["involvedObject"]);
    let warning = match about["kind"] == "Pod" {
        true if has_mirrors => {
            Warning::AboutPod(PodWarning::of(&event), PodEvent::of(&event).map(Box::new))
        }
        true => Warning::AboutPod(Some(PodWarning::of(&event)?), None),
        false => Warning::AboutMaker(failed_create(&event, namespace)?.into()),
    };
    Some((about["uid"].as_str()?.into(), (namespace.into(), warning)))
}

fn failed_create(event: &Object, namespace: &str) -> Option<FailedCreate> {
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
    Some(FailedCreate { maker, maker_uid, at, message })
}

/// Operators make their pods themselves, or through Jobs and StatefulSets.
fn may_be_ours(maker: &Target, kinds: &[Arc<Kind>]) -> bool {
    let is_known = kinds.iter().any(|kind| kind.resource.kind == maker.resource.kind);
    (is_known || maker.resource.kind == "StatefulSet") && maker.is_safe_in_url()
}

/// Reads the maker, whose labels or pod template say which origin it works for.
async fn trace(
    server: Server,
    installation: Arc<Installation>,
    queue: Arc<WorkQueue>,
    failed_create: FailedCreate,
) -> Option<()> {
    let FailedCreate { maker: target, maker_uid, at, message } = failed_create;
    let maker = server.get(&target).await.ok()??;
    let label = |key: &str| {
        let own = maker.metadata.labels.as_ref().and_then(|labels| labels.get(key));
        own.map(String::as_str)
            .or(maker.data["spec"]["template"]["metadata"]["labels"][key].as_str())
    };
    if maker.metadata.uid.as_ref() == Some(&maker_uid)
        && label(keys::MANAGER_ID)? == installation.manager_id
    {
        let ApiResource { api_version, kind, .. } = target.resource;
        let [api_version, kind, name, uid] =
            [api_version, kind, target.name, maker_uid].map(Into::into);
        let (attempt, namespace) = (label(keys::ATTEMPT)?.parse().ok()?, target.namespace?);
        let maker = Owner { api_version, kind, name, uid };
        let refusal = PodRefusal { attempt, at, message, maker, namespace };
        queue.post(label(keys::ORIGIN_UID)?, Some(Notification::PodRefused(refusal)));
    }
    Some(())
}
