//! `jobferry logs`, from real containers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jobferry_testbed::{eventually, text};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    Suite,
    jobs::{TEAM, UNTIL_RELEASED},
};

pub(crate) async fn each_flag_selects_what_it_says(suite: &Suite) -> Result<()> {
    let mut job = suite.job("shards", "echo shard $JOB_COMPLETION_INDEX; printf 'no newline'");
    let spec = json!({
        "completionMode": "Indexed", "completions": 2, "parallelism": 2,
        "template": { "spec": { "initContainers": [suite.container("setup", "seq 3")] } },
    });
    json_patch::merge(&mut job["spec"], &spec);
    suite.manager.create(&job).await?;
    suite.until_complete("shards").await?;

    for (flags, expected) in [
        ("", "shard 0\nno newline"),
        ("--index 1", "shard 1\nno newline"),
        ("--index 1 -f", "shard 1\nno newline"),
        ("-c setup", "1\n2\n3\n"),
        ("-c setup --tail 2", "2\n3\n"),
    ] {
        let log = suite.manager.run(&format!("jobferry logs -n {TEAM} job/shards {flags}")).await?;
        ensure!(log == expected, "{flags} gave {log:?}");
    }
    for (flags, cause) in
        [("--index 2", "index 2"), ("-c absent", "setup"), ("--previous", "no earlier")]
    {
        let error =
            suite.manager.refusal(&format!("jobferry logs -n {TEAM} job/shards {flags}")).await?;
        ensure!(error.contains(cause), "{flags} gave {error}");
    }
    Ok(())
}

pub(crate) async fn only_those_who_may_view_the_namespace_read_them(suite: &Suite) -> Result<()> {
    let manager = &suite.manager;
    manager
        .run(&format!(
            "kubectl -n {TEAM} create rolebinding viewer --clusterrole view --user viewer"
        ))
        .await?;
    let own = format!("jobferry --as viewer logs -n {TEAM} job/shards");
    eventually("the role to be in force", async || manager.run(&own).await.ok()).await?;

    let hello = manager.get("job/hello").await?;
    let path = |namespace| {
        let uid = text(&hello["metadata"]["uid"]);
        format!("/apis/view.jobferry.dev/v1alpha1/namespaces/{namespace}/jobruns/{uid}")
    };
    manager.run(&format!("kubectl get --raw {}", path("default"))).await?;
    let bypass = "/api/v1/namespaces/jobferry-system/services/https:jobferry:api/proxy";
    for (line, cause) in [
        ("jobferry --as viewer logs job/hello".into(), "forbidden"),
        (format!("kubectl --as viewer get --raw {}/log", path("default")), "Forbidden"),
        (format!("kubectl --as viewer get --raw {}", path(TEAM)), "NotFound"),
        (format!("kubectl get --raw {bypass}{}", path("default")), "only the manager's API server"),
    ] {
        let error = manager.refusal(&line).await?;
        ensure!(error.contains(cause), "{line} gave {error}");
    }
    Ok(())
}

pub(crate) async fn following_goes_on_through_a_restart_a_replacement_and_a_drain(
    suite: &Suite,
) -> Result<()> {
    let Suite { manager, east, west, .. } = suite;
    // Index 0 is done at once. Index 1 crashes once in each pod, and then waits.
    let script = format!(
        "[ $JOB_COMPLETION_INDEX = 0 ] && exit; \
         [ -e /dev/shm/crashed ] || {{ touch /dev/shm/crashed; echo crash in $POD; exit 1; }}; \
         echo run in $POD; {UNTIL_RELEASED}; echo done"
    );
    let mut job = suite.job("moving", &script);
    let spec = json!({ "completionMode": "Indexed", "completions": 2, "template": { "spec": { "restartPolicy": "OnFailure" } } });
    json_patch::merge(&mut job["spec"], &spec);
    job["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{ "name": "POD", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } }]);
    manager.create(&job).await?;
    suite.dispatch("moving", |status| status["reason"] == "Running").await?;

    let logs = format!("jobferry logs -n {TEAM} job/moving --index 1");
    let mut follower = manager.command(&format!("{logs} -f")).spawn()?;
    let mut lines = BufReader::new(follower.stdout.take().context("no stdout")?).lines();
    let mut next_line = async || {
        anyhow::Ok(tokio::time::timeout(Duration::from_secs(90), lines.next_line()).await??)
    };
    let mut next_pod = async || loop {
        let line = next_line().await?.context("the log has ended")?;
        match line.split_once(" in ") {
            Some(("run", pod)) => return anyhow::Ok(pod.to_owned()),
            other => ensure!(other.is_some_and(|(what, _)| what == "crash"), "{line}"),
        }
    };

    let first = next_pod().await?;
    let crash = format!("crash in {first}\n");
    eventually("the crash", async || {
        manager.run(&format!("{logs} --previous")).await.ok().filter(|log| *log == crash)
    })
    .await?;
    east.run(&format!("kubectl delete -n {TEAM} pod/{first} --wait=false")).await?;
    let second = next_pod().await?;
    suite.dispatch("moving", |status| status["podTotals"]["replacements"] == 1).await?;

    manager.run("jobferry drain east --timeout 90s").await?;
    let third = next_pod().await?;
    let pod = west.running_pod("moving").await?;
    ensure!(first != second && second != third && text(&pod["metadata"]["name"]) == third);
    west.release(&pod).await?;
    ensure!(next_line().await?.as_deref() == Some("done") && next_line().await?.is_none());
    ensure!(follower.wait().await?.success());

    suite.until_complete("moving").await?;
    ensure!(
        west.list(&format!("pods -n {TEAM} -l job-name=moving")).await?.len() == 1,
        "index 0 ran again"
    );
    manager.run("jobferry uncordon east").await.map(drop)
}
