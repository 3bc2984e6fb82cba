//! Submits Jobs, and plays the workers' Job controller, scheduler and kubelet.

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

use crate::load::{self, Load, Work};
use crate::{PATIENCE, multikueue, rig::System};

/// On the Jobs, and their pods, that are created directly on a worker.
pub(crate) const FLOOR_LABEL: &str = "floor";
const PODS: &str = "v1/pods";
const JOBS: &str = "batch/v1/jobs";
/// How many submissions, and how many status writes, a burst has in flight.
const AT_ONCE: usize = 8;
/// By then, the writes that follow a Job's start or end are over.
const QUIET: Duration = Duration::from_millis(300);

/// What the watches have shown of one Job.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// It was created directly on a worker.
    is_floor: bool,
    /// With the number of its worker.
    runnable: Option<(Instant, usize)>,
    /// These two are about the Job that was submitted.
    is_active: bool,
    complete: Option<Instant>,
}

type Board = Mutex<HashMap<String, watch::Sender<Marks>>>;

pub(crate) struct Driver {
    system: System,
    load: Load,
    manager: Api,
    pub workers: Vec<Api>,
    board: Arc<Board>,
    submitted: Cell<usize>,
    writes: Cell<i64>,
}

pub(crate) struct Submission {
    pub name: String,
    pub namespace: String,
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
    pub(crate) fn start(fleet: &Fleet, system: System, load: Load) -> Result<Self> {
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
        for (worker, api) in sites {
            let board = board.clone();
            tokio::spawn(api.watch_everywhere::<Job>().for_each(move |job| {
                note(&board, job, worker);
                async {}
            }));
        }
        Ok(Self { system, load, manager, workers, board, submitted: 0.into(), writes: 0.into() })
    }

    pub(crate) fn writes(&self) -> i64 {
        self.writes.get()
    }

    /// `patch` is merged into the Job, and may name its namespace.
    pub(crate) async fn submit(&self, patch: &Value) -> Result<Submission> {
        self.submit_as(self.system, self.submitted.get(), patch).await
    }

    /// The same `seed` gives the same Job, but for its name.
    async fn submit_as(&self, system: System, seed: usize, patch: &Value) -> Result<Submission> {
        let number = self.submitted.replace(self.submitted.get() + 1);
        let marks = Marks { is_floor: system == System::Floor, ..Marks::default() };
        let (name, (sender, marks)) = (format!("job-{number}"), watch::channel(marks));
        self.board.lock().insert(name.clone(), sender);
        let Work { namespace, mut job, config_map } = self.load.work_named(seed, &name);
        let namespace = patch["metadata"]["namespace"].as_str().map_or(namespace, Into::into);
        let (api, opt_in) = match system {
            System::Floor => {
                let metadata = json!({ "labels": { FLOOR_LABEL: "" } });
                let marked = json!({ "metadata": metadata, "spec": { "template": { "metadata": metadata } } });
                (&self.workers[number % self.workers.len()], marked)
            }
            System::MultiKueue => (&self.manager, multikueue::opt_in()),
            _ => (&self.manager, json!({ "spec": { "managedBy": "jobferry.dev/controller" } })),
        };
        json_patch::merge(&mut job, &opt_in);
        json_patch::merge(&mut job, patch);
        let api = api.within(&namespace);
        if let Some(config_map) = config_map {
            self.counting(api.create(config_map)).await?;
        }
        let at = Instant::now();
        self.counting(api.create(job)).await?;
        Ok(Submission { name, namespace, at, marks })
    }

    pub(crate) async fn submit_many(&self, jobs: usize, patch: &Value) -> Result<Vec<Submission>> {
        let submissions = futures::stream::iter(0..jobs).map(|_| self.submit(patch));
        submissions.buffer_unordered(AT_ONCE).try_collect().await
    }

    /// The pod comes between the Job's start, whose answer has its template, and its being ready.
    pub(crate) async fn begin(&self, job: &Submission) -> Result<Value> {
        if self.load == Load::Small {
            return self.set_status(JOBS, job, load::started()).await;
        }
        let copy =
            self.set_status(JOBS, job, json!({ "startTime": load::now(), "active": 1 })).await?;
        let worker = self.worker_of(job).await?;
        self.counting(worker.create(load::pod_of(&copy))).await?;
        let binding = json!({ "metadata": { "name": job.name }, "target": { "name": "node" } });
        self.counting(worker.post(PODS, &format!("{}/binding", job.name), &binding)).await?;
        self.set_status(PODS, job, load::pod_status("Running")).await?;
        self.set_status(JOBS, job, json!({ "ready": 1 })).await
    }

