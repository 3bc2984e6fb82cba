//! One WorkerCluster: reading it, changing it, and waiting for it.

use std::time::Duration;

use anyhow::{Context, Result};
use jobferry_api::{Dispatch, WorkerCluster};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    failure::{self, Exit},
    output::Ticker,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Handle<'a> {
    pub api: Api<WorkerCluster>,
    name: &'a str,
}

/// What an administrator can do to a worker that stays in the fleet.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Switch {
    Cordon,
    Drain,
    Uncordon,
}

impl Switch {
    /// A merge patch of its spec.
    pub(crate) fn spec(self) -> Value {
        match self {
            Self::Cordon => json!({ "cordoned": true }),
            Self::Drain => json!({ "draining": true }),
            Self::Uncordon => json!({ "cordoned": false, "draining": false, "abandoned": false }),
        }
    }
}

pub(crate) enum Progress {
    Done,
    Waiting(String),
}

impl<'a> Handle<'a> {
    pub(super) fn new(manager: &Cluster, name: &'a str) -> Self {
        Self { api: manager.all(), name }
    }

    pub(super) async fn get(&self) -> Result<WorkerCluster> {
        self.api.get(self.name).await.map_err(|error| self.explain(error))
    }

    pub(super) async fn set(&self, spec: Value) -> Result<WorkerCluster> {
        let patch = Patch::Merge(json!({ "spec": spec }));
        self.api
            .patch(self.name, &PatchParams::default(), &patch)
            .await
            .map_err(|error| self.explain(error))
    }

    fn explain(&self, error: kube::Error) -> anyhow::Error {
        let name = self.name;
        match &error {
            kube::Error::Api(status)
                if status.reason == "NotFound" && status.message.contains(name) =>
            {
                Exit::NotFound.because(format!(
                    "there is no worker {name}; `kubectl get workerclusters` lists them"
                ))
            }
            _ => {
                anyhow::Error::from(error).context(format!("cannot reach the WorkerCluster {name}"))
            }
        }
    }

    /// Prints each new state that `judge` waits in. It is given `None` if the WorkerCluster is gone.
    pub(super) async fn wait(
        &self,
        timeout: &jobferry_api::Duration,
        judge: impl Fn(Option<&WorkerCluster>) -> Result<Progress>,
    ) -> Result<()> {
        let (began, mut ticker) = (Instant::now(), Ticker::default());
        loop {
            let state =
                match self.api.get_opt(self.name).await.context("cannot read the WorkerCluster") {
                    Ok(worker) => match judge(worker.as_ref())? {
                        Progress::Done => return Ok(()),
                        Progress::Waiting(state) => state,
                    },
                    Err(error) if Exit::of(&error) == Exit::Unavailable => {
                        failure::describe(&error)
                    }
                    Err(error) => return Err(error),
                };
            if !timeout.length().is_zero() && began.elapsed() > timeout.length() {
                return Err(Exit::Unavailable.because(format!(
                    "gave up waiting for {} after {timeout}. {state}",
                    self.name
                )));
            }
            ticker.say(state);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// The jobs that may be running there, in the namespaces that count.
pub(super) async fn jobs_on(
    manager: &Cluster,
    worker: &WorkerCluster,
    counts: impl Fn(&String) -> bool,
) -> Result<Vec<String>> {
    let cluster_uid = worker.cluster_uid();
    let all = manager
        .all::<Dispatch>()
        .list(&ListParams::default())
        .await
        .context("cannot list the jobs")?;
    let there = all
        .iter()
        .filter(|d| d.open_attempt().is_some_and(|open| Some(&*open.cluster_uid) == cluster_uid));
    Ok(there
        .filter_map(|d| Some(format!("{}/{}", d.namespace().filter(&counts)?, d.spec.origin.name)))
        .collect())
}

pub(super) fn duration(text: &str) -> Result<jobferry_api::Duration, String> {
    text.to_owned().try_into()
}

/// Its `Ready` condition, once the controller has seen the present spec.
pub(crate) fn readiness(worker: &WorkerCluster) -> Option<&Condition> {
    let mut conditions = worker.status.as_ref()?.conditions.iter();
    conditions.find(|c| c.type_ == "Ready" && c.observed_generation == worker.metadata.generation)
}

pub(super) fn unseen() -> Progress {
    Progress::Waiting("Waiting for the controller. If that lasts, run `jobferry check`.".into())
}
