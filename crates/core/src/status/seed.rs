//! Tells a Job's inert copy what is done already, so that the worker's Job controller runs the rest.

use jobferry_api::Progress;
use serde_json::{Value, json};

use crate::action::{Purpose, Request, Step};
use crate::model::{Copy, Job, Origin, progress};
use crate::util::json;

pub(crate) fn step(job: &Job, copy: &Copy) -> Option<Step> {
    let (wanted, known) = (progress::total(job, None), &copy.status.progress);
    let is_seeded = known.failed >= wanted.failed
        && known.failed_indexes == wanted.failed_indexes
        && known.completed_indexes == wanted.completed_indexes
        // An Indexed Job's controller derives `succeeded` from the indexes.
        && (job.origin.spec.is_indexed || known.succeeded >= wanted.succeeded);
    // The Job controller writes this status too, so a version test would often fail.
    (!is_seeded).then(|| {
        let fields =
            progress_fields(job.origin, &wanted).into_iter().filter(|(_, it)| !it.is_null());
        let changes = fields.map(|(field, value)| json::add(&json::child("/status", field), value));
        copy.step(Purpose::SeedCopy, Request::PatchStatus(copy.guarded(changes.collect())))
    })
}

/// The status fields that hold `progress`. Null stands for a field that is left out.
pub(super) fn progress_fields(origin: &Origin, progress: &Progress) -> [(&'static str, Value); 4] {
    let per_index = origin.spec.has_backoff_limit_per_index;
    [
        ("succeeded", json!(Some(progress.succeeded).filter(|n| *n > 0))),
        ("failed", json!(Some(progress.failed).filter(|n| *n > 0))),
        ("completedIndexes", json!(Some(&progress.completed_indexes).filter(|s| !s.is_empty()))),
        ("failedIndexes", json!(Some(&progress.failed_indexes).filter(|_| per_index))),
    ]
}
