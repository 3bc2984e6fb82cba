//! A StatefulSet of leaders, and for each leader pod a StatefulSet of workers that it owns. The
//! index labels, which the real operator's webhook sets, are patched on after a pod's creation.

use serde_json::{Value, json};

use super::*;

pub(crate) const WEBHOOK_PATH: &str = "leaderworkerset-x-k8s-io-v1-leaderworkerset";
pub(crate) const SETS: &str = "leaderworkerset.x-k8s.io/v1/leaderworkersets";
const PODS: &str = "v1/pods";
pub(crate) const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP: &str = "leaderworkerset.sigs.k8s.io/group-index";
const INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
/// On a leader: the workers that its group started with.
const FIRST_WORKERS: &str = "testbed.jobferry.dev/first-workers";

pub(super) async fn run(api: Api) {
    let children = [["", "v1", "Pod"], ["apps", "v1", "StatefulSet"]];
    operate(api, ["leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet"], NAME, &children, reconcile)
        .await;
}

async fn reconcile(api: Api, set: Value) -> kube::Result<()> {
    let group = &set["spec"]["leaderWorkerTemplate"];
    let template = Some(&group["leaderTemplate"])
        .filter(|t| t.is_object())
        .unwrap_or(&group["workerTemplate"]);
    let owner = owned_by("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", &set);
    let replicas = set["spec"]["replicas"].as_u64().unwrap_or(1);
    let labels = json!({ NAME: name(&set), INDEX: "0" });
    let leaders = api.apply(stateful_set(name(&set), owner, template, labels, 0, replicas)).await?;

    let pods = api.list(PODS, &format!("{NAME}={}", name(&set))).await?;
    let mut ready = 0;
    for leader in pods.iter().filter(|pod| is_of(pod, &leaders) && !is_deleting(pod)) {
        ready += u64::from(tend_group(&api, &set, leader, &pods).await?);
    }
    let status = json!({
        "observedGeneration": set["metadata"]["generation"],
        "replicas": replicas,
        "readyReplicas": ready,
        "updatedReplicas": leaders["status"]["updatedReplicas"],
        "conditions": [condition(&set, "Available", ready >= replicas, "AllGroupsReady")],
    });
    set_status(&api, SETS, &set, status).await
}

/// Returns whether the whole group is ready.
async fn tend_group(api: &Api, set: &Value, leader: &Value, pods: &[Value]) -> kube::Result<bool> {
    let group = &set["spec"]["leaderWorkerTemplate"];
    let size = group["size"].as_u64().unwrap_or(1);
    let number = label_ordinal(api, leader, GROUP).await?;
    let followers = match api.get("apps/v1/statefulsets", name(leader)).await? {
        Some(followers) if is_of(&followers, leader) => followers,
        Some(_) => return Ok(false),
        None => {
            let (owner, labels) =
                (owned_by("v1", "Pod", leader), json!({ NAME: name(set), GROUP: number }));
            api.create(stateful_set(
                name(leader),
                owner,
                &group["workerTemplate"],
                labels,
                1,
                size - 1,
            ))
            .await?
        }
    };
    let workers: Vec<_> =
        pods.iter().filter(|pod| is_of(pod, &followers) && !is_deleting(pod)).collect();
    for worker in &workers {
        label_ordinal(api, worker, INDEX).await?;
    }

    let is_whole = workers.len() as u64 + 1 == size;
    let uids =
        Value::from_iter(workers.iter().map(|pod| pod["metadata"]["uid"].clone())).to_string();
    match leader["metadata"]["annotations"][FIRST_WORKERS].as_str() {
        None if is_whole => {
            let patch = json!({ "metadata": { "uid": leader["metadata"]["uid"], "annotations": { FIRST_WORKERS: uids } } });
            api.patch(PODS, name(leader), patch).await?;
        }
        Some(first) if first != uids && group["restartPolicy"] != "None" => {
            let options = json!({ "propagationPolicy": "Foreground", "preconditions": { "uid": leader["metadata"]["uid"] } });
            api.delete_with(PODS, name(leader), options).await?;
        }
        _ => {}
    }
    Ok(is_whole && holds(leader, "Ready") && workers.iter().all(|pod| holds(pod, "Ready")))
}

async fn label_ordinal(api: &Api, pod: &Value, label: &str) -> kube::Result<Value> {
    let (uid, labels) = (&pod["metadata"]["uid"], &pod["metadata"]["labels"]);
    let ordinal = labels["apps.kubernetes.io/pod-index"].clone();
    if labels[label] != ordinal {
        api.patch(
            PODS,
            name(pod),
            json!({ "metadata": { "uid": uid, "labels": { label: ordinal } } }),
        )
        .await?;
    }
    Ok(ordinal)
}

fn is_of(child: &Value, owner: &Value) -> bool {
    child["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
}

fn stateful_set(
    name: &str,
    owner: Value,
    template: &Value,
    labels: Value,
    first: u64,
    replicas: u64,
) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": { "name": name, "labels": labels, "ownerReferences": owner },
        "spec": {
            "replicas": replicas,
            "ordinals": { "start": first },
            "podManagementPolicy": "Parallel",
            "serviceName": labels[NAME],
            "selector": { "matchLabels": labels },
            "template": labelled(template, &labels),
        },
    })
}
