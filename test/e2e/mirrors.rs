//! Stock kubectl in the manager finds a job's pods, and reads their logs.

use anyhow::{Result, ensure};
use jobferry_testbed::{eventually, text};
use serde_json::{Value, json};

use crate::jobs::{TEAM, UNTIL_RELEASED, name};
use crate::{Suite, logs::without_times};

pub(crate) async fn a_waiting_job_says_why_and_then_shows_its_pods_events_and_logs(
    suite: &Suite,
) -> Result<()> {
    let (manager, kubectl) = (&suite.manager, |line: &str| format!("kubectl -n {TEAM} {line}"));
    // It crashes once, and is never ready.
    let script = format!(
        "[ -e /dev/shm/once ] || {{ touch /dev/shm/once; echo crash; exit 1; }}; seq 3; {UNTIL_RELEASED}; echo done"
    );
    let (mut job, mut main) = (suite.job("shown", ""), suite.container("main", &script));
    main["readinessProbe"] =
        json!({ "exec": { "command": ["sh", "-c", "echo not yet; false"] }, "periodSeconds": 1 });
    let side = suite.container("side", &format!("echo beside; {UNTIL_RELEASED}"));
    job["spec"]["template"] = json!({
        "metadata": { "labels": { "app": "shown" } },
        "spec": { "restartPolicy": "OnFailure", "containers": [main, side] },
    });
    job["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{ "configMapRef": { "name": "late" } }]);
    manager.create(&job).await?;

    let is_described = async |words: &[&str]| {
        let describe = kubectl("describe pod -l app=shown");
        let has_all = |page: &String| words.iter().all(|word| page.contains(word));
        eventually(&describe, async || manager.run(&describe).await.ok().filter(has_all)).await
    };
    is_described(&["Pending", "MissingDependency", "ConfigMap late"]).await?;
    manager
        .expect_refusals(&[(kubectl("logs job/shown"), "waiting to start: MissingDependency")])
        .await?;
    let waiting = suite.mirrors_in("app=shown", &["Pending"]).await?.remove(0);

    manager.run(&kubectl("create configmap late")).await?;
    is_described(&["Restart Count:  1", "Unhealthy", "not yet", "jobferry.dev/worker: east"])
        .await?;
    let mirror = manager.running_pod("shown").await?;
    ensure!(
        mirror["metadata"]["uid"] == waiting["metadata"]["uid"]
            && mirror["status"]["podIP"].is_null()
    );
    let old = kubectl("logs job/shown --since 1s");
    eventually("the log to age", async || {
        let has_all = manager.run(&kubectl("logs job/shown")).await.ok()? == "1\n2\n3\n";
        manager.run(&old).await.ok().filter(|log| has_all && log.is_empty())
    })
    .await?;
    manager
        .expect(&[
            (kubectl("logs job/shown -p"), "crash\n"),
            (kubectl("logs job/shown -c side"), "beside\n"),
            (kubectl("logs job/shown --tail 1 --since 1h"), "3\n"),
            (kubectl("logs -l app=shown"), "1\n2\n3\n"),
        ])
        .await?;
    // kubectl prints several logs in any order.
    let both = manager.run(&kubectl(&format!("logs {} --all-containers", name(&mirror)))).await?;
    ensure!(["1\n2\n3\nbeside\n", "beside\n1\n2\n3\n"].contains(&&*both), "{both}");
    ensure!(
        without_times(&manager.run(&kubectl("logs job/shown --timestamps")).await?)?
            == ["1", "2", "3"]
    );

    let follow = kubectl("logs job/shown -f");
    let (followed, ()) = futures::try_join!(manager.run(&follow), manager.release(&mirror))?;
    ensure!(followed == "1\n2\n3\ndone\n", "{followed}");
    suite.mirrors_in("app=shown", &["Succeeded"]).await.map(drop)
}

pub(crate) async fn logs_survive_a_move(suite: &Suite) -> Result<()> {
    let Suite { manager, east, west, .. } = suite;
    let script = format!(
        "echo shard $JOB_COMPLETION_INDEX; [ $JOB_COMPLETION_INDEX = 0 ] && exit; {UNTIL_RELEASED}"
    );
    manager.create(&suite.indexed_job("moved", 2, &script)).await?;
    manager.wait("jsonpath={.status.succeeded}=1", &format!("-n {TEAM} job/moved")).await?;
    manager.run("jobferry drain east --timeout 90s").await?;
    west.release(&west.running_pod("moved").await?).await?;
    suite.until_complete("moved").await?;
    manager.run("jobferry uncordon east").await?;

    let mirrors = suite.mirrors_in("job-name=moved", &["Succeeded"; 2]).await?;
    let worker =
        |mirror: &Value| text(&mirror["metadata"]["annotations"]["jobferry.dev/worker"]).to_owned();
    ensure!(mirrors.iter().map(worker).eq(["east", "west"]));
    manager
        .expect(&[
            (format!("kubectl logs -n {TEAM} {}", name(&mirrors[0])), "shard 0\n"),
            (format!("kubectl logs -n {TEAM} {}", name(&mirrors[1])), "shard 1\n"),
            (format!("jobferry logs -n {TEAM} job/moved --index 0"), "shard 0\n"),
        ])
        .await?;

    manager.run(&format!("kubectl delete -n {TEAM} job/moved")).await?;
    let kept = text(&mirrors[0]["metadata"]["annotations"]["jobferry.dev/remote-pod"]);
    east.wait("delete", &format!("-n {TEAM} pod/{kept}")).await
}

pub(crate) async fn other_kinds_are_reached_alike_and_a_namesake_is_a_new_mirror(
    suite: &Suite,
) -> Result<()> {
    let (manager, kubectl) = (&suite.manager, |line: &str| format!("kubectl -n {TEAM} {line}"));
    let job = suite.indexed_job("", 1, &format!("echo hello; {UNTIL_RELEASED}"))["spec"].take();
    let metadata = |name| json!({ "name": name, "namespace": TEAM, "labels": { "jobferry.dev/pool": "default" } });
    let template = json!({ "spec": { "containers": job["template"]["spec"]["containers"] } });
    manager.create(&json!({
        "apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": metadata("serve"),
        "spec": { "leaderWorkerTemplate": { "size": 2, "restartPolicy": "None", "workerTemplate": template } },
    })).await?;
    let pods =
        json!({ "completionMode": "Indexed", "completions": 1, "template": job["template"] });
    let work = json!({ "name": "work", "replicas": 1, "template": { "spec": pods } });
    manager.create(&json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata("train"),
        "spec": { "managedBy": job["managedBy"], "replicatedJobs": [work] },
    })).await?;

    let (serve, train) =
        ("leaderworkerset.sigs.k8s.io/name=serve", "jobset.sigs.k8s.io/jobset-name=train");
    let (servers, trainers) = (
        suite.mirrors_in(serve, &["Running"; 2]).await?,
        suite.mirrors_in(train, &["Running"]).await?,
    );
    manager
        .expect(&[
            (kubectl("exec serve-0-1 -- hostname"), "serve-0-1\n"),
            (
                kubectl(&format!(
                    "exec {} -- sh -c 'echo $JOB_COMPLETION_INDEX'",
                    name(&trainers[0])
                )),
                "0\n",
            ),
            (format!("jobferry -n {TEAM} exec lws/serve --index 1 -- hostname"), "serve-0-1\n"),
            (kubectl("exec serve-0-1 -- touch /dev/shm/first"), ""),
            (kubectl(&format!("logs -l {serve}")), "hello\nhello\n"),
            (kubectl(&format!("logs -l {train}")), "hello\n"),
        ])
        .await?;

    suite.east.run(&kubectl("delete pod serve-0-1 --wait=false")).await?;
    let is_new = |it: &Value| {
        it["metadata"]["uid"] != servers[1]["metadata"]["uid"] && it["status"]["phase"] == "Running"
    };
    manager.until(&format!("-n {TEAM} pod/serve-0-1"), is_new).await?;
    manager.expect(&[(kubectl("exec serve-0-1 -- ls /dev/shm"), "")]).await?;
    manager.run(&kubectl("delete leaderworkerset/serve jobset/train")).await.map(drop)
}
