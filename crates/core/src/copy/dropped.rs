//! An API server silently drops a field that it does not know, or whose feature is off. A job must
//! not run without it.

use std::{cell::LazyCell, collections::HashMap};

use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use super::{build, edits::Edits};
use crate::action::Target;
use crate::model::{Copy, DryRun, Origin, Worker};
use crate::util::json;

/// Every server knows these, so what is missing in them is a webhook's doing, and is left alone.
const REWRITTEN: [&str; 8] = [
    "affinity",
    "imagePullSecrets",
    "limits",
    "metadata",
    "nodeSelector",
    "priorityClassName",
    "requests",
    "tolerations",
];

/// Go leaves out most fields that are false or zero. These mean something when they are.
const MEANT_WHEN_ZERO: [&str; 3] = ["backoffLimitPerIndex", "hostUsers", "maxFailedIndexes"];

/// The origin's fields that `worker` has dropped from its inert `copy`, or would drop from its
/// pods. `None` until the worker has answered.
pub(crate) fn fields(origin: &Origin, worker: &Worker, copy: &Copy) -> Option<Vec<String>> {
    let (portable, mut dropped) = (LazyCell::new(|| build::portable(origin)), Vec::new());
    let held = &copy.object.data;
    if !is_plainly_whole(origin, held) && !Edits::between(origin, copy).change_spec() {
        missing(&portable["spec"], &held["spec"], "/spec", &mut dropped);
    }
    // A CRD keeps what the server's own pods cannot have. The role may create no pod, but a Job.
    let mut is_pending = false;
    let is_custom = !origin.kind.is_job() && !origin.kind.is_pod();
    for set in origin.spec.whole_pod_sets().filter(|_| is_custom) {
        let mut template = build::standalone(json::at(&portable, &set.path)?);
        json::set(&mut template, "/spec/restartPolicy", "Never".into());
        let spec = json!({ "suspend": true, "template": template });
        let job = json!({ "metadata": { "generateName": "jobferry-" }, "spec": spec });
        let key = json::fingerprint(&(origin.namespace(), &job));
        let question = (Target::typed::<Job>(Some(origin.namespace()), ""), job);
        match worker.inventory().dry_run(key, Some(question), origin.uid()) {
            DryRun::Admitted(job) => {
                let kept = &job.data["spec"]["template"]["spec"];
                missing(&template["spec"], kept, &format!("{}/spec", set.path), &mut dropped);
            }
            answer => is_pending |= answer == DryRun::Pending,
        }
    }
    dropped.sort();
    dropped.dedup();
    (!is_pending).then_some(dropped)
}

/// The field that keeps the `new` copy inert, if `worker` would drop it and so run the copy at once.
/// `None` until the worker has answered.
pub(crate) fn gate(origin: &Origin, worker: &Worker, new: &Value) -> Option<Vec<String>> {
    if !origin.kind.may_lack_suspend() {
        return Some(Vec::new());
    }
    let ((gate, shut), question) = (origin.kind.gate(None, false), (origin.target(), new.clone()));
    match worker.inventory().dry_run(json::fingerprint(new), Some(question), origin.uid()) {
        DryRun::Pending => None,
        DryRun::Admitted(kept) if json::at(&kept.data, gate) != Some(&shut) => {
            Some(vec![json::dotted(gate)])
        }
        _ => Some(Vec::new()),
    }
}

/// Whether a Job's copy has all of its origin's spec but `managedBy`, as most have.
fn is_plainly_whole(origin: &Origin, held: &Value) -> bool {
    let mut left_out = Vec::new();
    missing(&origin.object.data["spec"], &held["spec"], "/spec", &mut left_out);
    origin.kind.is_job() && left_out == ["spec.managedBy"]
}

fn missing(sent: &Value, kept: &Value, path: &str, found: &mut Vec<String>) {
    match (sent, kept) {
        (Value::Object(sent), Value::Object(kept)) => {
            for (key, field) in sent.iter().filter(|(key, _)| !REWRITTEN.contains(&key.as_str())) {
                match kept.get(key) {
                    Some(kept) if kept == field => {}
                    Some(kept) => missing(field, kept, &json::child(path, key), found),
                    None if is_blank(field) && !MEANT_WHEN_ZERO.contains(&key.as_str()) => {}
                    None => found.push(json::dotted(&json::child(path, key))),
                }
            }
        }
        (Value::Array(sent), Value::Array(kept)) => {
            let named = kept.iter().filter_map(|item| Some((item.get("name")?, item)));
            let by_name = LazyCell::new(|| HashMap::<_, _>::from_iter(named));
            for (number, item) in sent.iter().enumerate() {
                let in_place = kept.get(number).filter(|same| same["name"] == item["name"]);
                let twin = in_place.filter(|_| sent.len() == kept.len());
                if let Some(twin) = twin.or_else(|| by_name.get(item.get("name")?).copied()) {
                    missing(item, twin, &format!("{path}/{number}"), found);
                }
            }
        }
        _ => {}
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => *other == 0 || *other == "",
    }
}
