//! Suspends, resumes, reruns or deletes jobs.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::extract::{Path, State};
use futures::StreamExt;
use jobferry_api::{Dispatch, DispatchSpec, OriginRef};
use jobferry_controller::tolerating;
use jobferry_core::{Kind, Object, Origin, Target, UNREADABLE, rerun};
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use maud::{Markup, html};
use serde_json::json;

use super::read_if_same;
use crate::cluster::object_name;
use crate::tenant::kinds;
use crate::ui::live::{JobId, Manager};
use crate::ui::pages::buttons::{JobAction, JobSubject};
use crate::ui::pages::{links, widgets};
use crate::{failure, output};

const AT_ONCE: usize = 8;

pub(crate) async fn post(
    State(manager): State<Manager>,
    Path(action): Path<JobAction>,
    Json(jobs): Json<Vec<JobSubject>>,
) -> Markup {
    let kinds = kinds::known(&manager.cluster).await;
    let outcomes = futures::stream::iter(jobs).map(|job| {
        let (manager, kind) = (manager.clone(), kinds::of(&job.origin, &kinds).cloned());
        async move { (perform(&manager, action, &job, kind).await, job) }
    });
    let (mut done, mut failed) = (Vec::new(), Vec::new());
    for (outcome, job) in outcomes.buffered(AT_ONCE).collect::<Vec<_>>().await {
        match outcome {
            Ok(id) => done.push(id),
            Err(error) => failed.push(format!("{}: {}", job.name(), failure::describe(&error))),
        }
    }
    let verb = match action {
        JobAction::Suspend => "Suspended",
        JobAction::Resume => "Resumed",
        JobAction::Rerun => "Created",
        JobAction::Delete => "Deleted",
    };
    let summary = html! {
        @match &done[..] {
            [] => "Nothing was changed.",
            [id] if action == JobAction::Rerun => { (verb) " " a href=(links::job(id)) { (id.name) } "." }
            [id] => { (verb) " " (id.name) "." }
            all => { (verb) " " (output::count(all.len(), "job")) "." }
        }
    };
    widgets::outcome(summary, &failed)
}

/// Gives the job that was changed or created.
async fn perform(
    manager: &Manager,
    action: JobAction,
    job: &JobSubject,
    kind: Option<Arc<Kind>>,
) -> Result<JobId> {
    let JobSubject { namespace, origin } = job;
    let OriginRef { api_version, resource, name, uid, .. } = origin;
    let mut in_url = api_version.split('/').chain([&**resource, namespace]);
    ensure!(in_url.all(|part| object_name(part).is_ok()), "it is not a job's address");

    let resource =
        Target::origin_of(&Dispatch::new("", DispatchSpec { origin: origin.clone() })).resource;
    let api: Api<Object> =
        Api::namespaced_with(tolerating(manager.cluster.client.clone()), namespace, &resource);
    let object = read_if_same(&api, name, uid).await?;
    let kind = kind.context("you may not read the description of its kind");
    match action {
        JobAction::Suspend | JobAction::Resume => {
            let mut patch = kind?
                .suspension(action == JobAction::Suspend)
                .context("its kind cannot be suspended")?;
            json_patch::merge(&mut patch, &json!({ "metadata": { "uid": uid } }));
            api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        }
        JobAction::Delete => {
            let preconditions =
                Some(Preconditions { uid: Some(uid.clone()), resource_version: None });
            api.delete(name, &DeleteParams { preconditions, ..DeleteParams::background() }).await?;
        }
        JobAction::Rerun => {
            let again = rerun(&Origin::parse(&kind?, object.into()))
                .context("its controller makes its replacement")?;
            ensure!(
                !again.to_string().contains(UNREADABLE),
                "a part of its manifest cannot be read"
            );
            let created =
                api.create(&PostParams::default(), &serde_json::from_value(again)?).await?.metadata;
            let (name, uid) = (created.name.unwrap_or_default(), created.uid.unwrap_or_default());
            return Ok(JobId { namespace: namespace.clone(), name, uid });
        }
    }
    Ok(JobId::of(namespace, origin))
}
