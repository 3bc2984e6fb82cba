//! How fair a shared pool is, how full, and how quick to decide and to preempt.

use std::{process::Command, time::Duration, time::Instant};

use anyhow::{Result, ensure};
use jobferry_testbed::{Api, Fleet, eventually, node};
use serde_json::{Value, json};

use crate::trace::{Trace, pool, weight};
use crate::{ARGS, median, millis, size};

const TEAMS: usize = 20;
const HOUR: i64 = 3600;
const WARM_UP: i64 = 6 * HOUR;

/// Each team always has jobs waiting, some far more than others.
pub(crate) fn shares() -> Result<()> {
    let end = WARM_UP + size("TRACE_HOURS", 24)? as i64 * HOUR;
    println!(
        "| | furthest from its weight's part | GPUs in use | longest wait of a job of 32 GPUs |\n| --- | --- | --- | --- |"
    );
    println!("| ideal fluid share | 0% | 100% | |");
    for (name, sharing) in [("sharing", json!({})), ("priority and age", Value::Null)] {
        let mut trace = Trace::new(10, size("TRACE_NODES", 64)?, TEAMS, pool(TEAMS, sharing));
        (0..TEAMS).for_each(|team| (0..10 + 2 * team).for_each(|_| trace.submit(team)));
        let mut used = [0.0; TEAMS];
        while trace.now < end {
            let seconds = trace.next_time().clamp(WARM_UP, end) - trace.now.clamp(WARM_UP, end);
            used.iter_mut()
                .zip(&trace.running)
                .for_each(|(used, gpus)| *used += f64::from(*gpus) * seconds as f64);
            trace.step().into_iter().for_each(|team| trace.submit(team));
        }
        let (total, weights): (f64, u32) = (used.iter().sum(), (0..TEAMS).map(weight).sum());
        let errors = (0..TEAMS)
            .map(|team| used[team] / total * f64::from(weights) / f64::from(weight(team)) - 1.0);
        let worst = errors.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap();
        let fill = total / (f64::from(trace.gpus()) * (end - WARM_UP) as f64);
        let wait = trace
            .waits
            .iter()
            .filter(|(gpus, _)| *gpus == 32)
            .map(|(_, wait)| *wait)
            .max()
            .unwrap_or(0);
        println!(
            "| {name} | {:+.1}% | {:.1}% | {:.1} h |",
            worst * 100.0,
            fill * 100.0,
            wait as f64 / HOUR as f64
        );
    }
    Ok(())
}

/// Each job that ends lets others start, and for each of those a new one comes.
pub(crate) fn long_queue() -> Result<()> {
    // About 50,000 are left after the warm-up.
    let (teams, waiting) = (500, size("WAITING_JOBS", 52_500)?);
    let mut trace = Trace::new(100, 32, teams, pool(teams, json!({})));
    let mut team = (0..teams).cycle();
    while trace.waiting() < waiting {
        team.by_ref().take(teams).for_each(|team| trace.submit(team));
        while trace.next_time() == 0 {
            trace.step();
        }
    }
    // By then all have waited for the pool's overtakeLimit, as they would in such a queue.
    while trace.next_time() < 610 {
        trace.step();
    }
    trace.times.clear();
    let started = trace.waits.len();
    while trace.next_time() < 1000 {
        trace.step().into_iter().for_each(|team| trace.submit(team));
    }
    trace.times.sort();
    let at = |percent: usize| millis(trace.times[(trace.times.len() - 1) * percent / 100]);
    println!(
        "{} jobs of {teams} teams wait for 100 workers, and {} start. Of {} decisions and passes: median {:.2} ms, 99th percentile {:.2} ms, longest {:.2} ms",
        trace.waiting(),
        trace.waits.len() - started,
        trace.times.len(),
        at(50),
        at(99),
        at(100)
    );
    Ok(())
}

/// On real control planes. One team fills the worker, and another comes with one job, again and again.
pub(crate) fn newcomer() -> Result<()> {
    let fleet = Fleet::start(&["east"])?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let _controller = fleet.start_serving_controller(&ARGS[0], &[]).await?;
        let (manager, worker) = (fleet.manager.admin()?, fleet.workers[0].admin()?);
        worker.create(node("node", json!({}), "4", "64Gi")).await?;
        let mut join = Command::new(&ARGS[0]);
        join.args(["join", "east", "--worker-kubeconfig"]).arg(&fleet.workers[0].kubeconfig);
        ensure!(join.env("KUBECONFIG", &fleet.manager.kubeconfig).output()?.status.success(), "cannot join");
        let sharing = json!({ "spec": { "sharing": { "preempt": true, "minRuntime": "0" } } });
        manager.patch("jobferry.dev/v1alpha1/clusterpools", "default", sharing).await?;
        for team in ["first", "newcomer"] {
            fleet.manager.kubectl(&["create", "namespace", team]).await?;
        }
        for number in 0..4 {
            manager.within("first").create(job(number)).await?;
        }
        let mut delays = Vec::new();
        for number in 0..9 {
            let (theirs, ours) = (worker.within("first"), worker.within("newcomer"));
            eventually("a full worker", async || (running(&theirs).await? == 4).then_some(())).await?;
            manager.within("newcomer").create(job(number)).await?;
            let ended = when(async || running(&theirs).await == Some(3)).await?;
            let is_released = |copy: Value| copy["spec"]["suspend"] == false;
            let released = when(async || ours.get("batch/v1/jobs", &format!("job-{number}")).await.ok().flatten().is_some_and(is_released)).await?;
            delays.push(millis(released - ended));
            fleet.manager.kubectl(&["delete", "jobs", "--all", "-n", "newcomer"]).await?;
        }
        let longest = delays.iter().copied().fold(0.0, f64::max);
        println!("From its victim's last pod to a newcomer's release: median {:.0} ms, longest {longest:.0} ms", median(delays));
        Ok(())
    })
}

fn job(number: usize) -> Value {
    let container = json!({ "name": "main", "image": "busybox", "command": ["sleep", "infinity"], "resources": { "requests": { "cpu": 1 } } });
    let spec = json!({ "managedBy": "jobferry.dev/controller", "template": { "spec": { "restartPolicy": "Never", "containers": [container] } } });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": format!("job-{number}") }, "spec": spec })
}

async fn running(namespace: &Api) -> Option<usize> {
    let pods = namespace.list("v1/pods", "").await.ok()?;
    Some(pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count())
}

/// To within a few milliseconds.
async fn when(holds: impl AsyncFn() -> bool) -> Result<Instant> {
    let began = Instant::now();
    while !holds().await {
        ensure!(began.elapsed() < Duration::from_mins(1), "nothing was preempted");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(Instant::now())
}
