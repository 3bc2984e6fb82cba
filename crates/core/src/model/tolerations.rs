//! Kubernetes evicts a pod five minutes after its node has gone silent, as the virtual Node does
//! while no controller runs. So a Pod origin's tolerations lose that time limit. Its copy keeps it.

use jobferry_api::keys;
use serde_json::{Map, Value, json};

use crate::util::{Object, Patch, json};

pub(crate) const PATH: &str = "/spec/tolerations";
const TAINTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// The patch that lifts the limits, if `pod` has any.
pub(crate) fn lifting_limits(pod: &Object) -> Option<Patch> {
    let current = json::items(&pod.data["spec"]["tolerations"]);
    let missing = TAINTS.into_iter().filter(|taint| !current.iter().any(|it| tolerates(it, taint)));
    let missing: Vec<_> = missing.map(default_for).collect();
    if missing.is_empty() && !current.iter().any(is_timed) {
        return None;
    }
    let written = [as_written(pod), missing].concat();
    let lifted = written.iter().map(|it| if is_timed(it) { without_limit(it) } else { it.clone() });
    let timed = Value::from_iter(written.iter().filter(|it| is_timed(it)).cloned());
    let mut patch =
        vec![json::unchanged_since(&pod.metadata), json::add(PATH, Value::from_iter(lifted))];
    if pod.metadata.annotations.is_none() {
        patch.push(json::add("/metadata/annotations", Map::new()));
    }
    patch.push(json::add(&json::annotation_path(keys::TIMED_TOLERATIONS), timed.to_string()));
    Some(patch)
}

/// Without those that admission gives every pod, since a worker has its own terms.
pub(crate) fn for_copy(pod: &Object) -> Vec<Value> {
    let mut all = as_written(pod);
    all.retain(|toleration| !TAINTS.map(default_for).contains(toleration));
    all
}

/// A pod's toleration can change in nothing else.
pub(crate) fn without_limit(toleration: &Value) -> Value {
    let mut toleration = toleration.clone();
    json::unset(&mut toleration, "/tolerationSeconds");
    toleration
}

fn as_written(pod: &Object) -> Vec<Value> {
    let timed = json::annotation(pod, keys::TIMED_TOLERATIONS).unwrap_or_default();
    let timed: Vec<Value> = serde_json::from_str(timed).unwrap_or_default();
    let restore =
        |it: &Value| timed.iter().find(|was| without_limit(was) == *it).unwrap_or(it).clone();
    json::items(&pod.data["spec"]["tolerations"]).iter().map(restore).collect()
}

fn is_timed(toleration: &Value) -> bool {
    toleration["tolerationSeconds"].is_number() && TAINTS.iter().any(|it| tolerates(toleration, it))
}

fn tolerates(toleration: &Value, taint: &str) -> bool {
    let admits = |field: &str, value| toleration[field].as_str().is_none_or(|own| own == value);
    admits("key", taint) && admits("effect", "NoExecute") && admits("value", "")
}

fn default_for(taint: &str) -> Value {
    json!({ "key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 })
}
