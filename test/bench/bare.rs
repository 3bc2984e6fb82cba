//! jobferry's writes and watches with no jobferry: the least that its protocol can cost. It decides
//! nothing, sends no ConfigMaps or Events, and runs as a process of its own.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Context, Result};
use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use http::Method;
use jobferry_testbed::{Fleet, eventually};
use kube::{Client, Config, config::Kubeconfig};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::{Semaphore, watch};
use tokio::{process::Child, task::JoinSet};

use crate::{driver::FLOOR_LABEL, load::now};

pub(crate) const FLAG: &str = "--bare-writes";

const JOBS: [&str; 2] = ["/apis/batch/v1", "jobs"];
const DISPATCHES: [&str; 2] = ["/apis/jobferry.dev/v1alpha1", "dispatches"];
const PODS: [&str; 2] = ["/api/v1", "pods"];

/// As many as jobferry's turns at one namespace's manager and workers.
static LAUNCHES: Semaphore = Semaphore::const_new(16);

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    object: Job<'a>,
}

#[derive(Deserialize)]
struct Job<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Spec<'a>,
    status: &'a RawValue,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    uid: &'a str,
    annotations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Spec<'a> {
    #[serde(borrow)]
    template: Template<'a>,
}

#[derive(Deserialize)]
struct Template<'a> {
    #[serde(borrow)]
    spec: &'a RawValue,
}

/// One Job, and the text of its copy.
struct Life {
    manager: Client,
    worker: Client,
    namespace: String,
    name: String,
    uid: String,
    copy: String,
}

/// Under jobferry's roles, since a server spares an administrator its authorization and its queues.
pub(crate) async fn start(fleet: &Fleet) -> Result<Child> {
    // A server refuses a watch until its cache of a new resource is filled.
    let watch = "/apis/jobferry.dev/v1alpha1/dispatches?watch=true&timeoutSeconds=1";
    eventually("a watch of Dispatches", async || {
        fleet.manager.admin().ok()?.text(watch).await.ok()
    })
    .await?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(FLAG).env_remove("HTTPS_PROXY").env_remove("https_proxy");
    let workers = fleet.workers.iter().map(|worker| (worker, "jobferry-worker"));
    for (cluster, account) in [(&fleet.manager, "jobferry")].into_iter().chain(workers) {
        let token = cluster.token("jobferry-system", account).await?;
        command.arg(cluster.write_file("bare", &cluster.kubeconfig_for(cluster.port, &token))?);
    }
    Ok(tokio::process::Command::from(command).kill_on_drop(true).spawn()?)
}

/// The manager's kubeconfig comes first.
pub(crate) async fn run(kubeconfigs: &[String]) -> Result<()> {
    let (mut clients, mut watches) = (Vec::new(), Vec::new());
    for (number, path) in kubeconfigs.iter().enumerate() {
        let config =
            Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &Default::default())
                .await?;
        let client = jobferry_controller::with_keep_alive(config)?;
        watches.push(lines(&client, JOBS).await?.map_ok(move |line| (number == 0, line)).boxed());
        tokio::spawn(lines(&client, if number == 0 { DISPATCHES } else { PODS }).await?.count());
        clients.push(client);
    }
    let (manager, workers) = clients.split_first().context("no kubeconfig was given")?;
    let (mut events, mut statuses) = (stream::select_all(watches), HashMap::new());
    let mut lives = JoinSet::new();
    while let Some((is_origin, line)) = events.try_next().await? {
        lives.try_join_next().transpose()?.transpose()?;
        let Event { object: job } = serde_json::from_str(&line)?;
        match statuses.get(job.metadata.name) {
            None if is_origin => {
                let (status, changes) = watch::channel(String::new());
                let life = Life::of(&job, manager, &workers[statuses.len() % workers.len()]);
                statuses.insert(job.metadata.name.to_owned(), status);
                lives.spawn(async move { life.live(changes).await });
            }
            Some(status) if !is_origin && job.status.get().contains("startTime") => {
                status.send_replace(job.status.get().into());
            }
            _ => {}
        }
    }
    Ok(())
}

