//! Where the jobs among some objects would go. Nothing is created.

use anyhow::{Context, Result, bail};
use jobferry_api::{
    Reason,
    view::{JobReview, ReviewRequest},
};
use jobferry_core::Object;
use kube::{Api, api::PostParams, core::GroupVersionKind};
use serde::Serialize;
use serde_json::{Value, json};

use super::file;
use crate::{
    cluster::{Cluster, object_name},
    failure::Exit,
};

const NOT_FOR_US: &str = "its pods do not have schedulerName: jobferry";

/// The answer for one job.
#[derive(Serialize)]
pub(crate) struct Forecast {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub review: JobReview,
}

impl Forecast {
    /// Whether anything but other jobs is in its way.
    pub(crate) fn needs_a_change(&self) -> bool {
        let JobReview { reason, refusal_value, .. } = &self.review;
        let waits_for_limit = refusal_value.as_ref().is_some_and(|it| it["isTooLarge"] == false);
        reason.as_ref().is_some_and(|it| it != Reason::NoCapacity.as_str()) && !waits_for_limit
    }

    /// Whether the manager would take it, and hand it to jobferry.
    pub(crate) fn would_be_ours(&self) -> bool {
        has_opted_in(&self.review)
    }
}

pub(crate) enum Answer {
    Job(Box<Forecast>),
    /// With a sentence that says why it is none.
    NoJob(String),
}

pub(crate) fn namespace_of<'a>(manager: &'a Cluster, object: &'a Value) -> &'a str {
    object["metadata"]["namespace"].as_str().unwrap_or(&manager.namespace)
}

/// For `object`, as if all `objects` were created together.
pub(crate) async fn of(manager: &Cluster, object: &Value, objects: &[Value]) -> Result<Answer> {
    let ((kind, name), namespace) = (file::identity(object), namespace_of(manager, object));
    let what = format!("{kind} {name}");
    let namespace = object_name(namespace)
        .map_err(anyhow::Error::msg)
        .with_context(|| format!("the namespace of {what}"))?;
    let companions = objects
        .iter()
        .filter(|other| other["kind"] == "Namespace" || namespace_of(manager, other) == namespace)
        .map(file::identity)
        .collect();
    let job = file::as_job(object);
    let (is_pod, is_for_us) = (job["kind"] == "Pod", file::names_scheduler(&job));
    let why_skipped = match review(manager, &namespace, ReviewRequest { job, companions }).await {
        // Its namespace may have opted it in. Otherwise it is none of our business.
        Err(_) | Ok(None) if is_pod && !is_for_us => NOT_FOR_US,
        Ok(Some(review)) if is_pod && !is_for_us && !has_opted_in(&review) => NOT_FOR_US,
        Err(error) => return Err(error.context(format!("cannot explain {what}"))),
        Ok(None) if is_pod => bail!("{what} cannot run: pods need the chart's node.enabled"),
        Ok(None) => "jobferry runs no jobs of this kind",
        Ok(Some(review)) => {
            return Ok(Answer::Job(Forecast { kind, namespace, name, review }.into()));
        }
    };
    Ok(Answer::NoJob(format!("{what} is skipped: {why_skipped}.")))
}

fn has_opted_in(review: &JobReview) -> bool {
    let refusal = review.refusal_value.as_ref().map(|refusal| &refusal["type"]);
    review.reason.as_deref() != Some("Invalid")
        && refusal.is_none_or(|it| it != "SchedulerNotNamed" && it != "NotOptedIn")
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
