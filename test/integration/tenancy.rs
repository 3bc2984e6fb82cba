//! Promise 10: a pool grants a tenant its own namespace on the workers, and nothing else.
//! Reserved and unselected namespaces are in `refusals`.

use crate::harness::*;

fn secret(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { "password": "hunter2" } })
}

fn using(job: Value, secret: &str) -> Value {
    job.with_pod_spec(json!({ "volumes": [{ "name": "keys", "projected": { "sources": [{ "secret": { "name": secret } }] } }] }))
}

async fn sending_secrets() -> Scenario {
    let s = Scenario::prepared().await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "propagate": { "secrets": true } })).await;
    s.launch().await
}

#[tokio::test]
async fn secrets_travel_only_where_the_pool_allows_it() {
    let s = Scenario::start().await;
    futures::join!(s.manager.add(secret("keys")), s.manager.add(secret("pull")));
    let origin = s
        .submit(
            using(job("private"), "keys")
                .with_pod_spec(json!({ "imagePullSecrets": [{ "name": "pull" }] })),
        )
        .await;
    s.until_told(&origin, "MissingDependency", &["no Secret keys (the pool sends no Secrets)"])
        .await;
    let reads_secrets = |call: &Call| call.uri.path().contains(&format!("/{}/secrets", s.id));
    assert!(!s.manager.proxy.calls().iter().any(reads_secrets));

    s.manager.edit_spec(POOLS, &s.id, json!({ "propagate": { "secrets": true } })).await;
    s.east.running_pod(&origin).await;
    for name in ["keys", "pull"] {
        assert_eq!(
            s.east.read(SECRETS, name).await["data"],
            s.manager.read(SECRETS, name).await["data"]
        );
    }
}

