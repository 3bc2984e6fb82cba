//! The simulation's model of Job status validation, against the real API server.

use fastrand::Rng;

use crate::harness::*;

/// A merge patch that changes one or two things, sensibly or not.
fn random_change(random: &mut Rng) -> Value {
    let time = |random: &mut Rng| {
        json!(random.choice([None, Some("2026-01-01T00:00:00Z"), Some("2026-01-02T00:00:00Z")]))
    };
    let conditions = |kinds: &str| {
        Value::from_iter(
            kinds.split_whitespace().map(|kind| json!({ "type": kind, "status": "True" })),
        )
    };
    let endings = [
        "",
        "SuccessCriteriaMet",
        "FailureTarget",
        "Complete",
        "Failed",
        "FailureTarget Failed",
        "SuccessCriteriaMet FailureTarget",
    ];
    let mut change = json!({});
    for _ in 0..random.u8(1..3) {
        match random.u8(..12) {
            0..4 => {
                change[random
                    .choice(["active", "ready", "terminating", "succeeded", "failed"])
                    .unwrap()] = random.u8(..3).into()
            }
            4 | 5 => change["startTime"] = time(random),
            6 => change["completionTime"] = time(random),
            7 => {
                change["completedIndexes"] =
                    random.choice(["", "0", "0,2", "0-2", "2,1", "1,1", "3", "x"]).into()
            }
            8 => change["failedIndexes"] = random.choice(["", "1"]).into(),
            9 | 10 => change["conditions"] = conditions(random.choice(endings).unwrap()),
            _ => {
                change = json!({ "conditions": conditions("SuccessCriteriaMet Complete"), "completionTime": time(random), "active": 0, "ready": 0 })
            }
        }
    }
    change
}

#[tokio::test]
async fn the_model_accepts_exactly_what_the_api_server_accepts() {
    let s = Scenario::empty("").await;
    let mut refusals = std::collections::BTreeSet::new();
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let job = indexed_job(&format!("job-{seed}"), 3, random.u32(2..4))
            .with_spec(json!({ "suspend": random.bool() }));
        let mut job = s.submit(job).await;
        for _ in 0..30 {
            let change = random_change(&mut random);
            let new = job["status"].clone().with(change.clone());
            let model = jobferry_simulation::validate_status(&job["spec"], &job["status"], &new);
            let real = s
                .manager
                .patch(JOBS, &format!("job-{seed}/status"), json!({ "status": change }))
                .await;
            assert_eq!(
                model.is_ok(),
                real.is_ok(),
                "{} to {new}: {model:?}, {:?}",
                job["status"],
                real.as_ref().err()
            );
            refusals.extend(model.err());
            job = real.unwrap_or(job);
        }
    }
    assert_eq!(refusals.len(), 15, "not every rule was put to the test: {refusals:?}");
}
