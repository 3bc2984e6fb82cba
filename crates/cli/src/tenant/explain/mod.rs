//! `explain`: where a job is and why, or where it would go.

pub(crate) mod file;
pub(crate) mod forecast;
mod render;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use forecast::Answer;
use jiff::Timestamp;
use jobferry_api::view::JobReview;
use serde_json::json;

use super::job_ref::{JobRef, run_path};
use crate::{
    cluster::Access,
    failure::{self, Exit},
    output::{self, Output},
};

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
    let mut forecasts = Vec::new();
    for object in &objects {
        let ((kind, name), namespace) =
            (file::identity(object), forecast::namespace_of(&manager, object));
        if access.namespace.as_ref().is_some_and(|asked| asked != namespace) {
            return Err(Exit::Usage.because(format!(
                "{kind} {name} is in the namespace {namespace}; remove --namespace"
            )));
        }
        match forecast::of(&manager, object, &objects).await? {
            Answer::Job(forecast) => forecasts.push(*forecast),
            Answer::NoJob(why) => output::progress(why),
        }
    }
    if forecasts.is_empty() {
        bail!("{} has no job that jobferry could run", path.display());
    }
    let pages = || forecasts.iter().map(render::forecast).collect::<Vec<_>>().join("\n");
    output.show(&json!({ "items": forecasts }), |_| pages())?;

    match forecasts.iter().filter(|forecast| forecast.needs_a_change()).count() {
        0 => Ok(()),
        hopeless => {
            bail!("{} would not run until something is changed", output::count(hopeless, "job"))
        }
    }
}
