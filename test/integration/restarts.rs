//! The controller may stop at any moment, and any reply may be lost.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::harness::*;

/// Runs a Job whose `n`th write takes effect but is never answered. Returns whether it had one.
async fn lose_reply(s: &mut Scenario, n: usize, crash: bool) -> bool {
    let writes = Arc::new(AtomicUsize::new(0));
    let counts = |call: &Call| {
        call.is_write() && ["jobs", "jobs/status", "dispatches"].contains(&&*call.resource())
    };
    let faults = [&s.manager, &s.east].map(|site| {
        let (losing, blocking) = (writes.clone(), writes.clone());
        // Between the lost reply and the crash, no further write gets through.
        let block =
            move |call: &Call| crash && counts(call) && blocking.load(Ordering::SeqCst) >= n;
        let lose =
            move |call: &Call| counts(call) && losing.fetch_add(1, Ordering::SeqCst) + 1 == n;
        [site.proxy.inject(Fault::Refuse(503), block), site.proxy.inject(Fault::LoseReply, lose)]
    });
    let origin = s.submit(quick_job(&format!("write-{n}"))).await;
    let selector = format!("jobferry.dev/origin-uid={}", uid(&origin));
    let struck = eventually("the write, or the Job's end", async || {
        let dispatches = s.manager.list(DISPATCHES, &selector).await.unwrap();
        let is_over = dispatches.iter().any(|dispatch| dispatch["status"]["reason"] == "Succeeded");
        let struck = writes.load(Ordering::SeqCst) >= n;
        (struck || is_over).then_some(struck)
    })
    .await;
    if crash {
        s.kill_controller();
        drop(faults);
        s.start_controller().await;
    }

    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    assert_eq!(s.manager.read(JOBS, name(&origin)).await["status"]["succeeded"], 1);
    let everywhere = async |resource| {
        s.east.list(resource, &selector).await.unwrap().len()
            + s.west.list(resource, &selector).await.unwrap().len()
    };
    assert_eq!(everywhere(PODS).await, 1, "after write {n}");
    eventually("one copy", async || (everywhere(JOBS).await == 1).then_some(())).await;
    struck
}

async fn each_write_in_turn(crash: bool) {
    let mut s = Scenario::start().await;
    let mut n = 1;
    while lose_reply(&mut s, n, crash).await {
        n += 1;
    }
    assert!(n > 5, "a Job's life has at least five writes, not {}", n - 1);
}

#[tokio::test]
async fn a_job_runs_once_whichever_write_the_controller_crashes_after() {
    each_write_in_turn(true).await;
}

#[tokio::test]
async fn a_job_runs_once_whichever_reply_is_lost() {
    each_write_in_turn(false).await;
}

#[tokio::test]
async fn a_copy_cannot_run_until_it_is_recorded() {
    let s = Scenario::start().await;
    let record = s.manager.proxy.inject(Fault::Refuse(503), |call| call.resource() == "dispatches");
    let origin = s.submit(quick_job("inert")).await;
    record.struck(3).await.unwrap();
    s.east.until(JOBS, "inert", |copy| is(copy, "Suspended")).await;
    assert!(s.east.all(PODS).await.is_empty());
    drop(record);
    s.until_is(&origin, "Complete").await;
}
