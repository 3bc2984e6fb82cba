//! Install, upgrade and uninstall, as the README and docs/install.md give them.

use std::fs;

use anyhow::{Context, Result, ensure};
use jobferry_testbed::{items, repository, text};
use serde_json::json;

use crate::{Suite, jobs::TEAM};

pub(crate) const CONTROLLERS: &str = "-n jobferry-system -l app.kubernetes.io/name=jobferry";
const ACCOUNT: &str = "--as system:serviceaccount:jobferry-system:jobferry";

impl Suite {
    fn edit(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let path = self.manager.directory.join(file);
        let text = fs::read_to_string(&path)?;
        ensure!(text.contains(from), "{file} has no {from:?}");
        Ok(fs::write(path, text.replacen(from, to, 1))?)
    }

    async fn controller_may(&self, action: &str) -> Result<bool> {
        let answer =
            self.manager.output(&format!("kubectl auth can-i {action} {ACCOUNT}"), "").await?;
        ensure!([&b"yes\n"[..], b"no\n"].contains(&&*answer.stdout), "{answer:?}");
        Ok(answer.status.success())
    }

    async fn check_that_the_node_is_gone(&self) -> Result<()> {
        let left = "kubectl get -o name nodes,pods -A --field-selector";
        let node = self.manager.run(&format!("{left} metadata.name=jobferry")).await?;
        let mirrors = self.manager.list("pods -A --field-selector spec.nodeName=jobferry").await?;
        ensure!(node.is_empty() && mirrors.is_empty(), "{node} {mirrors:?}");
        Ok(())
    }

    async fn upgrade(&self, values: &str) -> Result<()> {
        let before = self.manager.list(&format!("pods {CONTROLLERS}")).await?;
        let upgrade =
            "helm upgrade jobferry deploy/chart -n jobferry-system --reset-then-reuse-values";
        self.manager.run(&format!("{upgrade} --set {values} --wait")).await?;
        for old in before {
            self.manager
                .wait(
                    "delete",
                    &format!("-n jobferry-system pod/{}", text(&old["metadata"]["name"])),
                )
                .await?;
        }
        Ok(())
    }

    /// Call it before the controller's pods go.
    pub(crate) async fn check_that_nothing_was_denied(&self) -> Result<()> {
        let log = self.manager.run(&format!("kubectl logs --tail=-1 {CONTROLLERS}")).await?;
        let denial =
            log.lines().find(|line| line.contains("forbidden") || line.contains("panicked"));
        ensure!(log.contains("running") && denial.is_none(), "{denial:?}");
        Ok(())
    }
}

pub(crate) async fn the_readmes_three_commands_run_a_job_on_a_worker(suite: &Suite) -> Result<()> {
    let readme = fs::read_to_string(repository().join("README.md"))?;
    let block = readme.split("```sh\n").find(|block| block.starts_with("helm install"));
    let (block, _) = block.and_then(|block| block.split_once("```")).context("no such block")?;
    let block = block.replace("\\\n", "");
    ensure!(block.lines().count() == 3, "{block}");

    suite.edit("config/samples/hello.yaml", "busybox:1.37", &suite.job_image)?;
    for line in block.lines() {
        let output =
            suite.manager.command(line).env("IMAGE", &suite.controller_image).output().await?;
        ensure!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
    }
    suite.manager.wait("condition=Complete", "job/hello").await?;
    ensure!(suite.east.run("kubectl logs job/hello").await? == "hello\n");
    ensure!(suite.manager.run("jobferry logs job/hello").await? == "hello\n");
    suite.manager.wait("jsonpath={.status.phase}=Succeeded", "pod -l job-name=hello").await?;
    ensure!(suite.manager.run("kubectl logs job/hello").await? == "hello\n");
    let pods = suite.manager.list("pods -l job-name=hello").await?;
    ensure!(pods.len() == 1 && pods[0]["spec"]["nodeName"] == "jobferry", "it ran in the manager");
    Ok(())
}

