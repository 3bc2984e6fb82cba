//! Someone deletes a Dispatch and removes its finalizer. The job still runs once.

use crate::harness::*;

async fn destroy_dispatch(s: &Scenario, origin: &Value) {
    let dispatch = s.until_dispatch(origin, |_| true).await;
    s.manager.remove(DISPATCHES, name(&dispatch)).await;
    let freed = json!({ "metadata": { "finalizers": null } });
    s.manager.edit(DISPATCHES, name(&dispatch), freed).await;
}

fn has_run_once(origin: &Value) -> bool {
    jobferry_testbed::runs().iter().filter(|run| run.origin_uid == uid(origin)).count() == 1
}

#[tokio::test]
async fn no_second_copy_starts_while_the_worker_is_away_whether_or_not_the_controller_saw_it() {
    let mut s = Scenario::start().await;
    let origins = [s.submit(job("seen")).await, s.submit(job("unseen")).await];
    for origin in &origins {
        s.until(origin, |status| status["ready"] == 1).await;
    }
    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.until_worker(&s.east, "Unreachable").await;
    destroy_dispatch(&s, &origins[0]).await;
    assert_eq!(outcomes(&s.until_reason(&origins[0], "WorkerUnavailable").await), [""]);

    s.kill_controller();
    destroy_dispatch(&s, &origins[1]).await;
    s.start_controller().await;
    s.until_told(&origins[1], "WorkerUnavailable", &["Dispatch was deleted", &s.east.name]).await;

    drop(outage);
    for origin in &origins {
        s.until_reason(origin, "Running").await;
        s.east.exit(&s.east.running_pod(origin).await, 0).await;
        s.until_is(origin, "Complete").await;
        assert!(has_run_once(origin));
    }
}

#[tokio::test]
async fn the_result_of_a_copy_that_has_just_ended_is_delivered() {
    let mut s = Scenario::start().await;
    for (name, code, result) in [("good", 0, "Complete"), ("bad", 1, "Failed")] {
        let origin = s.submit(job(name).with_spec(json!({ "backoffLimit": 0 }))).await;
        let pod = s.east.running_pod(&origin).await;
        s.kill_controller();
        s.east.exit(&pod, code).await;
        s.east.until(JOBS, name, |copy| is(copy, result)).await;
        destroy_dispatch(&s, &origin).await;
        s.start_controller().await;
        s.until_is(&origin, result).await;
        assert!(has_run_once(&origin));
    }
}
