//! The list of jobs.

mod filter;

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use futures::future::join_all;
use jobferry_core::Labels;
use maud::{Markup, html};

use self::filter::Filter;
use super::buttons::{self, JobAction, JobSubject};
use super::widgets::{self, Pager};
use super::{frame::Frame, links, links::Here};
use crate::tenant::{kinds, state::State as JobState};
use crate::ui::live::{Listing, Manager, Row};

const PAGE_SIZE: usize = 100;
/// Each with its parameter for sorting, and its class.
const COLUMNS: [(&str, &str); 8] = [
    ("Name", "name"),
    ("Namespace", "namespace"),
    ("Kind", "kind"),
    ("State", "state"),
    ("Queue", "queue"),
    ("Worker", "worker"),
    ("Pods", "pods"),
    ("Age", "age"),
];

pub(crate) async fn page(State(manager): State<Manager>, here: Here) -> Markup {
    let frame = Frame { manager: &manager, here: &here, section: "Jobs" };
    let listing = match frame.namespace() {
        Ok(namespace) => Ok(manager.listing(&manager.scope(namespace).await).await),
        Err(complaint) => Err(complaint),
    };
    let content = html! {
        h1 { "Jobs" }
        (filters(&manager, &here, listing.as_ref().ok()).await)
        div #results {
            @match &listing {
                Ok(listing) => (results(&manager, &here, listing).await),
                Err(complaint) => (complaint),
            }
        }
    };
    frame.around("Jobs", content).await
}

async fn filters(manager: &Manager, here: &Here, listing: Option<&Listing>) -> Markup {
    let rows = || listing.iter().flat_map(|it| it.rows.value.iter().flatten());
    let distinct = |values: BTreeSet<_>| Vec::from_iter(values);
    let (mut namespaces, mut workers, mut teams) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for row in rows() {
        namespaces.insert(&*row.namespace);
        workers.extend(row.worker.as_deref());
        teams.extend(listing.and_then(|it| it.team(row)));
    }
    html! {
        form #filters.filters role="search" data-filters="page" {
            label.wide { "Search"
                input #search type="search" name="search" value=[here.get("search")] autocomplete="off"
                    spellcheck="false" placeholder="Name, kind or reason";
            }
            (widgets::namespace_field(manager, here, &distinct(namespaces)).await)
            (widgets::select("Team", "team", Some("All"), &distinct(teams), here.get("team")))
            (widgets::select("Worker", "worker", Some("All"), &distinct(workers), here.get("worker")))
            label { "Labels"
                input name="labels" value=[here.get("labels")] autocomplete="off" spellcheck="false" placeholder="app=train";
            }
        }
    }
}

async fn results(manager: &Manager, here: &Here, listing: &Listing) -> Markup {
    let Some(all) = &listing.rows.value else {
        return widgets::missing("the jobs", listing.rows.trouble.as_ref());
    };
    let filter = match Filter::of(here) {
        Ok(filter) => filter,
        Err(cause) => return widgets::empty("Those labels are no selector", html! { (cause) "." }),
    };
    let mut rows =
        Vec::from_iter(all.iter().map(|row| &**row).filter(|row| filter.admits(row, listing)));
    let chips = states(here, &rows);
    rows.retain(|row| {
        here.get("state").is_none_or(|state| state.eq_ignore_ascii_case(row.state.name()))
    });
    filter::sort(&mut rows, here.get("sort"), listing);
    let pager = Pager::new(here, PAGE_SIZE, rows.len());
    html! {
        (widgets::stale(listing.rows.trouble.as_ref()))
        @if let Some(trouble) = listing.missing_labels().filter(|_| here.get("labels").is_some()) {
            (widgets::missing("the labels of some jobs", trouble.as_ref()))
        }
        @if all.is_empty() {
            (widgets::empty("No jobs yet", html! {
                "A Job appears here once it has " code { "spec.managedBy: jobferry.dev/controller" } ". "
                a href=(Here::at("/try").with("namespace", here.get("namespace"))) { "Try one" } "."
            }))
        } @else {
            (chips)
            @if rows.is_empty() {
                (widgets::empty("No job matches", html! { a href=(links::jobs(here.get("namespace"))) { "Clear the filters" } }))
            } @else {
                (table(here, listing, &rows[pager.range()], &allowed(manager, listing, &rows[pager.range()]).await))
                (pager.links(here))
            }
        }
    }
}

