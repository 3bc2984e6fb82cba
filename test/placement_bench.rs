//! Times placement over 100 workers of 1,000 nodes. Run it with `make bench-placement`.

#![allow(clippy::unwrap_used, reason = "a benchmark")]

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod offline;

use std::time::{Duration, Instant};

use jobferry_core::Occupant;
use offline::{Offline, parse};
use serde_json::{Value, json};

const WORKERS: usize = 100;
const NODES: usize = 1000;
const WAITING: usize = 50_000;
const SHAPES: usize = 20;
const RUNS: usize = 500;

fn pod_spec(cpu: usize) -> Value {
    let requests = json!({ "cpu": format!("{cpu}m"), "memory": "4Gi" });
    json!({ "nodeSelector": { "arch": "amd64" }, "containers": [{ "image": "x", "resources": { "requests": requests } }] })
}

fn bound_pod(node: usize, cpu: usize) -> Value {
    let mut spec = pod_spec(cpu);
    spec["nodeName"] = format!("node-{node}").into();
    json!({ "metadata": {}, "spec": spec })
}

/// Nodes of 64 CPUs in 3 zones and 4 pools, one pool tainted. Each has between 0 and 16 CPUs free.
fn fleet() -> Offline {
    let (fleet, mut random) = (Offline::new(WORKERS), fastrand::Rng::with_seed(1));
    for (worker, node) in (0..WORKERS).flat_map(|worker| (0..NODES).map(move |node| (worker, node)))
    {
        let name = format!("node-{node}");
        let labels = json!({ "kubernetes.io/hostname": name, "arch": "amd64", "zone": format!("z{}", node % 3), "pool": format!("p{}", node % 4) });
        let taints = Vec::from_iter(
            (node % 4 == 0).then(|| json!({ "key": "gpu", "effect": "NoSchedule" })),
        );
        let mut node_object = jobferry_testbed::node(&name, labels, "64", "256Gi");
        node_object["spec"] = json!({ "taints": taints });
        fleet.add_node(worker, node_object);
        fleet.add_pod(worker, bound_pod(node, random.usize(48_000..64_000)));
    }
    fleet
}

fn report(what: &str, mut run: impl FnMut(usize) -> Duration) {
    let mut times: Vec<_> = (0..RUNS).map(&mut run).collect();
    times.sort();
    println!("{what:58} median {:>9.1?}   p99 {:>9.1?}", times[RUNS / 2], times[RUNS * 99 / 100]);
}

fn timed(action: impl FnOnce()) -> Duration {
    let began = Instant::now();
    action();
    began.elapsed()
}

fn main() {
    let mut fleet = fleet();
    for (what, cpu, fits) in [
        ("a job that fits on every worker", 2000, true),
        ("a job that fits on none", 32_000, false),
    ] {
        report(what, |run| {
            // Each asks for another amount, so that no earlier answer can be reused.
            let snapshot = fleet.snapshot("job", Some(&pod_spec(cpu + run)));
            let time = timed(|| assert_eq!(fleet.decide(&snapshot).is_ok(), fits));
            fleet.delete("job");
            time
        });
    }

    let pod = Occupant::trim(&parse(bound_pod(1, 1)), "");
    let mut waiting = 0;
    for total in [SHAPES, WAITING] {
        for job in std::mem::replace(&mut waiting, total)..total {
            let snapshot = fleet.snapshot(&job.to_string(), Some(&pod_spec(32_000 + job % SHAPES)));
            fleet.decide(&snapshot).unwrap_err();
        }
        report(&format!("a pod ends while {total} jobs of {SHAPES} shapes wait"), |run| {
            let room = fleet.rooms[run % WORKERS].clone();
            room.lock().change_occupant(None, pod.as_ref());
            timed(|| {
                room.lock().change_occupant(pod.as_ref(), None);
                fleet.scheduler.pass();
                assert!(fleet.scheduler.take_woken().is_empty());
            })
        });
    }
}
