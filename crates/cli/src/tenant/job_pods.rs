//! A job's pods, as the controller sees them now.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::AsyncBufRead;
use jobferry_api::Dispatch;
use jobferry_api::view::{JobRun, LogQuery, RunPod};

use super::job_ref::{JobRef, LOOK_AGAIN_AFTER, run_path};
use super::slot;
use crate::cluster::{Access, Cluster, view_url};
use crate::failure;

/// As long as kubectl waits for a job's pod.
const WAIT_FOR_START: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct JobPods {
    pub manager: Cluster,
    path: String,
}

impl JobPods {
    pub(super) async fn of(access: &Access, job: &JobRef) -> Result<Self> {
        let manager = access.manager().await?;
        Ok(Self::new(&manager, &job.find(&manager).await?))
    }

    pub(crate) fn new(manager: &Cluster, dispatch: &Dispatch) -> Self {
        Self { path: run_path(dispatch), manager: manager.clone() }
    }

    pub(crate) async fn now(&self) -> Result<JobRun> {
        self.manager.view(&self.path).await.context("cannot find the job's pods")
    }

    /// Waits a while, as long as the pod that is wanted `is_starting`.
    pub(super) async fn once_started(
        &self,
        is_starting: impl Fn(&JobRun) -> bool,
    ) -> Result<JobRun> {
        let (mut run, deadline) = (self.now().await?, Instant::now() + WAIT_FOR_START);
        while is_starting(&run) && Instant::now() < deadline {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            run = self.now().await?;
        }
        Ok(run)
    }

    /// The default one comes first.
    pub(crate) async fn containers(&self, pod: &RunPod) -> Result<Vec<String>> {
        let query = serde_urlencoded::to_string([("pod", &pod.slot.uid)])?;
        Ok(self.manager.view::<JobRun>(&format!("{}?{query}", self.path)).await?.containers)
    }

    pub(crate) async fn open_log(
        &self,
        pod: &RunPod,
        query: &LogQuery,
    ) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let query = LogQuery { pod: pod.slot.uid.clone().unwrap_or_default(), ..query.clone() };
        let url = format!("{}?{}", self.url("log"), serde_urlencoded::to_string(query)?);
        let log =
            self.manager.client.request_stream(http::Request::get(url).body(Vec::new())?).await;
        Ok(Box::pin(
            log.map_err(failure::of_view)
                .with_context(|| format!("cannot read the log of {}", slot::name(pod)))?,
        ))
    }

    pub(super) fn url(&self, subresource: &str) -> String {
        format!("{}/{subresource}", view_url(&self.path))
    }
}
