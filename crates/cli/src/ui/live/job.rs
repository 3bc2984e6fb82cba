//! One job: its Dispatch, its origin, its Events, its pods and the workers' verdicts.

use std::sync::Arc;

use jobferry_api::view::{JobReview, JobRun};
use jobferry_api::{Dispatch, DispatchStatus, OriginRef, Reason};
use jobferry_controller::tolerating;
use jobferry_core::{Object, Target, dispatch_name};
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams};
use serde::Deserialize;

use super::views::{OFTEN, SELDOM, SPARINGLY};
use super::{Latest, Manager, feeds::ByUid};
use crate::cluster::object_name;
use crate::tenant::{job_pods::JobPods, job_ref::run_path, state::State, undispatched};

/// With its UID, so that a page never turns to a namesake.
#[derive(Clone, Deserialize)]
pub(crate) struct JobId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl JobId {
    pub(crate) fn of(namespace: &str, origin: &OriginRef) -> Self {
        Self { namespace: namespace.into(), name: origin.name.clone(), uid: origin.uid.clone() }
    }

    /// Its parts go into URLs and selectors.
    pub(crate) fn is_well_formed(&self) -> bool {
        [&self.namespace, &self.name, &self.uid].iter().all(|part| object_name(part).is_ok())
    }
}

pub(crate) struct Job {
    pub id: JobId,
    pub dispatch: Arc<Dispatch>,
    pub state: State,
}

impl Job {
    pub(crate) fn status(&self) -> &DispatchStatus {
        static NONE: std::sync::LazyLock<DispatchStatus> =
            std::sync::LazyLock::new(Default::default);
        self.dispatch.status.as_ref().unwrap_or(&NONE)
    }
}

impl Manager {
    /// `Some(None)` once it is known to be gone.
    pub(crate) async fn job(&self, id: &JobId) -> Latest<Option<Job>> {
        let (api, named) = (
            self.cluster.within(&id.namespace),
            format!("metadata.name={}", dispatch_name(&id.name, &id.uid)),
        );
        let feed = self.feeds.watch(api, named, SELDOM, Arc::<Dispatch>::new).ready().await;
        let Latest { value, trouble } = feed.borrow().clone();
        let found = match value.map(|all| all.into_values().find(|it| it.spec.origin.uid == id.uid))
        {
            Some(None) => self.undispatched(id).await,
            found => found,
        };
        let job =
            |dispatch: Arc<Dispatch>| Job { id: id.clone(), state: State::of(&dispatch), dispatch };
        Latest { value: found.map(|found| found.map(job)), trouble }
    }

    async fn undispatched(&self, id: &JobId) -> Option<Option<Arc<Dispatch>>> {
        let (manager, id) = (self.clone(), id.clone());
        let found = self.feeds.poll(id.uid.clone(), OFTEN * 10, move || {
            let (manager, id) = (manager.clone(), id.clone());
            async move {
                let (cluster, named) =
                    (manager.with_liveness().await, format!("metadata.name={}", id.name));
                let jobs = undispatched::find(
                    &cluster,
                    Some(&id.namespace),
                    &ListParams::default().fields(&named),
                )
                .await;
                Ok(jobs.into_iter().find(|job| job.spec.origin.uid == id.uid).map(|mut job| {
                    if !undispatched::is_overdue(&cluster, &job) {
                        let (reason, message) =
                            (Reason::Starting.to_string(), "It has just been created.".into());
                        job.status =
                            Some(DispatchStatus { reason, message, ..DispatchStatus::default() });
                    }
                    Arc::new(job)
                }))
            }
        });
        found.await.value.map(|found| Option::clone(&found))
    }

    /// Without `managedFields`.
    pub(crate) async fn origin(&self, job: &Job) -> Latest<Arc<Object>> {
        let (client, resource) =
            (tolerating(self.cluster.client.clone()), Target::origin_of(&job.dispatch).resource);
        let api = Api::namespaced_with(client, &job.id.namespace, &resource);
        let keep = |mut origin: Object| {
            origin.metadata.managed_fields = None;
            Arc::new(origin)
        };
        let feed = self
            .feeds
            .watch(api, format!("metadata.name={}", job.id.name), SELDOM, keep)
            .ready()
            .await;
        let Latest { value, trouble } = feed.borrow().clone();
        Latest { value: value.and_then(|mut all| all.remove(&job.id.uid)), trouble }
    }

    pub(crate) async fn events(
        &self,
        JobId { namespace, uid, .. }: &JobId,
    ) -> Latest<Vec<Arc<Event>>> {
        let about = format!("involvedObject.uid={uid}");
        let feed =
            self.feeds.watch(self.cluster.within(namespace), about, SELDOM, Arc::new).ready().await;
        let Latest { value, trouble } = feed.borrow().clone();
        Latest { value: value.map(|all| ByUid::into_values(all).collect()), trouble }
    }

    pub(crate) async fn run(&self, job: &Job) -> Latest<Arc<JobRun>> {
        let pods = self.pods(job);
        let ask = move || {
            let pods = pods.clone();
            async move { pods.now().await }
        };
        self.feeds.poll(run_path(&job.dispatch), OFTEN, ask).await
    }

    pub(crate) async fn review(&self, job: &Job) -> Latest<Arc<JobReview>> {
        let (cluster, path) = (self.cluster.clone(), run_path(&job.dispatch) + "/review");
        let review = self.feeds.poll(path.clone(), SPARINGLY, move || {
            let (cluster, path) = (cluster.clone(), path.clone());
            async move { cluster.view(&path).await }
        });
        review.await
    }

    pub(crate) fn pods(&self, job: &Job) -> JobPods {
        JobPods::new(&self.cluster, &job.dispatch)
    }
}
