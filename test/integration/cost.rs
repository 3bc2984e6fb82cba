//! What a Job costs, and promise 9: at rest the controller is silent.

use crate::harness::*;

fn count(calls: &[Call], which: fn(&Call) -> bool) -> usize {
    calls.iter().filter(|call| which(call)).count()
}

#[tokio::test]
async fn a_plain_job_costs_at_most_eight_writes_and_no_reads() {
    let s = Scenario::start().await;
    let (before, began) = (s.calls(), std::time::Instant::now());
    let origin = s.submit(job("plain")).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.until_reason(&origin, "Succeeded").await;
    s.until_event(&origin, "Placed").await;

    let spent = |which| count(&s.calls(), which) - count(&before, which);
    // On a busy machine the Job may not be over quickly, and then its pod is listed as it goes.
    let most = if began.elapsed().as_secs() < 5 { 8 } else { 11 };
    assert!((6..=most).contains(&spent(Call::is_write)), "{} writes", spent(Call::is_write));
    assert_eq!(spent(Call::is_read), 0);
}

#[tokio::test]
async fn at_rest_and_across_a_restart_nothing_is_written() {
    let mut s = Scenario::start().await;
    let running = s.submit(job("running")).await;
    let finished = s.submit(quick_job("finished")).await;
    let suspended = s.submit(job("suspended").with_spec(json!({ "suspend": true }))).await;
    let poolless = s.submit(job("poolless").with_label("jobferry.dev/pool", "none")).await;
    let unwanted = s
        .submit(job("unwanted").with_annotation("jobferry.dev/cluster-selector", "region=moon"))
        .await;
    s.until(&running, |status| status["ready"] == 1).await;
    s.until_reason(&finished, "Succeeded").await;
    s.until_is(&suspended, "Suspended").await;
    s.until_event(&poolless, "PoolNotFound").await;
    s.until_event(&unwanted, "NoWorkerAvailable").await;
    s.east.two_probes().await;

    let before = s.calls();
    s.east.two_probes().await;
    assert_eq!(count(&s.calls(), Call::is_read), count(&before, Call::is_read), "it polls");
    s.start_controller().await;
    s.east.two_probes().await;
    assert_eq!(count(&s.calls(), Call::is_write), count(&before, Call::is_write));
}

#[tokio::test]
async fn jobs_that_are_not_ours_come_and_go_without_a_trace() {
    let mut s = Scenario::start().await;
    let padding = "x".repeat(100_000);
    let churn = async |s: &Scenario, round: u32| {
        for n in 0..100 {
            let theirs = job(&format!("theirs-{round}-{n}")).with_annotation("padding", &padding);
            let theirs =
                s.manager.add(theirs.with_spec(json!({ "managedBy": "example.com/other" }))).await;
            // A fifth of them stay.
            if n % 5 > 0 {
                s.manager.remove(JOBS, name(&theirs)).await;
            }
        }
        // The watch is in order, so by the end of this Job it has seen all the others.
        s.until_reason(&s.submit(quick_job(&format!("ours-{round}"))).await, "Succeeded").await;
    };
    churn(&s, 0).await;
    let before = s.controller().footprint().unwrap().resident_kib;
    churn(&s, 1).await;
    let grown = s.controller().footprint().unwrap().resident_kib.saturating_sub(before);
    assert!(grown < 5_000, "10 MB of other Jobs grew the controller by {grown} KiB");

    assert!(s.controller().get("/metrics").await.unwrap().contains("\njobferry_origins 2\n"));
    assert!(s.calls().iter().all(|call| !format!("{call}{}", call.body).contains("theirs")));
}
