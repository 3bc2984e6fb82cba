//! The objects that a job's pods name.

use std::{collections::BTreeMap, sync::Arc};

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use self::ReferenceKind::*;
use crate::action::Target;
use crate::kind::Kind;
use crate::util::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReferenceKind {
    ConfigMap,
    Secret,
    Service,
    ResourceClaimTemplate,
    ResourceClaim,
    ServiceAccount,
    PersistentVolumeClaim,
    PriorityClass,
    RuntimeClass,
}

#[derive(Debug)]
pub(crate) struct Reference {
    pub kind: ReferenceKind,
    pub name: Box<str>,
    /// The pods start without it.
    pub is_optional: bool,
}

/// Each cluster makes its own of these in every namespace.
const EVERYWHERE: [(ReferenceKind, &str); 2] =
    [(ServiceAccount, "default"), (ConfigMap, "kube-root-ca.crt")];

/// The drivers' references to Secrets, under each volume's source.
const VOLUME_SECRETS: [&str; 3] = ["/secretRef/name", "/nodePublishSecretRef/name", "/secretName"];

pub(super) fn of(kind: &Kind, job: &Value) -> Arc<[Reference]> {
    let mut found = Found::default();
    kind.pod_sets(job, |template| &template["spec"])
        .iter()
        .for_each(|set| found.in_pod(set.template));
    let own = found.0.into_iter().filter(|(key, _)| !EVERYWHERE.contains(key));
    own.map(|((kind, name), is_optional)| Reference { kind, name: name.into(), is_optional })
        .collect()
}

/// With whether every mention is optional.
#[derive(Default)]
struct Found<'a>(BTreeMap<(ReferenceKind, &'a str), bool>);

impl<'a> Found<'a> {
    fn in_pod(&mut self, spec: &'a Value) {
        let each = |list| json::items(&spec[list]);
        for container in each("initContainers").iter().chain(each("containers")) {
            for variable in json::items(&container["env"]) {
                self.reference(ConfigMap, &variable["valueFrom"]["configMapKeyRef"]);
                self.reference(Secret, &variable["valueFrom"]["secretKeyRef"]);
            }
            for source in json::items(&container["envFrom"]) {
                self.reference(ConfigMap, &source["configMapRef"]);
                self.reference(Secret, &source["secretRef"]);
            }
        }
        each("volumes").iter().for_each(|volume| self.in_volume(volume));
        // A kubelet tries the pull without a Secret that is missing.
        each("imagePullSecrets").iter().for_each(|secret| self.add(Secret, &secret["name"], true));
        for claim in each("resourceClaims") {
            self.add(ResourceClaimTemplate, &claim["resourceClaimTemplateName"], false);
            self.add(ResourceClaim, &claim["resourceClaimName"], false);
        }
        self.add(Service, &spec["subdomain"], true);
        let account = Some(&spec["serviceAccountName"]).filter(|name| name.is_string());
        self.add(ServiceAccount, account.unwrap_or(&spec["serviceAccount"]), false);
        self.add(PriorityClass, &spec["priorityClassName"], false);
        self.add(RuntimeClass, &spec["runtimeClassName"], false);
    }

    fn in_volume(&mut self, volume: &'a Value) {
        self.reference(ConfigMap, &volume["configMap"]);
        self.add(PersistentVolumeClaim, &volume["persistentVolumeClaim"]["claimName"], false);
        for source in json::items(&volume["projected"]["sources"]) {
            self.reference(ConfigMap, &source["configMap"]);
            self.reference(Secret, &source["secret"]);
        }
        for source in volume.as_object().into_iter().flat_map(|fields| fields.values()) {
            for name in VOLUME_SECRETS.iter().filter_map(|path| source.pointer(path)) {
                self.add(Secret, name, source["optional"] == true);
            }
        }
    }

    fn reference(&mut self, kind: ReferenceKind, reference: &'a Value) {
        self.add(kind, &reference["name"], reference["optional"] == true);
    }

    fn add(&mut self, kind: ReferenceKind, name: &'a Value, is_optional: bool) {
        if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
            *self.0.entry((kind, name)).or_insert(true) &= is_optional;
        }
    }
}

impl ReferenceKind {
    /// Whether a pool may send such objects. The others are each cluster's own.
    pub(crate) fn travels(self) -> bool {
        matches!(self, ConfigMap | Secret | Service | ResourceClaimTemplate | ServiceAccount)
    }

    pub(crate) fn target(self, namespace: &str, name: &str) -> Target {
        let (group, is_namespaced) = match self {
            ResourceClaimTemplate | ResourceClaim => ("resource.k8s.io", true),
            PriorityClass => ("scheduling.k8s.io", false),
            RuntimeClass => ("node.k8s.io", false),
            _ => ("", true),
        };
        let kind = GroupVersionKind::gvk(group, "v1", &format!("{self:?}"));
        let namespace = is_namespaced.then(|| namespace.into());
        Target { resource: ApiResource::from_gvk(&kind), namespace, name: name.into() }
    }
}
