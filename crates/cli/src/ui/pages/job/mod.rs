//! One job: why it is where it is, and what can be done about that.

mod attempts;
mod grid;
pub(super) mod heading;

use axum::extract::State;
use futures::future::OptionFuture;
use jobferry_api::Reason;
use jobferry_api::view::JobReview;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};

use super::{advice, frame::Frame, links::Here, widgets};
use crate::tenant::{standing, state::State as JobState};
use crate::ui::live::{Job, JobId, Manager, slots};

const MOST_EVENTS: usize = 50;

pub(crate) async fn page(State(manager): State<Manager>, id: JobId, here: Here) -> Markup {
    let content = match heading::find(&manager, &id).await {
        Ok(job) => content(&manager, &here, &job).await,
        Err(instead) => instead,
    };
    let here = heading::with_namespace(&manager, &here, &id).await;
    Frame { manager: &manager, here: &here, section: "Jobs" }.around(&id.name, content).await
}

async fn content(manager: &Manager, here: &Here, job: &Job) -> Markup {
    let review = OptionFuture::from((!job.state.is_final()).then(|| manager.review(job)));
    let (heading, origin, run, events, review) = tokio::join!(
        heading::of(manager, job, "Overview"),
        manager.origin(job),
        manager.run(job),
        manager.events(&job.id),
        review
    );
    let slots = slots::of(job.status(), run.value.as_deref(), origin.value.as_deref());
    let current_review =
        review.as_ref().and_then(|it| it.value.as_deref().filter(|_| it.trouble.is_none()));
    html! {
        (heading)
        (why(job, current_review))
        @if !slots.is_empty() {
            section #slots.panel { h2 { "Slots" } (widgets::stale(run.trouble.as_ref())) (grid::of(here, job, &slots)) }
        }
        div #placement.columns {
            section #attempts.panel { h2 { "Attempts" } (attempts::timeline(job.status())) }
            @if let Some(review) = &review {
                section #verdicts.panel {
                    h2 { "Workers' verdicts" }
                    @match current_review {
                        Some(review) => (verdicts(review)),
                        None => (widgets::missing("the verdicts", review.trouble.as_ref())),
                    }
                }
            }
        }
        section #events.panel {
            h2 { "Events" }
            @match &events.value {
                Some(all) => (event_list(all.iter().map(|it| &**it).collect())),
                None => (widgets::missing("the Events", events.trouble.as_ref())),
            }
        }
        details #manifest.panel {
            summary { h2 { "Manifest" } }
            @match origin.value.and_then(|it| serde_saphyr::to_string(&*it).ok()) {
                Some(yaml) => pre tabindex="0" { (yaml) },
                None if job.state == JobState::Deleted => p.note { "It has been deleted." },
                None => (widgets::missing("the manifest", origin.trouble.as_ref())),
            }
        }
    }
}

fn why(job: &Job, review: Option<&JobReview>) -> Markup {
    let status = job.status();
    html! {
        section #why.panel {
            @if job.state == JobState::Deleted {
                p.lead { "It has been deleted, and its pods are being stopped." }
            } @else {
                @match Reason::parse(&status.reason).and_then(advice::in_plain_words) {
                    Some(words) => { p.lead { (words) } p { (status.message) } }
                    None => p.lead { (status.message) },
                }
                @if let Some(standing) = review.and_then(|it| it.standing.as_ref()) { p.note { (standing::sentences(standing)) } }
                @if let Some(advice) = Reason::parse(&status.reason).and_then(advice::about) {
                    p.advice { strong { "What to do: " } (advice) }
                }
            }
        }
    }
}

pub(super) fn verdicts(review: &JobReview) -> Markup {
    let shape = |worker| match review.verdict_values.get(worker).and_then(|it| it["type"].as_str())
    {
        Some("HasJob") => "running",
        Some("Fits") => "done",
        Some("Busy" | "AtMaxJobs" | "KeptForOlderJob" | "KeptForPreemptor" | "Awaited") => {
            "pending"
        }
        _ => "none",
    };
    html! {
        @if review.verdicts.is_empty() {
            p.note { "No worker of the pool " (review.pool) " is asked. " (review.refusal.as_deref().unwrap_or_default()) }
        } @else {
            dl.verdicts { @for (worker, verdict) in &review.verdicts { dt { (widgets::badge(shape(worker), worker)) } dd { (verdict) } } }
        }
    }
}

fn event_list(mut events: Vec<&Event>) -> Markup {
    let time = |it: &Event| {
        let observed = it.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
        it.last_timestamp.clone().or(observed.or(it.event_time.as_ref()).map(|at| Time(at.0)))
    };
    // Times are whole seconds, and versions tell what came first within one.
    let version =
        |it: &Event| it.metadata.resource_version.as_ref().and_then(|it| it.parse::<u64>().ok());
    events.sort_by_key(|it| std::cmp::Reverse((time(it), version(it))));
    html! {
        @if events.is_empty() { p.note { "None. The manager keeps them for about an hour." } }
        ol.events { @for event in events.iter().take(MOST_EVENTS) {
            li id=[&event.metadata.uid] {
                @let reason = event.reason.as_deref().unwrap_or_default();
                @if event.type_.as_deref() == Some("Warning") { span title="A warning" { (widgets::badge("stuck", reason)) } }
                @else { span.badge { (reason) } }
                span { (event.message.as_deref().unwrap_or_default()) }
                small { (widgets::age(time(event).as_ref())) " ago" }
            }
        } }
    }
}
