//! A broken cluster fails the suite at once, in its own words, rather than as a timeout later.

use anyhow::{Result, ensure};
use jobferry_testbed::{items, text};
use serde_json::{Value, json};

use crate::cluster::Cluster;

pub(crate) async fn check(cluster: &Cluster) -> Result<()> {
    let (nodes, pods) = (cluster.list("nodes").await?, cluster.list("pods -n kube-system").await?);
    ensure!(!nodes.is_empty(), "{} has no nodes", cluster.name);
    let faults: Vec<_> = nodes.iter().chain(&pods).filter_map(fault).collect();
    ensure!(faults.is_empty(), "{} is not ready for tests:\n{}", cluster.name, faults.join("\n"));

    let installed =
        cluster.run("kubectl get crd dispatches.jobferry.dev --ignore-not-found").await?;
    ensure!(
        installed.is_empty(),
        "{} has jobferry already, and the suite would remove it",
        cluster.name
    );
    Ok(())
}

fn fault(object: &Value) -> Option<String> {
    let status = &object["status"];
    let condition = |kind: &str| items(&status["conditions"]).iter().find(|c| c["type"] == kind);
    if condition("Ready").is_some_and(|c| c["status"] == "True") || status["phase"] == "Succeeded" {
        return None;
    }
    let containers =
        items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let causes = containers.map(|container| &container["state"]["waiting"]);
    let mut causes = causes.chain(condition("PodScheduled")).chain(condition("Ready"));
    let cause = causes.find(|cause| cause["reason"].is_string()).unwrap_or(status);
    let (name, reason) = (text(&object["metadata"]["name"]), text(&cause["reason"]));
    Some(format!("{} {name}: {reason}: {}", text(&object["kind"]), text(&cause["message"])))
}

/// For a cluster of our own, whose kube-system may be spoiled for a moment.
pub(crate) async fn prove_that_it_can_fail(cluster: &Cluster) -> Result<()> {
    let absent = json!({ "name": "main", "image": "localhost/absent", "imagePullPolicy": "Never" });
    for (name, selector, reason) in [
        ("homeless", json!({ "disk": "none" }), "didn't match Pod's node affinity/selector"),
        ("imageless", json!({}), "ErrImageNeverPull"),
    ] {
        let metadata = json!({ "name": name, "namespace": "kube-system" });
        let spec = json!({ "nodeSelector": selector, "containers": [absent] });
        cluster
            .create(
                &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }),
            )
            .await?;
        let pod = format!("-n kube-system pod/{name}");
        cluster.until(&pod, |pod| pod["status"].to_string().contains(reason)).await?;
        let verdict = check(cluster).await;
        ensure!(verdict.as_ref().is_err_and(|e| e.to_string().contains(reason)), "{verdict:?}");
        cluster.run(&format!("kubectl delete {pod} --force")).await?;
    }
    Ok(())
}
