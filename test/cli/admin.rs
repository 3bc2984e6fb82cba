//! The administrators' commands.

use jobferry_testbed::crd;
use k8s_openapi::ByteString;

use crate::harness::*;

pub(crate) async fn stored_kubeconfig(t: &Turn, worker: &str) -> Option<Value> {
    let mut secret = t
        .api
        .within("jobferry-system")
        .get(SECRETS, &format!("{worker}-kubeconfig"))
        .await
        .unwrap()?;
    let bytes: ByteString = serde_json::from_value(secret["data"]["kubeconfig"].take()).unwrap();
    serde_json::from_slice(&bytes.0).ok()
}

#[tokio::test]
async fn joining_stores_only_the_accounts_token_and_is_safe_to_repeat() {
    let t = Turn::take("join").await;
    t.east.kubectl(&["delete", "clusterrole,clusterrolebinding", "jobferry-worker"]).await.unwrap();
    assert_eq!(
        t.join_as("east", t.east, "--label region=east").ok(),
        "workercluster/east joined\n"
    );
    t.submit(job("steady"), "Running").await;
    let stored = t
        .east
        .write_file("stored", &stored_kubeconfig(&t, "east").await.unwrap().to_string())
        .unwrap();
    let user = t
        .east
        .kubectl(&["--kubeconfig", stored.to_str().unwrap(), "auth", "whoami"])
        .await
        .unwrap();
    assert!(user.contains("system:serviceaccount:jobferry-system:jobferry-worker"), "{user}");

    t.api.patch(POOLS, "default", json!({ "spec": { "strategy": "Pack" } })).await.unwrap();
    t.join_as("east", t.east, "--server https://127.0.0.1:1 --timeout 3s").fails(5, "Unreachable");
    t.join_as("east", t.east, "--timeout 3s").fails(5, "Unreachable");
    t.join_as(
        "east",
        t.east,
        &format!("--label spot=true --server https://127.0.0.1:{}", t.east.port),
    )
    .ok();
    t.join_as("east", t.east, "--only-namespace default").fails(1, "join/steady runs on east");
    t.manager
        .kubectl(&["-n", "jobferry-system", "create", "secret", "generic", "mine-kubeconfig"])
        .await
        .unwrap();
    t.join_as("mine", t.west, "").fails(1, "not made by jobferry");
    assert!(has_row(&t.admin("get clusters -o wide").ok(), "east Ready 1 region=east,spot=true"));
    assert_eq!(t.api.get(POOLS, "default").await.unwrap().unwrap()["spec"]["strategy"], "Pack");
    t.until_reason("steady", "Running").await;
    assert_eq!(outcomes(&t.admin("get jobs -o json").json()["items"][0]), [""]);

    t.join_as("twin", t.east, "").fails(1, "joined already, as east");
    t.join_as("east", t.west, "").fails(1, "east is another cluster");
    t.join_as("self", t.manager, "").fails(1, "the manager itself");
    t.join_as("west", t.west, "--worker-context north").fails(1, "north");
    t.join_as("west", t.west, "--only-namespace absent").fails(1, "no namespace absent");
    t.join_as("West", t.west, "").fails(2, "lowercase");
    t.tenant("cordon east").fails(4, "ask an administrator");
    assert_eq!(t.api.list(WORKERS, "").await.unwrap().len(), 1);
}

#[tokio::test]
async fn exported_manifests_apply_and_then_need_only_a_token() {
    let t = Turn::take("export").await;
    t.west.kubectl(&["create", "namespace", "export"]).await.unwrap();
    for (side, cluster) in [("worker", t.west), ("manager", t.manager)] {
        let manifests = t.admin(&format!("join west --only-namespace export --export={side}")).ok();
        let file = cluster.write_file("export.yaml", &manifests).unwrap();
        cluster.kubectl(&["apply", "-f", file.to_str().unwrap()]).await.unwrap();
    }
    t.join_as("west", t.west, "").ok();
    assert_eq!(
        t.api.get(WORKERS, "west").await.unwrap().unwrap()["spec"]["namespaces"],
        json!(["export"])
    );
    t.submit(quick_job("confined"), "Succeeded").await;
}

