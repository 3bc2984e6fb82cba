//! What a Job costs, and promise 9: at rest the controller is silent.

use crate::harness::*;

fn count(calls: &[Call], which: fn(&Call) -> bool) -> usize {
    calls.iter().filter(|call| which(call)).count()
}

/// How many of the copy's states are passed on depends on how long they last, and none is written twice.
#[tokio::test]
async fn a_plain_job_costs_two_writes_on_its_worker_one_event_one_write_a_state_and_no_reads() {
    let s = Scenario::start().await;
    // The first job also fills the caches that it needs.
    s.until_reason(&s.submit(quick_job("first")).await, "Succeeded").await;
    s.east.two_probes().await;
    let sites = [&s.manager, &s.east, &s.west];
    let before = sites.map(|site| site.proxy.calls().len());

    let origin = s.submit(job("plain")).await;
    s.until(&origin, |status| status["ready"] == 1).await;
    s.until_dispatch(&origin, |dispatch| dispatch["status"]["podTotals"]["ready"] == 1).await;
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    s.until_reason(&origin, "Succeeded").await;
    s.east.two_probes().await;

    let calls: Vec<_> =
        sites.iter().zip(before).flat_map(|(site, n)| site.proxy.calls().split_off(n)).collect();
    assert_eq!(count(&calls, Call::is_read), 0);
    let writes =
        |resource| calls.iter().filter(move |call| call.is_write() && call.resource() == resource);
    assert_eq!(["jobs", "events", "leases"].map(|resource| writes(resource).count()), [2, 1, 1]);
    let statuses: Vec<_> =
        writes("jobs/status").map(|call| call.body.split_once("\"/status\"").unwrap().1).collect();
    assert!(
        statuses.len() <= 5 && statuses.windows(2).all(|pair| pair[0] != pair[1]),
        "{statuses:#?}"
    );
    let states = writes("dispatches")
        .map(|call| serde_json::from_str::<Value>(&call.body).unwrap()["status"].take());
    let states: Vec<_> = states.collect();
    assert!(states.len() <= 6 && states.windows(2).all(|pair| pair[0] != pair[1]), "{states:#?}");
    assert_eq!(count(&calls, Call::is_write), 4 + statuses.len() + states.len());
    // Their API servers have stopped tracking who wrote which field, whoever has written since.
    for object in [s.east.all(JOBS).await, s.manager.all(DISPATCHES).await].concat() {
        assert_eq!(object["metadata"]["managedFields"], Value::Null, "{object}");
    }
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
            // Most stay, so that holding them would show.
            if n % 5 == 0 {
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
    assert!(grown < 4_000, "8 MB of other Jobs grew the controller by {grown} KiB");

    assert!(s.controller().get("/metrics").await.unwrap().contains("\njobferry_origins 2\n"));
    assert!(s.calls().iter().all(|call| !format!("{call}{}", call.body).contains("theirs")));
}