async fn lines(
    client: &Client,
    [root, plural]: [&str; 2],
) -> Result<impl Stream<Item = std::io::Result<String>> + use<>> {
    // Like jobferry, it does not hear of the floor's Jobs.
    let path = format!("{root}/{plural}?watch=true&labelSelector=!{FLOOR_LABEL}");
    Ok(client.request_stream(http::Request::get(path).body(Vec::new())?).await?.lines())
}

impl Life {
    fn of(Job { metadata, spec, .. }: &Job, manager: &Client, worker: &Client) -> Self {
        let Metadata { name, namespace, uid, annotations } = *metadata;
        let (annotations, pod) = (annotations.map_or("null", RawValue::get), spec.template.spec);
        let copy = format!(
            r#"{{"metadata":{{"name":"{name}","annotations":{annotations}}},"spec":{{"suspend":true,"template":{{"spec":{pod}}}}}}}"#
        );
        let (manager, worker) = (manager.clone(), worker.clone());
        Self {
            manager,
            worker,
            namespace: namespace.into(),
            name: name.into(),
            uid: uid.into(),
            copy,
        }
    }

    async fn live(&self, mut status: watch::Receiver<String>) -> Result<()> {
        let Self { manager, worker, name, uid, copy, .. } = self;
        let untrack = json!({ "op": "add", "path": "/metadata/managedFields", "value": [{}] });
        let origin = json!({ "apiVersion": "batch/v1", "kind": "Job", "resource": "jobs", "name": name, "uid": uid });
        let mut attempt = json!({ "number": 1, "cluster": "worker", "clusterUID": "worker", "copyUID": uid, "placedAt": now() });
        let record = json!({ "reason": "Starting", "message": "Starting on worker.", "attempts": [attempt] });
        let mut dispatch = json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": "Dispatch", "metadata": { "name": name }, "spec": { "origin": origin }, "status": record });
        let release = json!([{ "op": "add", "path": "/spec/suspend", "value": false }, untrack]);

        let turn = LAUNCHES.acquire().await?;
        self.write(Method::POST, worker, JOBS, "", copy.clone()).await?;
        let created =
            self.write(Method::POST, manager, DISPATCHES, "", dispatch.to_string()).await?;
        self.write(Method::PATCH, worker, JOBS, &format!("/{name}"), release.to_string()).await?;
        drop(turn);

        let mut is_complete = false;
        while !is_complete {
            status.changed().await?;
            let patch = format!(
                r#"[{{"op":"add","path":"/status","value":{}}}]"#,
                *status.borrow_and_update()
            );
            is_complete = patch.contains("completionTime");
            self.write(Method::PATCH, manager, JOBS, &format!("/{name}/status"), patch).await?;
        }
        (attempt["endedAt"], attempt["outcome"]) = (now().into(), "Succeeded".into());
        dispatch["status"] =
            json!({ "reason": "Succeeded", "message": "It has succeeded.", "attempts": [attempt] });
        dispatch["metadata"] = serde_json::from_str::<Value>(&created)?["metadata"].take();
        dispatch["metadata"]["managedFields"] = json!([{}]);
        self.write(Method::PUT, manager, DISPATCHES, &format!("/{name}"), dispatch.to_string())
            .await
            .map(drop)
    }

    async fn write(
        &self,
        method: Method,
        to: &Client,
        [root, plural]: [&str; 2],
        rest: &str,
        body: String,
    ) -> Result<String> {
        let form = if method == Method::PATCH { "json-patch+json" } else { "json" };
        let request = http::Request::builder()
            .method(method)
            .uri(format!(
                "{root}/namespaces/{}/{plural}{rest}?fieldValidation=Ignore",
                self.namespace
            ))
            .header("content-type", format!("application/{form}"));
        Ok(to.request_text(request.body(body.into())?).await?)
    }
}
