//! More workers than a machine can run: a Job's whole life is decided by `core`, with no servers.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use jobferry_core::{Copy, OriginState};
use serde_json::json;

use crate::{
    load::{Load, finished, started},
    median, millis,
    offline::Offline,
};

const NODES: usize = 100;
const JOBS: usize = 200;

pub(crate) fn run() -> Result<()> {
    for workers in [2, 100, 1000] {
        let mut fleet = Offline::new(workers);
        for (worker, node) in
            (0..workers).flat_map(|worker| (0..NODES).map(move |node| (worker, node)))
        {
            fleet.add_node(
                worker,
                jobferry_testbed::node(&node.to_string(), json!({}), "64", "256Gi"),
            );
        }
        // A worker's nodes are indexed for the first job that looks at it, and then only when they change.
        let times = (0..2 * JOBS)
            .map(|number| live(&mut fleet, number))
            .collect::<Result<Vec<_>>>()?
            .split_off(JOBS);
        println!(
            "{workers} workers of {NODES} nodes: a Job's decisions take {:.2} ms",
            millis(median(times))
        );
    }
    Ok(())
}

fn live(fleet: &mut Offline, number: usize) -> Result<Duration> {
    let (uid, job) = (number.to_string(), Load::Mixed.work(number).job);
    let (mut snapshot, mut memory, mut spent) = (
        fleet.snapshot(&uid, Some(&job["spec"]["template"]["spec"])),
        OriginState::default(),
        Duration::ZERO,
    );
    for status in [None, Some(started()), Some(finished())] {
        if let (Some(status), [copy]) = (status, &mut snapshot.copies[..]) {
            json_patch::merge(
                &mut Arc::make_mut(&mut copy.object).data,
                &json!({ "status": status }),
            );
            *copy = Copy::parse(&copy.worker, &copy.kind, copy.object.clone());
        }
        spent += fleet.settle(&mut snapshot, &mut memory).1.iter().sum::<Duration>();
    }
    ensure!(json!(snapshot.dispatch)["status"]["reason"] == "Succeeded", "the Job did not end");
    Ok(spent)
}