    /// Tells when the Job's result was sent to the worker.
    async fn end(&self, job: &Submission) -> Result<Instant> {
        if self.load == Load::Mixed {
            self.set_status(PODS, job, load::pod_status("Succeeded")).await?;
        }
        let sent = Instant::now();
        self.set_status(JOBS, job, load::finished()).await.map(|_| sent)
    }

    /// How long the result takes from being sent to the worker to being seen where it was submitted.
    pub(crate) async fn finish(&self, job: &Submission) -> Result<Duration> {
        let sent = self.end(job).await?;
        Ok(job.until(|marks| marks.complete).await? - sent)
    }

    pub(crate) async fn worker_of(&self, job: &Submission) -> Result<Api> {
        Ok(self.workers[job.runnable().await?.1].within(&job.namespace))
    }

    async fn set_status(&self, resource: &str, job: &Submission, status: Value) -> Result<Value> {
        let (worker, name) = (self.worker_of(job).await?, format!("{}/status", job.name));
        self.counting(worker.patch(resource, &name, json!({ "status": status }))).await
    }

    async fn counting(&self, write: impl Future<Output = kube::Result<Value>>) -> Result<Value> {
        self.writes.update(|writes| writes + 1);
        Ok(write.await?)
    }

    /// One Job on its own: the time until it can run, and the time that its result takes.
    pub(crate) async fn probe(&self, patch: &Value) -> Result<(Duration, Duration)> {
        self.follow(self.submit(patch).await?, Duration::ZERO).await
    }

    /// Likewise for one Job on idle servers, and for its twin on the floor, so that a drift of the
    /// machine is the same for both.
    pub(crate) async fn probe_beside_floor(
        &self,
        patch: &Value,
    ) -> Result<[(Duration, Duration); 2]> {
        let seed = self.submitted.get();
        let probe = async |system| {
            tokio::time::sleep(QUIET).await;
            self.follow(self.submit_as(system, seed, patch).await?, QUIET).await
        };
        Ok([probe(self.system).await?, probe(System::Floor).await?])
    }

    async fn follow(&self, job: Submission, runs_for: Duration) -> Result<(Duration, Duration)> {
        self.begin(&job).await?;
        job.active().await?;
        tokio::time::sleep(runs_for).await;
        Ok((job.runnable().await?.0 - job.at, self.finish(&job).await?))
    }

    /// Each Job's time until it can run, while they come evenly at this rate.
    pub(crate) async fn steadily(&self, jobs: usize, per_second: f64) -> Result<Vec<Duration>> {
        let lives = (0..jobs).map(async |number| {
            tokio::time::sleep(Duration::from_secs_f64(number as f64 / per_second)).await;
            Ok(self.probe(&json!({})).await?.0)
        });
        try_join_all(lives).await
    }

    /// The time for the whole lives of `jobs`, which are submitted as fast as the server takes them.
    pub(crate) async fn burst(&self, jobs: usize) -> Result<Duration> {
        self.burst_on(self.system, jobs).await
    }

    /// The floor can be had beside any system.
    pub(crate) async fn burst_on(&self, system: System, jobs: usize) -> Result<Duration> {
        let (began, submitters, controllers) =
            (Instant::now(), Semaphore::new(AT_ONCE), Semaphore::new(AT_ONCE));
        let lives = (0..jobs).map(async |_| {
            let job = {
                let _turn = submitters.acquire().await?;
                self.submit_as(system, self.submitted.get(), &json!({})).await?
            };
            job.runnable().await?;
            {
                let _turn = controllers.acquire().await?;
                self.begin(&job).await?;
                self.end(&job).await?;
            }
            job.until(|marks| marks.complete).await
        });
        Ok(try_join_all(lives).await?.into_iter().max().unwrap_or(began) - began)
    }
}

fn note(board: &Board, job: Job, worker: Option<usize>) {
    let (now, status) = (Instant::now(), job.status.unwrap_or_default());
    let may_run = job.spec.is_some_and(|spec| spec.suspend != Some(true));
    if let Some(marks) = board.lock().get(&job.metadata.name.unwrap_or_default()) {
        marks.send_modify(|marks| {
            let is_origin = worker.is_none() || marks.is_floor;
            marks.runnable =
                marks.runnable.or(worker.filter(|_| may_run).map(|worker| (now, worker)));
            marks.is_active |= is_origin && status.ready == Some(1);
            let is_complete =
                is_origin && status.conditions.iter().flatten().any(|c| c.type_ == "Complete");
            marks.complete = marks.complete.or(is_complete.then_some(now));
        });
    }
}
