//! The parts that several pages have. A state always has a shape and a word beside its colour.

use jiff::Timestamp;
use jobferry_api::view::Amounts;
use jobferry_core::spell_quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};

use super::links::Here;
use crate::failure::Exit;
use crate::output;
use crate::tenant::state::State;
use crate::ui::live::{Manager, Trouble};

/// `shape` is a class in the style sheet.
pub(super) fn badge(shape: &str, word: &str) -> Markup {
    html! { span.badge { i.mark.(shape) {} (word) } }
}

pub(super) fn state(state: State) -> Markup {
    let shape = match state {
        State::Waiting | State::Stopping => "pending",
        State::Running => "running",
        State::Stuck | State::Unknown => "stuck",
        State::Suspended => "paused",
        State::Succeeded => "done",
        State::Failed => "failed",
        State::Deleted => "none",
    };
    badge(shape, state.name())
}

pub(super) fn age(since: Option<&Time>) -> Markup {
    html! {
        @if let Some(Time(at)) = since {
            time datetime=(at) title=(format!("{at:.0}")) { (output::age(since, Timestamp::now())) }
        }
    }
}

pub(super) fn amounts(all: &Amounts) -> String {
    let each = all.iter().map(|(resource, amount)| match &**resource {
        "pods" => output::count(*amount, "pod"),
        _ => format!("{} {resource}", spell_quantity(resource, *amount)),
    });
    Vec::from_iter(each).join(", ")
}

/// Such as `12,345`.
pub(super) fn number(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", number(thousands), count % 1000),
    }
}

/// Filled to a fraction, with a tick at another. The words beside it must say the same.
pub(super) fn bar(filled: f64, tick: Option<f64>) -> Markup {
    html! {
        svg.bar.full[filled >= 0.9 && tick.is_none()] aria-hidden="true" {
            rect.track width="100%" {}
            rect.fill width=(percent(filled)) {}
            @if let Some(tick) = tick { rect.tick x=(percent(tick)) {} }
        }
    }
}

/// For a length in an SVG, since the content security policy allows no inline style.
pub(super) fn percent(fraction: f64) -> String {
    output::percent(fraction.clamp(0.0, 1.0))
}

pub(super) fn empty(title: &str, help: Markup) -> Markup {
    html! { div.empty { h2 { (title) } p { (help) } } }
}

/// In place of `what`, which has not come.
pub(super) fn missing(what: &str, trouble: Option<&Trouble>) -> Markup {
    html! {
        @match trouble {
            None => p.note { "Loading " (what) "…" },
            Some(Trouble { exit: Exit::Denied, cause }) => p.note { strong { "You may not see " (what) " here. " } (cause) },
            Some(Trouble { cause, .. }) => p.note { strong { "Cannot show " (what) ". " } (cause) },
        }
    }
}

/// Above a value that is no longer kept current.
pub(super) fn stale(trouble: Option<&Trouble>) -> Markup {
    html! { @if let Some(trouble) = trouble { p.note.warning { strong { "Not up to date. " } (trouble.cause) } } }
}

/// The answer to an action.
pub(crate) fn outcome(summary: Markup, failures: &[String]) -> Markup {
    html! {
        div.outcome.bad[!failures.is_empty()] {
            p { (summary) }
            @if !failures.is_empty() { ul { @for failure in failures { li { (failure) } } } }
        }
    }
}

pub(super) async fn namespace_field(manager: &Manager, here: &Here, known: &[&str]) -> Markup {
    let default = manager.scope(None).await;
    html! {
        label { "Namespace"
            input name="namespace" list="namespaces" value=[here.get("namespace")] autocomplete="off"
                spellcheck="false" placeholder=(default.as_deref().unwrap_or("All"));
        }
        datalist #namespaces { @for name in known { option value=(name) {} } }
    }
}

/// The chosen one is listed even if it is no longer among the `options`.
pub(super) fn select(
    label: &str,
    name: &str,
    any: Option<&str>,
    options: &[&str],
    chosen: Option<&str>,
) -> Markup {
    let unlisted = chosen.filter(|chosen| !options.contains(chosen));
    html! {
        label { (label)
            select name=(name) {
                @if let Some(any) = any { option value="" { (any) } }
                @for option in options.iter().copied().chain(unlisted) {
                    option #(format!("{name}={option}")) value=(option) selected[chosen == Some(option)] { (option) }
                }
            }
        }
    }
}

/// For pages of `size` of `total` items, by the parameter `page`.
pub(super) struct Pager {
    page: usize,
    size: usize,
    total: usize,
}

impl Pager {
    pub(super) fn new(here: &Here, size: usize, total: usize) -> Self {
        Self {
            page: here.number("page").unwrap_or(1).clamp(1, total.div_ceil(size).max(1)),
            size,
            total,
        }
    }

    pub(super) fn range(&self) -> std::ops::Range<usize> {
        (self.page - 1) * self.size..(self.page * self.size).min(self.total)
    }

    pub(super) fn links(&self, here: &Here) -> Markup {
        let (shown, to) = (self.range(), |page| here.with("page", Some(page)));
        html! {
            @if self.total > self.size {
                nav.pager aria-label="Pages" {
                    span { (number(shown.start + 1)) "–" (number(shown.end)) " of " (number(self.total)) }
                    @if self.page > 1 { a #previous.button href=(to(self.page - 1)) data-in-place="top" { "Previous" } }
                    @if shown.end < self.total { a #next.button href=(to(self.page + 1)) data-in-place="top" { "Next" } }
                }
            }
        }
    }
}
