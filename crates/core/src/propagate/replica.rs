//! Keeps a worker's replica of each object current, and owned by the copies that use it. The
//! worker's garbage collector then removes it with the last of them.

use jobferry_api::keys;
use kube::{ResourceExt, core::ApiResource};
use serde_json::{Map, Value, json};

use super::dependencies::{Dependencies, Need, Source};
use crate::action::{Purpose, Request, Step};
use crate::model::{Copy, NotSent, Presence, ReferenceKind, Worker};
use crate::util::{Object, json};

impl Dependencies<'_> {
    /// The writes that `copy` needs, and whether all that will be sent has been.
    pub(crate) fn deliver(&self, worker: &Worker, copy: &Copy) -> (Vec<Step>, bool) {
        let (mut steps, mut is_pending) = (Vec::new(), false);
        let is_ours = |object: &Object| self.installation.has_marked(object);
        for need @ Need { reference, target, source, .. } in &self.needs {
            let mut write = |request, seen: &str| {
                let step = worker.step(Purpose::Propagate, target.clone(), request);
                steps.push(Step { basis: seen.into(), ..step });
            };
            let source = match source {
                Source::Sent(source) => source,
                Source::NotSent(NotSent::NotInManager)
                    if reference.is_optional
                        && let Presence::Present(replica) = worker.find(target, self.origin)
                        && is_ours(&replica) =>
                {
                    write(Request::delete(&replica.metadata), json::version(&replica));
                    continue;
                }
                other => {
                    is_pending |= matches!(other, Source::Pending);
                    continue;
                }
            };
            let replica = match worker.find(target, self.origin) {
                Presence::Present(it) if is_ours(&it) => {
                    worker.inventory().read(target, self.origin.uid())
                }
                other => other,
            };
            match replica {
                Presence::Pending | Presence::Late => is_pending = true,
                Presence::Absent => write(self.creation(need, source, Some(copy)), ""),
                Presence::Present(it) if it.metadata.deletion_timestamp.is_some() => {
                    is_pending = true
                }
                Presence::Present(replica) if is_ours(&replica) => {
                    let update = self.update(need, source, copy, &replica);
                    update.into_iter().for_each(|request| write(request, json::version(&replica)));
                }
                Presence::Present(replica) if came_with_adopted(&replica, copy) => {
                    let mark = json::add(
                        &json::label_path(keys::MANAGER_ID),
                        &*self.installation.manager_id,
                    );
                    let patch = vec![json::test("/metadata/uid", json::uid(&replica)), mark];
                    write(Request::Patch(patch), json::version(&replica));
                }
                Presence::Present(_) | Presence::Unserved | Presence::Unknown => {}
            }
        }
        let is_complete = steps.is_empty() && !is_pending;
        (steps, is_complete)
    }

    /// A worker refuses a pod whose ServiceAccount is missing, so a Pod's cannot wait for the copy that
    /// is to own it.
    pub(crate) fn before_copy(&self, worker: &Worker) -> Option<Step> {
        let need =
            self.needs.iter().find(|it| it.reference.kind == ReferenceKind::ServiceAccount)?;
        let Source::Sent(source) = &need.source else { return None };
        let is_due =
            self.origin.kind.is_pod() && worker.find(&need.target, self.origin) == Presence::Absent;
        is_due.then(|| {
            worker.step(
                Purpose::CreateServiceAccount,
                need.target.clone(),
                self.creation(need, source, None),
            )
        })
    }

    fn creation(&self, need: &Need, source: &Object, copy: Option<&Copy>) -> Request {
        let metadata = json!({
            "name": need.target.name,
            "labels": { keys::MANAGER_ID: self.installation.manager_id },
            "annotations": { keys::SOURCE: version(source) },
            "ownerReferences": Vec::from_iter(copy.map(owner_reference)),
        });
        let ApiResource { api_version, kind, .. } = &need.target.resource;
        let mut object = Value::from(self.content(need, source));
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        object["metadata"] = metadata;
        Request::Create(object)
    }

    fn update(&self, need: &Need, source: &Object, copy: &Copy, held: &Object) -> Option<Request> {
        let mut patch = vec![json::test("/metadata/uid", json::uid(held))];
        let sent = json::annotation(held, keys::SOURCE);
        if sent != Some(&version(source)) || self.differs(need, source, held) {
            // A source that was created again may differ in fields that cannot be changed.
            let is_recreated = sent.is_none_or(|sent| !sent.starts_with(json::uid(source)));
            if is_recreated || held.data["immutable"] == true {
                return Some(Request::delete(&held.metadata));
            }
            patch.push(json::add(&json::annotation_path(keys::SOURCE), version(source)));
            let fields = self.content(need, source).into_iter();
            patch.extend(fields.map(|(field, value)| json::add(&json::child("", &field), value)));
        }
        match held.owner_references() {
            [] => patch.push(json::add("/metadata/ownerReferences", vec![owner_reference(copy)])),
            owners if owners.iter().any(|owner| owner.uid == copy.uid()) => {}
            _ => patch.push(json::add("/metadata/ownerReferences/-", owner_reference(copy))),
        }
        (patch.len() > 1).then_some(Request::Patch(patch))
    }

    /// Whether a pod would find something else in `replica` than in `source`.
    pub(super) fn differs(&self, need: &Need, source: &Object, replica: &Object) -> bool {
        let kind = need.reference.kind;
        // A template cannot be edited, and each version of Kubernetes fills in its own defaults.
        let is_as_sent = kind == ReferenceKind::ResourceClaimTemplate
            && json::annotation(replica, keys::SOURCE).is_some();
        let has_address = objection(kind, replica) == Some(NotSent::NotHeadless);
        !is_as_sent && (has_address || self.content(need, source) != self.content(need, replica))
    }

    /// The fields that travel. `immutable` does not, or the replica could not be kept current.
    fn content(&self, need: &Need, source: &Object) -> Map<String, Value> {
        let fields: &[_] = match need.reference.kind {
            ReferenceKind::ConfigMap => &["data", "binaryData"],
            ReferenceKind::Secret => &["data", "type"],
            ReferenceKind::ServiceAccount => &["automountServiceAccountToken"],
            _ => &["spec"],
        };
        let value = |field| match need.reference.kind {
            ReferenceKind::Service => headless_service(self.origin.uid(), &source.data[field]),
            _ => source.data[field].clone(),
        };
        fields.iter().map(|field| ((*field).into(), value(field))).collect()
    }
}

