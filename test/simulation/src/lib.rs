//! Drives the real `core` through seeded histories of crashes, stale caches, lost and late requests,
//! partitions, two leaders, pod failures, user edits and restores. The promises are checked at each
//! step, and everything must settle once the faults stop. `HISTORIES` and `FIRST_SEED` choose the seeds.

#![allow(clippy::unwrap_used, clippy::panic, reason = "this is a test")]

mod clock;
mod controller;
mod history;
mod job;
mod operators;
mod pod;
mod promises;
mod restore;
mod sharing;
mod store;
mod validation;
mod worker;
mod world;

pub use history::run;
pub use validation::validate_status;

#[test]
fn every_history_keeps_the_promises_and_settles() {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, count) = (number("FIRST_SEED", 0), number("HISTORIES", 2000));
    let threads = number("THREADS", std::thread::available_parallelism().unwrap().get() as u64);
    let seen = std::sync::Mutex::new(std::collections::BTreeMap::<_, u64>::new());
    std::thread::scope(|scope| {
        for offset in 0..threads {
            let (seeds, seen) = ((first + offset..first + count).step_by(threads as usize), &seen);
            scope.spawn(move || {
                seeds.flat_map(run).for_each(|it| *seen.lock().unwrap().entry(it).or_default() += 1)
            });
        }
    });

    // Histories that never got far would prove nothing. Other seeds may miss a rare sight by chance.
    let seen = seen.into_inner().unwrap();
    println!("{seen:#?}");
    let outcomes = [
        "Succeeded",
        "Failed",
        "Suspended",
        "Drained",
        "CopyDeleted",
        "WorkerLost",
        "LeaseLapsed",
        "Superseded",
        "Preempted",
    ];
    let others = [
        "a pod lost",
        "a pod evicted",
        "a pod deleted in grace",
        "OverLimit",
        "Priority",
        "Share",
        "fair at rest",
        "a lost origin's copy kept",
        "a later attempt found",
        "a lost edit",
        "adopted running",
        "adopted finished",
    ];
    for sight in
        outcomes.into_iter().chain(["NoCapacity", "paused in place", "overlap"]).chain(others)
    {
        assert!(
            seen.contains_key(sight) || count < 2000 || first > 0,
            "no history has shown {sight}"
        );
    }
}
