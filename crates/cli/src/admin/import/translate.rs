//! What each of MultiKueue's objects becomes, and what does not translate.

use std::collections::BTreeSet;

use jobferry_api::{keys, roles};
use jobferry_core::is_label_name;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{admin::manifests, cluster::object_name};

/// With a pool's name, the label of its workers.
const MEMBER_PREFIX: &str = "pool.jobferry.dev/";

const ALWAYS: [&str; 3] = [
    "Quotas, flavors and admission checks are not translated. Kueue can keep the quotas, in queues without the MultiKueue check.",
    "Jobs go straight to a worker's nodes. To keep a worker's Kueue in charge, set the WorkerCluster's spec.kueue.queueName.",
    "Jobs that MultiKueue runs stay with it.",
];

#[derive(Default)]
pub(super) struct Translation {
    pub objects: Vec<Value>,
    pub notes: Vec<String>,
}

pub(super) fn secret_names(objects: &[Value]) -> BTreeSet<String> {
    of_kind(objects, "MultiKueueCluster").filter_map(|cluster| secret_name(cluster).ok()).collect()
}

pub(super) fn all(objects: &[Value], namespace: &str, kueue_namespace: &str) -> Translation {
    let mut out = Translation::default();
    let (configs, unnameable): (Vec<_>, Vec<_>) =
        of_kind(objects, "MultiKueueConfig").partition(|config| is_label_name(name(config)));
    for config in unnameable {
        out.notes.push(format!(
            "The MultiKueueConfig {} is left out: a pool's name must fit into a label.",
            name(config)
        ));
    }
    let members = |config: &Value| {
        items(&config["spec"]["clusters"])
            .iter()
            .map(|member| text(member).to_owned())
            .collect::<Vec<_>>()
    };

    for cluster in of_kind(objects, "MultiKueueCluster") {
        let name = name(cluster);
        let pools =
            configs.iter().filter(|config| members(config).iter().any(|member| member == name));
        let labels = pools
            .map(|config| (format!("{MEMBER_PREFIX}{}", self::name(config)), "true".into()))
            .collect();
        let mut worker = manifests::worker_cluster(name, &labels, &[]);
        if let Some(profile) =
            cluster["spec"]["clusterSource"]["clusterProfileRef"]["name"].as_str()
        {
            worker["spec"] =
                json!({ "clusterProfile": { "name": profile, "namespace": kueue_namespace } });
            out.objects.push(worker);
            out.notes.push(format!(
                "{name} uses a ClusterProfile. Give the chart's clusterProfileProviders the providers in Kueue's configuration, and their plugins."
            ));
            continue;
        }
        match kubeconfig(objects, cluster) {
            Ok(kubeconfig) => {
                out.objects.extend([manifests::secret(namespace, name, &kubeconfig.0), worker])
            }
            Err(cause) => {
                out.objects.push(worker);
                out.notes.push(format!(
                    "{name} has no credentials, since {cause}. Run `jobferry join {name}`."
                ));
            }
        }
    }

    for config in configs {
        let (name, namespaces) = (name(config), tenants(objects, name(config)));
        for absent in members(config).iter().filter(|member| {
            of_kind(objects, "MultiKueueCluster").all(|c| self::name(c) != *member)
        }) {
            out.notes.push(format!("The MultiKueueConfig {name} names {absent}, and there is no such MultiKueueCluster."));
        }
        // An empty selector would open the workers to namespaces that MultiKueue kept out.
        let admitted = if namespaces.is_empty() {
            out.notes.push(format!("No LocalQueue leads to {name}, so its pool admits only namespaces with the label {}={name}.", keys::POOL));
            json!({ "matchLabels": { keys::POOL: name } })
        } else {
            json!({ "matchExpressions": [{ "key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces }] })
        };
        let workers = json!({ "matchLabels": { format!("{MEMBER_PREFIX}{name}"): "true" } });
        out.objects.push(manifests::pool(
            name,
            json!({ "clusterSelector": workers, "namespaceSelector": admitted }),
        ));
    }
    out.notes.push(format!(
        "MultiKueue's account on each worker needs the ClusterRole {} as well, from config/rbac/worker.yaml. `jobferry check` lists what it lacks.",
        roles::WORKER_ACCOUNT
    ));
    out.notes.extend(ALWAYS.map(Into::into));
    out
}

fn secret_name(cluster: &Value) -> Result<String, String> {
    // v1beta1 has no clusterSource.
    let source = cluster["spec"].get("clusterSource").unwrap_or(&cluster["spec"]);
    let (kind, location) =
        (text(&source["kubeConfig"]["locationType"]), text(&source["kubeConfig"]["location"]));
    match kind {
        "Path" => Err(format!("its kubeconfig is the file {location} in Kueue's pod")),
        _ => object_name(location).map_err(|_| format!("{location:?} is not the name of a Secret")),
    }
}

fn kubeconfig(objects: &[Value], cluster: &Value) -> Result<ByteString, String> {
    let wanted = secret_name(cluster)?;
    let secret = of_kind(objects, "Secret").find(|secret| name(secret) == wanted);
    let secret = secret.ok_or(format!("--kueue-namespace has no Secret {wanted}"))?;
    ByteString::deserialize(&secret["data"]["kubeconfig"])
        .map_err(|_| format!("the Secret {wanted} has no key kubeconfig"))
}

/// The namespaces with a LocalQueue whose ClusterQueue has an AdmissionCheck for the config.
fn tenants<'a>(objects: &'a [Value], config: &str) -> BTreeSet<&'a str> {
    let checks = of_kind(objects, "AdmissionCheck").filter(|check| {
        check["spec"]["controllerName"] == jobferry_api::keys::MULTIKUEUE
            && check["spec"]["parameters"]["name"] == config
    });
    let checks: Vec<_> = checks.map(name).collect();
    let queues = of_kind(objects, "ClusterQueue").filter(|queue| {
        let by_strategy = items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"])
            .iter()
            .map(|rule| &rule["name"]);
        by_strategy
            .chain(items(&queue["spec"]["admissionChecks"]))
            .any(|check| checks.contains(&text(check)))
    });
    let queues: Vec<_> = queues.map(name).collect();
    let local = of_kind(objects, "LocalQueue")
        .filter(|local| queues.contains(&text(&local["spec"]["clusterQueue"])));
    local.map(|local| text(&local["metadata"]["namespace"])).collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::{assert_golden, yaml};

    #[test]
    fn the_translation_is_as_in_the_golden_file() {
        let objects =
            serde_saphyr::from_multiple(include_str!("../../../golden/multikueue.yaml")).unwrap();
        let Translation { objects, notes } = all(&objects, "jobferry-system", "kueue-system");
        let objects = objects.iter().map(|object| yaml(object).unwrap());
        assert_golden(
            "import.yaml",
            &objects.chain(notes.iter().map(|note| format!("# {note}\n"))).collect::<String>(),
        );
    }
}
