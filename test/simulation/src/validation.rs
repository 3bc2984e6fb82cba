//! What an API server accepts as a managed Job's status. An integration test holds it to a real one.

use std::collections::BTreeSet;

use serde_json::Value;

pub(crate) fn holds(status: &Value, kind: &str) -> bool {
    status["conditions"]
        .as_array()
        .is_some_and(|all| all.iter().any(|c| c["type"] == kind && c["status"] == "True"))
}

pub(crate) fn is_finished(status: &Value) -> bool {
    ["Complete", "Completed", "Failed"].iter().any(|kind| holds(status, kind))
        || matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
}

pub(crate) fn count(status: &Value, field: &str) -> u64 {
    status[field].as_u64().unwrap_or(0)
}

/// `None` unless the list ascends.
pub(crate) fn indexes(list: &Value) -> Option<BTreeSet<u64>> {
    let mut all = Vec::new();
    for part in list.as_str().unwrap_or_default().split_terminator(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        all.extend(first.parse::<u64>().ok()?..=last.parse().ok()?);
    }
    all.is_sorted_by(|a, b| a < b).then(|| all.into_iter().collect())
}

/// The first rule that changing an Indexed Job's status from `old` to `new` breaks.
pub fn validate_status(spec: &Value, old: &Value, new: &Value) -> Result<(), &'static str> {
    let has = |kind| holds(new, kind);
    let changed = |field: &str| !old[field].is_null() && old[field] != new[field];
    let fell = |field| count(new, field) < count(old, field);
    let in_range =
        |list| indexes(list).is_some_and(|set| set.last() < spec["completions"].as_u64().as_ref());
    let lasting = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
    let rules = [
        (fell("failed"), "failed fell"),
        (fell("succeeded") && spec["completions"] != spec["parallelism"], "succeeded fell"),
        (count(new, "ready") > count(new, "active"), "more ready than active"),
        (!in_range(&new["completedIndexes"]), "bad completedIndexes"),
        (
            !new["failedIndexes"].is_null() && spec["backoffLimitPerIndex"].is_null(),
            "failedIndexes without a limit",
        ),
        (changed("startTime") && spec["suspend"] != true, "startTime changed while unsuspended"),
        (changed("completionTime"), "completionTime changed"),
        (lasting.iter().any(|kind| holds(old, kind) && !has(kind)), "a condition was taken back"),
        (has("Complete") && !has("SuccessCriteriaMet"), "Complete alone"),
        (has("Failed") && !has("FailureTarget"), "Failed alone"),
        (has("SuccessCriteriaMet") && has("FailureTarget"), "both endings"),
        (
            has("Complete") != new["completionTime"].is_string(),
            "completionTime and Complete disagree",
        ),
        (
            new["completionTime"].as_str().is_some_and(|end| Some(end) < new["startTime"].as_str()),
            "ends before its start",
        ),
        (is_finished(new) && new["startTime"].is_null(), "finished without a start"),
        (
            is_finished(new) && count(new, "active") + count(new, "terminating") > 0,
            "finished with pods",
        ),
    ];
    rules.into_iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, rule)| Err(rule))
}
