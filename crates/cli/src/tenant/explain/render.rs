//! The pages that `jobferry explain` prints.

use jiff::Timestamp;
use jobferry_api::{Attempt, Dispatch, Outcome, PodSlot, view::JobReview};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::forecast::Forecast;
use crate::{
    output::{self, BAD, Cell, GOOD, PLAIN, Table, harmless},
    tenant::{slot, standing, state::State},
};

/// The most that are listed without `-o wide`. Troubled slots come first.
const MOST_PODS: usize = 20;

pub(super) fn job(
    dispatch: &Dispatch,
    review: Option<&JobReview>,
    wide: bool,
    now: Timestamp,
) -> String {
    let (origin, status) = (&dispatch.spec.origin, dispatch.status.clone().unwrap_or_default());
    let title =
        format!("{} {}/{}", origin.kind, dispatch.namespace().unwrap_or_default(), origin.name);
    let (reason, style) = (harmless(&status.reason), State::of(dispatch).style());
    let mut page =
        format!("{}: {style}{reason}{style:#}\n{}\n", harmless(&title), harmless(&status.message));

    page.extend(
        review
            .and_then(|it| it.standing.as_ref())
            .map(|it| harmless(&standing::sentences(it)) + "\n"),
    );
    page += &section("Attempts", status.attempts.iter().map(|attempt| attempt_row(attempt, now)));
    let progress = status.progress.unwrap_or_default();
    for (fate, indexes) in
        [("done", &progress.completed_indexes), ("failed", &progress.failed_indexes)]
    {
        if !indexes.is_empty() {
            page += &format!("  Indexes {fate} in earlier attempts: {}\n", harmless(indexes));
        }
    }
    page.extend(review.map(verdicts));

    let totals = status.pod_totals.unwrap_or_default();
    let listed = &status.pods[..status.pods.len().min(if wide { usize::MAX } else { MOST_PODS })];
    let title = format!(
        "Pods ({} of {} ready, {})",
        totals.ready,
        totals.total,
        output::count(totals.replacements, "replacement")
    );
    let has_groups = listed.iter().any(|pod| pod.group.is_some());
    page += &section(&title, listed.iter().map(|pod| pod_row(pod, has_groups)));
    if let Some(more) = (totals.total as usize).checked_sub(listed.len()).filter(|more| *more > 0) {
        page += &format!("  and {more} more\n");
    }
    page
}

pub(super) fn forecast(Forecast { kind, namespace, name, review }: &Forecast) -> String {
    let outlook = match (&review.worker, &review.reason) {
        (Some(worker), _) => format!("would run on {worker}"),
        (None, reason) => format!("would not run now: {}", reason.as_deref().unwrap_or_default()),
    };
    let lines = [Some(format!("{kind} {namespace}/{name} {outlook}")), review.refusal.clone()];
    lines.iter().flatten().map(|line| harmless(line) + "\n").chain([verdicts(review)]).collect()
}

fn verdicts(review: &JobReview) -> String {
    let rows = review.verdicts.iter().map(|(worker, verdict)| {
        let style = if review.worker.as_ref() == Some(worker) { GOOD } else { PLAIN };
        vec![Cell::new("WORKER", worker).styled(style), Cell::new("VERDICT", verdict)]
    });
    section(&format!("The pool {}", review.pool), rows)
}

fn attempt_row(attempt: &Attempt, now: Timestamp) -> Vec<Cell> {
    let ago = |header, time: Option<&Time>| {
        Cell::maybe(header, time.map(|time| output::age(Some(time), now) + " ago"))
    };
    vec![
        Cell::new("#", attempt.number),
        Cell::new("WORKER", &attempt.cluster),
        ago("PLACED", Some(&attempt.placed_at)),
        ago("STARTED", attempt.started_at.as_ref()),
        ago("ENDED", attempt.ended_at.as_ref()),
        Cell::maybe(
            "OUTCOME",
            attempt.outcome.as_ref().map(|outcome| match &attempt.preempted_for {
                Some(ground) if attempt.ended_as(Outcome::Preempted) => {
                    format!("{outcome} ({ground})")
                }
                _ => outcome.clone(),
            }),
        ),
    ]
}

fn pod_row(pod: &PodSlot, has_groups: bool) -> Vec<Cell> {
    let mut row = Vec::from_iter(has_groups.then(|| Cell::maybe("GROUP", pod.group.as_ref())));
    row.extend([
        Cell::maybe("INDEX", pod.index),
        Cell::maybe("POD", pod.name.as_ref()),
        Cell::maybe("PHASE", pod.phase.as_ref()),
        Cell::maybe("NODE", pod.node.as_ref()),
        Cell::maybe("REPLACEMENTS", pod.replacements),
        Cell::maybe("TROUBLE", slot::trouble(pod))
            .styled(if pod.reason.is_some() && pod.exit_code != Some(0) { BAD } else { PLAIN }),
    ]);
    row
}

/// Nothing, if there are no rows.
fn section(title: &str, rows: impl Iterator<Item = Vec<Cell>>) -> String {
    let table: String = Table::of(rows).lines().map(|line| format!("  {line}\n")).collect();
    if table.is_empty() { table } else { format!("\n{}:\n{table}", harmless(title)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_are_as_in_the_golden_files() {
        let reviews: Vec<JobReview> =
            serde_saphyr::from_str(include_str!("../../../golden/reviews.yaml")).unwrap();
        let (dispatches, now) = crate::tenant::sample_dispatches();
        let pages = dispatches
            .iter()
            .enumerate()
            .map(|(n, dispatch)| job(dispatch, reviews[..2].get(n), false, now));
        output::assert_golden("explain.txt", &pages.collect::<Vec<_>>().join("=====\n"));

        let pages = reviews.into_iter().skip(1).map(|review| {
            forecast(&Forecast {
                kind: "Job".into(),
                namespace: "ml".into(),
                name: "new".into(),
                review,
            })
        });
        output::assert_golden("explain-file.txt", &pages.collect::<Vec<_>>().join("\n"));
    }
}
