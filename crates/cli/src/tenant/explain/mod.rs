//! `explain`: where a job is and why, or where it would go.

mod file;
mod render;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jobferry_api::{
    Reason,
    view::{JobReview, ReviewRequest},
};
use jobferry_core::Object;
use kube::{Api, api::PostParams, core::GroupVersionKind};
use serde::Serialize;
use serde_json::{Value, json};

use super::job_ref::{JobRef, run_path};
use crate::{
    cluster::{Access, Cluster, object_name},
    failure::{self, Exit},
    output::{self, Output},
};

const NOT_FOR_US: &str = "its pods do not have schedulerName: jobferry";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub(crate) struct Args {
    /// The job, as KIND/NAME or NAME
    #[arg(group = "subject")]
    job: Option<JobRef>,
    /// Ask about the jobs in this file, or with - on stdin. Nothing is created
    #[arg(short, long, group = "subject", value_name = "FILE")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// The answer for one job of a file.
#[derive(Serialize)]
struct Forecast {
    kind: String,
    namespace: String,
    name: String,
    #[serde(flatten)]
    review: JobReview,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    match (&args.job, &args.filename) {
        (Some(job), _) => explain_job(access, job, &args.output).await,
        (_, path) => {
            explain_file(access, path.as_deref().unwrap_or("-".as_ref()), &args.output).await
        }
    }
}

async fn explain_job(access: &Access, job: &JobRef, output: &Output) -> Result<()> {
    let manager = access.manager().await?;
    let mut dispatch = job.find(&manager).await?;
    dispatch.metadata.managed_fields = None;
    let mut review: Option<JobReview> = None;
    if !super::state::State::of(&dispatch).is_final() {
        let answer = manager.view(&(run_path(&dispatch) + "/review")).await;
        let warn = |error: &_| {
            output::progress(format!(
                "The workers' verdicts are left out: {}",
                failure::describe(error)
            ))
        };
        review = answer.inspect_err(warn).ok();
    }
    let data = json!({ "dispatch": dispatch, "review": review });
    output.show(&data, |wide| render::job(&dispatch, review.as_ref(), wide, Timestamp::now()))
}

async fn explain_file(access: &Access, path: &Path, output: &Output) -> Result<()> {
    let objects = file::read(path)?;
    let manager = access.manager().await?;
    let namespace_of = |object: &Value| {
        object["metadata"]["namespace"].as_str().unwrap_or(&manager.namespace).to_owned()
    };
    let mut forecasts = Vec::new();
    for object in &objects {
        let ((kind, name), namespace) = (file::identity(object), namespace_of(object));
        let what = format!("{kind} {name}");
        object_name(&namespace)
            .map_err(anyhow::Error::msg)
            .with_context(|| format!("the namespace of {what}"))?;
        if access.namespace.as_ref().is_some_and(|asked| *asked != namespace) {
            return Err(Exit::Usage
                .because(format!("{what} is in the namespace {namespace}; remove --namespace")));
        }
        let companions = objects
            .iter()
            .filter(|other| other["kind"] == "Namespace" || namespace_of(other) == namespace)
            .map(file::identity)
            .collect();
        let job = file::as_job(object);
        let (is_pod, is_for_us) = (job["kind"] == "Pod", file::names_scheduler(&job));
        let answer = review(&manager, &namespace, ReviewRequest { job, companions }).await;
        let why_skipped = match answer {
            // Its namespace may have opted it in. Otherwise it is none of our business.
            Err(_) | Ok(None) if is_pod && !is_for_us => NOT_FOR_US,
            Ok(Some(review)) if is_pod && !is_for_us && !has_opted_in(&review) => NOT_FOR_US,
            Err(error) => return Err(error.context(format!("cannot explain {what}"))),
            Ok(None) if is_pod => bail!("{what} cannot run: pods need the chart's node.enabled"),
            Ok(None) => "jobferry runs no jobs of this kind",
            Ok(Some(review)) => {
                forecasts.push(Forecast { kind, namespace, name, review });
                continue;
            }
        };
        output::progress(format!("{what} is skipped: {why_skipped}."));
    }
    if forecasts.is_empty() {
        bail!("{} has no job that jobferry could run", path.display());
    }
    let pages = || forecasts.iter().map(render::forecast).collect::<Vec<_>>().join("\n");
    output.show(&json!({ "items": forecasts }), |_| pages())?;

    let is_hopeless = |forecast: &&Forecast| {
        let JobReview { reason, refusal_value, .. } = &forecast.review;
        let waits_for_limit = refusal_value.as_ref().is_some_and(|it| it["isTooLarge"] == false);
        reason.as_ref().is_some_and(|it| it != Reason::NoCapacity.as_str()) && !waits_for_limit
    };
    match forecasts.iter().filter(is_hopeless).count() {
        0 => Ok(()),
        hopeless => {
            bail!("{} would not run until something is changed", output::count(hopeless, "job"))
        }
    }
}

fn has_opted_in(review: &JobReview) -> bool {
    let refusal = review.refusal_value.as_ref().map(|refusal| &refusal["type"]);
    review.reason.as_deref() != Some("Invalid")
        && refusal.is_none_or(|it| it != "SchedulerNotNamed")
}

/// `None` for what is not a job. A job is reviewed as the manager's defaults and admission leave it.
async fn review(
    manager: &Cluster,
    namespace: &str,
    mut request: ReviewRequest,
) -> Result<Option<JobReview>> {
    let path = format!("namespaces/{namespace}/jobreviews");
    let as_written = match manager.post_view(&path, &request).await {
        Err(error) if Exit::of(&error) == Exit::NotFound => return Ok(None),
        review => review?,
    };
    let job: Object = serde_json::from_value(request.job)?;
    let kind = GroupVersionKind::try_from(job.types.clone().unwrap_or_default())?;
    let (resource, _) = kube::discovery::pinned_kind(&manager.client, &kind).await?;
    let jobs: Api<Object> = Api::namespaced_with(manager.client.clone(), namespace, &resource);
    if let Some(name) = &job.metadata.name
        && jobs.get_metadata_opt(name).await?.is_some()
    {
        return Ok(Some(as_written));
    }
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let has_namespace = request.companions.contains(&("Namespace".into(), namespace.into()));
    request.job = match jobs.create(&dry_run, &job).await {
        Err(kube::Error::Api(status)) if status.code == 404 && has_namespace => {
            return Ok(Some(as_written));
        }
        Err(kube::Error::Api(status)) if [400, 422].contains(&status.code) => {
            let (reason, refusal) = (Some("Invalid".into()), Some(status.message));
            return Ok(Some(JobReview {
                pool: as_written.pool,
                reason,
                refusal,
                ..JobReview::default()
            }));
        }
        admitted => json!(admitted.context("the manager would refuse it")?),
    };
    manager.post_view(&path, &request).await.map(Some)
}
