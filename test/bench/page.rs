//! How fast the web page lists many jobs, and shows a change.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use jobferry_testbed::{Browser, Ui};
use serde_json::json;

use crate::{
    ARGS,
    load::{self, Load},
    median,
    rig::{JOBFERRY, Setup},
    size,
};

const SAMPLES: usize = 15;

/// Most of the jobs wait, since each then has a position to be worked out.
pub(crate) fn many_jobs() -> Result<()> {
    let jobs = size("LISTED_JOBS", 20_000)?;
    Setup { load: Load::Small, ..JOBFERRY }.measure(async |rig| {
        let manager = &rig.fleet.manager;
        for worker in &rig.fleet.workers {
            let limit = json!({ "spec": { "maxJobs": 250 } });
            manager
                .admin()?
                .patch("jobferry.dev/v1alpha1/workerclusters", &worker.name, limit)
                .await?;
        }
        rig.controller = None;
        rig.controller =
            Some(rig.fleet.start_serving_controller(&ARGS[0], &["--log-level=info"]).await?.0);
        let labelled = json!({ "metadata": { "labels": { "app": "sweep" } } });
        let submitted = rig.driver.submit_many(jobs, &labelled).await?;
        rig.settle().await?;

        let (mut command, browser) = (Command::new(&ARGS[0]), Browser::start().await?);
        command.args(["ui", "--no-browser"]).env("KUBECONFIG", &manager.kubeconfig);
        let (began, ui) = (Instant::now(), Ui::start(command).await?);
        browser.open(&ui.url).await?;
        browser.until("#jobs tbody", "job-").await?;
        println!("{jobs} jobs are loaded {:.1?} after the command starts", began.elapsed());
        browser.open(&format!("{}/?labels=app", ui.origin)).await?;
        browser.until("#jobs td.queue", "#").await?;

        for query in ["", "?sort=name", "?search=job-1&labels=app%3Dsweep&sort=queue"] {
            let mut times = Vec::new();
            for _ in 0..SAMPLES {
                let began = Instant::now();
                browser.open(&format!("{}/{query}", ui.origin)).await?;
                browser.until("#jobs tbody", "job-").await?;
                times.push(began.elapsed());
            }
            report(&format!("/{query} is shown"), times);
        }

        let (api, mut times) = (manager.admin()?.within(&load::namespace(0)), Vec::new());
        browser.open(&format!("{}/?state=Suspended", ui.origin)).await?;
        for job in submitted.iter().rev().take(SAMPLES) {
            let began = Instant::now();
            api.patch("batch/v1/jobs", &job.name, json!({ "spec": { "suspend": true } })).await?;
            browser.until("#jobs tbody", &format!("{} ", job.name)).await?;
            times.push(began.elapsed());
        }
        report("a Job that is suspended shows so", times);
        Ok(())
    })
}

fn report(what: &str, times: Vec<Duration>) {
    println!(
        "{what} after {:.0?}, and at most {:.0?}",
        median(times.clone()),
        times.iter().max().unwrap()
    );
}
