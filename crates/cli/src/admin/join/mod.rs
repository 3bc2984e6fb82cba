//! `join`.

mod address;
mod apply;
mod credentials;
mod identity;

use std::path::PathBuf;

use address::Address;
use anyhow::{Context, Result, bail, ensure};
use apply::apply;
use jobferry_api::{ClusterPool, Duration, Readiness, WorkerCluster, keys, roles};
use jobferry_core::{Object, is_label_key, is_label_name};
use k8s_openapi::api::{core::v1::Namespace, rbac::v1::ClusterRoleBinding};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::Value;

use super::{
    Home, manifests,
    worker::{Handle, Progress, duration, jobs_on, readiness, unseen},
};
use crate::{
    cluster::{Access, Cluster, object_name},
    output,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true))]
pub(crate) struct Args {
    /// What the worker will be called
    #[arg(value_parser = object_name)]
    name: String,
    /// An administrator's kubeconfig for the worker. Its credentials are used now, and not stored
    #[arg(long, value_name = "FILE", group = "source")]
    worker_kubeconfig: Option<PathBuf>,
    /// The worker's context, in that file or else in the manager's
    #[arg(long, value_name = "NAME", group = "source")]
    worker_context: Option<String>,
    /// A label that pools and jobs can select the worker by. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// Give access to this namespace of the worker only. May be repeated
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = object_name)]
    only_namespace: Vec<String>,
    #[command(flatten)]
    address: Address,
    /// Store a token that does not expire, for a worker that gives only short ones [default: as before]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    long_lived_token: Option<bool>,
    /// Store the token without trying it, as when --server is another machine's address here
    #[arg(long)]
    skip_token_trial: bool,
    /// Print the manifests for one side or both, without a token, and change nothing
    #[arg(long, value_name = "SIDE", group = "source", num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    export: Option<Side>,
    /// How long to wait for the worker to be Ready, or 0 for as long as it takes
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    home: Home,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Side {
    Worker,
    Manager,
    Both,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let is_valid = |(key, value): &(&str, &str)| {
        is_label_key(key) && (value.is_empty() || is_label_name(value))
    };
    let (key, value) = text
        .split_once('=')
        .filter(is_valid)
        .ok_or("it must be a Kubernetes label, as in region=east")?;
    Ok((key.into(), value.into()))
}

pub(crate) async fn run(access: &Access, mut args: Args) -> Result<()> {
    args.only_namespace.sort();
    args.only_namespace.dedup();
    if let Some(side) = args.export {
        output::progress(
            "No token is printed. Once these are applied, run this without --export to store one.",
        );
        return output::print_raw(export(&args, side)?.as_bytes());
    }
    let (name, manager) = (&args.name, access.manager().await?);
    let worker =
        access.worker(args.worker_kubeconfig.as_deref(), args.worker_context.clone()).await?;
    let known = identity::check(&manager, &worker, &args).await?;
    // Joining again must not widen the access by leaving a flag out.
    let namespaces = match &known {
        Some(known) if args.only_namespace.is_empty() => &known.spec.namespaces,
        _ => &args.only_namespace,
    };

    if let Some(known) = known.as_ref().filter(|_| !namespaces.is_empty())
        && let Some(job) =
            jobs_on(&manager, known, |namespace| !namespaces.contains(namespace)).await?.first()
    {
        bail!(
            "{job} runs on {name} and would be out of reach; add its namespace, or drain the worker first"
        );
    }
    let stored = credentials::stored(&manager, &args.home.controller_namespace, name)
        .await?
        .filter(|_| known.is_some());
    let address = args.address.resolve(&worker.config, stored.as_ref())?;

    output::progress(format!("Creating the account {} on {name}.", roles::WORKER_ACCOUNT));
    create_account(&worker, namespaces).await.context("cannot create the account on the worker")?;
    let token = issue_token(&worker, args.long_lived_token, stored.as_ref())
        .await
        .context("cannot get a token for the account")?;
    let kubeconfig = credentials::kubeconfig(name, &address, &token);
    if !args.skip_token_trial {
        credentials::try_out(&kubeconfig).await?;
    }

    output::progress("Storing its token in the manager.");
    let secret = manifests::secret(&args.home.controller_namespace, name, kubeconfig.as_bytes());
    let secret = apply(&manager, secret).await.context("cannot store the token")?;
    let handle = Handle::new(&manager, name);
    let mut wanted =
        manifests::worker_cluster(name, &args.label.iter().cloned().collect(), namespaces);
    wanted["spec"]["clusterProfile"] = Value::Null;
    match known {
        Some(_) => handle.api.patch(name, &PatchParams::default(), &Patch::Merge(wanted)).await,
        None => handle.api.create(&PostParams::default(), &serde_json::from_value(wanted)?).await,
    }
    .context("cannot write the WorkerCluster")?;
    let pool: ClusterPool = serde_json::from_value(manifests::default_pool())?;
    match manager.all().create(&PostParams::default(), &pool).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => {}
        created => {
            created.context("cannot create the pool")?;
            output::progress(format!(
                "Created the pool {}, which offers every worker to every namespace.",
                keys::DEFAULT_POOL
            ));
        }
    }

    handle
        .wait(&args.timeout, |worker| {
            judge(worker.context("the WorkerCluster has been deleted")?, &secret)
        })
        .await?;
    output::result(format!("workercluster/{name} joined"))
}