#[tokio::test]
async fn a_worker_is_cordoned_drained_and_left() {
    let t = Turn::take("drain").await;
    t.join(t.east);
    t.submit(job("moving"), "Running").await;
    t.join(t.west);
    t.admin("cordon north").fails(3, "no worker north");
    t.admin("cordon west").ok();
    t.admin("leave east").fails(1, "1 job, such as drain/moving");
    t.admin("drain east --timeout 3s")
        .fails(5, "1 job left: 1 running on until another worker has room");

    t.admin("uncordon west").ok();
    assert_eq!(t.admin("drain east").ok(), "workercluster/east drained\n");
    t.admin("abandon east").ok();
    eventually(async || {
        has_row(&t.admin("get clusters").ok(), "east Ready, abandoned 0").then_some(())
    })
    .await;
    t.admin("leave east").ok();
    assert!(stored_kubeconfig(&t, "east").await.is_none());

    t.until_reason("moving", "Running").await;
    t.admin("leave west --force").ok();
    assert!(t.west.admin().unwrap().within("drain").list(JOBS, "").await.unwrap().is_empty());
    t.join(t.east);
    t.until_reason("moving", "Running").await;
    assert_eq!(
        outcomes(&t.admin("get jobs -o json").json()["items"][0]),
        ["Drained", "Drained", ""]
    );
}

#[tokio::test]
async fn a_leave_that_was_cut_short_is_finished_by_the_next() {
    let t = Turn::take("cut-short").await;
    t.join(t.east);
    t.manager.kubectl(&["delete", "workercluster", "east"]).await.unwrap();
    assert!(stored_kubeconfig(&t, "east").await.is_some());
    assert_eq!(t.admin("leave east").ok(), "workercluster/east removed\n");
    assert!(stored_kubeconfig(&t, "east").await.is_none());
    t.admin("leave east").fails(3, "no worker east");
}

#[tokio::test]
async fn check_passes_and_then_names_a_permission_that_is_taken_away() {
    let t = Turn::take("check").await;
    t.join(t.east);
    let table = t.admin("check").ok();
    for row in [
        "(manager) permissions ok",
        "east permissions ok",
        "east kinds ok Job, JobSet,",
        "east credentials ok until",
    ] {
        assert!(has_row(&table, row), "{table}");
    }

    let (east, roles) = (t.east.admin().unwrap(), "rbac.authorization.k8s.io/v1/clusterroles");
    let mut rules =
        items(&east.get(roles, "jobferry-worker").await.unwrap().unwrap()["rules"]).to_vec();
    rules.retain(|rule| !rule.to_string().contains("pods/log"));
    east.patch(roles, "jobferry-worker", json!({ "rules": rules })).await.unwrap();
    let failed =
        eventually(async || Some(t.admin("check")).filter(|answer| answer.code != 0)).await;
    assert!(has_row(&failed.fails(1, "1 check failed"), "east permissions FAILED get pods/log."));
    t.tenant("check").fails(4, "forbidden");
    let uninstalled = answer(t.command(&t.east.kubeconfig, "check"), "");
    assert!(has_row(&uninstalled.fails(1, "1 check failed"), "CRDs FAILED"));
}

