//! Leader election saves work. Promise 1 does not rest on it.

use jobferry_testbed::Controller;

use crate::harness::*;

async fn leads(controller: &Controller) -> bool {
    controller.get("/metrics").await.unwrap().contains("\njobferry_leader 1\n")
}

async fn until_leading(controller: &Controller, leading: bool) {
    eventually("a change of leader", async || (leads(controller).await == leading).then_some(()))
        .await;
}

#[tokio::test]
async fn a_standby_writes_nothing_and_takes_over_with_warm_caches() {
    let mut s = Scenario::prepared().await;
    s.flags = vec!["--leader-elect=true"];
    let mut s = s.launch().await;
    let (mut second, origin) = (s.spawn_controller().await.unwrap(), s.submit(job("steady")).await);
    s.until(&origin, |status| status["ready"] == 1).await;
    assert!(
        leads(s.controller()).await && !leads(&second).await && !second.log().contains("\"did ")
    );

    let lists = |s: &Scenario| {
        s.calls().iter().filter(|call| call.is_read() && call.resource() == "jobs").count()
    };
    let before = lists(&s);
    s.kill_controller();
    until_leading(&second, true).await;
    s.until_is(&s.submit(quick_job("after-a-crash")).await, "Complete").await;
    assert_eq!(lists(&s), before);

    s.start_controller().await;
    assert!(second.terminate().await.unwrap().success());
    until_leading(s.controller(), true).await;
    let holder = |call: &Call| {
        serde_json::from_str::<Value>(&call.body).unwrap()["spec"]["holderIdentity"].take()
    };
    let is_release = |call: &Call| call.code == Some(200) && text(&holder(call)).is_empty();
    assert!(s.manager.writes("leases").iter().any(is_release), "it waited for the Lease to expire");
    s.east.exit(&s.east.running_pod(&origin).await, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stands_down_by_its_own_clock_and_comes_back() {
    let mut s = Scenario::prepared().await;
    s.flags = vec!["--leader-elect=true"];
    let mut s = s.launch().await;
    let cut_off = s
        .manager
        .proxy
        .inject(Fault::Refuse(503), |call| call.is_write() && call.resource() == "leases");
    until_leading(s.controller(), false).await;
    let origin = s.submit(quick_job("later")).await;
    s.east.two_probes().await;
    assert!(s.east.writes("jobs").is_empty());
    drop(cut_off);
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn two_controllers_acting_together_run_each_index_once_through_a_drain() {
    let s = Scenario::prepared().await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "priority": 0 })).await;
    let mut s = s.launch().await;
    let second = s.spawn_controller().await.unwrap();
    let origins = futures::future::join_all(
        (0..8).map(|n| s.submit(indexed_job(&format!("job-{n}"), 3, 1).running("sleep 2"))),
    )
    .await;
    s.until(&origins[0], |status| status["succeeded"].as_u64() >= Some(1)).await;
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "draining": true })).await;

    for origin in &origins {
        assert_eq!(s.until_is(origin, "Complete").await["status"]["succeeded"], 3);
        assert!(!has_overlapped(origin), "{}", name(origin));
    }
    let has_raced = s.manager.writes("dispatches").iter().any(|call| call.code == Some(409));
    assert!(
        has_raced && second.log().contains("\"did ") && s.controller().log().contains("\"did ")
    );
}

/// Another leader may have run it, and its Dispatch has then gone with it.
#[tokio::test]
async fn an_origin_whose_deletion_the_caches_have_missed_is_not_released() {
    let s = Scenario::start().await;
    let creating = s.east.proxy.inject(Fault::Delay, |call| call.is_write());
    let origin = s.submit(job("deleted")).await;
    creating.struck(1).await.unwrap();
    let _behind = s.manager.proxy.inject(Fault::Mute, Call::is_watch);
    s.manager.remove(JOBS, name(&origin)).await;
    drop(creating);

    let changes = eventually("a change to the inert copy", async || {
        s.east.writes("jobs").get(1).map(|call| call.method.to_string())
    });
    assert_eq!(changes.await, "DELETE");
}
