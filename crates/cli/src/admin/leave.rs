//! `jobferry leave`.

use anyhow::{Context, Result, bail};
use jobferry_api::{Duration, WorkerCluster, roles};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt, api::DeleteParams};
use serde_json::json;

use super::{
    Home, drain,
    manifests::{JOINED_LABEL, secret_name},
    worker::{Handle, Progress, duration, jobs_on, readiness},
};
use crate::{
    cluster::{Access, object_name},
    failure::Exit,
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The worker
    #[arg(value_parser = object_name)]
    name: String,
    /// Stop its jobs, which then wait for another worker. If it is out of reach, abandon them
    #[arg(long)]
    force: bool,
    /// How long to wait for it to be gone, or 0 for as long as it takes
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    home: Home,
}

pub(crate) async fn run(access: &Access, Args { name, force, timeout, home }: Args) -> Result<()> {
    let manager = access.manager().await?;
    let handle = Handle::new(&manager, &name);
    let secrets = manager.within::<Secret>(&home.controller_namespace);
    let worker = match handle.get().await {
        // An earlier `leave` may have been interrupted, or have given up waiting.
        Err(error) if Exit::of(&error) == Exit::NotFound => {
            let was_left = delete_if_joined(&secrets, &secret_name(&name)).await?;
            return if was_left { farewell(&name) } else { Err(error) };
        }
        worker => worker?,
    };
    let jobs = jobs_on(&manager, &worker, |_| true).await?;
    if force {
        if !jobs.is_empty() && readiness(&worker).is_none_or(|ready| ready.status != "True") {
            output::progress(format!(
                "{name} is out of reach. Any job that still runs there will run twice."
            ));
        }
        handle.set(json!({ "abandoned": true })).await?;
    } else if let Some(first) = jobs.first() {
        let count = output::count(jobs.len(), "job");
        bail!(
            "{name} has {count}, such as {first}. Run `jobferry drain {name}` first, or stop them with --force"
        );
    }

    // A job that has just been placed there is safe: the deletion waits for it.
    handle
        .api
        .delete(&name, &DeleteParams::default())
        .await
        .context("cannot delete the WorkerCluster")?;
    let progress = |worker: Option<&WorkerCluster>| match worker.map(drain::progress) {
        None => Progress::Done,
        Some(Progress::Done) => Progress::Waiting("Removing the copies of finished jobs.".into()),
        Some(waiting) => waiting,
    };
    handle.wait(&timeout, |worker| Ok(progress(worker))).await?;

    if worker.spec.cluster_profile.is_none() {
        delete_if_joined(&secrets, &worker.spec.kubeconfig_secret.name).await?;
    }
    farewell(&name)
}

async fn delete_if_joined(secrets: &Api<Secret>, name: &str) -> Result<bool> {
    let stored = secrets.get_metadata_opt(name).await.context("cannot read the worker's Secret")?;
    let is_joined = stored.is_some_and(|stored| stored.labels().contains_key(JOINED_LABEL));
    if is_joined {
        secrets
            .delete(name, &DeleteParams::default())
            .await
            .context("cannot delete the worker's Secret")?;
    }
    Ok(is_joined)
}

fn farewell(name: &str) -> Result<()> {
    output::progress(format!(
        "Unless another manager uses it, revoke the access on {name} itself: kubectl -n {} delete serviceaccount {}",
        roles::SYSTEM_NAMESPACE,
        roles::WORKER_ACCOUNT
    ));
    output::result(format!("workercluster/{name} removed"))
}
