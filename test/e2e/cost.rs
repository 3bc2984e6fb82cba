//! What mirror pods and their streams cost, beside a local Job and the worker itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{AsyncReadExt, StreamExt, TryStreamExt};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::api::{Api, LogParams, WatchEvent, WatchParams};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::jobs::{TEAM, UNTIL_RELEASED, name};
use crate::{Suite, cluster::Cluster};

const PROBES: usize = 21;
const LIVES: usize = 9;
const COPIES: usize = 5;
const COPIED_MEGABYTES: usize = 50;

pub(crate) async fn measure(suite: &Suite) -> Result<()> {
    let (local, mirrored) = first_pod(suite, "default").await?;
    let (local_again, waiting) = first_pod(suite, "absent").await?;
    let (lags, writes) = lives(suite).await?;
    suite.manager.create(&suite.job("probed", &format!("echo hello; {UNTIL_RELEASED}"))).await?;
    let pods = [
        (&suite.east, suite.east.running_pod("probed").await?),
        (&suite.manager, suite.until_reachable("probed").await?),
    ];
    let ([direct_byte, byte], [direct_speed, speed]) =
        (first_byte(&pods).await?, copy_speed(&pods).await?);
    let longest = lags.iter().copied().fold(0.0, f64::max);
    println!("\n## pods\n| | without jobferry | through a mirror |\n| --- | --- | --- |");
    println!("| Submit to the first pod (ms) | {local:.1} | {mirrored:.1} |");
    println!("| The same, for a Job that has to wait (ms) | {local_again:.1} | {waiting:.1} |");
    println!(
        "| A new phase, from the worker to the manager (ms) | | {:.1}, at most {longest:.1} |",
        median(lags)
    );
    println!("| Writes over a pod's life | | at most {writes} |");
    println!("| A log's first byte (ms) | {direct_byte:.1} | {byte:.1} |");
    println!("| `kubectl cp` from a pod (MB/s) | {direct_speed:.0} | {speed:.0} |");
    Ok(())
}

/// Each state of the pods of `job`, with when it was seen.
async fn watch(cluster: &Cluster, job: &str) -> Result<UnboundedReceiver<(Instant, Pod)>> {
    let (pods, selector) =
        (Api::<Pod>::namespaced(cluster.client()?, TEAM), format!("job-name={job}"));
    let (mut events, (seen, states)) = (
        pods.watch(&WatchParams::default().labels(&selector), "0").await?.boxed(),
        unbounded_channel(),
    );
    tokio::spawn(async move {
        while let Ok(Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod))) =
            events.try_next().await
            && seen.send((Instant::now(), pod)).is_ok()
        {}
    });
    Ok(states)
}

/// The two sorts take turns. No node takes either's pod, so that no container's start competes.
async fn first_pod(suite: &Suite, pool: &str) -> Result<(f64, f64)> {
    let (jobs, mut times) =
        (Api::<Job>::namespaced(suite.manager.client()?, TEAM), [Vec::new(), Vec::new()]);
    for number in 0..PROBES * 2 {
        let (job_name, is_mirrored) = (format!("{pool}-{number}"), number % 2 == 1);
        let mut job = suite.job(&job_name, "true");
        job["spec"]["template"]["spec"]["schedulingGates"] =
            json!([{ "name": "example.com/never" }]);
        job["spec"]["managedBy"] = json!(is_mirrored.then_some("jobferry.dev/controller"));
        job["metadata"]["labels"] =
            json!(is_mirrored.then(|| json!({ "jobferry.dev/pool": pool })));
        let (job, mut pods) =
            (serde_json::from_value(job)?, watch(&suite.manager, &job_name).await?);
        let began = Instant::now();
        jobs.create(&Default::default(), &job).await?;
        times[usize::from(is_mirrored)]
            .push(millis(pods.recv().await.context("no pod")?.0 - began));
        // The last Job's writes must not be part of the next one's time.
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let [local, mirrored] = times.map(median);
    Ok((local, mirrored))
}

/// How long each change of phase takes to show, and the most states that a mirror has had.
async fn lives(suite: &Suite) -> Result<(Vec<f64>, usize)> {
    let (mut lags, mut most_writes) = (Vec::new(), 0);
    for job in (0..LIVES).map(|number| format!("life-{number}")) {
        let watches = [watch(&suite.east, &job).await?, watch(&suite.manager, &job).await?];
        suite.manager.create(&suite.job(&job, "sleep 2")).await?;
        suite.until_complete(&job).await?;
        let [(remote, _), (mirror, writes)] = watches.map(|mut states| {
            let (mut first_seen, count) = (HashMap::new(), states.len());
            while let Ok((at, pod)) = states.try_recv() {
                first_seen
                    .entry(pod.status.and_then(|it| it.phase).unwrap_or_default())
                    .or_insert(at);
            }
            (first_seen, count)
        });
        for phase in ["Running", "Succeeded"] {
            let (there, here) = remote
                .get(phase)
                .zip(mirror.get(phase))
                .with_context(|| format!("{job} was never {phase}"))?;
            lags.push(millis(here.saturating_duration_since(*there)));
        }
        most_writes = most_writes.max(writes);
    }
    Ok((lags, most_writes))
}

async fn first_byte(pods: &[(&Cluster, Value); 2]) -> Result<[f64; 2]> {
    let (clients, mut times) =
        ([pods[0].0.client()?, pods[1].0.client()?], [Vec::new(), Vec::new()]);
    for way in (0..PROBES * 2).map(|number| number % 2) {
        let (api, began) = (Api::<Pod>::namespaced(clients[way].clone(), TEAM), Instant::now());
        let mut log = Box::pin(api.log_stream(name(&pods[way].1), &LogParams::default()).await?);
        log.read_exact(&mut [0]).await?;
        times[way].push(millis(began.elapsed()));
        log.read_to_end(&mut Vec::new()).await?;
    }
    Ok(times.map(median))
}

async fn copy_speed(pods: &[(&Cluster, Value); 2]) -> Result<[f64; 2]> {
    let fill = format!("dd if=/dev/urandom of=/dev/shm/data bs=1000000 count={COPIED_MEGABYTES}");
    pods[0].0.run(&format!("kubectl exec -n {TEAM} {} -- {fill}", name(&pods[0].1))).await?;
    let mut speeds = [Vec::new(), Vec::new()];
    for way in (0..COPIES * 2).map(|number| number % 2) {
        let ((cluster, pod), began) = (&pods[way], Instant::now());
        cluster.run(&format!("kubectl cp -n {TEAM} {}:/dev/shm/data copied", name(pod))).await?;
        speeds[way].push(COPIED_MEGABYTES as f64 / began.elapsed().as_secs_f64());
    }
    Ok(speeds.map(median))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
