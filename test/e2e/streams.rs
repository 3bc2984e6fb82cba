//! Streams from stock clients in the manager to real containers on a worker.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use jobferry_testbed::{eventually, repository};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, LogParams};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;

use crate::Suite;
use crate::jobs::{TEAM, UNTIL_RELEASED, name};

/// Longer than any deadline in the controller or the command line.
const IDLE_FOR: Duration = Duration::from_secs(35);

pub(crate) async fn stock_clients_exec_attach_copy_and_forward(suite: &Suite) -> Result<()> {
    let (manager, kubectl) = (&suite.manager, |line: &str| format!("kubectl -n {TEAM} {line}"));
    // It repeats itself, since the runtime may attach its input before its output.
    let script = "httpd -p 8000 -h /dev/shm; read -r line; until [ -e /dev/shm/go ]; do echo heard $line; sleep 0.2; done";
    let mut job = suite.job("served", script);
    let extras = json!({ "stdin": true, "ports": [{ "name": "web", "containerPort": 8000 }] });
    json_patch::merge(&mut job["spec"]["template"]["spec"]["containers"][0], &extras);
    manager.create(&job).await?;
    let mirror = suite.until_reachable("served").await?;
    let (pod, remote) = (name(&mirror), suite.east.running_pod("served").await?);

    // kubectl speaks WebSocket, and with this variable SPDY.
    for prefix in ["", "env KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false "] {
        manager
            .check_stdin_and_exit_code(&format!("{prefix}{}", kubectl("exec -i job/served")))
            .await?;
    }
    manager.check_terminal(&kubectl("exec -it job/served")).await?;
    let python = repository().join("test/e2e/python_stream.py");
    manager
        .expect(&[(
            format!("python3 {} {TEAM} {pod}", python.display()),
            &format!("{}\n", name(&remote)),
        )])
        .await?;

    let mut random = fastrand::Rng::with_seed(1);
    let data: Vec<_> = (0..5_000_000).map(|_| random.u8(..)).collect();
    std::fs::write(manager.directory.join("sent"), &data)?;
    manager.run(&kubectl(&format!("cp sent {pod}:/dev/shm/data"))).await?;
    manager.run(&kubectl(&format!("cp {pod}:/dev/shm/data returned"))).await?;
    ensure!(std::fs::read(manager.directory.join("returned"))? == data);

    let (_forward, port) = manager.forward(&format!("-n {TEAM} {pod} :web")).await?;
    let fetch = format!(
        "import sys, urllib.request as r; sys.exit(r.urlopen('http://127.0.0.1:{port}/data').read() != open('sent', 'rb').read())"
    );
    manager.feed("python3 -", &fetch).await?;

    let mut attached = manager.command(&kubectl("attach -q -i job/served")).spawn()?;
    ensure!(converse(&mut attached, "you").await? == "heard you\n");
    suite.finish("served", &remote).await
}

async fn converse(process: &mut Child, line: &str) -> Result<String> {
    process.stdin.as_mut().context("no stdin")?.write_all(format!("{line}\n").as_bytes()).await?;
    let mut answer = String::new();
    BufReader::new(process.stdout.as_mut().context("no stdout")?).read_line(&mut answer).await?;
    Ok(answer)
}

pub(crate) async fn they_are_bounded_survive_idleness_and_wait_for_a_slow_reader(
    suite: &Suite,
) -> Result<()> {
    let (manager, in_pod) = (&suite.manager, |program: &str, line: &str| {
        format!("{program} -n {TEAM} exec -i job/quiet -- {line}")
    });
    manager.create(&suite.job("quiet", &format!("{UNTIL_RELEASED}; echo at last"))).await?;
    let mirror = suite.until_reachable("quiet").await?;
    let follower = manager.command(&format!("kubectl -n {TEAM} logs -f job/quiet")).spawn()?;
    let mut idlers = Vec::new();
    for program in ["kubectl", "jobferry"] {
        let mut cat = manager.command(&in_pod(program, "cat")).spawn()?;
        ensure!(converse(&mut cat, "before").await? == "before\n");
        idlers.push(cat);
    }
    let idle_since = Instant::now();

    // Nothing reads this output, so the writer must come to a halt once the sockets are full.
    let flood = "sh -c 'n=0; while echo $n >/dev/shm/megabytes; do head -c 1000000 /dev/zero; n=$((n + 1)); done'";
    let unread = manager.command(&in_pod("kubectl", flood)).spawn()?;
    let count =
        in_pod("kubectl", "sh -c 'cat /dev/shm/megabytes; sleep 2; cat /dev/shm/megabytes'");
    let megabytes: u32 = eventually("the writer to halt", async || {
        let counts = manager.run(&count).await.ok()?;
        counts.trim().split_once('\n').filter(|(before, after)| before == after)?.0.parse().ok()
    })
    .await?;
    ensure!(megabytes < 100, "{megabytes} MB are buffered on the way");
    drop(unread);

    let pods = Api::<Pod>::namespaced(manager.client()?, TEAM);
    let open = async || {
        pods.log_stream(name(&mirror), &LogParams { follow: true, ..LogParams::default() }).await
    };
    let mut streams = try_join_all((0..120).map(|_| open())).await?;
    let refusal = loop {
        match open().await {
            Ok(stream) if streams.len() < 128 => streams.push(stream),
            other => break other.err().context("there is no bound")?.to_string(),
        }
    };
    ensure!(refusal.contains("streams are open in"), "{refusal}");
    manager.expect(&[("kubectl logs job/hello".into(), "hello\n")]).await?;
    drop(streams);
    eventually("the streams to be closed", async || open().await.ok().map(drop)).await?;

    tokio::time::sleep_until((idle_since + IDLE_FOR).into()).await;
    for mut cat in idlers {
        ensure!(converse(&mut cat, "after").await? == "after\n");
    }
    manager.release(&mirror).await?;
    ensure!(follower.wait_with_output().await?.stdout == b"at last\n");
    Ok(())
}
