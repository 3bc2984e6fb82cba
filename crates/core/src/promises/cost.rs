//! Promise 9, and what a Job costs.

use super::*;

#[test]
fn a_job_that_is_over_within_a_second_costs_eight_writes_and_no_read() {
    let mut writes = Vec::new();
    let mut settle = |mut world: World| {
        while let Some(step) = world.decide().steps.pop() {
            assert_eq!(step.confirm, crate::Confirm::No);
            writes.push(format!("{:?}", step.purpose));
            writes.extend(step.notice.iter().map(|_| "Event".into()));
            world = world.taking(&[step.purpose]);
        }
        world
    };
    let started = json!({ "status": { "startTime": time(10), "active": 1 } });
    let world = settle(World::job());
    let world = settle(world.copy(started).pod(json!({})));
    let mut world = settle(world.copy(json!({ "status": { "ready": 1 } })));
    world.snapshot.pods.clear();
    let ended = world.pod(json!({ "status": { "phase": "Succeeded" } })).copy(complete());
    let mut world = settle(ended).at(600);
    world.decide();
    settle(world.at(660));
    assert_eq!(
        writes.join(" "),
        "CreateCopy WriteDispatch Event ReleaseCopy WriteStatus WriteStatus WriteStatus WriteDispatch"
    );
}