#[tokio::test]
async fn check_names_the_settings_that_have_no_effect_and_their_cures() {
    let t = Turn::take("dead").await;
    t.join(t.east);
    let label = |pool: Value| {
        t.api.patch(
            NAMESPACES,
            "dead",
            json!({ "metadata": { "labels": { "jobferry.dev/pool": pool } } }),
        )
    };
    label("default".into()).await.unwrap();
    t.api
        .patch(POOLS, "default", json!({ "spec": { "propagate": { "secrets": true } } }))
        .await
        .unwrap();
    t.manager.kubectl(&["delete", "-f", "config/rbac/optional/secrets.yaml"]).await.unwrap();
    let table = eventually(async || {
        Some(t.admin("check").out).filter(|table| table.contains("propagateSecrets"))
    })
    .await;
    label(Value::Null).await.unwrap();
    t.manager.kubectl(&["create", "-f", "config/rbac/optional/secrets.yaml"]).await.unwrap();
    assert!(
        table.contains("namespace dead has no effect") && table.contains("MutatingAdmissionPolicy"),
        "{table}"
    );
}

#[tokio::test]
async fn check_names_the_copies_in_a_namespace_where_the_role_is_gone() {
    let t = Turn::take("closed").await;
    t.west.kubectl(&["create", "namespace", "closed"]).await.unwrap();
    t.west.kubectl(&["delete", "clusterrolebinding", "jobferry-worker"]).await.unwrap();
    t.join_as("west", t.west, "--only-namespace closed --only-namespace default").ok();
    t.submit(job("stranded"), "Running").await;
    t.without_controller(async || {
        t.west
            .kubectl(&["delete", "rolebinding", "jobferry-worker-jobs", "-n", "closed"])
            .await
            .unwrap();
        t.api
            .patch(WORKERS, "west", json!({ "spec": { "namespaces": ["default"] } }))
            .await
            .unwrap();
    })
    .await;
    let names_it = || has_row(&t.admin("check").out, "west copies Job closed/stranded.");
    eventually(async || names_it().then_some(())).await;
    t.until_reason("stranded", "WorkerUnavailable").await;
    t.west.kubectl(&["apply", "-f", "config/rbac/worker.yaml"]).await.unwrap();
    t.until_reason("stranded", "AwaitingMove").await;
}

#[tokio::test]
async fn what_is_imported_from_multikueue_runs_a_job_with_the_same_credentials() {
    let t = Turn::take("import").await;
    t.admin("import multikueue").fails(3, "no MultiKueueClusters");
    let kubeconfig = t.west.kubeconfig_for(
        t.west.port,
        &t.west.token("jobferry-system", "jobferry-worker").await.unwrap(),
    );
    t.api.create(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "old" }, "stringData": { "kubeconfig": kubeconfig } })).await.unwrap();
    let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    for (kind, spec) in [
        (
            "MultiKueueCluster",
            json!({ "clusterSource": { "kubeConfig": { "locationType": "Secret", "location": "old" } } }),
        ),
        ("MultiKueueConfig", json!({ "clusters": ["west"] })),
        (
            "AdmissionCheck",
            json!({ "controllerName": "kueue.x-k8s.io/multikueue", "parameters": { "name": "west" } }),
        ),
        (
            "ClusterQueue",
            json!({ "admissionChecksStrategy": { "admissionChecks": [{ "name": "west" }] } }),
        ),
        ("LocalQueue", json!({ "clusterQueue": "west" })),
    ] {
        let scope = if kind == "LocalQueue" { "Namespaced" } else { "Cluster" };
        t.api
            .create(
                crd("kueue.x-k8s.io", "v1beta2", kind, &anything)
                    .with_spec(json!({ "scope": scope })),
            )
            .await
            .unwrap();
        let object = json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": { "name": "west" }, "spec": spec });
        eventually(async || t.api.create(object.clone()).await.ok()).await;
    }

    assert!(
        !t.admin("import multikueue --kueue-namespace import --without-secrets")
            .ok()
            .contains("kind: Secret")
    );
    let file = t
        .manager
        .write_file("import.yaml", &t.admin("import multikueue --kueue-namespace import").ok())
        .unwrap();
    t.manager.kubectl(&["apply", "-f", file.to_str().unwrap()]).await.unwrap();
    t.submit(quick_job("moved").with_label("jobferry.dev/pool", "west"), "Succeeded").await;
    assert_eq!(t.admin("get clusters -n default -o json").json()["items"], json!([]));
}
