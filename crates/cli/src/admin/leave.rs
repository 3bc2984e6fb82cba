use anyhow::{Context, Result, bail};
use jobferry_api::{Duration, WorkerCluster, roles};
use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::DeleteParams};
use serde_json::json;

use super::{
    Home, drain,
    manifests::JOINED_LABEL,
    worker::{Handle, Progress, duration, jobs_on, readiness},
};
use crate::{
    cluster::{Access, object_name},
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
    let worker = handle.get().await?;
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

    let (secrets, secret) =
        (manager.within::<Secret>(&home.controller_namespace), &worker.spec.kubeconfig_secret.name);
    let stored =
        secrets.get_metadata_opt(secret).await.context("cannot read the worker's Secret")?;
    if stored.is_some_and(|stored| stored.labels().contains_key(JOINED_LABEL)) {
        secrets
            .delete(secret, &DeleteParams::default())
            .await
            .context("cannot delete the worker's Secret")?;
    }
    output::progress(format!(
        "Unless another manager uses it, revoke the access on {name} itself: kubectl -n {} delete serviceaccount {}",
        roles::SYSTEM_NAMESPACE,
        roles::WORKER_ACCOUNT
    ));
    output::result(format!("workercluster/{name} removed"))
}
