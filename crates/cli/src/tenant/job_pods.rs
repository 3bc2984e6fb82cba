//! A job's pods, as the controller sees them now.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jobferry_api::view::JobRun;

use super::job_ref::{JobRef, LOOK_AGAIN_AFTER, run_path};
use crate::cluster::{Access, Cluster, view_url};

/// As long as kubectl waits for a job's pod.
const WAIT_FOR_START: Duration = Duration::from_secs(20);

pub(super) struct JobPods {
    pub manager: Cluster,
    path: String,
}

impl JobPods {
    pub(super) async fn of(access: &Access, job: &JobRef) -> Result<Self> {
        let manager = access.manager().await?;
        Ok(Self { path: run_path(&job.find(&manager).await?), manager })
    }

    pub(super) async fn now(&self) -> Result<JobRun> {
        self.manager.view(&self.path).await.context("cannot find the job's pods")
    }

    /// Waits a while for a job that is starting, until it `has_pod`.
    pub(super) async fn once_started(
        &self,
        mut has_pod: impl FnMut(&JobRun) -> bool,
    ) -> Result<JobRun> {
        let (mut run, deadline) = (self.now().await?, Instant::now() + WAIT_FOR_START);
        while run.starting && !has_pod(&run) && Instant::now() < deadline {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            run = self.now().await?;
        }
        Ok(run)
    }

    pub(super) fn url(&self, subresource: &str) -> String {
        format!("{}/{subresource}", view_url(&self.path))
    }
}
