//! Each pool's teams, and its queue. Of other namespaces, a tenant sees only totals.

use std::collections::BTreeMap;

use axum::extract::State;
use jobferry_api::view::{Standing, TeamView};
use jobferry_core::spell_quantity;
use maud::{Markup, html};

use super::{frame::Frame, links, links::Here, widgets};
use crate::output::{count, percent};
use crate::ui::live::{Listing, Manager, Row};

const MOST_QUEUED: usize = 100;

#[derive(Default)]
struct Pool<'a> {
    teams: Vec<&'a TeamView>,
    queue: BTreeMap<usize, (&'a Row, &'a Standing)>,
}

pub(crate) async fn page(State(manager): State<Manager>, here: Here) -> Markup {
    let frame = Frame { manager: &manager, here: &here, section: "Teams" };
    let content = html! {
        header.heading { h1 { "Teams" } form #filters.filters data-filters { (widgets::namespace_field(&manager, &here, &[]).await) } }
        div #pools {
            @match frame.namespace() {
                Ok(namespace) => (pools(&manager.listing(&manager.scope(namespace).await).await, namespace)),
                Err(complaint) => (complaint),
            }
        }
    };
    frame.around("Teams", content).await
}

fn pools(listing: &Listing, namespace: Option<&str>) -> Markup {
    let Some(teams) = &listing.teams.value else {
        return widgets::missing("the teams", listing.teams.trouble.as_ref());
    };
    let mut pools = BTreeMap::<&str, Pool>::new();
    teams.items.iter().for_each(|team| pools.entry(&team.pool).or_default().teams.push(team));
    for row in listing.rows.value.iter().flatten() {
        if let Some((position, standing)) = listing.position(row).zip(listing.standing(row)) {
            pools.entry(&standing.pool).or_default().queue.insert(position, (row, standing));
        }
    }
    html! {
        (widgets::stale(listing.teams.trouble.as_ref()))
        @if pools.is_empty() {
            (widgets::empty("No teams, and nothing waits", html! {
                "A pool has teams once it has " code { "spec.sharing" } " and jobs. Each namespace is then a team, unless the pool says otherwise."
            }))
        }
        @for (name, pool) in &pools {
            section #(format!("pool-{name}")) .panel {
                h2 { "The pool " (name) }
                @if pool.teams.is_empty() { p.note { "It is not shared, so jobs start by priority and then by age." } }
                @else {
                    p.note { "A bar shows the most that a team holds of any resource, and its tick what the team is entitled to. The team that is furthest below its tick goes first." }
                    ul.teams { @for team in &pool.teams { (team_item(team, namespace)) } }
                }
                h3 { "Queue" }
                @if listing.rows.value.is_none() { (widgets::missing("the queue", listing.rows.trouble.as_ref())) }
                @else { (queue(pool, namespace)) }
            }
        }
    }
}

fn team_item(team: &TeamView, namespace: Option<&str>) -> Markup {
    let held = team.share * f64::from(team.weight);
    html! {
        li #(format!("team-{}/{}", team.pool, team.name)) {
            div {
                a href=(links::jobs(namespace).with("team", Some(&team.name))) { b { (team.name) } }
                small { "weight " (team.weight) " · " (team.running) " running · " (team.waiting) " waiting" }
            }
            div {
                p {
                    "Holds " b { (percent(held)) } @if let Some(resource) = &team.dominant_resource { " of " (resource) }
                    ", entitled to " b { (percent(team.entitlement)) }
                }
                (widgets::bar(held, Some(team.entitlement)))
                small { @if team.usage.is_empty() { "Uses nothing" } @else { "Uses " (widgets::amounts(&team.usage)) } }
            }
            dl.gauges {
                @if team.limit.is_empty() { dt { "Limit" } dd { "none" } }
                @for (resource, limit) in &team.limit {
                    @let used = team.usage.get(resource).copied().unwrap_or(0);
                    dt { "Limit on " (resource) }
                    dd { (spell_quantity(resource, used)) " of " (spell_quantity(resource, *limit)) }
                    dd.gauge { (widgets::bar(if *limit > 0 { used as f64 / *limit as f64 } else { 1.0 }, None)) }
                }
            }
        }
    }
}

fn queue(Pool { queue, teams }: &Pool, namespace: Option<&str>) -> Markup {
    let before = [0].iter().chain(queue.keys());
    html! {
        @if queue.is_empty() {
            p.note { @if teams.iter().any(|it| it.waiting > 0) { "None of the jobs that wait is in this namespace." } @else { "No job waits." } }
        } @else {
            table.queue {
                thead { tr { th { "Position" } th { "Job" } th.team { "Team" } th.priority { "Priority" } th { "Request" } th.age { "Age" } } }
                tbody { @for ((position, (row, standing)), before) in queue.iter().zip(before).take(MOST_QUEUED) {
                    @if *position > before + 1 { tr { td {} td.note colspan="5" { (count(position - before - 1, "other job")) } } }
                    tr #(row.origin.uid) {
                        td { (position) }
                        td.name { a href=(links::job(&row.id())) { (row.namespace) "/" (row.origin.name) } }
                        td.team { (standing.team.as_deref().unwrap_or_default()) }
                        td.priority { (standing.priority) }
                        td { (widgets::amounts(&standing.request)) }
                        td.age { (widgets::age(row.created.as_ref())) }
                    }
                } }
            }
            @if queue.len() > MOST_QUEUED {
                p { a href=(links::jobs(namespace).with("sort", Some("queue"))) { "All " (widgets::number(queue.len())) " waiting jobs" } }
            }
        }
    }
}
