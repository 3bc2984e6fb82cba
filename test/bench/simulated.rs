//! More workers than a machine can run: a Job's whole life is decided by `core`, with no servers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use jobferry_core::{
    Copy, Object, Origin, OriginState, Purpose, Request, Site, Snapshot, Step, decide,
};
use serde_json::{Value, json};

use crate::{
    driver::{finished, now, pod_spec},
    median, millis,
    offline::{Offline, parse},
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
        let times = (0..JOBS)
            .map(|number| live(&mut fleet, &number.to_string()))
            .collect::<Result<Vec<_>>>()?;
        println!(
            "{workers} workers of {NODES} nodes: a Job's decisions take {:.2} ms",
            millis(median(times))
        );
    }
    Ok(())
}

fn live(fleet: &mut Offline, uid: &str) -> Result<Duration> {
    let (mut snapshot, mut memory, mut spent) =
        (fleet.snapshot(uid, Some(&pod_spec())), OriginState::default(), Duration::ZERO);
    for status in
        [None, Some(json!({ "startTime": now(), "active": 1, "ready": 1 })), Some(finished())]
    {
        if let (Some(status), [copy]) = (status, &mut snapshot.copies[..]) {
            json_patch::merge(
                &mut Arc::make_mut(&mut copy.object).data,
                &json!({ "status": status }),
            );
            *copy = Copy::parse(&copy.worker, &copy.kind, copy.object.clone());
        }
        loop {
            let began = Instant::now();
            let steps = decide(&snapshot, &mut memory, &mut fleet.scheduler).steps;
            spent += began.elapsed();
            if steps.is_empty() {
                break;
            }
            steps.iter().try_for_each(|step| take(step, &mut snapshot))?;
        }
    }
    ensure!(json!(snapshot.dispatch)["status"]["reason"] == "Succeeded", "the Job did not end");
    Ok(spent)
}

fn take(step: &Step, snapshot: &mut Snapshot) -> Result<()> {
    let Some(origin) = &mut snapshot.origin else { bail!("the origin is gone") };
    let written = |old: Option<&Arc<Object>>| {
        let mut object = json!(old);
        match &step.request {
            Request::Create(new) | Request::Replace(new) => object = new.clone(),
            Request::Patch(patch) | Request::PatchStatus(patch) => {
                json_patch::patch(&mut object, patch)?
            }
            other => bail!("a Job's life has no {other:?}"),
        }
        json_patch::merge(
            &mut object,
            &json!({ "metadata": { "uid": snapshot.origin_uid, "resourceVersion": "1" } }),
        );
        Ok::<Value, _>(object)
    };
    match (&step.site, step.purpose) {
        (Site::Manager, Purpose::WriteStatus) => {
            *origin = Origin::parse(&origin.kind, parse(written(Some(&origin.object))?))
        }
        (Site::Manager, _) => snapshot.dispatch = parse(written(None)?),
        (Site::Worker(worker), _) => {
            let object = parse(written(snapshot.copies.first().map(|copy| &copy.object))?);
            snapshot.copies = Vec::from_iter(Copy::new(worker, &origin.kind, object));
        }
    }
    Ok(())
}
