//! A job's slots, one small cell each. The browser's script moves the choice, so a cell is no link.

use maud::{Markup, html};

use crate::output;
use crate::tenant::slot;
use crate::ui::live::Job;
use crate::ui::live::slots::{SlotState, SlotView};
use crate::ui::pages::widgets::{self, Pager};
use crate::ui::pages::{links, links::Here};

const PAGE_SIZE: usize = 10_000;
const MOST_LARGE_CELLS: usize = 400;
const MOST_TROUBLES: usize = 10;
const LEGEND: [(SlotState, &str, &str); 7] = [
    (SlotState::Succeeded, "done", "Succeeded"),
    (SlotState::Running, "running", "Running"),
    (SlotState::Pending, "pending", "Pending"),
    (SlotState::Stuck, "stuck", "Stuck"),
    (SlotState::Failed, "failed", "Failed"),
    (SlotState::NoPod, "none", "No pod"),
    (SlotState::Unknown, "none", "Not known"),
];

pub(super) fn of(here: &Here, job: &Job, slots: &[SlotView]) -> Markup {
    let (pager, wanted) =
        (Pager::new(here, PAGE_SIZE, slots.len()), here.get("slot").map(slot::Slot::named));
    let chosen = slots
        .iter()
        .find(|it| slots.len() == 1 || wanted.as_ref().is_some_and(|wanted| *wanted == it.slot()));
    let is_chosen = |view: &SlotView| chosen.is_some_and(|it| std::ptr::eq(it, view));
    let troubled = slots
        .iter()
        .filter(|it| matches!(it.state, SlotState::Stuck | SlotState::Failed) && !is_chosen(it));
    let (replaced, shown) =
        (slots.iter().filter(|it| it.replacements > 0).count(), &slots[pager.range()]);
    html! {
        p #legend.legend {
            @for (state, shape, word) in LEGEND {
                @let count = slots.iter().filter(|it| it.state == state).count();
                @if count > 0 { span { (widgets::badge(shape, word)) " " b { (widgets::number(count)) } } }
            }
            @if replaced > 0 { span { (widgets::badge("none replaced", "Replaced")) " " b { (widgets::number(replaced)) } } }
        }
        div #grid.grid.dense[slots.len() > MOST_LARGE_CELLS] role="listbox" tabindex="0" aria-label="Slots"
            aria-activedescendant=[chosen.map(cell_id)] {
            @for view in shown {
                @let (shape, word) = looks(view);
                i #(cell_id(view)) .mark.(shape).replaced[view.replacements > 0] role="option"
                    title={ (view.slot()) ": " (word) } aria-selected=[is_chosen(view).then_some("true")] {}
            }
        }
        (pager.links(here))
        ul #slot-list.slots {
            @match chosen {
                Some(view) => li #chosen.chosen { (details(job, view, slots.len() == 1)) },
                None => li #hint.note { "Choose a slot, also with the arrow keys, to see its pod and its log." },
            }
            @for view in troubled.take(MOST_TROUBLES) { li #(format!("troubled-{}", view.slot())) { (details(job, view, slots.len() == 1)) } }
        }
    }
}

fn cell_id(view: &SlotView) -> String {
    format!("slot={}", view.slot())
}

fn looks(view: &SlotView) -> (&'static str, &'static str) {
    LEGEND
        .iter()
        .find(|(state, ..)| *state == view.state)
        .map_or(("", ""), |(_, shape, word)| (shape, word))
}

/// The log of a job's only pod is the job's log, which goes on into any next pod.
fn details(job: &Job, view: &SlotView, is_alone: bool) -> Markup {
    let (pod, (shape, word)) = (&view.latest, looks(view));
    html! {
        p.facts {
            @if pod.index.is_some() { b { (if pod.group.is_some() { "Slot " } else { "Index " }) (view.slot()) } }
            (widgets::badge(shape, word))
            @if let Some(name) = &pod.name { code { (name) } }
            @if let Some(node) = &pod.node { span { "on " (node) } }
            @if view.replacements > 0 { span { (output::count(view.replacements, "replacement")) } }
            @if pod.name.is_some() { a href=(links::logs(&job.id, (!is_alone).then(|| view.slot()).as_ref())) { "Log" } }
        }
        @if let Some(trouble) = slot::trouble(pod) { p.trouble { (trouble) } }
    }
}
