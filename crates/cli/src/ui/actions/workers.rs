//! Cordons, drains or uncordons a worker.

use anyhow::Result;
use axum::Json;
use axum::extract::{Path, State};
use jobferry_api::WorkerCluster;
use kube::api::{Patch, PatchParams};
use maud::{Markup, html};
use serde_json::json;

use super::read_if_same;
use crate::admin::worker::Switch;
use crate::failure;
use crate::ui::live::Manager;
use crate::ui::pages::{buttons::WorkerSubject, widgets};

pub(crate) async fn post(
    State(manager): State<Manager>,
    Path(switch): Path<Switch>,
    Json([worker]): Json<[WorkerSubject; 1]>,
) -> Markup {
    let state = match switch {
        Switch::Cordon => "cordoned",
        Switch::Drain => "draining",
        Switch::Uncordon => "open to jobs again",
    };
    match perform(&manager, switch, &worker).await {
        Ok(()) => widgets::outcome(html! { (worker.name) " is " (state) "." }, &[]),
        Err(error) => {
            let cause = format!("{}: {}", worker.name, failure::describe(&error));
            widgets::outcome(html! { "Nothing was changed." }, &[cause])
        }
    }
}

async fn perform(
    manager: &Manager,
    switch: Switch,
    WorkerSubject { name, uid }: &WorkerSubject,
) -> Result<()> {
    let api = manager.cluster.all::<WorkerCluster>();
    read_if_same(&api, name, uid).await?;
    let patch = json!({ "metadata": { "uid": uid }, "spec": switch.spec() });
    Ok(api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)?)
}
