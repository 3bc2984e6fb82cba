//! All tests share one fleet. Each has its own namespace, pool, WorkerClusters, nodes and controller,
//! and proxies through which that controller sees nothing else. The controller runs under the roles
//! in `config/rbac`.

mod kinds;
mod objects;
mod scenario;
mod simulations;
mod site;

pub(crate) use jobferry_testbed::{Call, Fault, items, resource_of, text};
pub(crate) use kinds::*;
pub(crate) use objects::*;
pub(crate) use scenario::Scenario;
pub(crate) use serde_json::{Value, json};
pub(crate) use simulations::*;
pub(crate) use site::Site;

pub(crate) const JOBFERRY: &str = env!("CARGO_BIN_EXE_jobferry");

pub(crate) async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    jobferry_testbed::eventually(what, check).await.unwrap()
}

#[track_caller]
pub(crate) fn assert_mentions(message: &Value, words: &[&str]) {
    for word in words {
        assert!(text(message).contains(word), "{message} does not mention {word:?}");
    }
}

/// How many pods have ever run for the origin, on any worker.
pub(crate) fn times_run(origin: &Value) -> usize {
    jobferry_testbed::runs().iter().filter(|run| run.origin_uid == uid(origin)).count()
}

/// Whether pods of two of the origin's copies have ever run at the same time.
pub(crate) fn has_overlapped(origin: &Value) -> bool {
    let runs: Vec<_> =
        jobferry_testbed::runs().into_iter().filter(|run| run.origin_uid == uid(origin)).collect();
    assert!(!runs.is_empty(), "no pod has run at all");
    runs.iter().any(|run| runs.iter().any(|other| run.overlaps(other)))
}
