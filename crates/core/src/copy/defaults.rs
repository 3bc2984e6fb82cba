//! An upgrade of the manager, or of a CRD, can add a default to every stored job. No one has
//! written such a field, which is how it is told from an edit.

use serde_json::Value;

use crate::util::json;

/// The paths below `/spec` that `spec` has, and that were not there when `digests` were made.
pub(super) fn additions(digests: &Value, spec: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect(digests, spec, "/spec", &mut found);
    found
}

fn collect(digests: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    match (digests, value) {
        (Value::Object(known), Value::Object(fields)) => {
            for (key, field) in fields {
                match known.get(key) {
                    Some(known) => collect(known, field, &json::child(path, key), found),
                    None => found.push(json::child(path, key)),
                }
            }
        }
        (Value::Array(known), Value::Array(items)) if known.len() == items.len() => {
            for (number, (known, item)) in known.iter().zip(items).enumerate() {
                collect(known, item, &format!("{path}/{number}"), found);
            }
        }
        _ => {}
    }
}

/// Whether `managedFields` shows that no one has written `path` of `job`. It says nothing of what
/// is inside an atomic list or map.
pub(super) fn is_default(written_fields: &[Value], mut job: &Value, path: &str) -> bool {
    let mut sets: Vec<_> = written_fields.iter().filter_map(Value::as_object).collect();
    let is_known = !sets.is_empty();
    for token in jsonptr::Pointer::parse(path).iter().flat_map(|path| path.tokens()) {
        if sets.iter().any(|set| set.is_empty()) {
            return false;
        }
        let key = token.decoded();
        let item = key.parse().ok().and_then(|number: usize| job.get(number));
        let names_it = |entry: &str| match item {
            Some(item) => entry.strip_prefix("k:").is_some_and(|keys| has_keys(item, keys)),
            None => entry.strip_prefix("f:") == Some(&key),
        };
        let entries = sets.iter().copied().flatten().filter(|(entry, _)| names_it(entry));
        sets = entries.filter_map(|(_, set)| set.as_object()).collect();
        job = item.unwrap_or(&job[&*key]);
    }
    is_known && sets.is_empty()
}

fn has_keys(item: &Value, keys: &str) -> bool {
    serde_json::from_str::<serde_json::Map<_, _>>(keys)
        .is_ok_and(|keys| keys.iter().all(|(key, value)| item[key] == *value))
}