async fn issue_token(
    worker: &Cluster,
    long_lived: Option<bool>,
    stored: Option<&kube::Config>,
) -> Result<String> {
    let is_long_lived = match (long_lived, stored) {
        (None, Some(stored)) => credentials::is_long_lived(worker, stored).await?,
        (chosen, _) => chosen.unwrap_or(false),
    };
    match is_long_lived {
        true => credentials::long_lived_token(worker).await,
        false => credentials::expiring_token(worker).await,
    }
}

fn export(args: &Args, side: Side) -> Result<String> {
    let cluster = manifests::worker_cluster(
        &args.name,
        &args.label.iter().cloned().collect(),
        &args.only_namespace,
    );
    let sides = [
        (Side::Worker, "the worker", manifests::for_worker(&args.only_namespace)?),
        (Side::Manager, "the manager", vec![cluster, manifests::default_pool()]),
    ];
    let mut text = String::new();
    for (_, place, objects) in sides.iter().filter(|(own, ..)| [*own, Side::Both].contains(&side)) {
        text += &format!("# For {place}.\n");
        text += &objects.iter().map(output::yaml).collect::<Result<String>>()?;
    }
    Ok(text)
}

async fn create_account(worker: &Cluster, namespaces: &[String]) -> Result<()> {
    for namespace in namespaces {
        let exists = worker.all::<Namespace>().get_opt(namespace).await?.is_some();
        ensure!(exists, "it has no namespace {namespace}; create that first");
    }
    for object in manifests::for_worker(namespaces)? {
        apply(worker, object).await?;
    }
    let account = roles::WORKER_ACCOUNT;
    if !namespaces.is_empty()
        && worker.all::<ClusterRoleBinding>().get_opt(account).await?.is_some()
    {
        output::progress(format!(
            "The account still has its role in every namespace. Unless another manager needs that: kubectl delete clusterrolebinding {account}"
        ));
    }
    Ok(())
}

/// A verdict on the kubeconfig that was stored before this one does not count.
fn judge(worker: &WorkerCluster, secret: &Object) -> Result<Progress> {
    let version = worker.status.as_ref().and_then(|status| status.secret_version.clone());
    let Some(ready) = readiness(worker).filter(|_| version == secret.resource_version()) else {
        return Ok(unseen());
    };
    let state = format!("{}: {}", ready.reason, ready.message);
    Ok(match Readiness::parse(&ready.reason) {
        Some(Readiness::Connected) => Progress::Done,
        Some(
            Readiness::KubeconfigInvalid
            | Readiness::KubeconfigNotAllowed
            | Readiness::ClusterChanged
            | Readiness::DuplicateCluster,
        ) => bail!(state),
        Some(Readiness::Unreachable) => {
            Progress::Waiting(state + " --server gives the manager another address for it.")
        }
        _ => Progress::Waiting(state),
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;

    #[test]
    fn the_export_for_the_manager_is_as_in_the_golden_file() {
        let line = "join east --export --label region=eu,spot=true --only-namespace ml";
        let matches = Args::augment_args(clap::Command::new("")).get_matches_from(line.split(' '));
        output::assert_golden(
            "join-export.yaml",
            &export(&Args::from_arg_matches(&matches).unwrap(), Side::Manager).unwrap(),
        );
    }
}