pub(crate) async fn it_is_restricted_and_has_no_more_access_than_it_needs(
    suite: &Suite,
) -> Result<()> {
    // The server warns of any pod that is there and falls short. Later ones would be refused.
    let restrict = "label namespace jobferry-system pod-security.kubernetes.io/enforce=restricted";
    suite.manager.run(&format!("kubectl --warnings-as-errors {restrict}")).await?;
    suite
        .manager
        .wait("jsonpath={.status.disruptionsAllowed}=1", "-n jobferry-system pdb/jobferry")
        .await?;
    let pods = suite.manager.list(&format!("pods {CONTROLLERS}")).await?;
    ensure!(pods.len() == 2);
    for pod in pods {
        ensure!(items(&pod["spec"]["tolerations"]).iter().all(|t| t["tolerationSeconds"].is_u64()));
        let name = text(&pod["metadata"]["name"]);
        let path = format!("/api/v1/namespaces/jobferry-system/pods/{name}:8080/proxy/metrics");
        ensure!(
            suite
                .manager
                .run(&format!("kubectl get --raw {path}"))
                .await?
                .contains("jobferry_leader")
        );
    }

    ensure!(suite.controller_may("list secrets -n jobferry-system").await?);
    for action in [
        "list secrets -n default",
        "create pods --subresource=exec",
        "patch jobs",
        "patch clusterpools -A",
    ] {
        ensure!(!suite.controller_may(action).await?, "the controller may {action}");
    }
    let refusal = suite.manager.refusal(&format!("kubectl run own --image=any {ACCOUNT}")).await?;
    ensure!(refusal.contains("only pods that are bound to the Node jobferry"), "{refusal}");
    Ok(())
}