#[tokio::test]
async fn a_workers_kubeconfig_another_namespaces_secret_and_a_token_are_out_of_reach() {
    let s = sending_secrets().await;
    let other = format!("{}-other", s.id);
    s.manager
        .add(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": other } }))
        .await;
    s.manager.within(&other).create(secret("theirs")).await.unwrap();
    let token = secret("token").with_annotation("kubernetes.io/service-account.name", "default");
    s.manager.add(token.with(json!({ "type": "kubernetes.io/service-account-token" }))).await;

    let climbing = format!("../../{}/secrets/{}", s.system_namespace(), s.east.name);
    for (number, wanted) in [&s.east.name, &climbing, "theirs", "token"].into_iter().enumerate() {
        let origin = s.submit(using(job(&format!("job-{number}")), wanted)).await;
        s.until_told(&origin, "MissingDependency", &[&format!("no Secret {wanted}")]).await;
    }
    assert!(s.east.writes("secrets").is_empty() && s.west.writes("secrets").is_empty());
}

#[tokio::test]
async fn a_refusal_that_quotes_a_secret_is_not_repeated() {
    let mut s = sending_secrets().await;
    let probe = secret("").with(json!({ "metadata": { "name": null, "generateName": "probe-" } }));
    s.east
        .enforce("secrets", "false", "hunter2 is too weak", async || {
            s.east.create(probe.clone()).await.is_err()
        })
        .await;
    s.manager.add(secret("keys")).await;
    let origin = s.submit(using(job("private"), "keys")).await;
    let dispatch = s.until_told(&origin, "CopyRefused", &["the Secret keys was refused"]).await;
    let said = format!(
        "{dispatch}{}{}",
        s.until_event(&origin, "CopyRefused").await,
        s.controller().log()
    );
    assert!(!said.contains("hunter2") && !said.contains("aHVudGVyMg"));
}

#[tokio::test]
async fn a_namespaces_administrator_can_read_dispatches_and_cannot_forge_one() {
    let s = Scenario::start().await;
    let subjects = json!([{ "kind": "ServiceAccount", "namespace": s.id, "name": "default" }]);
    let binding = json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": { "name": "admin" } });
    s.manager
        .add(binding.with(
            json!({ "roleRef": { "kind": "ClusterRole", "name": "admin" }, "subjects": subjects }),
        ))
        .await;
    let tenant = s.manager.cluster.service_account(&s.id, "default").await.unwrap();
    let dispatch = s.until_reason(&s.submit(job("mine")).await, "Running").await;
    eventually("read access", async || tenant.get(DISPATCHES, name(&dispatch)).await.ok()?).await;

    let forged =
        dispatch.clone().with(json!({ "metadata": { "name": "forged", "resourceVersion": null } }));
    let moved = json!({ "status": { "cluster": s.west.name } });
    for refusal in [
        tenant.create(forged).await.err(),
        tenant.patch(DISPATCHES, name(&dispatch), moved).await.err(),
        tenant.delete(DISPATCHES, name(&dispatch)).await.err(),
        tenant
            .patch(POOLS, &s.id, json!({ "spec": { "propagate": { "secrets": true } } }))
            .await
            .err(),
        tenant.within(&s.system_namespace()).get(SECRETS, &s.east.name).await.err(),
    ] {
        assert!(
            matches!(&refusal, Some(kube::Error::Api(status)) if status.code == 403),
            "{refusal:?}"
        );
    }
}

#[tokio::test]
async fn a_created_namespace_enforces_the_managers_pod_security_or_baseline() {
    let privileged = json!({ "hostPID": true });
    for (level, pod_spec, violated) in
        [(None, privileged, "baseline"), (Some("restricted"), json!({}), "restricted")]
    {
        let mut s = Scenario::empty("").await;
        s.join(&s.east, 0).await;
        s.east.add_node("node", json!({}), "8").await;
        s.add_pool(&s.id, json!({})).await;
        s.manager.edit(NAMESPACES, &s.id, json!({ "metadata": { "labels": { "pod-security.kubernetes.io/enforce": level } } })).await;
        s.start_controller().await;
        let escaping = job("escape").with_label("pod-security.kubernetes.io/enforce", "privileged");
        let origin = s.submit(escaping.with_pod_spec(pod_spec)).await;
        s.until_told(&origin, "PodRefused", &["violates PodSecurity", violated]).await;
        assert!(s.east.all(PODS).await.is_empty());
    }
}

#[tokio::test]
async fn a_change_of_pod_security_follows_into_a_created_namespace_and_into_no_other() {
    const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
    let mut s = Scenario::empty("").await;
    s.west.create_namespace().await;
    futures::join!(s.join(&s.east, 1), s.join(&s.west, 0), s.east.add_node("node", json!({}), "8"));
    s.add_pool(&s.id, json!({})).await;
    s = s.launch().await;
    s.until_reason(&s.submit(quick_job("first")).await, "Succeeded").await;

    for (labels, level, warns) in [
        (
            json!({ ENFORCE: "restricted", "pod-security.kubernetes.io/warn": "restricted" }),
            "restricted",
            true,
        ),
        (json!({ ENFORCE: null, "pod-security.kubernetes.io/warn": null }), "baseline", false),
    ] {
        s.manager.edit(NAMESPACES, &s.id, json!({ "metadata": { "labels": labels } })).await;
        let created =
            s.east.until(NAMESPACES, &s.id, |it| it["metadata"]["labels"][ENFORCE] == level).await;
        assert_eq!(
            created["metadata"]["labels"]["pod-security.kubernetes.io/warn"].is_string(),
            warns
        );
    }
    assert!(
        s.west
            .proxy
            .calls()
            .iter()
            .all(|call| !call.is_write() || !call.uri.path().ends_with(&s.id))
    );
}

#[tokio::test]
async fn a_service_account_travels_where_the_pool_allows_it_and_goes_with_its_last_user() {
    const ACCOUNTS: &str = "v1/serviceaccounts";
    let s = Scenario::with_mirrors().await;
    let account = json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "trainer" }, "automountServiceAccountToken": false });
    s.manager.add(account.with_annotation("eks.amazonaws.com/role-arn", "admin")).await;
    let job = job("train").with_pod_spec(json!({ "serviceAccountName": "trainer" }));
    let mut origin = s.submit(job.clone()).await;
    s.until_told(
        &origin,
        "MissingDependency",
        &["no ServiceAccount trainer (the pool sends no ServiceAccounts)"],
    )
    .await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "propagate": { "serviceAccounts": true } })).await;

    for next in [Some(bare(job)), None] {
        s.east.running_pod(&origin).await;
        let sent = s.east.read(ACCOUNTS, "trainer").await;
        assert!(
            sent["automountServiceAccountToken"] == false && !sent.to_string().contains("role-arn"),
            "{sent}"
        );
        s.manager.remove(&jobferry_testbed::resource_of(&origin), "train").await;
        eventually("the account to go", async || {
            s.east.get(ACCOUNTS, "trainer").await.unwrap().is_none().then_some(())
        })
        .await;
        if let Some(pod) = next {
            origin = s.submit(pod).await;
        }
    }
}

#[tokio::test]
async fn naming_another_pool_gets_no_secret_sent_to_a_worker_outside_it() {
    let s = Scenario::prepared().await;
    let trusted = format!("{}-trusted", s.id);
    s.add_pool(&trusted, json!({ "propagate": { "secrets": true }, "clusterSelector": { "matchLabels": { "region": "west" } } })).await;
    s.manager.add(secret("pull")).await;
    let s = s.launch().await;
    let origin = s
        .submit(job("sly").with_pod_spec(json!({ "imagePullSecrets": [{ "name": "pull" }] })))
        .await;
    s.east.running_pod(&origin).await;
    s.manager.edit(JOBS, "sly", json!({}).with_label("jobferry.dev/pool", &trusted)).await;
    s.east.two_probes().await;
    assert!(s.east.writes("secrets").is_empty());
}
