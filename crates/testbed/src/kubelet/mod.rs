//! Stands in for every kubelet of a cluster: it moves pods through their phases, and completes
//! their deletion. It runs no container.

mod runs;
mod script;

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube_runtime::{Controller, controller::Action, watcher};
pub use runs::{Run, runs};
use script::Script;
use serde_json::{Value, json};

use crate::Api;

const PODS: &str = "v1/pods";

/// A Ready node, to be created in a worker.
pub fn node(name: &str, labels: Value, cpu: &str, memory: &str) -> Value {
    let resources = json!({ "cpu": cpu, "memory": memory, "pods": "110" });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name, "labels": labels },
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{ "type": "Ready", "status": "True", "reason": "KubeletReady" }],
        },
    })
}

/// Ends a running pod, as if its containers had exited with `code`.
pub async fn exit_pod(api: &Api, pod: &Value, code: i32) -> anyhow::Result<()> {
    let mut pod: Pod = serde_json::from_value(pod.clone())?;
    pod.metadata.resource_version = None;
    Ok(exit(api, &pod, code).await?)
}

pub(crate) async fn run(api: Api) {
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let retry = |_, _: &kube::Error, _| Action::requeue(Duration::from_millis(200));
    let pods = Controller::new(kube::Api::<Pod>::all(api.client.clone()), bound);
    pods.run(tend, retry, Arc::new(api)).for_each(async |_| {}).await;
}

async fn tend(pod: Arc<Pod>, api: Arc<Api>) -> kube::Result<Action> {
    let api = api.within(&pod.namespace().unwrap_or_default());
    let script = Script::of(&pod.spec.clone().unwrap_or_default());
    let status = pod.status.clone().unwrap_or_default();
    let phase = status.phase.as_deref().unwrap_or("Pending");

    if pod.metadata.deletion_grace_period_seconds == Some(0) {
        runs::note_end(&pod);
    }
    let (due, code) = match (phase, &pod.metadata.deletion_timestamp) {
        ("Succeeded" | "Failed", Some(_)) => {
            let options = json!({ "gracePeriodSeconds": 0, "preconditions": { "uid": pod.uid() } });
            api.delete_with(PODS, &pod.name_any(), options).await?;
            (None, 0)
        }
        ("Running", Some(grace_ends)) if script.ignores_sigterm => (Some(grace_ends.0), 137),
        (_, Some(_)) => (Some(Timestamp::MIN), 143),
        ("Running", None) => {
            let run = status.start_time.zip(script.runs_for);
            (run.and_then(|(start, length)| start.0.checked_add(length).ok()), script.exit_code)
        }
        ("Pending", None) if status.container_statuses.is_none() => {
            start(&api, &pod, &script).await?;
            (None, 0)
        }
        _ => (None, 0),
    };
    match due.map(|due| Duration::try_from(due.duration_since(Timestamp::now()))) {
        Some(Ok(left)) => return Ok(Action::requeue(left)),
        Some(Err(_)) => exit(&api, &pod, code).await?,
        None => {}
    }
    Ok(Action::await_change())
}

async fn start(api: &Api, pod: &Pod, script: &Script) -> kube::Result<()> {
    if script.pulls {
        runs::note_start(pod);
        return report(api, pod, "Running", |_| json!({ "running": { "startedAt": now() } })).await;
    }
    let waiting = |image: &str| {
        let message = format!("Back-off pulling image {image:?}");
        json!({ "waiting": { "reason": "ImagePullBackOff", "message": message } })
    };
    report(api, pod, "Pending", waiting).await
}

async fn exit(api: &Api, pod: &Pod, code: i32) -> kube::Result<()> {
    runs::note_end(pod);
    let (phase, reason) = match code {
        0 => ("Succeeded", "Completed"),
        137 if pod.metadata.deletion_timestamp.is_none() => ("Failed", "OOMKilled"),
        _ => ("Failed", "Error"),
    };
    let state =
        json!({ "terminated": { "exitCode": code, "reason": reason, "finishedAt": now() } });
    report(api, pod, phase, |_| state.clone()).await
}

async fn report(
    api: &Api,
    pod: &Pod,
    phase: &str,
    state: impl Fn(&str) -> Value,
) -> kube::Result<()> {
    let ready = phase == "Running";
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers).map(|container| {
        let image = container.image.as_deref().unwrap_or_default();
        let (name, state) = (&container.name, state(image));
        json!({ "name": name, "image": image, "imageID": "", "ready": ready, "restartCount": 0, "state": state })
    });
    let readiness = if ready { "True" } else { "False" };
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
    let mut patch = json!({
        "metadata": { "uid": pod.uid() },
        "status": {
            "phase": phase,
            "startTime": started.map_or_else(now, |started| json!(started)),
            "containerStatuses": containers.collect::<Vec<_>>(),
            "conditions": [
                { "type": "PodScheduled", "status": "True" },
                { "type": "Ready", "status": readiness, "lastTransitionTime": now() },
            ],
        },
    });
    if let Some(version) = pod.resource_version() {
        patch["metadata"]["resourceVersion"] = version.into();
    }
    api.patch(PODS, &format!("{}/status", pod.name_any()), patch).await.map(drop)
}

pub(crate) fn now() -> Value {
    format!("{:.0}", Timestamp::now()).into()
}
