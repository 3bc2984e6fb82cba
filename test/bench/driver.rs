//! Submits Jobs, and plays the workers' Job controller: one write to start a Job, one to finish it.

use std::{
    cell::Cell,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use jobferry_testbed::{Api, Fleet};
use k8s_openapi::api::batch::v1::Job;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

use crate::{PATIENCE, multikueue, rig::System};

pub(crate) const NAMESPACES: [&str; 2] = ["tenant", "neighbour"];
const JOBS: &str = "batch/v1/jobs";
/// How many submissions, and how many status writes, a burst has in flight.
const AT_ONCE: usize = 8;

/// What the watches have shown of one Job.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// With the number of its worker.
    runnable: Option<(Instant, usize)>,
    /// These two are about the Job that was submitted.
    is_active: bool,
    complete: Option<Instant>,
}

type Board = Mutex<HashMap<String, watch::Sender<Marks>>>;

pub(crate) struct Driver {
    system: System,
    manager: Api,
    pub workers: Vec<Api>,
    board: Arc<Board>,
    submitted: Cell<usize>,
    writes: Cell<i64>,
}

pub(crate) struct Submission {
    pub name: String,
    namespace: &'static str,
    pub at: Instant,
    marks: watch::Receiver<Marks>,
}

impl Submission {
    async fn until<T>(&self, reached: impl Fn(&Marks) -> Option<T>) -> Result<T> {
        let mut marks = self.marks.clone();
        let waited =
            tokio::time::timeout(PATIENCE, marks.wait_for(|marks| reached(marks).is_some())).await;
        let marks = *waited.with_context(|| format!("gave up on {}", self.name))??;
        reached(&marks).context("a mark was taken back")
    }

    /// When it could run, and on which worker.
    pub(crate) async fn runnable(&self) -> Result<(Instant, usize)> {
        self.until(|marks| marks.runnable).await
    }

    pub(crate) async fn active(&self) -> Result<()> {
        self.until(|marks| marks.is_active.then_some(())).await
    }
}

impl Driver {
    pub(crate) fn start(fleet: &Fleet, system: System) -> Result<Self> {
        let board = Arc::<Board>::default();
        let (manager, workers) = (
            fleet.manager.admin()?,
            fleet.workers.iter().map(|worker| worker.admin()).collect::<Result<Vec<_>>>()?,
        );
        let sites = workers
            .iter()
            .enumerate()
            .map(|(number, api)| (Some(number), api))
            .chain([(None, &manager)]);
        for ((worker, api), namespace) in
            sites.flat_map(|site| NAMESPACES.map(|namespace| (site, namespace)))
        {
            let (board, is_origin) = (board.clone(), worker.is_none() || system == System::Floor);
            tokio::spawn(api.within(namespace).watch::<Job>().for_each(move |job| {
                note(&board, job, worker, is_origin);
                async {}
            }));
        }
        Ok(Self { system, manager, workers, board, submitted: 0.into(), writes: 0.into() })
    }

    pub(crate) fn writes(&self) -> i64 {
        self.writes.get()
    }

