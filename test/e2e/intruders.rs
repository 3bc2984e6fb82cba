//! Promise 12: a way in needs the manager's permission, and leads only to the mirror's own pod.

use anyhow::{Result, ensure};
use base64::prelude::*;
use jobferry_testbed::{eventually, text};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};

use crate::jobs::{TEAM, name};
use crate::{Suite, cluster::Cluster, installation::CONTROLLERS};

/// Writes `USER.crt` and `USER.key`, which the cluster trusts.
async fn issue_certificate(cluster: &Cluster, user: &str) -> Result<()> {
    let (key, mut subject) = (KeyPair::generate()?, CertificateParams::default());
    subject.distinguished_name.push(DnType::CommonName, user);
    let request = BASE64_STANDARD.encode(subject.serialize_request(&key)?.pem()?);
    cluster.create(&json!({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": { "name": user },
        "spec": { "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"], "request": request },
    })).await?;
    cluster.run(&format!("kubectl certificate approve {user}")).await?;
    let signed =
        cluster.until(&format!("csr/{user}"), |it| it["status"]["certificate"].is_string()).await?;
    std::fs::write(
        cluster.directory.join(format!("{user}.crt")),
        BASE64_STANDARD.decode(text(&signed["status"]["certificate"]))?,
    )?;
    std::fs::write(cluster.directory.join(format!("{user}.key")), key.serialize_pem())?;
    cluster.run(&format!("kubectl delete csr/{user}")).await.map(drop)
}

pub(crate) async fn the_nodes_port_wants_a_certificate_with_nodes_proxy(
    suite: &Suite,
) -> Result<()> {
    let manager = &suite.manager;
    issue_certificate(manager, "monitor").await?;
    let (controllers, hello) = (
        manager.list(&format!("pods {CONTROLLERS}")).await?,
        manager.list("pods -l job-name=hello").await?,
    );
    // kubectl may give up a forward once one of its connections has been cut, so each call has its own.
    let call = async |credentials: &str, path: &str| {
        let (_forward, port) = manager
            .forward(&format!("-n jobferry-system {} :kubelet", name(&controllers[0])))
            .await?;
        let server = format!(
            "--kubeconfig=/dev/null --server=https://127.0.0.1:{port} --insecure-skip-tls-verify"
        );
        let url = format!("/{path}/default/{}/main?command=id", name(&hello[0]));
        let output = manager
            .output(&format!("kubectl {server} {credentials} get --raw '{url}'"), "")
            .await?;
        anyhow::Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
    };
    let expect = async |credentials: &str, path: &str, refusal: &str| {
        let answer = call(credentials, path).await?;
        ensure!(answer.contains(refusal), "{path} gave {answer}");
        Ok(())
    };
    let monitor = "--client-certificate=monitor.crt --client-key=monitor.key";
    expect("--token=any", "containerLogs", "must be logged in").await?;
    expect("--token=any", "exec", "must be logged in").await?;
    expect(monitor, "containerLogs", "monitor may not get nodes/proxy").await?;

    manager.run("kubectl create clusterrole monitor --verb=get --resource=nodes/proxy --resource-name=jobferry").await?;
    manager
        .run("kubectl create clusterrolebinding monitor --clusterrole=monitor --user=monitor")
        .await?;
    let reads = async || call(monitor, "containerLogs").await.ok().filter(|log| log == "hello\n");
    eventually("the role to be in force", reads).await?;
    expect(monitor, "exec", "monitor may not create nodes/proxy").await?;
    manager.run("kubectl delete clusterrole,clusterrolebinding monitor").await.map(drop)
}

pub(crate) async fn a_tenant_gets_only_into_the_pods_that_rbac_allows(suite: &Suite) -> Result<()> {
    let manager = &suite.manager;
    let (victim, own) =
        (suite.start_waiting_job("victim").await?, suite.start_waiting_job("own").await?);
    let (target, own_mirror) =
        (suite.until_reachable("victim").await?, suite.until_reachable("own").await?);
    // A wildcard that is meant for reading must not let the viewer in either.
    let rules = json!([{ "apiGroups": ["view.jobferry.dev"], "resources": ["*"], "verbs": ["*"] }]);
    let metadata = json!({ "name": "reader", "namespace": TEAM });
    manager.create(&json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules })).await?;
    for line in [
        format!("-n {TEAM} create rolebinding reader --role=reader --user=viewer"),
        format!("-n {TEAM} create rolebinding editor --clusterrole=edit --user=editor"),
        "create rolebinding outsider --clusterrole=edit --user=outsider".into(),
    ] {
        manager.run(&format!("kubectl {line}")).await?;
    }
    let exec = |program, user, pod: &str| {
        format!("{program} --as {user} -n {TEAM} exec {pod} -- hostname")
    };
    let allowed = "kubectl --as outsider get pods";
    eventually("the roles to be in force", async || manager.run(allowed).await.ok()).await?;
    let victims_name = format!("{}\n", name(&victim));
    manager
        .expect(&[
            (exec("kubectl", "editor", "job/victim"), &victims_name),
            (exec("jobferry", "editor", "job/victim"), &victims_name),
            (format!("kubectl --as viewer -n {TEAM} logs job/victim"), ""),
        ])
        .await?;

    // All that a tenant can write of the victim's mirror: on new pods, and on a real mirror.
    for (user, namespace) in [("editor", TEAM), ("outsider", "default")] {
        let mut forged = target.clone();
        let address = json!({ "jobferry.dev/mirror": format!("{namespace}/{}", name(&target)) });
        let metadata = json!({ "name": "forged", "namespace": namespace, "uid": null, "resourceVersion": null, "ownerReferences": null, "annotations": address });
        json_patch::merge(&mut forged["metadata"], &metadata);
        manager.feed(&format!("kubectl --as {user} create -f -"), &forged.to_string()).await?;
    }
    let copied = json!({ "metadata": { "labels": target["metadata"]["labels"], "annotations": target["metadata"]["annotations"], "ownerReferences": target["metadata"]["ownerReferences"] } });
    manager
        .run(&format!(
            "kubectl --as editor -n {TEAM} patch pod {} --type merge -p '{copied}'",
            name(&own_mirror)
        ))
        .await?;
    manager
        .expect(&[(exec("kubectl", "editor", name(&own_mirror)), &format!("{}\n", name(&own)))])
        .await?;
    manager
        .expect_refusals(&[
            (exec("kubectl", "viewer", name(&target)), "forbidden"),
            (exec("jobferry", "viewer", "job/victim"), "viewer may not create pods/exec"),
            (exec("kubectl", "outsider", name(&target)), "forbidden"),
            (exec("kubectl", "editor", "forged"), "not one of jobferry's mirrors"),
            ("kubectl --as outsider logs forged".into(), "not one of jobferry's mirrors"),
            (another_namespaces_exec(&target, &victim), "NotFound"),
        ])
        .await?;

    manager.run(&format!("kubectl -n {TEAM} delete pod/forged")).await?;
    manager.run("kubectl delete pod/forged rolebinding/outsider").await?;
    suite.finish("victim", &victim).await?;
    suite.finish("own", &own).await
}

fn another_namespaces_exec(mirror: &Value, pod: &Value) -> String {
    let (origin, pod) = (
        text(&mirror["metadata"]["labels"]["jobferry.dev/origin-uid"]),
        text(&pod["metadata"]["uid"]),
    );
    format!(
        "kubectl --as outsider get --raw '/apis/view.jobferry.dev/v1alpha1/namespaces/default/jobruns/{origin}/exec?pod={pod}&command=id'"
    )
}
