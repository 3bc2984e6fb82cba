//! Which objects a job names.

use serde_json::json;

use crate::testing::*;

#[test]
fn every_way_of_naming_an_object_is_found_and_optional_only_if_always() {
    let named = |name| json!({ "name": name });
    let optional = |name| json!({ "name": name, "optional": true });
    let spec = json!({
        "initContainers": [{ "envFrom": [{ "configMapRef": optional("both") }, { "secretRef": named("env-from") }] }],
        "containers": [{ "env": [{ "valueFrom": { "configMapKeyRef": named("both") } }, { "valueFrom": { "secretKeyRef": optional("key") } }] }],
        "volumes": [
            { "configMap": optional("volume") },
            { "secret": { "secretName": "volume" } },
            { "csi": { "nodePublishSecretRef": named("csi") } },
            { "cephfs": { "secretRef": named("ceph") } },
            { "projected": { "sources": [{ "secret": named("projected") }, { "configMap": named("kube-root-ca.crt") }] } },
            { "persistentVolumeClaim": { "claimName": "data" } },
        ],
        "imagePullSecrets": [named("pull")],
        "resourceClaims": [{ "resourceClaimTemplateName": "gpu" }, { "resourceClaimName": "shared" }],
        "subdomain": "peers",
        "serviceAccountName": "trainer",
        "priorityClassName": "high",
        "runtimeClassName": "kata",
    });
    let world = World::job().origin(json!({ "spec": { "template": { "spec": spec } } }));
    let needs = world.snapshot.origin.unwrap().references;
    let found = needs.iter().map(|need| {
        format!("{:?}/{}{}", need.kind, need.name, if need.is_optional { "?" } else { "" })
    });
    assert_eq!(
        found.collect::<Vec<_>>().join(" "),
        "ConfigMap/both ConfigMap/volume? Secret/ceph Secret/csi Secret/env-from Secret/key? Secret/projected \
         Secret/pull? Secret/volume Service/peers? ResourceClaimTemplate/gpu ResourceClaim/shared \
         ServiceAccount/trainer PersistentVolumeClaim/data PriorityClass/high RuntimeClass/kata"
    );
}