    /// `patch` is merged into the Job.
    pub(crate) async fn submit(
        &self,
        namespace: &'static str,
        patch: &Value,
    ) -> Result<Submission> {
        let number = self.submitted.replace(self.submitted.get() + 1);
        let (name, (sender, marks)) = (format!("job-{number}"), watch::channel(Marks::default()));
        self.board.lock().insert(name.clone(), sender);
        let mut job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name }, "spec": { "template": { "spec": pod_spec() } } });
        let (api, opt_in) = match self.system {
            System::Floor => (&self.workers[number % self.workers.len()], json!({})),
            System::Jobferry => {
                (&self.manager, json!({ "spec": { "managedBy": "jobferry.dev/controller" } }))
            }
            System::MultiKueue => (&self.manager, multikueue::opt_in()),
        };
        json_patch::merge(&mut job, &opt_in);
        json_patch::merge(&mut job, patch);
        let at = Instant::now();
        self.writes.update(|writes| writes + 1);
        api.within(namespace).create(job).await?;
        Ok(Submission { name, namespace, at, marks })
    }

    pub(crate) async fn submit_many(&self, jobs: usize, patch: &Value) -> Result<Vec<Submission>> {
        let submissions = futures::stream::iter(0..jobs).map(|_| self.submit(NAMESPACES[0], patch));
        submissions.buffer_unordered(AT_ONCE).try_collect().await
    }

    pub(crate) async fn begin(&self, job: &Submission) -> Result<Value> {
        self.set_status(job, json!({ "startTime": now(), "active": 1, "ready": 1 })).await
    }

    /// How long the result takes from being sent to the worker to being seen where it was submitted.
    pub(crate) async fn finish(&self, job: &Submission) -> Result<Duration> {
        let sent = Instant::now();
        self.set_status(job, finished()).await?;
        Ok(job.until(|marks| marks.complete).await? - sent)
    }

    async fn set_status(&self, job: &Submission, status: Value) -> Result<Value> {
        let worker = self.workers[job.runnable().await?.1].within(job.namespace);
        self.writes.update(|writes| writes + 1);
        Ok(worker.patch(JOBS, &format!("{}/status", job.name), json!({ "status": status })).await?)
    }

    /// One Job on its own: the time until it can run, and the time that its result takes.
    pub(crate) async fn probe(
        &self,
        namespace: &'static str,
        patch: &Value,
    ) -> Result<(Duration, Duration)> {
        let job = self.submit(namespace, patch).await?;
        self.begin(&job).await?;
        job.active().await?;
        Ok((job.runnable().await?.0 - job.at, self.finish(&job).await?))
    }

    /// The time for the whole lives of `jobs`, which are submitted as fast as the server takes them.
    pub(crate) async fn burst(&self, jobs: usize) -> Result<Duration> {
        let (began, submitters, controllers) =
            (Instant::now(), Semaphore::new(AT_ONCE), Semaphore::new(AT_ONCE));
        let lives = (0..jobs).map(async |_| {
            let job = {
                let _turn = submitters.acquire().await?;
                self.submit(NAMESPACES[0], &json!({})).await?
            };
            job.runnable().await?;
            {
                let _turn = controllers.acquire().await?;
                self.begin(&job).await?;
                self.set_status(&job, finished()).await?;
            }
            job.until(|marks| marks.complete).await
        });
        Ok(try_join_all(lives).await?.into_iter().max().unwrap_or(began) - began)
    }
}

fn note(board: &Board, job: Job, worker: Option<usize>, is_origin: bool) {
    let (now, status) = (Instant::now(), job.status.unwrap_or_default());
    let may_run = job.spec.is_some_and(|spec| spec.suspend != Some(true));
    if let Some(marks) = board.lock().get(&job.metadata.name.unwrap_or_default()) {
        marks.send_modify(|marks| {
            marks.runnable =
                marks.runnable.or(worker.filter(|_| may_run).map(|worker| (now, worker)));
            marks.is_active |= is_origin && status.active == Some(1);
            let is_complete =
                is_origin && status.conditions.iter().flatten().any(|c| c.type_ == "Complete");
            marks.complete = marks.complete.or(is_complete.then_some(now));
        });
    }
}

pub(crate) fn pod_spec() -> Value {
    let resources = json!({ "requests": { "cpu": "100m", "memory": "64Mi" } });
    let container = json!({ "name": "main", "image": "busybox:1.37", "command": ["true"], "resources": resources });
    json!({ "restartPolicy": "Never", "containers": [container] })
}

pub(crate) fn finished() -> Value {
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({ "type": kind, "status": "True", "reason": "CompletionsReached", "lastTransitionTime": now() }));
    json!({ "active": null, "ready": 0, "succeeded": 1, "completionTime": now(), "conditions": conditions })
}

pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
