//! The workers: their state, their use of each resource, and the progress of a drain.

use axum::extract::State;
use jobferry_api::view::{Usage, WorkerView};
use jobferry_api::{Readiness, WorkerCluster};
use jobferry_core::spell_quantity;
use kube::{ResourceExt, core::ApiResource};
use maud::{Markup, html};

use super::buttons::{self, WorkerSubject};
use super::{frame::Frame, links, links::Here, widgets};
use crate::admin::drain;
use crate::admin::worker::{Progress, Switch, readiness};
use crate::output;
use crate::ui::live::Manager;

pub(crate) async fn page(State(manager): State<Manager>, here: Here) -> Markup {
    let frame = Frame { manager: &manager, here: &here, section: "Fleet" };
    let content = html! {
        header.heading { h1 { "Fleet" } form #filters.filters data-filters { (widgets::namespace_field(&manager, &here, &[]).await) } }
        div #workers {
            @match frame.namespace() {
                Ok(namespace) => (workers(&manager, namespace).await),
                Err(complaint) => (complaint),
            }
        }
    };
    frame.around("Fleet", content).await
}

async fn workers(manager: &Manager, namespace: Option<&str>) -> Markup {
    let (scope, resource) =
        (manager.scope(namespace).await, ApiResource::erase::<WorkerCluster>(&()));
    let (views, clusters, may_switch) = tokio::join!(
        manager.workers(&scope),
        manager.worker_clusters(),
        manager.may("patch", &resource, None)
    );
    let Some(all) = &views.value else {
        return widgets::missing("the workers", views.trouble.as_ref());
    };
    html! {
        (widgets::stale(views.trouble.as_ref()))
        @if all.is_empty() {
            (widgets::empty("No workers", html! {
                @if let Some(namespace) = &scope { "No pool offers one to the namespace " (namespace) ". " }
                "An administrator adds one with " code { "jobferry join" } "."
            }))
        }
        div #cards.cards { @for view in all.iter() {
            @let cluster = clusters.iter().find(|it| it.metadata.name == view.metadata.name);
            (card(view, cluster.map(|it| &**it), may_switch, namespace))
        } }
    }
}

/// Only those who may read its WorkerCluster have `cluster`.
fn card(
    view: &WorkerView,
    cluster: Option<&WorkerCluster>,
    may_switch: bool,
    namespace: Option<&str>,
) -> Markup {
    let name = view.metadata.name.as_deref().unwrap_or_default();
    let meaning = Readiness::ALL
        .iter()
        .find(|(it, _)| it.as_str() == view.reason)
        .map(|(_, meaning)| *meaning);
    html! {
        section #(format!("worker-{name}")) .panel {
            header.heading {
                h2 { (name) }
                p.facts {
                    (if view.ready { widgets::badge("done", "Ready") } else { widgets::badge("failed", &view.reason) })
                    @if let Some(closure) = &view.closed { (widgets::badge("paused", closure)) }
                }
            }
            p.facts.note {
                a href=(links::jobs(namespace).with("worker", Some(name))) { (output::count(view.jobs, "job")) }
                @if let Some(version) = &view.version { span { (version) } }
                @if view.priority != 0 { span { "priority " (view.priority) } }
                @if view.pools.is_empty() { span { "in no pool" } } @else { span { "in the " (if view.pools.len() > 1 { "pools " } else { "pool " }) (view.pools.join(", ")) } }
            }
            @if !view.ready { p.trouble { (cluster.and_then(readiness).map(|it| &*it.message).or(meaning).unwrap_or_default()) } }
            @if view.usage.is_empty() { p.note { "Its nodes are not known." } }
            dl.gauges { @for (resource, Usage { requested, allocatable }) in &view.usage {
                @if *allocatable > 0 {
                    dt { (resource) }
                    dd { (spell_quantity(resource, *requested)) " of " (spell_quantity(resource, *allocatable)) }
                    dd.gauge { (widgets::bar(*requested as f64 / *allocatable as f64, None)) }
                }
            } }
            @if let Some(cluster) = cluster {
                @if cluster.spec.draining { (drain_progress(cluster)) }
                @if may_switch { (switches(cluster)) }
            }
        }
    }
}

fn drain_progress(cluster: &WorkerCluster) -> Markup {
    html! {
        p.advice role="status" {
            @match drain::progress(cluster) {
                Progress::Done => { strong { "Drained. " } "No job is left." }
                Progress::Waiting(words) => { strong { "Draining. " } (words) }
            }
        }
    }
}

fn switches(cluster: &WorkerCluster) -> Markup {
    let (spec, subject) = (
        &cluster.spec,
        WorkerSubject { name: cluster.name_any(), uid: cluster.uid().unwrap_or_default() },
    );
    let is_emptying = spec.draining || spec.abandoned;
    html! {
        div #(format!("switches-{}", subject.uid)) .buttons {
            (buttons::for_worker(if spec.cordoned || is_emptying { Switch::Uncordon } else { Switch::Cordon }, &subject))
            @if !is_emptying { (buttons::for_worker(Switch::Drain, &subject)) }
        }
    }
}
