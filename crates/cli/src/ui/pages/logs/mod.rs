//! The log of one slot and container.

mod download;
mod line;

use std::collections::HashSet;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use jobferry_api::view::{JobRun, RunPod};
use maud::{Markup, html};
use regex::{Regex, RegexBuilder};

pub(crate) use self::download::download;
use super::{frame::Frame, job::heading, links, links::Here, widgets};
use crate::tenant::slot::{self, Slot};
use crate::ui::live::{Job, JobId, LogBuffer, Manager, Window};

/// The grid leads to any other.
const MOST_SLOTS: usize = 1000;

pub(crate) async fn page(State(manager): State<Manager>, id: JobId, here: Here) -> Response {
    let content = match heading::find(&manager, &id).await {
        Err(instead) => instead,
        Ok(job) => {
            let (heading, run) =
                tokio::join!(heading::of(&manager, &job, "Logs"), manager.run(&job));
            let slots = run.value.as_deref().map(slots).unwrap_or_default();
            let log = match (here.get("slot"), slots.first(), &run.value) {
                // In the URL, the slot stays the same whatever becomes of its pods.
                (None, Some(first), _) => {
                    return Redirect::to(&here.with("slot", Some(first)).to_string())
                        .into_response();
                }
                (None, None, Some(run)) => {
                    widgets::empty("No log", html! { "So far, " (Slot::default().why_no_pod(run)) })
                }
                (None, None, None) => widgets::missing("the job's pods", run.trouble.as_ref()),
                (Some(name), ..) => {
                    let slot = Slot::named(name);
                    let latest =
                        run.value.iter().flat_map(|run| &run.pods).rfind(|pod| slot.admits(pod));
                    viewer(&manager, &here, &job, &slots, (&slot, latest)).await
                }
            };
            html! { (heading) (log) }
        }
    };
    let here = heading::with_namespace(&manager, &here, &id).await;
    let frame = Frame { manager: &manager, here: &here, section: "Jobs" };
    frame.around(&format!("Logs of {}", id.name), content).await.into_response()
}

/// The names of those that have a pod, the default one first.
fn slots(run: &JobRun) -> Vec<String> {
    let (mut pods, mut seen) = (Vec::from_iter(&run.pods), HashSet::new());
    pods.sort_by_key(|pod| {
        (pod.slot.index.is_none(), slot::order(&pod.slot), slot::has_ended(pod))
    });
    let mut names = Vec::from_iter(pods.iter().map(|pod| Slot::of(pod).to_string()));
    // A plain Job's pods have no slot. If they run one at a time, each takes the last one's place.
    let first_slotless = pods.partition_point(|pod| pod.slot.index.is_some());
    let slotless = &pods[first_slotless..];
    if !slotless.is_empty() && slotless.iter().filter(|pod| !slot::has_ended(pod)).count() <= 1 {
        names.insert(first_slotless, slot::ALL_PODS.into());
    }
    names.into_iter().filter(|name| seen.insert(name.clone())).take(MOST_SLOTS).collect()
}

async fn viewer(
    manager: &Manager,
    here: &Here,
    job: &Job,
    slots: &[String],
    (slot, latest): (&Slot, Option<&RunPod>),
) -> Markup {
    let containers = match latest {
        Some(pod) => manager.containers(job, pod).await,
        None => Default::default(),
    };
    let (container, feed) =
        (here.get("container"), manager.log(job, slot, here.get("container")).await);
    let download = Here::at(links::job(&job.id) + "/logs/download")
        .with("slot", Some(slot))
        .with("container", container);
    let wanted = here.get("search").and_then(|text| {
        RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok()
    });
    let (log, nothing) = (feed.borrow(), LogBuffer::default());
    let buffer = log.value.as_ref().unwrap_or(&nothing);
    let window = buffer.window(here.number("from"), wanted.as_ref());
    html! {
        form #filters.filters role="search" data-filters="from" {
            (widgets::select("Slot", "slot", None, &Vec::from_iter(slots.iter().map(String::as_str)), here.get("slot")))
            (widgets::select("Container", "container", None, &Vec::from_iter(containers.iter().map(String::as_str)), container))
            label.wide { "Search"
                input #search type="search" name="search" value=[here.get("search")] autocomplete="off"
                    spellcheck="false" placeholder="Show only lines with this text";
            }
            label.switch { input type="checkbox" name="wrap" value="yes" data-keeps-place checked[here.get("wrap").is_some()]; "Wrap" }
            a #download.button href=(download) download { "Download" }
        }
        div #log-bar.pager {
            span #activity role="status" {
                @match (&log.trouble, &log.value) {
                    (Some(trouble), _) => { strong { "Cannot read it: " } (trouble.cause) }
                    (None, None) => "Loading the log…",
                    (None, Some(buffer)) => (buffer.activity.as_deref().unwrap_or("The log has ended.")),
                }
            }
            (position(here, &window, wanted.is_some()))
        }
        (lines(here, &window, wanted.as_ref()))
    }
}

fn position(here: &Here, window: &Window, is_search: bool) -> Markup {
    let steps = [
        ("Start", window.earlier.map(|_| Some(0)), "top"),
        ("Earlier", window.earlier.map(Some), "bottom"),
        ("Later", window.later.map(Some), "top"),
        ("Follow", here.number("from").map(|_| None), "bottom"),
    ];
    html! {
        span #count {
            (widgets::number(window.selected)) (if window.selected == 1 { " line" } else { " lines" })
            @if window.is_searching { " found so far" } @else if is_search { " found" }
            @if window.dropped > 0 { ". The first " (widgets::number(window.dropped)) " are only in the download." }
        }
        @for (name, from, edge) in steps {
            @if let Some(from) = from { a #(name.to_lowercase()) .button href=(here.with("from", from)) data-in-place=(edge) { (name) } }
        }
    }
}

fn lines(here: &Here, window: &Window, wanted: Option<&Regex>) -> Markup {
    // A line that is found leads to its place among the others.
    let context =
        |number: usize| here.without("search").with("from", Some(number.saturating_sub(5)));
    html! {
        div #log.log.wrap[here.get("wrap").is_some()] role="region" aria-label="The log" tabindex="0"
            data-first=[window.lines.first().map(|(number, _)| number)] data-is-last[window.later.is_none()] {
            @for (number, line) in &window.lines {
                p #(format!("line-{number}")) .from[line.is_heading] {
                    @if wanted.is_some() { a.number href=(context(*number)) data-number=(number + 1) aria-label={ "Go to line " (number + 1) } {} }
                    @else { span.number data-number=(number + 1) {} }
                    span.text { (line::styled(line, wanted)) }
                }
            }
        }
    }
}
