//! The objects that a job's pods name.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service, ServiceAccount},
    node::v1::RuntimeClass,
    scheduling::v1::PriorityClass,
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{Origin, Target, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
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
pub(super) struct Need {
    pub sort: Sort,
    pub target: Target,
    /// The pods start without it.
    pub is_optional: bool,
}

/// Each cluster makes its own of these in every namespace.
const EVERYWHERE: [(Sort, &str); 2] =
    [(Sort::ServiceAccount, "default"), (Sort::ConfigMap, "kube-root-ca.crt")];

/// The drivers' references to Secrets, under each volume's source.
const VOLUME_SECRETS: [&str; 3] = ["/secretRef/name", "/nodePublishSecretRef/name", "/secretName"];

pub(super) fn of(origin: &Origin) -> Vec<Need> {
    let mut found = Found::default();
    for set in origin.kind.pod_sets(&origin.object.data) {
        found.in_pod(&set.template["spec"]);
    }
    let needs = found.0.into_iter().filter(|(key, _)| !EVERYWHERE.contains(key));
    needs
        .map(|((sort, name), is_optional)| Need {
            sort,
            target: sort.target(origin.namespace(), name),
            is_optional,
        })
        .collect()
}

/// With whether every mention is optional.
#[derive(Default)]
struct Found<'a>(BTreeMap<(Sort, &'a str), bool>);

impl<'a> Found<'a> {
    fn in_pod(&mut self, spec: &'a Value) {
        let each = |list| json::items(&spec[list]);
        for container in each("initContainers").iter().chain(each("containers")) {
            for variable in json::items(&container["env"]) {
                self.reference(Sort::ConfigMap, &variable["valueFrom"]["configMapKeyRef"]);
                self.reference(Sort::Secret, &variable["valueFrom"]["secretKeyRef"]);
            }
            for source in json::items(&container["envFrom"]) {
                self.reference(Sort::ConfigMap, &source["configMapRef"]);
                self.reference(Sort::Secret, &source["secretRef"]);
            }
        }
        each("volumes").iter().for_each(|volume| self.in_volume(volume));
        // A kubelet tries the pull without a Secret that is missing.
        each("imagePullSecrets")
            .iter()
            .for_each(|secret| self.add(Sort::Secret, &secret["name"], true));
        for claim in each("resourceClaims") {
            self.add(Sort::ResourceClaimTemplate, &claim["resourceClaimTemplateName"], false);
            self.add(Sort::ResourceClaim, &claim["resourceClaimName"], false);
        }
        self.add(Sort::Service, &spec["subdomain"], true);
        let account = Some(&spec["serviceAccountName"]).filter(|name| name.is_string());
        self.add(Sort::ServiceAccount, account.unwrap_or(&spec["serviceAccount"]), false);
        self.add(Sort::PriorityClass, &spec["priorityClassName"], false);
        self.add(Sort::RuntimeClass, &spec["runtimeClassName"], false);
    }

    fn in_volume(&mut self, volume: &'a Value) {
        self.reference(Sort::ConfigMap, &volume["configMap"]);
        self.add(Sort::PersistentVolumeClaim, &volume["persistentVolumeClaim"]["claimName"], false);
        for source in json::items(&volume["projected"]["sources"]) {
            self.reference(Sort::ConfigMap, &source["configMap"]);
            self.reference(Sort::Secret, &source["secret"]);
        }
        for source in volume.as_object().into_iter().flat_map(|fields| fields.values()) {
            for name in VOLUME_SECRETS.iter().filter_map(|path| source.pointer(path)) {
                self.add(Sort::Secret, name, source["optional"] == true);
            }
        }
    }

    fn reference(&mut self, sort: Sort, reference: &'a Value) {
        self.add(sort, &reference["name"], reference["optional"] == true);
    }

    fn add(&mut self, sort: Sort, name: &'a Value, is_optional: bool) {
        if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
            *self.0.entry((sort, name)).or_insert(true) &= is_optional;
        }
    }
}

impl Sort {
    /// Whether a pool may send such objects. The others are each cluster's own.
    pub(super) fn travels(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret | Self::Service | Self::ResourceClaimTemplate)
    }

    fn target(self, namespace: &str, name: &str) -> Target {
        let namespace = Some(namespace);
        let claim = |kind| Target {
            resource: ApiResource::from_gvk(&GroupVersionKind::gvk("resource.k8s.io", "v1", kind)),
            namespace: namespace.map(Into::into),
            name: name.into(),
        };
        match self {
            Self::ConfigMap => Target::typed::<ConfigMap>(namespace, name),
            Self::Secret => Target::typed::<Secret>(namespace, name),
            Self::Service => Target::typed::<Service>(namespace, name),
            Self::ResourceClaimTemplate => claim("ResourceClaimTemplate"),
            Self::ResourceClaim => claim("ResourceClaim"),
            Self::ServiceAccount => Target::typed::<ServiceAccount>(namespace, name),
            Self::PersistentVolumeClaim => Target::typed::<PersistentVolumeClaim>(namespace, name),
            Self::PriorityClass => Target::typed::<PriorityClass>(None, name),
            Self::RuntimeClass => Target::typed::<RuntimeClass>(None, name),
        }
    }
}
