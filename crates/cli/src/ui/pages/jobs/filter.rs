//! Which jobs the URL asks for, and in which order.

use std::cmp::Reverse;

use jobferry_core::{InvalidTerm, parse_selector};
use kube::core::{Selector, SelectorExt};

use crate::ui::live::{Listing, Row};
use crate::ui::pages::links::Here;

pub(super) struct Filter<'a> {
    words: Vec<String>,
    team: Option<&'a str>,
    worker: Option<&'a str>,
    labels: Option<Selector>,
}

impl<'a> Filter<'a> {
    pub(super) fn of(here: &'a Here) -> Result<Self, InvalidTerm> {
        Ok(Self {
            words: here
                .get("search")
                .unwrap_or_default()
                .split_whitespace()
                .map(str::to_lowercase)
                .collect(),
            team: here.get("team"),
            worker: here.get("worker"),
            labels: here.get("labels").map(parse_selector).transpose()?,
        })
    }

    pub(super) fn admits(&self, row: &Row, listing: &Listing) -> bool {
        let has_words = || {
            let Row { namespace, origin, reason, state, .. } = row;
            let text =
                format!("{namespace}/{} {} {reason} {}", origin.name, origin.kind, state.name())
                    .to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        };
        (self.words.is_empty() || has_words())
            && self.worker.is_none_or(|worker| row.worker.as_deref() == Some(worker))
            && self.team.is_none_or(|team| listing.team(row) == Some(team))
            && self.labels.as_ref().is_none_or(|it| {
                listing.with_labels(row, |labels| it.matches(labels)) == Some(true)
            })
    }
}

/// By a column, or with `-` before it, the other way round. Ties have a fixed order, so that no row
/// moves without a cause, and a job that has no value comes last.
pub(super) fn sort(rows: &mut [&Row], by: Option<&str>, listing: &Listing) {
    fn by_key<'a, K: Ord>(
        rows: &mut [&'a Row],
        is_reversed: bool,
        key: impl Fn(&'a Row) -> Option<K>,
    ) {
        rows.sort_by_cached_key(|row| {
            let (key, tie) = (key(row), (Reverse(&row.created), &row.origin.name, &row.origin.uid));
            match is_reversed {
                false => (key.is_none(), key, Reverse(None), tie),
                true => (key.is_none(), None, Reverse(key), tie),
            }
        });
    }
    let by = by.unwrap_or_default();
    let is_reversed = by.starts_with('-');
    match by.trim_start_matches('-') {
        "name" => by_key(rows, is_reversed, |row| Some(&row.origin.name)),
        "namespace" => by_key(rows, is_reversed, |row| Some(&row.namespace)),
        "kind" => by_key(rows, is_reversed, |row| Some(&row.origin.kind)),
        "state" => by_key(rows, is_reversed, |row| Some((row.state, &row.reason))),
        "queue" => by_key(rows, is_reversed, |row| listing.position(row)),
        "worker" => by_key(rows, is_reversed, |row| row.worker.as_ref()),
        "pods" => by_key(rows, is_reversed, |row| Some(row.pods.as_ref()?.total)),
        _ => by_key(rows, is_reversed, |row| Some(Reverse(&row.created))),
    }
}
