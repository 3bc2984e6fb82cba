//! `jobferry logs`, from real containers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jobferry_testbed::{eventually, text};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    Suite,
    jobs::{TEAM, UNTIL_RELEASED, name},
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

    let logs = |flags| format!("jobferry logs -n {TEAM} job/shards {flags}");
    suite
        .manager
        .expect(&[
            (logs(""), "shard 0\nno newline"),
            (logs("--index 1"), "shard 1\nno newline"),
            (logs("--index 1 -f"), "shard 1\nno newline"),
            (logs("-c setup"), "1\n2\n3\n"),
            (logs("-c setup --tail 2"), "2\n3\n"),
            (logs("-c setup --since 1h"), "1\n2\n3\n"),
        ])
        .await?;
    for flags in ["-c setup --timestamps", "-c setup --timestamps -f"] {
        ensure!(without_times(&suite.manager.run(&logs(flags)).await?)? == ["1", "2", "3"]);
    }
    for flags in ["--since 1s", "--since 1s -f"] {
        eventually("the log to age", async || {
            suite.manager.run(&logs(flags)).await.ok().filter(String::is_empty)
        })
        .await?;
    }
    suite
        .manager
        .expect_refusals(&[
            (logs("--index 2"), "index 2"),
            (logs("-c absent"), "setup"),
            (logs("--previous"), "no earlier"),
        ])
        .await
}

pub(crate) fn without_times(log: &str) -> Result<Vec<&str>> {
    let lines = log.lines().map(|line| {
        line.split_once(' ').filter(|(time, _)| time.parse::<jiff::Timestamp>().is_ok())
    });
    lines.map(|line| Ok(line.with_context(|| format!("{log} lacks a time"))?.1)).collect()
}

pub(crate) async fn all_slots_or_the_failed_ones_come_with_their_pods_names(
    suite: &Suite,
) -> Result<()> {
    let mut job = suite.indexed_job(
        "mixed",
        3,
        "printf shard$JOB_COMPLETION_INDEX; [ $JOB_COMPLETION_INDEX != 1 ]",
    );
    json_patch::merge(&mut job["spec"], &json!({ "parallelism": 2, "backoffLimitPerIndex": 0 }));
    suite.manager.create(&job).await?;
    let logs = |flags| format!("jobferry logs -n {TEAM} job/mixed {flags}");
    let followed = suite.manager.run(&logs("--all -f")).await?;

    let pods = suite.east.list(&format!("pods -n {TEAM} -l job-name=mixed")).await?;
    let lines: Vec<_> = pods
        .iter()
        .enumerate()
        .map(|(index, pod)| format!("[{}] shard{index}\n", name(pod)))
        .collect();
    ensure!(
        followed.lines().count() == 3 && lines.iter().all(|line| followed.contains(line)),
        "{followed}"
    );
    suite.manager.expect(&[(logs("--all"), &lines.concat()), (logs("--failed"), &lines[1])]).await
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
    manager
        .expect_refusals(&[
            ("jobferry --as viewer logs job/hello".into(), "forbidden"),
            (format!("kubectl --as viewer get --raw {}/log", path("default")), "Forbidden"),
            (format!("kubectl --as viewer get --raw {}", path(TEAM)), "NotFound"),
            (
                format!("kubectl get --raw {bypass}{}", path("default")),
                "only the manager's API server",
            ),
        ])
        .await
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
