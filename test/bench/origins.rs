//! Pods with `schedulerName: jobferry`, beside pods that are created directly on a worker.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt, future::try_join_all};
use jobferry_testbed::{Api, WITH_NODE};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::load::{self, now, small_pod};
use crate::rig::{JOBFERRY, Rig, Setup};
use crate::{ARGS, PATIENCE, median, millis};

const PODS: &str = "v1/pods";
const PROBES: usize = 41;
const LIVES: usize = 20;
/// The submission, the binding on the worker, and four statuses.
const OWN_WRITES: usize = 6;

pub(crate) fn run() -> Result<()> {
    let ([direct, through], writes) = Setup { workers: 1, ..JOBFERRY }.measure(measure)?;
    println!("| | directly | through jobferry |\n| --- | --- | --- |");
    println!(
        "| Submit to runnable on a worker (ms) | {direct:.1} | {through:.1}, {:.1} times |",
        through / direct
    );
    println!("| Writes by the controller, per life | | {writes:.1} |");
    Ok(())
}

async fn measure(rig: &mut Rig<'_>) -> Result<([f64; 2], f64)> {
    let manifests = "config/node/rbac.yaml,config/node/policy.yaml,config/admission";
    rig.fleet.manager.kubectl(&["create", "-f", manifests]).await?;
    rig.controller = None;
    let flags = [&WITH_NODE[..], &["--log-level=info", "--leader-elect=false"]].concat();
    rig.controller = Some(rig.fleet.start_controller(&ARGS[0], &flags).await?);
    let manager = rig.fleet.manager.admin()?.within(&load::namespace(0));
    let worker = rig.driver.workers[0].within(&load::namespace(0));

    let before = rig.settle().await?.writes;
    try_join_all((0..LIVES).map(|number| live(&manager, &worker, format!("life-{number}"))))
        .await?;
    let writes = (rig.settle().await?.writes - before) as f64 / LIVES as f64 - OWN_WRITES as f64;

    let (mut states, mut times) = (Box::pin(worker.watch()), [Vec::new(), Vec::new()]);
    for number in 0..PROBES * 2 {
        let (name, way) = (format!("probe-{number}"), number % 2);
        let (api, scheduler) = [(&worker, "default-scheduler"), (&manager, "jobferry")][way];
        let began = Instant::now();
        let runnable = async {
            until(&mut states, &name, is_runnable).await?;
            anyhow::Ok(millis(began.elapsed()))
        };
        let (created, time) = tokio::join!(api.create(pod(&name, scheduler)), runnable);
        times[way].push(created.map_err(Into::into).and(time)?);
        // The last pod's writes must not be part of the next one's time.
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok((times.map(median), writes))
}

/// Plays the worker's scheduler and kubelet, at about a real kubelet's pace.
async fn live(manager: &Api, worker: &Api, name: String) -> Result<()> {
    manager.create(pod(&name, "jobferry")).await?;
    until(&mut Box::pin(worker.watch()), &name, is_runnable).await?;
    let binding = json!({ "metadata": { "name": name }, "target": { "name": "node" } });
    worker.post(PODS, &format!("{name}/binding"), &binding).await?;
    let exited = json!({ "terminated": { "exitCode": 0, "reason": "Completed" } });
    for (phase, state, seconds) in [
        ("Pending", json!({ "waiting": { "reason": "ContainerCreating" } }), 1),
        ("Running", json!({ "running": {} }), 10),
        ("Running", exited.clone(), 2),
        ("Succeeded", exited, 0),
    ] {
        let is_ready = state["running"].is_object();
        let container =
            json!({ "name": "main", "image": "busybox:1.37", "ready": is_ready, "state": state });
        let ready = json!({ "type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": now() });
        let status =
            json!({ "phase": phase, "containerStatuses": [container], "conditions": [ready] });
        worker.patch(PODS, &format!("{name}/status"), json!({ "status": status })).await?;
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
    let has_succeeded =
        |pod: &Pod| pod.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Succeeded"));
    until(&mut Box::pin(manager.watch()), &name, has_succeeded).await
}

fn pod(name: &str, scheduler: &str) -> Value {
    let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": small_pod() });
    pod["spec"]["schedulerName"] = scheduler.into();
    pod
}

fn is_runnable(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.scheduling_gates.is_none())
}

async fn until(
    states: &mut (impl Stream<Item = Pod> + Unpin),
    name: &str,
    holds: fn(&Pod) -> bool,
) -> Result<()> {
    let seen = states.any(async |pod| pod.metadata.name.as_deref() == Some(name) && holds(&pod));
    tokio::time::timeout(PATIENCE, seen)
        .await
        .map(drop)
        .with_context(|| format!("gave up on {name}"))
}
