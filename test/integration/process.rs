//! The controller as a process: its endpoints, its start and its end.

use crate::harness::*;

#[tokio::test]
async fn it_serves_health_and_metrics_and_stops_cleanly_with_a_call_hung() {
    let mut s = Scenario::start().await;
    s.until_is(&s.submit(quick_job("counted")).await, "Complete").await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(s.controller().get(path).await.unwrap(), "ok\n");
    }
    let metrics = s.controller().get("/metrics").await.unwrap();
    assert!(metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("jobferry_")));
    let east = format!("worker=\"{}\"}} 1", s.east.name);
    let expected = [
        format!("jobferry_worker_ready{{{east}"),
        format!("method=\"POST\",outcome=\"ok\",{east}"),
    ];
    assert_mentions(&metrics.into(), &[&expected[0], &expected[1]]);

    let hung = s.east.proxy.inject(Fault::Delay, Call::is_write);
    s.submit(job("hung")).await;
    hung.struck(1).await.unwrap();
    assert!(s.controller().terminate().await.unwrap().success());
    assert!(s.controller().log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[tokio::test]
async fn it_is_not_ready_while_it_cannot_watch_the_manager() {
    let mut s = Scenario::start().await;
    let outage = s.manager.proxy.inject(Fault::Refuse(503), |_| true);
    s.manager.proxy.cut();
    eventually("unreadiness", async || s.controller().get("/readyz").await.err()).await;
    s.controller().get("/healthz").await.unwrap();
    let origin = s.submit(quick_job("meanwhile")).await;
    drop(outage);
    eventually("readiness", async || s.controller().get("/readyz").await.ok()).await;
    s.until_is(&origin, "Complete").await;
}

#[tokio::test]
async fn a_start_that_cannot_work_ends_with_the_remedy() {
    let s = Scenario::empty("").await;
    for (code, remedy) in [(404, "config/crd"), (403, "config/rbac/manager.yaml")] {
        let _missing =
            s.manager.proxy.inject(Fault::Refuse(code), |call| call.resource() == "dispatches");
        let error = s.spawn_controller().await.err().unwrap();
        assert_mentions(&error.to_string().into(), &["dispatches", remedy]);
    }

    let broken = s.manager.cluster.write_file(&s.id, "users: [token: hunter2").unwrap();
    let mut command = std::process::Command::new(JOBFERRY);
    let output = command
        .args(["controller", "--listen=127.0.0.1:0", "--kubeconfig"])
        .arg(broken)
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(errors.contains("is not a kubeconfig") && !errors.contains("hunter2"), "{errors}");
}
