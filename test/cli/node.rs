//! The virtual Node, and who may call its port.

use crate::harness::*;

const NODES: &str = "v1/nodes";
const SIGNER: &str = "kubernetes.io/kubelet-serving";

async fn node(t: &Turn, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(async || t.api.get(NODES, "jobferry").await.unwrap().filter(&holds)).await
}

/// What the Node's port answers to a client with this certificate, which verifies the port's own.
fn call(t: &Turn, node: &Value, client: &str, path: &str) -> String {
    let port = &node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"];
    let file =
        |name: String| t.manager.kubeconfig.with_file_name("..").join(name).display().to_string();
    let output = t
        .manager
        .kubectl_command(&["get", "--raw", path, "--kubeconfig=/dev/null"])
        .arg(format!("--server=https://127.0.0.1:{port}"))
        .args(["--certificate-authority", &file("ca.crt".into())])
        .args(["--client-certificate", &file(format!("{client}.crt"))])
        .args(["--client-key", &file(format!("{client}.key"))])
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
async fn the_node_is_ready_comes_back_when_deleted_and_is_removed_by_the_command() {
    let t = Turn::take("virtual-node").await;
    t.with_node(&[], async || {
        let first = node(&t, |it| is(it, "Ready")).await;
        assert_eq!(first["metadata"]["labels"]["type"], "virtual-kubelet");
        assert_eq!(
            [&first["spec"]["taints"][0]["effect"], &first["status"]["allocatable"]["pods"]],
            ["NoSchedule", "0"]
        );
        let leases = t.api.within("kube-node-lease");
        eventually(async || leases.get("coordination.k8s.io/v1/leases", "jobferry").await.unwrap())
            .await;

        t.submit(job("waiting"), "PoolNotFound").await;
        let why =
            async || t.manager.kubectl(&["logs", "-n", t.namespace, "job/waiting"]).await.err();
        eventually(async || {
            why().await.filter(|it| it.to_string().contains("waiting to start: PoolNotFound"))
        })
        .await;

        let given_up =
            json!({ "status": { "conditions": [{ "type": "Ready", "status": "Unknown" }] } });
        t.api.patch(NODES, "jobferry/status", given_up).await.unwrap();
        node(&t, |it| is(it, "Ready")).await;
        t.api.delete(NODES, "jobferry").await.unwrap();
        node(&t, |it| uid(it) != uid(&first) && is(it, "Ready")).await;
    })
    .await;

    assert!(t.admin("check").out.contains("Run `jobferry remove-node`"));
    t.tenant("remove-node").fails(4, "cannot read the Node");
    assert!(t.admin("remove-node").ok().contains("1 mirror pod"));
    assert_eq!(
        (t.api.get(NODES, "jobferry").await.unwrap(), t.api.list(PODS, "").await.unwrap()),
        (None, vec![])
    );
    assert_eq!(t.admin("remove-node").ok(), "There is no virtual Node.\n");
}

#[tokio::test]
async fn a_real_node_of_that_name_gets_no_mirror_and_is_not_removed() {
    let t = Turn::take("real-node").await;
    let real =
        t.api.create(jobferry_testbed::node("jobferry", json!({}), "1", "1Gi")).await.unwrap();
    t.with_node(&[], async || {
        t.submit(job("waiting"), "PoolNotFound").await;
        assert!(t.admin("check").fails(1, "failed").contains("a real node is named jobferry"));
    })
    .await;
    t.admin("remove-node").ok();
    assert_eq!((node(&t, |_| true).await, t.api.list(PODS, "").await.unwrap()), (real, vec![]));
    t.api.delete(NODES, "jobferry").await.unwrap();
}

#[tokio::test]
async fn with_a_signer_the_port_can_be_verified_and_a_caller_needs_nodes_proxy() {
    let t = Turn::take("signed-node").await;
    // As the chart grants them with node.signerName.
    let group = ["certificates.k8s.io"];
    let rules = json!([
        { "apiGroups": group, "resources": ["certificatesigningrequests"], "verbs": ["get", "create"] },
        { "apiGroups": group, "resources": ["certificatesigningrequests/approval"], "verbs": ["update"] },
        { "apiGroups": group, "resources": ["signers"], "resourceNames": [SIGNER], "verbs": ["approve"] },
    ]);
    let role = json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": { "name": "signing" }, "rules": rules });
    t.api.create(role).await.unwrap();
    let bind = "create clusterrolebinding signing --clusterrole signing --serviceaccount jobferry-system:jobferry";
    t.manager.kubectl(&Vec::from_iter(bind.split(' '))).await.unwrap();

    t.with_node(&["--node-signer", SIGNER], async || {
        let node = node(&t, |it| is(it, "Ready")).await;
        assert_eq!(call(&t, &node, "kube-apiserver-kubelet-client", "/healthz"), "ok");
        for path in
            ["/healthz", "/containerLogs/default/any/main", "/exec/default/any/main?command=id"]
        {
            let answer = call(&t, &node, "bystander", path);
            assert!(
                answer.contains("bystander may not") && answer.contains("nodes/proxy"),
                "{answer}"
            );
        }
    })
    .await;
    t.admin("remove-node").ok();
}

#[tokio::test]
async fn exec_says_that_it_needs_the_node() {
    let t = Turn::take("no-exec").await;
    t.join(t.east);
    t.submit(job("train"), "Running").await;
    t.admin("exec job/train -- true").fails(1, "node.enabled");
    t.admin("exec job/train").fails(2, "COMMAND");
}

#[tokio::test]
async fn the_commands_know_pods_and_the_node_stays_while_it_has_one() {
    let t = Turn::take("pod-origins").await;
    t.join(t.east);
    let own = |name| bare(job(name)).with_spec(json!({ "schedulerName": "jobferry" }));
    let deployment = |name, spec: Value| {
        let template = json!({ "spec": spec })
            .with_spec(json!({ "restartPolicy": "Always" }))
            .with_label("app", name);
        let spec = json!({ "selector": { "matchLabels": { "app": name } }, "template": template });
        json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name }, "spec": spec })
    };
    let claims = json!({ "volumeClaimTemplates": [{ "metadata": { "name": "data" }, "spec": claim_spec() }] });
    let database = deployment("db", own("")["spec"].take())
        .with(json!({ "kind": "StatefulSet" }))
        .with_spec(claims);
    let sweep = job("sweep").with_pod_spec(json!({ "schedulerName": "jobferry" }));
    let file = [
        own("one"),
        deployment("web", own("")["spec"].take()),
        sweep,
        deployment("local", bare(job(""))["spec"].take()),
    ];
    let explain = |objects: &[Value]| {
        let text = Vec::from_iter(objects.iter().map(Value::to_string)).join("\n");
        answer(t.command(&t.tenant_kubeconfig, "explain -f -"), &text)
    };
    explain(&file).fails(1, "node.enabled");

    t.with_node(&[], async || {
        t.api.create(own("task")).await.unwrap();
        t.until_reason("task", "Running").await;
        assert!(has_row(&t.tenant("get jobs").ok(), "Pod task east Running"));
        assert!(has_row(&t.tenant("explain po/task").ok(), "east has the job"));
        let answer = explain(&file);
        assert!(answer.err.contains("Deployment local is skipped"), "{answer:#?}");
        assert_eq!(answer.ok().matches("would run on east").count(), 3);
        assert!(
            explain(&[database])
                .fails(1, "would not run")
                .contains("PersistentVolumeClaim data-db-0")
        );

        t.admin("remove-node").fails(1, "such as pod-origins/task");
        t.manager.kubectl(&["delete", "pod", "task", "-n", t.namespace]).await.unwrap();
    })
    .await;
    t.admin("remove-node").ok();
}
