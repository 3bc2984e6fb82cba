//! A job's priority, request and place in the queue, in words.

use jobferry_api::view::{Amounts, Standing};
use jobferry_core::spell_quantity;

use crate::output::{self, Cell};

/// The most other teams that a sentence names.
const MOST_TEAMS: usize = 5;

/// Such as `cpu=6,memory=16Gi,pods=1`.
pub(crate) fn amounts(all: &Amounts) -> String {
    let each = all
        .iter()
        .map(|(resource, amount)| format!("{resource}={}", spell_quantity(resource, *amount)));
    Vec::from_iter(each).join(",")
}

pub(super) fn cells(standing: Option<&Standing>) -> [Cell; 4] {
    let behind = |it: &Standing| match (it.position?.saturating_sub(1), it.behind_own_team) {
        (0, _) => None,
        (all, own) if it.team.is_some() => {
            Some(format!("{own} own, {} other", all.saturating_sub(own)))
        }
        (all, _) => Some(all.to_string()),
    };
    [
        Cell::maybe("PRIORITY", standing.map(|it| it.priority)),
        Cell::maybe("REQUEST", standing.map(|it| amounts(&it.request))),
        Cell::maybe("POSITION", standing.and_then(|it| it.position)),
        Cell::maybe("BEHIND", standing.and_then(behind)),
    ]
}

pub(crate) fn sentences(standing: &Standing) -> String {
    let Standing { team, priority, request, position, behind_own_team, behind_teams, .. } =
        standing;
    let team = team.as_ref().map(|team| format!(", in the team {team}")).unwrap_or_default();
    let request = if request.is_empty() { "nothing".into() } else { amounts(request) };
    let asks = format!("It has the priority {priority}{team}, and requests {request}.");
    let mut others = Vec::from_iter(behind_teams);
    others.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let rest: usize = others.iter().skip(MOST_TEAMS).map(|(_, count)| **count).sum();
    let whose = if team.is_empty() { "of a higher priority or age" } else { "of its own team" };
    let behind = [(whose.into(), *behind_own_team)]
        .into_iter()
        .chain(others.iter().take(MOST_TEAMS).map(|(team, count)| (format!("of {team}"), **count)))
        .chain([("of further teams".into(), rest)]);
    let behind = behind
        .filter(|(_, count)| *count > 0)
        .map(|(whose, count): (String, _)| format!("{} {whose}", output::count(count, "job")));
    match position {
        None => asks,
        Some(1) => format!("{asks} It is first in the queue."),
        Some(position) => format!(
            "{asks} It is number {position} in the queue, behind {}.",
            Vec::from_iter(behind).join(", ")
        ),
    }
}
