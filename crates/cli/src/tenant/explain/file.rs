//! The objects in a user's file.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use jobferry_api::keys;
use serde_json::{Value, json};

pub(super) fn read(path: &Path) -> Result<Vec<Value>> {
    let mut bytes = Vec::new();
    let read = match path == "-" {
        true => std::io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(anyhow::Error::from)
        .and_then(|_| parse(&bytes))
        .with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let as_kubectl = serde_saphyr::options! { legacy_octal_numbers: true };
    // kubectl takes one JSON object after another, which is not YAML.
    let documents = match serde_json::Deserializer::from_str(&text).into_iter().collect() {
        Ok(documents) => documents,
        // Without the snippet, which may be of a Secret.
        Err(_) => serde_saphyr::from_multiple_with_options::<Value>(&text, as_kubectl)
            .map_err(|error| anyhow!("{}", error.without_snippet()))?,
    };
    let mut objects = Vec::new();
    for (number, document) in (1..).zip(documents) {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        let items = document["items"].as_array().filter(|_| is_list).cloned();
        for object in items.unwrap_or(vec![document]).into_iter().filter(|object| !object.is_null())
        {
            let is_typed = object["apiVersion"].is_string() && object["kind"].is_string();
            ensure!(is_typed, "document {number} has no apiVersion and kind");
            objects.push(object);
        }
    }
    Ok(objects)
}

/// Its kind and name.
pub(crate) fn identity(object: &Value) -> (String, String) {
    let name = object["metadata"]["name"].as_str().or(object["metadata"]["generateName"].as_str());
    (object["kind"].as_str().unwrap_or_default().into(), name.unwrap_or_default().into())
}

/// What makes jobs is explained by the one that it would make: a CronJob by a Job, and a Deployment
/// by a Pod. No Secret's data is sent, nor the annotation in which kubectl repeats it.
pub(crate) fn as_job(object: &Value) -> Value {
    let mut job = match &object["spec"]["jobTemplate"] {
        template if object["kind"] == "CronJob" => made_from(template, object, ["batch/v1", "Job"]),
        _ => ["apiVersion", "kind", "metadata", "spec"]
            .into_iter()
            .map(|key| (key, object[key].clone()))
            .collect(),
    };
    let (spec, template) = (&job["spec"], &job["spec"]["template"]);
    let is_run_by_pods = spec["managedBy"].is_null() && names_scheduler(template);
    if job["apiVersion"] == "apps/v1" && template.is_object()
        || job["kind"] == "Job" && is_run_by_pods
    {
        job = with_claims(made_from(template, object, ["v1", "Pod"]), object);
    }
    // A job that was read from a cluster has these, and could not be created with them.
    json_patch::merge(&mut job, &json!({ "metadata": { "resourceVersion": null, "uid": null } }));
    if let Some(annotations) =
        job.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
    {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    job
}

pub(super) fn names_scheduler(pod: &Value) -> bool {
    pod["spec"]["schedulerName"] == keys::SCHEDULER
}

fn made_from(template: &Value, maker: &Value, [api_version, kind]: [&str; 2]) -> Value {
    let (mut made, metadata) =
        (template.clone(), json!({ "name": null, "generateName": identity(maker).1 + "-" }));
    json_patch::merge(
        &mut made,
        &json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata }),
    );
    made
}

/// Gives `pod` the volumes that a StatefulSet adds to its first one.
fn with_claims(mut pod: Value, set: &Value) -> Value {
    let claims = set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    let volumes = claims.map(|claim| identity(claim).1).map(|name| {
        json!({ "name": name, "persistentVolumeClaim": { "claimName": format!("{name}-{}-0", identity(set).1) } })
    });
    let own = pod["spec"]["volumes"].as_array().cloned().unwrap_or_default();
    json_patch::merge(
        &mut pod,
        &json!({ "spec": { "volumes": Value::from_iter(own.into_iter().chain(volumes)) } }),
    );
    pod
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_the_same_objects_however_it_was_saved() {
        let yaml = "# two\n---\napiVersion: v1\nkind: A\nnote: |\n  é\n  b\n---\n---\napiVersion: v1\nkind: B\nmode: 0755\n---\n";
        let expected = [
            json!({ "apiVersion": "v1", "kind": "A", "note": "é\nb\n" }),
            json!({ "apiVersion": "v1", "kind": "B", "mode": 493 }),
        ];
        let list =
            format!("{:#}", json!({ "apiVersion": "v1", "kind": "List", "items": expected }));
        for text in
            [yaml.into(), list.replace("  ", "\t"), format!("{}\n{}", expected[0], expected[1])]
        {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [text.into_bytes(), windows.into_bytes(), utf16] {
                assert_eq!(parse(&bytes).unwrap(), expected, "{}", String::from_utf8_lossy(&bytes));
            }
        }
    }

    #[test]
    fn a_secrets_data_is_not_sent() {
        let annotations = json!({ "kubectl.kubernetes.io/last-applied-configuration": "hunter2" });
        let metadata = json!({ "name": "login", "annotations": annotations });
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": { "password": "hunter2" } });
        let sent = as_job(&secret).to_string();
        assert!(sent.contains("login") && !sent.contains("hunter2"), "{sent}");
    }

    #[test]
    fn a_bad_file_is_refused_by_its_line_and_not_quoted() {
        for (text, cause) in [
            ("kind: A\npassword: [hunter2}", "line 2"),
            ("hunter2", "document 1 has no apiVersion"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
