//! Drives the real `core` through seeded histories of crashes, stale caches, lost and late requests,
//! partitions, two leaders and user edits. The promises are checked at each step, and everything
//! must settle once the faults stop. `HISTORIES` and `FIRST_SEED` choose the seeds.

#![allow(clippy::unwrap_used, clippy::panic, reason = "this is a test")]

mod controller;
mod history;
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
    let threads = std::thread::available_parallelism().unwrap().get();
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let share = |offset| (first + offset as u64..first + count).step_by(threads);
        let shares: Vec<_> = (0..threads)
            .map(|offset| scope.spawn(move || share(offset).flat_map(run).collect::<Vec<_>>()))
            .collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });

    // Histories that never got far would prove nothing.
    for outcome in [
        "Succeeded",
        "Suspended",
        "Drained",
        "CopyDeleted",
        "WorkerLost",
        "LeaseLapsed",
        "Superseded",
    ] {
        let seen = outcomes.iter().filter(|seen| seen.as_str() == outcome).count();
        println!("{seen} attempts ended as {outcome}");
        assert!(seen > 0 || count < 2000, "no attempt ended as {outcome}");
    }
}