fn came_with_adopted(replica: &Object, copy: &Copy) -> bool {
    let sender = json::label(replica, keys::MANAGER_ID);
    replica.owner_references().iter().any(|owner| owner.uid == copy.uid())
        && copy.former_owners().iter().any(|former| sender == Some(&former.manager_id))
}

/// Why this object is not sent, though others of its kind are.
pub(super) fn objection(kind: ReferenceKind, object: &Object) -> Option<NotSent> {
    let is_token = object.data["type"] == "kubernetes.io/service-account-token";
    let has_address = kind == ReferenceKind::Service && object.data["spec"]["clusterIP"] != "None";
    is_token.then_some(NotSent::ServiceAccountToken).or(has_address.then_some(NotSent::NotHeadless))
}

/// Not a digest, which would tell something of a Secret to those who only see its metadata.
fn version(source: &Object) -> String {
    format!("{}/{}", json::uid(source), json::version(source))
}

fn owner_reference(copy: &Copy) -> Value {
    let ApiResource { api_version, kind, .. } = &copy.kind.resource;
    json!({ "apiVersion": api_version, "kind": kind, "name": json::name(&copy.object), "uid": copy.uid() })
}

fn headless_service(origin_uid: &str, spec: &Value) -> Value {
    let mut selector = spec["selector"].as_object().cloned().unwrap_or_default();
    // The copy's pods have another controller-uid.
    if selector.values().any(|value| *value == origin_uid) {
        selector.retain(|_, value| *value != origin_uid);
        selector.insert(keys::ORIGIN_UID.into(), origin_uid.into());
    }
    json!({ "clusterIP": "None", "selector": selector, "ports": spec["ports"], "publishNotReadyAddresses": spec["publishNotReadyAddresses"] })
}
