//! Tells where pasted jobs would go, and creates them.

use anyhow::{Context, Result, ensure};
use axum::{Json, extract::State};
use jobferry_core::Object;
use kube::core::{GroupVersionKind, TypeMeta};
use kube::discovery::{Scope, pinned_kind};
use kube::{Resource, ResourceExt};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Cluster, object_name};
use crate::failure::{self, Exit};
use crate::tenant::explain::file;
use crate::tenant::explain::forecast::{self, Answer};
use crate::ui::live::{JobId, Manager};
use crate::ui::pages::{links, trial, widgets};

#[derive(Deserialize)]
pub(crate) struct Pasted {
    manifest: String,
    namespace: String,
}

struct Checked {
    cluster: Cluster,
    objects: Vec<Value>,
    answers: Vec<Answer>,
}

pub(crate) async fn check(State(manager): State<Manager>, Json(pasted): Json<Pasted>) -> Markup {
    match forecast_all(&manager, &pasted).await {
        Ok(Checked { answers, .. }) => trial::forecasts(&answers),
        Err(error) => {
            widgets::outcome(html! { "It cannot be checked." }, &[failure::describe(&error)])
        }
    }
}

pub(crate) async fn submit(State(manager): State<Manager>, Json(pasted): Json<Pasted>) -> Markup {
    let mut created = Vec::new();
    let failed =
        create_all(&manager, &pasted, &mut created).await.err().map(|it| failure::describe(&it));
    let summary = html! {
        @if created.is_empty() { "Nothing was created." } @else { "Created " }
        @for (number, object) in created.iter().enumerate() {
            (object) (if number + 1 < created.len() { ", " } else { "." })
        }
    };
    widgets::outcome(summary, failed.as_slice())
}

async fn forecast_all(
    manager: &Manager,
    Pasted { manifest, namespace }: &Pasted,
) -> Result<Checked> {
    let (cluster, objects) =
        (manager.cluster.with_namespace(namespace.trim()), file::parse(manifest.as_bytes())?);
    let mut answers = Vec::new();
    for object in &objects {
        answers.push(forecast::of(&cluster, object, &objects).await?);
    }
    ensure!(
        answers.iter().any(|it| matches!(it, Answer::Job(_))),
        "it has no job that jobferry could run"
    );
    Ok(Checked { cluster, objects, answers })
}

/// In their order, once a dry run has found that the manager takes them all.
async fn create_all(manager: &Manager, pasted: &Pasted, created: &mut Vec<Markup>) -> Result<()> {
    let Checked { cluster, objects, answers } = forecast_all(manager, pasted).await?;
    for answer in &answers {
        if let Answer::Job(job) = answer {
            let why = job.review.refusal.as_deref().unwrap_or_default();
            ensure!(job.would_be_ours(), "{} {}: {why}", job.kind, job.name);
        }
    }
    for object in &objects {
        let namespace = ("Namespace".into(), forecast::namespace_of(&cluster, object).into());
        match create(&cluster, object, "&dryRun=All").await {
            Err(error)
                if Exit::of(&error) == Exit::NotFound
                    && objects.iter().any(|it| file::identity(it) == namespace) => {}
            answer => drop(answer?),
        }
    }
    for (object, answer) in objects.iter().zip(&answers) {
        let (new, kind) = (create(&cluster, object, "").await?, file::identity(object).0);
        let id = JobId {
            namespace: new.namespace().unwrap_or_default(),
            name: new.name_any(),
            uid: new.uid().unwrap_or_default(),
        };
        created.push(html! {
            (kind) " "
            // What makes jobs, such as a Deployment, has no page of its own.
            @if matches!(answer, Answer::Job(_)) && file::as_job(object)["kind"] == *kind {
                a href=(links::job(&id)) { (id.name) }
            } @else { (id.name) }
        });
    }
    Ok(())
}

/// As kubectl does, it refuses a field that the manager does not know.
async fn create(cluster: &Cluster, object: &Value, more_params: &str) -> Result<Object> {
    let (kind, name) = file::identity(object);
    let attempt = async {
        let types: TypeMeta = serde_json::from_value(object.clone())?;
        let (resource, abilities) =
            pinned_kind(&cluster.client, &GroupVersionKind::try_from(types)?).await?;
        let namespace =
            object_name(forecast::namespace_of(cluster, object)).map_err(anyhow::Error::msg)?;
        let path = Object::url_path(
            &resource,
            (abilities.scope == Scope::Namespaced).then_some(&namespace),
        );
        let request = http::Request::post(format!("{path}?fieldValidation=Strict{more_params}"));
        let request =
            request.header("content-type", "application/json").body(serde_json::to_vec(object)?)?;
        anyhow::Ok(cluster.client.request(request).await?)
    };
    attempt.await.with_context(|| format!("{kind} {name}"))
}
