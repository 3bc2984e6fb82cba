//! The controller's own limit: whole lives against stand-ins for the API servers, which cost little.
//! They share the controller's cores, so on one core and on two alike.

mod lives;
mod server;
mod store;

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::prelude::*;
use jobferry_testbed::{Footprint, node};
use parking_lot::Mutex;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};

use self::{lives::Goal, lives::Lives, store::Store};
use crate::load::{self, Load};
use crate::{ARGS, PATIENCE, median, millis, size};

const RUNS: usize = 3;
const WARM_UP: usize = 500;
/// A life pauses after its release, so with too few under way the cores would idle.
const AT_ONCE: usize = 200;
const UNTIL_PODS_ARE_LISTED: Duration = Duration::from_secs(10);

/// Ordered by the first. The next three are for one life, and times are in milliseconds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Figures {
    lives_per_second: f64,
    writes: f64,
    cpu: f64,
    cpu_of_stand_ins: f64,
    peak_mib: u64,
}

pub(crate) fn run() -> Result<()> {
    let (jobs, workers) = (size("CEILING_JOBS", 6000)?, size("CEILING_WORKERS", 2)?);
    for load in [Load::Small, Load::Mixed] {
        let mut runs = [Vec::new(), Vec::new()];
        // They take turns, so that a drift of the machine is the same for both.
        for cores in [1, 2].repeat(RUNS) {
            let on_its_own_thread = std::thread::spawn(move || {
                confine_to(cores)?;
                crate::runtime()?.block_on(measure(load, jobs, workers, Goal::Ended))
            });
            runs[cores - 1].push(on_its_own_thread.join().unwrap()?);
        }
        for (cores, runs) in (1..).zip(runs) {
            let rates = Vec::from_iter(runs.iter().map(|run| run.lives_per_second));
            let Figures { lives_per_second, writes, cpu, cpu_of_stand_ins, peak_mib } =
                median(runs);
            println!(
                "{load:?} Jobs, {cores} of the cores: {lives_per_second:.0} lives a second (of {rates:.0?}), each with \
                 {writes:.1} writes and {cpu:.2} ms of CPU, beside {cpu_of_stand_ins:.2} ms of the stand-ins'; {peak_mib} MiB"
            );
        }
    }
    Ok(())
}

/// The memory that the part `live` finds on real servers, much sooner.
pub(crate) fn memory() -> Result<()> {
    let jobs = size("LIVE_JOBS", 20_000)?;
    let measured = measure(Load::Mixed, jobs.saturating_sub(WARM_UP + AT_ONCE), 2, Goal::Running);
    let Figures { peak_mib, .. } = crate::runtime()?.block_on(measured)?;
    println!("{jobs} running Jobs, each with a pod: at most {peak_mib} MiB");
    Ok(())
}

/// The controller inherits it.
fn confine_to(cores: usize) -> Result<()> {
    let (allowed, mut chosen) = (sched_getaffinity(None)?, CpuSet::new());
    (0..CpuSet::MAX_CPU)
        .filter(|core| allowed.is_set(*core))
        .take(cores)
        .for_each(|core| chosen.set(core));
    Ok(sched_setaffinity(None, &chosen)?)
}

async fn measure(load: Load, jobs: usize, workers: usize, goal: Goal) -> Result<Figures> {
    let stores = Vec::from_iter((0..=workers).map(|number| Store::new(&number.to_string())));
    let lives = Arc::new(Mutex::new(Lives::new(stores, load, WARM_UP + jobs + AT_ONCE, goal)));
    let directory = tempfile::tempdir()?;
    let kubeconfig = directory.path().join("kubeconfig");
    std::fs::write(&kubeconfig, start_clusters(&lives, workers).await?)?;
    let mut command = Command::new(&ARGS[0]);
    command.args([
        "controller",
        "--listen=127.0.0.1:0",
        "--leader-elect=false",
        "--namespace=jobferry-system",
    ]);
    command.arg("--kubeconfig").arg(kubeconfig).env_remove("HTTPS_PROXY").env_remove("https_proxy");
    command.stdout(Stdio::null()).stderr(std::fs::File::create(directory.path().join("log"))?);
    let mut controller = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
    (0..AT_ONCE).for_each(|_| lives.lock().submit());

    let (pid, began) = (controller.id().unwrap_or_default(), Instant::now());
    let mut reading = async |done| {
        while lives.lock().done < done {
            let log = || std::fs::read_to_string(directory.path().join("log")).unwrap_or_default();
            ensure!(
                controller.try_wait()?.is_none() && began.elapsed() < PATIENCE,
                "the controller has given up:\n{}",
                log()
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let lives = lives.lock();
        Ok((
            Instant::now(),
            lives.done,
            lives.writes,
            Footprint::of(pid)?.cpu,
            Footprint::of(std::process::id())?.cpu,
        ))
    };
    let (before, after) = (reading(WARM_UP).await?, reading(WARM_UP + jobs).await?);
    if goal == Goal::Running {
        tokio::time::sleep(UNTIL_PODS_ARE_LISTED).await;
    }
    let count = (after.1 - before.1) as f64;
    Ok(Figures {
        lives_per_second: count / (after.0 - before.0).as_secs_f64(),
        writes: (after.2 - before.2) as f64 / count,
        cpu: millis(after.3 - before.3) / count,
        cpu_of_stand_ins: millis(after.4 - before.4) / count,
        peak_mib: Footprint::of(pid)?.peak_kib / 1024,
    })
}

/// Gives the manager's kubeconfig.
async fn start_clusters(lives: &Arc<Mutex<Lives>>, workers: usize) -> Result<String> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der()).into();
    let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_no_client_auth();
    let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key)?);
    let mut kubeconfigs = Vec::new();
    for cluster in 0..=workers {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = json!({ "server": format!("https://{}", listener.local_addr()?), "certificate-authority-data": BASE64_STANDARD.encode(identity.cert.pem()) });
        kubeconfigs.push(json!({
            "current-context": "it", "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
            "clusters": [{ "name": "it", "cluster": server }], "users": [{ "name": "it", "user": { "token": "t".repeat(900) } }],
        }).to_string());
        tokio::spawn(server::serve(listener, tls.clone().into(), lives.clone(), cluster));
    }
    furnish(&mut lives.lock().stores, &kubeconfigs);
    Ok(kubeconfigs.swap_remove(0))
}

fn furnish(stores: &mut [Store], kubeconfigs: &[String]) {
    let ours = |kind, name: &str, spec: Value| json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    for (cluster, kubeconfig) in kubeconfigs.iter().enumerate() {
        for name in (0..load::NAMESPACES).map(load::namespace).chain(["kube-system".into()]) {
            stores[cluster].put("namespaces", "", json!({ "metadata": { "name": name } }));
        }
        if cluster > 0 {
            let (name, mut node) =
                (format!("worker-{cluster}"), node("node", json!({}), "1M", "1Pi"));
            node["status"]["allocatable"]["pods"] = "1M".into();
            stores[cluster].put("nodes", "", node);
            let secret = json!({ "metadata": { "name": name }, "data": { "kubeconfig": BASE64_STANDARD.encode(kubeconfig) } });
            stores[0].put("secrets", "jobferry-system", secret);
            stores[0].put(
                "workerclusters",
                "",
                ours("WorkerCluster", &name, json!({ "kubeconfigSecret": { "name": name } })),
            );
        }
    }
    stores[0].put("clusterpools", "", ours("ClusterPool", "default", json!({})));
}
