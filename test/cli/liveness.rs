//! What the commands say while no controller runs.

use crate::harness::*;

#[tokio::test]
async fn every_command_says_that_no_controller_runs_and_since_when() {
    let t = Turn::take("liveness").await;
    t.join(t.east);
    let (answers, check) = t
        .without_controller(async || {
            t.api.create(opted_in(job("ignored"))).await.unwrap();
            let lines = ["get jobs", "explain job/ignored", "logs job/ignored", "get clusters"];
            (lines.map(|line| t.tenant(line)), t.admin("check"))
        })
        .await;

    for answer in answers.iter().chain([&check]) {
        assert!(answer.err.contains("No controller is running, since 20"), "{answer:#?}");
    }
    let [jobs, explanation, _, clusters] = answers.map(|answer| answer.out);
    assert!(has_row(&jobs, "ignored Waiting NoController"), "{jobs}");
    assert!(explanation.contains("NoController"), "{explanation}");
    assert!(!has_row(&clusters, "east Ready"), "{clusters}");
    assert!(has_row(&check.fails(1, "failed"), "controller FAILED"));
    t.until_reason("ignored", "Running").await;
}
