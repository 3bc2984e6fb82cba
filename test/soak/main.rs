//! Runs many Jobs under random kills, partitions, drains and restarts of the manager's API server.
//!
//! Usage: `soak PATH_TO_JOBFERRY JOBS SEED`. It fails unless all five of its counts are 0.

mod chaos;
mod ledger;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chaos::Chaos;
use jobferry_testbed::{Api, Fleet, Proxy, eventually, items, node, runs, text};
use ledger::Ledger;
use serde_json::{Value, json};

const JOBS: &str = "batch/v1/jobs";
const IN_FLIGHT: usize = 60;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [binary, jobs, seed] =
        args.try_into().ok().context("usage: soak PATH_TO_JOBFERRY JOBS SEED")?;
    let fleet = Fleet::start(&["east", "west"])?;
    tokio::runtime::Runtime::new()?.block_on(soak(&fleet, &binary, jobs.parse()?, seed.parse()?))
}

async fn soak(fleet: &Fleet, binary: &str, jobs: usize, seed: u64) -> Result<()> {
    let (began, api) = (Instant::now(), fleet.manager.admin()?);
    let proxies = set_up(fleet).await?;
    let ledger = Ledger::watch(&api);
    let chaos = Chaos::start(fleet, binary, &proxies, seed).await?;

    let work = tokio::time::timeout(Duration::from_secs(240 + jobs as u64), async {
        for number in 0..jobs {
            ledger.until(|finished| number < finished + IN_FLIGHT).await;
            submit(&api, job(number)).await?;
        }
        anyhow::Ok(())
    });
    let (submitted, faults) = chaos.during(work).await?;
    submitted.context("the Jobs were not all submitted in time")??;
    let _ = tokio::time::timeout(Duration::from_mins(3), ledger.until(|finished| finished == jobs))
        .await;

    let runs = runs();
    let counts = [
        ("jobs lost", jobs - ledger.completed()),
        (
            "overlapping runs",
            runs.iter().filter(|run| runs.iter().any(|other| run.overlaps(other))).count(),
        ),
        ("Pods run twice", {
            let of_pods = runs.iter().filter(|run| run.is_of_pod).map(|run| &run.origin_uid);
            of_pods.clone().count() - BTreeSet::from_iter(of_pods).len()
        }),
        (
            "recorded indexes run again",
            runs.iter().filter(|run| ledger.was_recorded_before(run)).count(),
        ),
    ];
    for run in runs.iter().filter(|run| ledger.was_recorded_before(run)) {
        let dispatches = api.list("jobferry.dev/v1alpha1/dispatches", "").await?;
        let own = dispatches
            .iter()
            .find(|d| d["metadata"]["ownerReferences"][0]["uid"] == *run.origin_uid);
        println!("ran again: {run:?}\n{}", own.map_or(&Value::Null, |d| &d["status"]["attempts"]));
    }
    let outcomes = outcomes(&api).await?;
    let counts = [&counts[..], &[("leftovers", leftovers(fleet).await?)]].concat();
    println!(
        "{jobs} Jobs and {} pods, {} of them origins, in {} s, with seed {seed}",
        runs.len(),
        runs.iter().filter(|run| run.is_of_pod).count(),
        began.elapsed().as_secs()
    );
    println!("faults: {faults:?}\nattempts: {outcomes:?}");
    counts.iter().for_each(|(what, count)| println!("{what}: {count}"));
    ensure!(counts.iter().all(|(_, count)| *count == 0), "a promise was broken");
    Ok(())
}

async fn set_up(fleet: &Fleet) -> Result<Vec<Proxy>> {
    let mut proxies = Vec::new();
    for worker in &fleet.workers {
        for number in 0..2 {
            worker.admin()?.create(node(&number.to_string(), json!({}), "64", "256Gi")).await?;
        }
        let proxy = Proxy::start(worker, "").await?;
        fleet.join(worker, proxy.port).await?;
        proxies.push(proxy);
    }
    for (name, mode) in [("default", "Never"), ("fenced", "Fenced")] {
        let spec = json!({ "failover": { "mode": mode, "after": "10s" } });
        let pool = json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": "ClusterPool", "metadata": { "name": name }, "spec": spec });
        fleet.manager.admin()?.create(pool).await?;
    }
    Ok(proxies)
}

/// One in five is fenced, and runs long enough to be caught by a partition. With no retries, a
/// stopped pod that is taken for a failure loses the Job. One in three runs through Pod origins.
fn job(number: usize) -> Value {
    let (pool, seconds) = if number.is_multiple_of(5) { ("fenced", "8") } else { ("default", "1") };
    let container = json!({ "name": "main", "image": "busybox", "command": ["sleep", seconds] });
    let pod = json!({ "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container] });
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": format!("job-{number}"), "labels": { "jobferry.dev/pool": pool } },
        "spec": {
            "managedBy": "jobferry.dev/controller", "completionMode": "Indexed", "completions": 2, "backoffLimit": 0,
            "template": { "spec": pod },
        },
    });
    if number % 3 == 1 {
        let template = json!({ "metadata": { "labels": job["metadata"]["labels"] }, "spec": { "schedulerName": "jobferry" } });
        let rule =
            json!({ "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget" }] });
        let spec = json!({ "managedBy": null, "template": template, "podFailurePolicy": { "rules": [rule] } });
        json_patch::merge(&mut job["spec"], &spec);
    }
    job
}

/// The manager's API server may be restarting.
async fn submit(api: &Api, job: Value) -> Result<()> {
    eventually("a Job to be created", async || match api.create(job.clone()).await {
        Err(kube::Error::Api(status)) => status.is_already_exists().then_some(()),
        created => created.ok().map(drop),
    })
    .await
}

async fn outcomes(api: &Api) -> Result<std::collections::BTreeMap<String, usize>> {
    let mut outcomes = std::collections::BTreeMap::new();
    for dispatch in api.list("jobferry.dev/v1alpha1/dispatches", "").await? {
        for attempt in items(&dispatch["status"]["attempts"]) {
            *outcomes.entry(attempt["outcome"].as_str().unwrap_or("open").into()).or_default() += 1;
        }
    }
    Ok(outcomes)
}

/// Deletes every origin, and counts what remains once that count has stopped falling.
async fn leftovers(fleet: &Fleet) -> Result<usize> {
    // One request for them all can outlast the minute that a server gives it.
    let manager = fleet.manager.admin()?;
    for job in manager.list(JOBS, "").await? {
        manager.delete(JOBS, text(&job["metadata"]["name"])).await?;
    }
    let count = async || {
        let mut count = manager.list("jobferry.dev/v1alpha1/dispatches", "").await?.len();
        for cluster in fleet.clusters() {
            count += cluster.admin()?.list(JOBS, "").await?.len()
                + cluster.admin()?.list("v1/pods", "").await?.len();
        }
        anyhow::Ok(count)
    };
    let (mut left, mut looks) = (count().await?, tokio::time::interval(Duration::from_secs(3)));
    while left > 0 {
        let fewer = eventually("less to be left", async || {
            looks.tick().await;
            count().await.ok().filter(|now| *now < left)
        });
        let Ok(fewer) = fewer.await else { break };
        left = fewer;
    }
    Ok(left)
}
