//! Tokens that expire, and plugins that fetch them.

use crate::harness::*;

#[tokio::test]
async fn a_short_lived_token_is_renewed_in_its_secret_and_its_expiry_is_a_metric() {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    let metric = format!(
        "jobferry_worker_credentials_expiry_timestamp_seconds{{worker=\"{}\"}} ",
        s.east.name
    );

    let token = s
        .east
        .cluster
        .kubectl(&["-n", "jobferry-system", "create", "token", "jobferry-worker", "--duration=10m"])
        .await
        .unwrap();
    s.set_kubeconfig(&s.east, &s.east.cluster.kubeconfig_for(s.east.proxy.port, token.trim()))
        .await;
    eventually("an hour's token", async || {
        let metrics = s.controller().get("/metrics").await.unwrap();
        let expiry: i64 = metrics.split_once(&metric)?.1.lines().next()?.parse().ok()?;
        (3000..=3600).contains(&(expiry - jiff::Timestamp::now().as_second())).then_some(())
    })
    .await;
    assert!(!s.controller().log().contains(token.trim()));

    s.start_controller().await;
    s.east.exit(&pod, 0).await;
    assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    assert_eq!(s.east.writes("serviceaccounts/token").len(), 1);
}

#[tokio::test]
async fn a_credential_plugin_is_run_with_a_deadline_and_never_quoted() {
    let mut s = Scenario::prepared().await;
    s.flags.push("--allow-kubeconfig=exec");
    let kubeconfig: Value = serde_json::from_str(&s.east.kubeconfig().await).unwrap();
    let running = |script: &str| {
        let answer = json!({ "status": { "token": kubeconfig["users"][0]["user"]["token"], "expirationTimestamp": "2099-01-01T00:00:00Z" } });
        let exec = json!({ "command": "sh", "args": ["-c", script], "env": [{ "name": "ANSWER", "value": answer.to_string() }] });
        let mut kubeconfig = kubeconfig.clone();
        kubeconfig["users"][0]["user"] = json!({ "exec": exec });
        kubeconfig.to_string()
    };
    s.start_controller().await;
    for (script, words) in [
        ("exec sleep 600", "did not answer in time"),
        ("echo hunter2; exit 3", "gave no credentials"),
    ] {
        s.set_kubeconfig(&s.east, &running(script)).await;
        s.manager
            .until(WORKERS, &s.east.name, |worker| {
                text(&condition(worker, "Ready")["message"]).contains(words)
            })
            .await;
    }
    s.set_kubeconfig(&s.east, &running("printf %s \"$ANSWER\"")).await;
    s.until_worker(&s.east, "Connected").await;
    s.east.running_pod(&s.submit(job("cloud")).await).await;
    assert!(!s.controller().log().contains("hunter2"));
}
