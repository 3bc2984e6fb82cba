//! The work that a Job has done, over all its attempts.

use jobferry_api::Progress;
use serde::Deserialize;
use serde_json::{Value, json};

use super::indexes::Indexes;
use crate::{Copy, Origin, Snapshot};

/// What the origin, its Dispatch and `copy` know between them, in a form that the origin's spec
/// allows. A copy starts from the progress before it, so counts are not added up.
pub(crate) fn total(snapshot: &Snapshot, origin: &Origin, copy: Option<&Copy>) -> Progress {
    let stored = snapshot.record().and_then(|record| record.progress.clone());
    let copied = copy.map(|copy| match read(copy.status()) {
        progress if copy.failures_count(snapshot) => progress,
        progress => Progress { failed: 0, failed_indexes: String::new(), ..progress },
    });
    let all: Vec<_> = [Some(read(origin.status())), stored, copied].into_iter().flatten().collect();
    let highest = |count: fn(&Progress) -> i32| all.iter().map(count).max().unwrap_or(0);
    let mut total = Progress {
        succeeded: highest(|progress| progress.succeeded),
        failed: highest(|progress| progress.failed),
        ..Progress::default()
    };

    let spec = origin.spec();
    if spec["completionMode"] == "Indexed" {
        let limit = spec["completions"].as_u64().and_then(|n| n.try_into().ok()).unwrap_or(0);
        let union = |list: fn(&Progress) -> &str| {
            let sets = all.iter().map(|progress| Indexes::parse(list(progress)));
            sets.fold(Indexes::default(), Indexes::union).below(limit)
        };
        let completed = union(|progress| &progress.completed_indexes);
        if !spec["backoffLimitPerIndex"].is_null() {
            let failed = union(|progress| &progress.failed_indexes).without(&completed);
            total.failed_indexes = failed.to_string();
        }
        // Scaling down forgets indexes, and is the only way in which `succeeded` may fall.
        let elastic = spec["completions"] == spec["parallelism"];
        let floor = if elastic { 0 } else { read(origin.status()).succeeded };
        total.succeeded = completed.count().max(floor);
        total.completed_indexes = completed.to_string();
    }
    total
}

/// The indexes of a Job that get no more pods, in any attempt.
pub(crate) fn finished_indexes(
    snapshot: &Snapshot,
    origin: &Origin,
    copy: Option<&Copy>,
) -> Indexes {
    let total =
        if origin.kind.is_job() { total(snapshot, origin, copy) } else { Progress::default() };
    Indexes::parse(&total.completed_indexes).union(Indexes::parse(&total.failed_indexes))
}

/// The completions that need no more pods.
pub(crate) fn settled(progress: &Progress) -> u32 {
    progress
        .succeeded
        .saturating_add(Indexes::parse(&progress.failed_indexes).count())
        .try_into()
        .unwrap_or(0)
}

pub(crate) fn read(status: &Value) -> Progress {
    Progress::deserialize(status).unwrap_or_default()
}

/// The status fields that hold `progress`. Null stands for a field that is left out.
pub(crate) fn fields(origin: &Origin, progress: &Progress) -> [(&'static str, Value); 4] {
    let per_index = !origin.spec()["backoffLimitPerIndex"].is_null();
    [
        ("succeeded", json!(Some(progress.succeeded).filter(|n| *n > 0))),
        ("failed", json!(Some(progress.failed).filter(|n| *n > 0))),
        ("completedIndexes", json!(Some(&progress.completed_indexes).filter(|s| !s.is_empty()))),
        ("failedIndexes", json!(Some(&progress.failed_indexes).filter(|_| per_index))),
    ]
}
