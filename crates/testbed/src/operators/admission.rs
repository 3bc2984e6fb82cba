//! What the webhooks of JobSet 0.12 and LeaderWorkerSet 0.10 default and refuse. An integration test
//! has the same expectations of these and of the real ones.

use serde_json::{Value, json};

use super::name;
use crate::items;

/// What a suspended JobSet's pod templates may change in.
const MUTABLE: [(&str, &[&str]); 2] = [
    ("metadata", &["annotations", "labels"]),
    ("spec", &["nodeSelector", "schedulingGates", "tolerations"]),
];

pub(super) async fn jobset(request: Value) -> Result<Value, String> {
    let (mut set, old) = (request["object"].clone(), &request["oldObject"]["spec"]);
    let spec = &mut set["spec"];
    if old.is_null() {
        let defaults = json!({
            "successPolicy": { "operator": "All" },
            "startupPolicy": { "startupPolicyOrder": "AnyOrder" },
            "network": { "enableDNSHostnames": true, "publishNotReadyAddresses": true },
        });
        default(spec, defaults);
        for role in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
            let job = json!({ "completionMode": "Indexed", "template": { "spec": { "restartPolicy": "OnFailure" } } });
            default(role, json!({ "replicas": 1, "template": { "spec": job } }));
        }
        return Ok(set);
    }
    let is_suspended = old["suspend"] == true || spec["suspend"] == true;
    if fixed_part(old, is_suspended) != fixed_part(spec, is_suspended) {
        return Err("spec.replicatedJobs: Invalid value: field is immutable".into());
    }
    if old["managedBy"] != spec["managedBy"] {
        return Err("spec.managedBy: Invalid value: field is immutable".into());
    }
    Ok(set)
}

fn fixed_part(spec: &Value, is_suspended: bool) -> Vec<Value> {
    let mut roles = items(&spec["replicatedJobs"]).to_vec();
    for role in roles.iter_mut().filter(|_| is_suspended) {
        for (part, fields) in MUTABLE {
            for field in fields {
                role["template"]["spec"]["template"][part][field] = Value::Null;
            }
        }
    }
    roles
}

pub(super) async fn leader_worker_set(request: Value) -> Result<Value, String> {
    let mut set = request["object"].clone();
    let update = json!({ "maxUnavailable": 1, "maxSurge": 0, "partition": 0 });
    let defaults = json!({
        "replicas": 1,
        "startupPolicy": "LeaderCreated",
        "leaderWorkerTemplate": { "size": 1, "restartPolicy": "RecreateGroupOnPodRestart" },
        "rolloutStrategy": { "type": "RollingUpdate", "rollingUpdateConfiguration": update },
        "networkConfig": { "subdomainPolicy": "Shared" },
    });
    default(&mut set["spec"], defaults);
    if !name(&set).starts_with(|c: char| c.is_ascii_lowercase()) || name(&set).contains('.') {
        return Err("metadata.name: Invalid value: a DNS-1035 label is required".into());
    }
    if set["spec"]["leaderWorkerTemplate"]["size"].as_i64() < Some(1) {
        return Err("spec.leaderWorkerTemplate.size: Invalid value: size must be at least 1".into());
    }
    Ok(set)
}

fn default(value: &mut Value, mut defaults: Value) {
    json_patch::merge(&mut defaults, value);
    *value = defaults;
}
