//! What a mirror is made of: enough for tools to find it, and nothing that could run or take room.

use jobferry_api::keys;
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use serde_json::{Value, json};

use super::pairing::{Subject, View};
use crate::action::{Purpose, Request, Site, Step, Target};
use crate::model::Origin;
use crate::model::shown::{Container, ShownPod};
use crate::pods::RecordedPod;
use crate::util::{Labels, json};

/// The manager's Kueue would take a pod with these labels for one that it has to admit.
const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";

pub(super) fn create(origin: &Origin, View { subject, name, .. }: &View) -> Option<Step> {
    let (mut shown, labels) = match subject {
        Subject::Pod(recorded) => (recorded.pod.shown(), labels_of_pod(origin, recorded)),
        Subject::Slot(slot) => {
            let template = template(origin, &slot.position.pod_set);
            let shown =
                ShownPod::parse(json::parse(&template["metadata"]["annotations"]), template);
            (shown, labels(origin, template, slot.identity.labels.clone()))
        }
        Subject::Unseen => return None,
    };
    if shown.spec.containers.is_empty() {
        let [name, image] = ["main", "unknown"].map(Into::into);
        shown.spec.containers.push(Container { name, image, ..Container::default() });
    }
    shown.annotations.insert(keys::MIRROR.into(), format!("{}/{name}", origin.namespace()));
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": shown.annotations,
            "ownerReferences": [origin.object.controller_owner_ref(&origin.kind.resource)?],
        },
        "spec": {
            "nodeName": keys::NODE,
            // Also those that the Node gets while no controller runs.
            "tolerations": [{ "operator": "Exists" }],
            // So it can be deleted while no controller runs.
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "restartPolicy": shown.spec.restart_policy,
            "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
            "initContainers": Vec::from_iter(shown.spec.init_containers.iter().map(container)),
            "containers": Vec::from_iter(shown.spec.containers.iter().map(container)),
        },
    });
    let target = Target::typed::<Pod>(Some(origin.namespace()), name);
    Some(Step::new(Purpose::CreateMirror, Site::Manager, target, Request::Create(pod)))
}

/// The zeros satisfy a quota that demands requests, and keep a LimitRange from adding any.
fn container(shown: &Container) -> Value {
    let (mut container, nothing) =
        (json!(shown), json!({ "cpu": "0", "memory": "0", "ephemeral-storage": "0" }));
    container["resources"] = json!({ "requests": nothing, "limits": nothing });
    container["securityContext"] =
        json!({ "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } });
    container
}

pub(super) fn labels_of_pod(
    origin: &Origin,
    RecordedPod { pod, attempt, .. }: &RecordedPod,
) -> Labels {
    let own = pod.labels().filter(|(key, _)| !key.starts_with(keys::PREFIX));
    let own = own.map(|(key, value)| (key.into(), value.into())).collect();
    let mut labels =
        labels(origin, template(origin, pod.pod_set.as_deref().unwrap_or_default()), own);
    labels.insert(keys::ATTEMPT.into(), attempt.number.to_string());
    labels
}

/// The template's labels win over the pod's `own`, since a Job's selector has the origin's UID.
fn labels(origin: &Origin, template: &Value, mut own: Labels) -> Labels {
    own.extend(json::parse::<Labels>(&template["metadata"]["labels"]));
    own.retain(|key, _| !key.starts_with(KUEUE_PREFIX) && key != keys::MANAGER_ID);
    own.insert(keys::ORIGIN_UID.into(), origin.uid().into());
    own
}

fn template<'a>(origin: &'a Origin, pod_set: &str) -> &'a Value {
    let set = origin.spec.pod_sets.iter().find(|set| set.id == pod_set);
    set.and_then(|set| json::at(&origin.object.data, &set.path)).unwrap_or(&Value::Null)
}
