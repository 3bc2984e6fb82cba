//! jobferry's writes with no jobferry: what the API servers alone allow. It sends no ConfigMaps.

use std::collections::HashMap;

use anyhow::Result;
use futures::StreamExt;
use jobferry_testbed::{Api, Fleet, text};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

use crate::load::now;

const JOBS: &str = "batch/v1/jobs";
const DISPATCHES: &str = "jobferry.dev/v1alpha1/dispatches";

/// As many as jobferry's turns at one namespace's manager and workers.
static LAUNCHES: Semaphore = Semaphore::const_new(16);

pub(crate) async fn start(fleet: &Fleet) -> Result<()> {
    fleet.manager.kubectl(&["create", "-f", "config/crd"]).await?;
    fleet.manager.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
    let manager = fleet.manager.admin()?;
    let workers = fleet.workers.iter().map(|it| it.admin()).collect::<Result<Vec<_>>>()?;
    let origins = manager.watch_everywhere::<Job>().map(|job| (true, job)).boxed();
    let copies =
        workers.iter().map(|it| it.watch_everywhere::<Job>().map(|job| (false, job)).boxed());
    let (events, mut statuses) =
        (futures::stream::select_all(copies.chain([origins])), HashMap::new());
    tokio::spawn(events.for_each(move |(is_origin, job)| {
        let (count, namespace) = (statuses.len(), job.namespace().unwrap_or_default());
        let status = statuses.entry(job.name_any()).or_insert_with(|| {
            let (status, changes) = watch::channel(Value::Null);
            let sites = [&manager, &workers[count % workers.len()]].map(|it| it.within(&namespace));
            let origin = json!(job);
            tokio::spawn(async move { live(sites, origin, changes).await.unwrap() });
            status
        });
        if !is_origin && job.status.as_ref().is_some_and(|it| it.start_time.is_some()) {
            status.send_replace(json!(job.status));
        }
        async {}
    }));
    Ok(())
}

async fn live(
    [manager, worker]: [Api; 2],
    origin: Value,
    mut status: watch::Receiver<Value>,
) -> Result<()> {
    let (metadata, name) = (&origin["metadata"], text(&origin["metadata"]["name"]));
    let template = json!({ "spec": origin["spec"]["template"]["spec"] });
    let copy = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name, "annotations": metadata["annotations"] }, "spec": { "suspend": true, "template": template } });
    let reference = json!({ "apiVersion": "batch/v1", "kind": "Job", "resource": "jobs", "name": name, "uid": metadata["uid"] });

    let turn = LAUNCHES.acquire().await?;
    let copy = worker.create(copy).await?;
    let mut attempt = json!({ "number": 1, "cluster": "worker", "clusterUID": "worker", "copyUID": copy["metadata"]["uid"], "placedAt": now() });
    let record =
        json!({ "reason": "Starting", "message": "Starting on worker.", "attempts": [attempt] });
    manager.create(json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": "Dispatch", "metadata": { "name": name }, "spec": { "origin": reference }, "status": record })).await?;
    worker.patch(JOBS, name, json!({ "spec": { "suspend": false } })).await?;
    drop(turn);

    loop {
        status.changed().await?;
        let mut latest = status.borrow_and_update().clone();
        latest["active"] = latest["active"].take();
        manager.patch(JOBS, &format!("{name}/status"), json!({ "status": latest })).await?;
        if latest["conditions"].is_array() {
            break;
        }
    }
    (attempt["endedAt"], attempt["outcome"]) = (now().into(), "Succeeded".into());
    manager
        .patch(
            DISPATCHES,
            name,
            json!({ "status": { "reason": "Succeeded", "attempts": [attempt] } }),
        )
        .await?;
    Ok(())
}
