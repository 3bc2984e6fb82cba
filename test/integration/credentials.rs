//! Tokens that expire, and plugins that fetch them.

use crate::harness::*;

#[tokio::test]
async fn a_short_lived_token_is_renewed_in_its_secret_and_its_expiry_is_a_metric() {
    let mut s = Scenario::start().await;
    let origin = s.submit(job("steady")).await;
    let pod = s.east.running_pod(&origin).await;
    let token = s
        .east
        .cluster
        .kubectl(&["-n", "jobferry-system", "create", "token", "jobferry-worker", "--duration=10m"])
        .await
        .unwrap();
    s.set_kubeconfig(&s.east, &s.east.cluster.kubeconfig_for(s.east.proxy.port, token.trim()))
        .await;
    until_expiry(&mut s, |seconds| (3000..=3600).contains(&seconds)).await;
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

fn lists(worker: &Site) -> usize {
    worker.proxy.calls().iter().filter(|call| call.is_read() && call.resource() == "pods").count()
}

async fn until_expiry(s: &mut Scenario, holds: impl Fn(i64) -> bool) {
    let metric = format!(
        "jobferry_worker_credentials_expiry_timestamp_seconds{{worker=\"{}\"}} ",
        s.east.name
    );
    eventually("the credentials' expiry", async || {
        let metrics = s.controller().get("/metrics").await.unwrap();
        let expiry: i64 = metrics.split_once(&metric)?.1.lines().next()?.parse().ok()?;
        holds(expiry - jiff::Timestamp::now().as_second()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_new_token_of_the_same_account_is_taken_without_listing_again() {
    let mut s = Scenario::prepared().await;
    // Its token is good for as long as this Secret exists.
    let home = s.east.within("jobferry-system");
    home.create(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": s.id } }))
        .await
        .unwrap();
    let create = [
        "-n",
        "jobferry-system",
        "create",
        "token",
        "jobferry-worker",
        "--duration=2h",
        "--bound-object-kind=Secret",
        "--bound-object-name",
        &s.id,
    ];
    let first = s.east.cluster.kubectl(&create).await.unwrap();
    s.set_kubeconfig(&s.east, &s.east.cluster.kubeconfig_for(s.east.proxy.port, first.trim()))
        .await;
    s = s.launch().await;
    let origin = s.submit(job("steady")).await;
    let (pod, before) = (s.east.running_pod(&origin).await, lists(&s.east));

    s.set_kubeconfig(&s.east, &s.east.kubeconfig().await).await;
    until_expiry(&mut s, |seconds| seconds > 86_400).await;
    home.delete(SECRETS, &s.id).await.unwrap();
    let old = s
        .east
        .cluster
        .write_file(&s.id, &s.east.cluster.kubeconfig_for(s.east.cluster.port, first.trim()))
        .unwrap();
    let is_revoked = async || {
        s.east.cluster.kubectl(&["--kubeconfig", old.to_str()?, "auth", "whoami"]).await.err()
    };
    eventually("the first token to be refused", is_revoked).await;
    s.east.proxy.cut();
    s.east.exit(&pod, 0).await;
    s.until_reason(&origin, "Succeeded").await;
    assert_eq!(lists(&s.east), before);
}

#[tokio::test]
async fn a_cluster_profile_gives_the_address_and_its_plugin_is_run_again_without_listing_again() {
    const PROFILES: &str = "multicluster.x-k8s.io/v1alpha1/clusterprofiles";
    let mut s = Scenario::prepared().await;
    let any = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    s.manager
        .add(jobferry_testbed::crd("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile", &any))
        .await;
    let kubeconfig: Value = serde_json::from_str(&s.east.kubeconfig().await).unwrap();
    // Its credentials last three seconds until the marker exists. It answers only if it is told of the cluster.
    let script = r#"case $KUBERNETES_EXEC_INFO in *'"clusterName":"east"'*) ;; *) exit 1 ;; esac
        [ -e "$0" ] && life=86400 || life=3
        printf '{"status":{"token":"%s","expirationTimestamp":"%s"}}' "$TOKEN" "$(date -u -d "$life sec" +%FT%TZ)""#;
    let marker = s.manager.cluster.kubeconfig.with_file_name(format!("{}-marker", s.id));
    let token = json!([{ "name": "TOKEN", "value": kubeconfig["users"][0]["user"]["token"] }]);
    let exec = json!({ "command": "sh", "args": ["-c", script, marker], "env": token, "provideClusterInfo": true });
    s.flags.push(
        format!("--cluster-profile-provider={}", json!({ "name": "cloud", "execConfig": exec }))
            .leak(),
    );

    let profile = json!({ "name": "east", "namespace": s.id });
    let both = s
        .manager
        .patch(WORKERS, &s.east.name, json!({ "spec": { "clusterProfile": profile } }))
        .await;
    assert!(both.unwrap_err().to_string().contains("either kubeconfigSecret or clusterProfile"));
    s.manager
        .edit_spec(
            WORKERS,
            &s.east.name,
            json!({ "clusterProfile": profile, "kubeconfigSecret": null }),
        )
        .await;
    s.start_controller().await;
    let until_told = async |words: &str| {
        s.manager
            .until(WORKERS, &s.east.name, |it| {
                text(&condition(it, "Ready")["message"]).contains(words)
            })
            .await
    };
    until_told(&format!("There is no ClusterProfile {}/east", s.id)).await;
    s.manager
        .add(object("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", "east", json!({})))
        .await;
    let extensions = json!([{ "name": "client.authentication.k8s.io/exec", "extension": { "clusterName": "east" } }]);
    let cluster =
        kubeconfig["clusters"][0]["cluster"].clone().with(json!({ "extensions": extensions }));
    for (name, cluster, words) in [
        ("other", cluster.clone(), "offers other"),
        (
            "cloud",
            cluster.clone().with(json!({ "insecure-skip-tls-verify": true })),
            "--allow-kubeconfig=skip-verify",
        ),
        ("cloud", cluster, "is connected"),
    ] {
        s.manager
            .edit(
                PROFILES,
                "east/status",
                json!({ "status": { "accessProviders": [{ "name": name, "cluster": cluster }] } }),
            )
            .await;
        until_told(words).await;
    }

    let origin = s.submit(job("cloud")).await;
    let (pod, before) = (s.east.running_pod(&origin).await, lists(&s.east));
    std::fs::write(marker, "").unwrap();
    until_expiry(&mut s, |seconds| seconds > 3600).await;
    s.east.exit(&pod, 0).await;
    s.until_reason(&origin, "Succeeded").await;
    assert_eq!(lists(&s.east), before);
}

/// A load balancer forgets a connection on which no packet has passed for four minutes.
#[tokio::test]
async fn no_connection_to_a_worker_is_silent_for_more_than_a_minute() {
    let s = Scenario::start().await;
    let watches = Vec::from_iter(s.east.proxy.calls().into_iter().filter(Call::is_watch));
    assert!(
        !watches.is_empty()
            && watches.iter().all(|call| call.uri.query().unwrap().contains("timeoutSeconds=60&"))
    );

    let far_end = format!("0100007F:{:04X}", s.east.proxy.port);
    eventually("a keep-alive timer on each connection", async || {
        let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let sockets = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let timers =
            Vec::from_iter(sockets.filter(|it| it[2] == far_end && it[3] == "01").map(|it| it[5]));
        // The timer's kind, and the hundredths of a second until it fires.
        let is_keep_alive = |timer: &&str| {
            timer
                .strip_prefix("02:")
                .is_some_and(|left| u32::from_str_radix(left, 16).unwrap() < 6000)
        };
        (!timers.is_empty() && timers.iter().all(is_keep_alive)).then_some(())
    })
    .await;
}
