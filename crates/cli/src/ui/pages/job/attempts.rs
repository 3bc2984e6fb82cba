//! A job's stays on workers, on one time axis.

use jiff::Timestamp;
use jobferry_api::{Attempt, DispatchStatus, Ground, Outcome};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};

use crate::output;
use crate::ui::pages::widgets;

pub(super) fn timeline(status: &DispatchStatus) -> Markup {
    let (Some(first), Some(last)) = (status.attempts.first(), status.attempts.last()) else {
        return html! { p.note { "It has not been on a worker yet." } };
    };
    let or_now = |time: &Option<Time>| time.as_ref().map_or_else(Timestamp::now, |it| it.0);
    let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs() as f64;
    let whole = seconds(first.placed_at.0, or_now(&last.ended_at)).max(1.0);
    let span = |class, from, to| {
        html! {
            rect.(class) x=(widgets::percent((seconds(first.placed_at.0, from) / whole).min(0.99)))
                width=(widgets::percent((seconds(from, to) / whole).max(0.01))) {}
        }
    };
    html! {
        ol.attempts { @for attempt in &status.attempts {
            @let end = or_now(&attempt.ended_at);
            li value=(attempt.number) {
                p { b { (attempt.cluster) } (badge(attempt)) }
                svg.bar aria-hidden="true" {
                    rect.track width="100%" {}
                    (span("before", attempt.placed_at.0, end))
                    @if let Some(started) = &attempt.started_at { (span("fill", started.0, end)) }
                }
                small {
                    "Placed " (widgets::age(Some(&attempt.placed_at))) " ago"
                    @if attempt.started_at.is_some() { (if attempt.ended_at.is_some() { ", ran for " } else { ", running for " }) (output::age(attempt.started_at.as_ref(), end)) }
                    ". " (explanation(attempt))
                }
            }
        } }
    }
}

fn badge(attempt: &Attempt) -> Markup {
    match attempt.outcome.as_deref() {
        None if attempt.started_at.is_some() => widgets::badge("running", "Running"),
        None => widgets::badge("pending", "Starting"),
        Some(word) if attempt.ended_as(Outcome::Succeeded) => widgets::badge("done", word),
        Some(word) if attempt.ended_as(Outcome::Failed) => widgets::badge("failed", word),
        Some(word) => widgets::badge("paused", word),
    }
}

/// From the reference, for an attempt that was cut short.
fn explanation(attempt: &Attempt) -> String {
    let outcomes =
        Outcome::ALL.iter().filter(|(it, _)| ![Outcome::Succeeded, Outcome::Failed].contains(it));
    let outcome = outcomes.filter(|(it, _)| attempt.ended_as(*it)).map(|(_, meaning)| *meaning);
    let grounds =
        Ground::ALL.iter().filter(|(it, _)| attempt.preempted_for.as_deref() == Some(it.as_str()));
    outcome.chain(grounds.map(|(_, meaning)| *meaning)).collect()
}
