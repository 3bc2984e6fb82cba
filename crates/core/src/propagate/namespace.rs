//! Creates an origin's namespace on a worker, and keeps its Pod Security labels as the manager's.

use jobferry_api::keys;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::ObjectMeta;
use serde_json::json;

use crate::action::{Purpose, Request, Step, Target};
use crate::model::{Manager, Origin, Presence, Worker};
use crate::util::{Labels, json};

const POD_SECURITY: &str = "pod-security.kubernetes.io/";
const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const LEVELS: [&str; 3] = ["privileged", "baseline", "restricted"];

pub(super) fn target(origin: &Origin) -> Target {
    Target::typed::<Namespace>(None, origin.namespace())
}

pub(crate) fn is_missing(origin: &Origin, worker: &Worker) -> bool {
    worker.find(&target(origin), origin) == Presence::Absent
}

pub(crate) fn create(manager: &Manager, origin: &Origin, worker: &Worker) -> Step {
    let mut labels = pod_security(manager.namespace_labels.unwrap_or(&Labels::new()));
    let annotations = json!({ keys::POD_SECURITY: json!(labels).to_string() });
    labels.insert(keys::MANAGER_ID.into(), manager.installation.manager_id.clone());
    let metadata =
        json!({ "name": origin.namespace(), "labels": labels, "annotations": annotations });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    worker.step(Purpose::CreateNamespace, target(origin), Request::Create(namespace))
}

/// A namespace in the manager, as it bears on the one that we have created on a worker.
pub struct ManagerNamespace<'a> {
    pub labels: &'a Labels,
    /// As this controller first saw them. They stand in for the record that an earlier release did not make.
    pub first_seen: &'a Labels,
    /// Whether a pool still offers it the worker. If not, it gains nothing there.
    pub is_offered_worker: bool,
}

/// The write that passes a change of Pod Security labels on to the namespace that we have `created`.
/// What the worker's administrator has set stays until there is such a change.
pub fn follow_pod_security(in_manager: ManagerNamespace, created: &ObjectMeta) -> Option<Request> {
    let (mut labels, mut annotations) =
        (created.labels.clone()?, created.annotations.clone().unwrap_or_default());
    let (wanted, record) =
        (pod_security(in_manager.labels), |labels: &Labels| json!(labels).to_string());
    let strictness =
        |of: &Labels| LEVELS.iter().position(|it| of.get(ENFORCE).is_some_and(|own| own == it));
    let has_changed = match annotations.insert(keys::POD_SECURITY.into(), record(&wanted)) {
        Some(sent) => sent != record(&wanted),
        None => {
            pod_security(in_manager.first_seen) != wanted
                || strictness(in_manager.labels) > strictness(&labels)
        }
    };
    let is_allowed = in_manager.is_offered_worker || strictness(&wanted) > strictness(&labels);
    (has_changed && is_allowed && created.deletion_timestamp.is_none()).then(|| {
        labels.retain(|key, _| !key.starts_with(POD_SECURITY));
        labels.extend(wanted);
        let (labels, annotations) = (
            json::add("/metadata/labels", json!(labels)),
            json::add("/metadata/annotations", json!(annotations)),
        );
        Request::Patch(vec![json::unchanged_since(created), labels, annotations])
    })
}

/// A tenant gets no more privilege on a worker than in the manager, and none by default.
fn pod_security(in_manager: &Labels) -> Labels {
    let mut labels = in_manager.clone();
    labels.retain(|key, _| key.starts_with(POD_SECURITY));
    labels.entry(ENFORCE.into()).or_insert_with(|| "baseline".into());
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_in_the_manager_is_passed_on_and_a_looser_one_only_to_an_offered_worker() {
        let level = |level: &str| {
            Labels::from_iter((!level.is_empty()).then(|| (ENFORCE.into(), level.into())))
        };
        for (first_seen, now, sent, worker, is_offered_worker, follows) in [
            ("restricted", "restricted", Some("baseline"), "baseline", false, true),
            ("privileged", "privileged", Some("baseline"), "restricted", true, true),
            ("privileged", "privileged", Some("baseline"), "baseline", false, false),
            ("baseline", "baseline", Some("baseline"), "restricted", true, false),
            ("restricted", "restricted", None, "baseline", true, true),
            ("restricted", "baseline", None, "restricted", true, true),
            ("baseline", "baseline", None, "restricted", true, false),
            ("", "", None, "privileged", true, false),
            ("", "", None, "baseline", true, false),
        ] {
            let annotations = sent.map(|sent| {
                Labels::from([(keys::POD_SECURITY.into(), json!(level(sent)).to_string())])
            });
            let created =
                ObjectMeta { labels: Some(level(worker)), annotations, ..ObjectMeta::default() };
            let in_manager = ManagerNamespace {
                labels: &level(now),
                first_seen: &level(first_seen),
                is_offered_worker,
            };
            let written = follow_pod_security(in_manager, &created).map(|request| match request {
                Request::Patch(patch) => json!(patch)[1]["value"][ENFORCE].clone(),
                other => panic!("{other:?}"),
            });
            assert_eq!(
                written,
                follows.then(|| now.into()),
                "{first_seen} {now} {sent:?} {worker}"
            );
        }
    }
}
