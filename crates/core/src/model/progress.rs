//! The work that a Job has done, over all its attempts.

use jobferry_api::Progress;

use super::{copy::Copy, job::Job};
use crate::util::Indexes;

/// What the origin, its Dispatch and `copy` know between them, in a form that the origin's spec
/// allows. A copy starts from the progress before it, so counts are not added up.
pub(crate) fn total(job: &Job, copy: Option<&Copy>) -> Progress {
    let (spec, shown) = (&job.origin.spec, &job.origin.status.progress);
    let copied = copy.map(|copy| match copy.status.progress.clone() {
        progress if job.counts_failures_of(copy) => progress,
        progress => Progress { failed: 0, failed_indexes: String::new(), ..progress },
    });
    let all = || [Some(shown), job.record.progress(), copied.as_ref()].into_iter().flatten();
    let highest = |count: fn(&Progress) -> i32| all().map(count).max().unwrap_or(0);
    let mut total = Progress {
        succeeded: highest(|progress| progress.succeeded),
        failed: highest(|progress| progress.failed),
        ..Progress::default()
    };
    if spec.is_indexed {
        let limit = spec.completions.and_then(|n| n.try_into().ok()).unwrap_or(0);
        let union = |list: fn(&Progress) -> &str| {
            let sets = all().map(|progress| Indexes::parse(list(progress)));
            sets.fold(Indexes::default(), Indexes::union).below(limit)
        };
        let completed = union(|progress| &progress.completed_indexes);
        if spec.has_backoff_limit_per_index {
            let failed = union(|progress| &progress.failed_indexes).without(&completed);
            total.failed_indexes = failed.to_string();
        }
        // Scaling down forgets indexes, and is the only way in which `succeeded` may fall.
        let is_elastic = spec.completions == spec.parallelism;
        total.succeeded = completed.count().max(if is_elastic { 0 } else { shown.succeeded });
        total.completed_indexes = completed.to_string();
    }
    total
}

/// The indexes of a Job that get no more pods, in any attempt.
pub(crate) fn finished_indexes(job: &Job, copy: Option<&Copy>) -> Indexes {
    let total = if job.origin.kind.is_job() { total(job, copy) } else { Progress::default() };
    Indexes::parse(&total.completed_indexes).union(Indexes::parse(&total.failed_indexes))
}

/// The completions that need no more pods.
pub(crate) fn settled(progress: &Progress) -> u32 {
    let failed = Indexes::parse(&progress.failed_indexes).count();
    progress.succeeded.saturating_add(failed).try_into().unwrap_or(0)
}