pub(crate) async fn a_second_worker_joins_for_one_namespace_and_all_checks_pass(
    suite: &Suite,
) -> Result<()> {
    for cluster in [&suite.manager, &suite.west] {
        cluster.run(&format!("kubectl create namespace {TEAM}")).await?;
    }
    let join =
        format!("jobferry join west --worker-kubeconfig west.kubeconfig --only-namespace {TEAM}");
    suite.manager.run(&join).await?;
    suite
        .manager
        .run(r#"kubectl patch workercluster east --type merge -p '{"spec":{"priority":1}}'"#)
        .await?;
    // The replica that answers may be the standby, which connects on its own.
    jobferry_testbed::eventually("every check to pass", async || {
        suite.manager.run("jobferry check").await.ok()
    })
    .await
    .map(drop)
}

pub(crate) async fn check_tells_whether_the_api_server_can_call_the_node(
    suite: &Suite,
) -> Result<()> {
    let says = async |words: &[&str]| {
        let table =
            String::from_utf8(suite.manager.output("jobferry check", "").await.ok()?.stdout)
                .ok()?;
        table.lines().any(|row| words.iter().all(|word| row.contains(word))).then_some(())
    };
    jobferry_testbed::eventually("the Node to be ok", async || says(&[" node ", " ok "]).await)
        .await?;
    suite.check_that_nothing_was_denied().await?;
    suite.upgrade("node.addressType=ExternalDNS").await?;
    let fails = async || says(&[" node ", "FAILED", "node.addressType"]).await;
    jobferry_testbed::eventually("the check to fail", fails).await
}

pub(crate) async fn turning_the_node_off_removes_it_and_its_rights(suite: &Suite) -> Result<()> {
    let pod = suite.start_waiting_job("unseen").await?;
    suite.upgrade("node.enabled=false,node.addressType=ExternalIP").await?;
    suite.check_that_the_node_is_gone().await?;
    ensure!(
        !suite.controller_may("create pods").await?
            && !suite.controller_may("create nodes").await?
    );
    let refused = suite.manager.create(&suite.pod("homeless", "true")).await;
    ensure!(
        refused.as_ref().is_err_and(|it| it.to_string().contains("node.enabled")),
        "{refused:?}"
    );
    suite.finish("unseen", &pod).await
}

pub(crate) async fn an_upgrade_brings_new_crds_and_disturbs_no_job(suite: &Suite) -> Result<()> {
    let pod = suite.start_waiting_job("upgraded").await?;
    suite.check_that_nothing_was_denied().await?;

    let crd = "deploy/chart/files/crd/jobferry.dev_dispatches.yaml";
    suite.edit(crd, "Only the controller writes it.", "It has been upgraded.")?;
    // As on private GKE, and with a plugin that is busybox by another name.
    let plugin = format!(
        "credentialPlugins[0].name=echo,credentialPlugins[0].image={},credentialPlugins[0].path=/bin/busybox",
        suite.job_image
    );
    suite
        .upgrade(&format!(
            "'propagateSecrets=true,logLevel=debug,node.enabled=true,api.port=443,{plugin}'"
        ))
        .await?;
    let run_plugin = "kubectl exec -n jobferry-system deployment/jobferry -- /plugins/echo runs";
    ensure!(suite.manager.run(run_plugin).await? == "runs\n");
    jobferry_testbed::eventually("the API", async || {
        suite.manager.run("jobferry get clusters").await.ok()
    })
    .await?;
    ensure!(
        suite
            .manager
            .get("crd/dispatches.jobferry.dev")
            .await?
            .to_string()
            .contains("been upgraded")
    );
    ensure!(suite.controller_may("list secrets -n default").await?);
    suite.until_reachable("upgraded").await?;
    suite.finish("upgraded", &pod).await
}

pub(crate) async fn jobs_outlast_an_uninstall_and_the_plain_manifests_take_over(
    suite: &Suite,
) -> Result<()> {
    let (manager, pod) = (&suite.manager, suite.start_waiting_job("orphan").await?);
    suite.check_that_nothing_was_denied().await?;
    manager.run("helm uninstall jobferry -n jobferry-system --wait").await?;
    manager.until(&format!("pods {CONTROLLERS}"), |pods| items(&pods["items"]).is_empty()).await?;
    ensure!(manager.list("workerclusters").await?.len() == 2);
    suite.check_that_the_node_is_gone().await?;
    suite.dispatch("orphan", |status| status["reason"] == "Running").await?;
    suite.east.release(&pod).await?;
    suite.east.wait("condition=Complete", &format!("-n {TEAM} job/orphan")).await?;

    let overlay = json!({ "resources": ["config"], "components": ["config/node"], "images": [{ "name": "jobferry", "newName": suite.controller_image }] });
    fs::write(manager.directory.join("kustomization.yaml"), overlay.to_string())?;
    manager.run("kubectl apply -k .").await?;
    suite.until_complete("orphan").await?;
    manager.wait("condition=Available", "apiservice/v1alpha1.view.jobferry.dev").await?;
    manager
        .run("kubectl rollout status -n jobferry-system deployment/jobferry --timeout=90s")
        .await?;
    ensure!(manager.run("jobferry logs job/hello").await? == "hello\n");
    let pod = suite.start_waiting_job("kustomized").await?;
    suite.until_reachable("kustomized").await?;
    suite.finish("kustomized", &pod).await?;
    suite.check_that_nothing_was_denied().await
}

pub(crate) async fn it_can_be_removed_without_a_trace(suite: &Suite) -> Result<()> {
    suite.manager.run(&format!("kubectl delete jobs --all -n {TEAM}")).await?;
    suite.manager.run("kubectl delete job hello").await?;
    suite.manager.until("dispatches -A", |list| items(&list["items"]).is_empty()).await?;
    for worker in [&suite.east, &suite.west] {
        suite.manager.run(&format!("jobferry leave {}", worker.name)).await?;
        let ours = "jobs,pods,configmaps -A -l jobferry.dev/manager-id";
        worker.until(ours, |list| items(&list["items"]).is_empty()).await?;
    }
    let roles = "-f config/rbac/worker.yaml";
    let removals = [
        (&suite.manager, "-k .".into()),
        (&suite.east, roles.into()),
        (&suite.west, format!("{roles} -f config/rbac/worker-namespaced.yaml")),
    ];
    futures::future::try_join_all(removals.map(async |(cluster, manifests): (_, String)| {
        cluster
            .run(&format!("kubectl delete --ignore-not-found --timeout=90s {manifests}"))
            .await?;
        cluster.run(&format!("kubectl delete --wait=false namespace {TEAM}")).await?;
        cluster.run("jobferry remove-node").await?;
        // Real nodes may be named after their cluster, as kind's are.
        let node = cluster.run("kubectl get -o name --ignore-not-found node/jobferry").await?;
        let others =
            cluster.run("kubectl get -o name crd,apiservices,clusterroles,clusterrolebindings");
        let left = node + &others.await?;
        ensure!(!left.contains("jobferry"), "{left}");
        Ok(())
    }))
    .await
    .map(drop)
}