fn states(here: &Here, rows: &[&Row]) -> Markup {
    let mut counts = BTreeMap::<JobState, usize>::new();
    rows.iter().for_each(|row| *counts.entry(row.state).or_default() += 1);
    let chip = |state: Option<&str>, label: Markup, count| {
        html! {
            a.chip #(format!("state-{}", state.unwrap_or("all"))) href=(here.without("page").with("state", state)) data-in-place
                aria-current=[(here.get("state") == state).then_some("true")] { (label) " " b { (widgets::number(count)) } }
        }
    };
    html! {
        nav #states.chips aria-label="States" {
            (chip(None, html! { "All" }, rows.len()))
            @for (state, count) in counts { (chip(Some(state.name()), widgets::state(state), count)) }
        }
    }
}

/// What the user may do to each job.
async fn allowed(manager: &Manager, listing: &Listing, rows: &[&Row]) -> Vec<Vec<JobAction>> {
    let kinds = &manager.kinds().await;
    let of_row = |row: &&Row| {
        let is_suspendable = |labels: &Labels| {
            kinds::of(&row.origin, kinds)
                .is_some_and(|kind| buttons::can_suspend(kind, row.state, labels))
        };
        let can_suspend = listing
            .with_labels(row, is_suspendable)
            .unwrap_or_else(|| is_suspendable(&Labels::new()));
        let (resource, namespace) = (row.resource.clone(), row.namespace.clone());
        async move {
            let may = |verb| manager.may(verb, &resource, Some(&namespace));
            let (may_patch, may_delete) = tokio::join!(may("patch"), may("delete"));
            let suspension = [JobAction::Suspend, JobAction::Resume]
                .into_iter()
                .filter(|_| may_patch && can_suspend);
            suspension.chain(may_delete.then_some(JobAction::Delete)).collect()
        }
    };
    join_all(Vec::from_iter(rows.iter().map(of_row))).await
}

fn table(here: &Here, listing: &Listing, rows: &[&Row], allowed: &[Vec<JobAction>]) -> Markup {
    let (can_select, sort) =
        (allowed.iter().any(|it| !it.is_empty()), here.get("sort").unwrap_or("age"));
    html! {
        table #jobs.panel {
            thead { tr {
                @if can_select { th.check { input #select-all type="checkbox" aria-label="Select all on this page"; } }
                @for (title, key) in COLUMNS {
                    @let order = (sort.trim_start_matches('-') == key).then(|| if sort == key { "ascending" } else { "descending" });
                    @let next = if sort == key { format!("-{key}") } else { key.into() };
                    th.(key) scope="col" aria-sort=[order] {
                        a href=(here.without("page").with("sort", Some(next))) data-in-place { (title) }
                    }
                }
            } }
            tbody { @for (row, allowed) in rows.iter().zip(allowed) {
                tr #(row.origin.uid) {
                    @if can_select { td.check { @if !allowed.is_empty() {
                        (buttons::checkbox(&JobSubject { namespace: row.namespace.clone(), origin: row.origin.clone() }, allowed))
                    } } }
                    td.name { a href=(links::job(&row.id())) { (row.origin.name) } }
                    td.namespace { (row.namespace) }
                    td.kind { (row.origin.kind) }
                    td.state title=(row.message) {
                        (widgets::state(row.state))
                        @if row.reason != row.state.name() { " " small { (row.reason) } }
                    }
                    td.queue { @if let Some(position) = listing.position(row) { "#" (position) } }
                    td.worker { (row.worker.as_deref().unwrap_or_default()) }
                    td.pods { @if let Some(pods) = &row.pods { (pods.ready + pods.succeeded) "/" (pods.total) } }
                    td.age { (widgets::age(row.created.as_ref())) }
                }
            } }
        }
        @if can_select {
            div #selection role="group" aria-label="The selected jobs" hidden {
                strong #selected {}
                @for action in [JobAction::Suspend, JobAction::Resume, JobAction::Delete] { (buttons::for_job(action, None)) }
                button #unselect.quiet type="button" { "Clear" }
            }
        }
    }
}
