//! Checks a description against its kind's schema. An API server drops a field that it does not
//! know, so a misspelt `suspend` would make copies that run before they are recorded.

use jobferry_api::JobKindSpec;
use serde_json::Value;

use crate::util::json;

/// The first field of `spec` that does not fit `crd`, and why.
pub fn check_kind(spec: &JobKindSpec, crd: &Value) -> Result<(), String> {
    let version = json::items(&crd["spec"]["versions"]).iter().find(|v| v["name"] == *spec.version);
    let version =
        version.ok_or(format!("spec.version: the CRD has no version {}", spec.version))?;
    if crd["spec"]["names"]["kind"] != *spec.kind {
        return Err(format!("spec.kind: the CRD's kind is {}", crd["spec"]["names"]["kind"]));
    }
    if crd["spec"]["scope"] != "Namespaced" || version["subresources"]["status"].is_null() {
        return Err(
            "spec.resource: the kind must be namespaced and have a status subresource".into()
        );
    }

    for (field, path, wanted, wildcards) in paths(spec) {
        if path.matches("/*").count() > wildcards {
            return Err(format!("spec.{field}: {path} has a * that stands for nothing"));
        }
        let found = type_at(&version["schema"]["openAPIV3Schema"], path);
        match found.ok_or(format!("spec.{field}: a {} has no field {path}", spec.kind))? {
            found if [found, wanted].contains(&ANY) || found == wanted => {}
            found => return Err(format!("spec.{field}: {path} is of type {found}, not {wanted}")),
        }
    }
    Ok(())
}

const ANY: &str = "any";

/// Each path in `spec`: its field, the type it must lead to, and how many wildcards it may have.
fn paths(spec: &JobKindSpec) -> Vec<(String, &str, &'static str, usize)> {
    let ttl = &spec.ttl_seconds_after_finished;
    let top_level = [
        ("managedBy", &spec.managed_by, "string"),
        ("suspend", &spec.suspend, "boolean"),
        ("replicas", &spec.replicas, "integer"),
        ("ttlSecondsAfterFinished", ttl, "integer"),
    ];
    let mut all =
        Vec::from(top_level.map(|(name, path, of)| (name.into(), path.as_deref(), of, 0)));
    for (n, set) in spec.pod_sets.iter().enumerate() {
        let wildcards = set.template.matches("/*").count();
        all.push((format!("podSets[{n}].template"), Some(&set.template), "object", wildcards));
        for (name, path, wanted) in [
            ("groups", &set.groups, "integer"),
            ("minGroups", &set.min_groups, "integer"),
            ("maxGroups", &set.max_groups, "integer"),
            ("suspend", &set.suspend, "boolean"),
            ("size", &set.size, "integer"),
            ("indexes", &set.indexes, "integer"),
        ] {
            all.push((format!("podSets[{n}].{name}"), path.as_deref(), wanted, wildcards));
        }
    }
    for (name, signs) in
        [("succeeded", &spec.succeeded), ("failed", &spec.failed), ("suspended", &spec.suspended)]
    {
        let signs = signs.iter().enumerate();
        all.extend(signs.map(|(n, it)| (format!("{name}[{n}].path"), it.path.as_deref(), ANY, 0)));
    }
    for (n, requirement) in spec.requirements.iter().enumerate() {
        all.push((format!("requirements[{n}].path"), Some(&requirement.path), ANY, 0));
    }
    for (n, addition) in spec.additions.iter().enumerate() {
        all.push((format!("additions[{n}].path"), Some(&addition.path), "array", 0));
    }
    all.into_iter().filter_map(|(field, path, of, stars)| Some((field, path?, of, stars))).collect()
}

fn type_at<'a>(mut schema: &'a Value, path: &str) -> Option<&'a str> {
    for key in path.split('/').skip(1) {
        let is_item = key == "*" || key.parse::<u32>().is_ok();
        let items = if is_item { &schema["items"] } else { &Value::Null };
        let steps = [&schema["properties"][key], items, &schema["additionalProperties"]];
        match steps.into_iter().find(|step| step.is_object()) {
            Some(step) => schema = step,
            None => return (schema["x-kubernetes-preserve-unknown-fields"] == true).then_some(ANY),
        }
    }
    Some(schema["type"].as_str().unwrap_or(ANY))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::merged;

    #[test]
    fn a_description_that_does_not_fit_the_schema_is_refused_by_field() {
        let role = json!({ "properties": { "count": { "type": "integer" }, "pod": { "type": "object" } } });
        let fields =
            json!({ "hold": { "type": "boolean" }, "roles": { "type": "array", "items": role } });
        let schema = json!({ "properties": { "spec": { "properties": fields }, "status": { "x-kubernetes-preserve-unknown-fields": true } } });
        let version = json!({ "name": "v1", "subresources": { "status": {} }, "schema": { "openAPIV3Schema": schema } });
        let crd = json!({ "spec": { "scope": "Namespaced", "names": { "kind": "Sim" }, "versions": [version] } });
        let good = json!({
            "group": "example.com", "version": "v1", "kind": "Sim", "resource": "sims", "suspend": "/spec/hold",
            "podSets": [{ "template": "/spec/roles/*/pod", "size": "/spec/roles/*/count" }],
            "succeeded": [{ "path": "/status/any/thing", "value": "Done" }],
        });
        let check =
            |edit| check_kind(&serde_json::from_value(merged(good.clone(), edit)).unwrap(), &crd);

        assert_eq!(check(json!({})), Ok(()));
        for (edit, field) in [
            (json!({ "version": "v2" }), "spec.version:"),
            (json!({ "kind": "Simm" }), "spec.kind:"),
            (json!({ "suspend": "/spec/suspend" }), "spec.suspend:"),
            (json!({ "suspend": "/spec/roles" }), "spec.suspend:"),
            (
                json!({ "podSets": [{ "template": "/spec/roles/pod" }] }),
                "spec.podSets[0].template:",
            ),
            (
                json!({ "podSets": [{ "template": "/spec/roles/0/pod", "size": "/spec/roles/*/count" }] }),
                "spec.podSets[0].size:",
            ),
        ] {
            let refusal = check(edit).unwrap_err();
            assert!(refusal.starts_with(field), "{refusal}");
        }
    }
}
