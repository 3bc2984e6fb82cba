//! The list of jobs. There may be tens of thousands, so little is kept of each.

use std::collections::{HashMap, HashSet};
use std::{sync::Arc, time::Duration};

use jobferry_api::view::{Standing, TeamList};
use jobferry_api::{Dispatch, OriginRef, PodTotals, keys};
use jobferry_controller::tolerating;
use jobferry_core::{Labels, Object, Target};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::{ApiResource, PartialObjectMeta};
use kube::{Api, ResourceExt, api::ListParams};
use tokio::sync::watch::Receiver;

use super::views::{KEPT_FOR, SELDOM};
use super::{JobId, Latest, Manager, Scope, Trouble, feeds::ByUid};
use crate::liveness::Liveness;
use crate::tenant::{state::State, undispatched};

pub(crate) struct Row {
    pub namespace: String,
    pub origin: OriginRef,
    pub resource: ApiResource,
    pub state: State,
    pub reason: String,
    pub message: String,
    pub worker: Option<String>,
    pub pods: Option<PodTotals>,
    pub created: Option<Time>,
    pool: Option<String>,
}

impl Row {
    fn of(dispatch: Dispatch) -> Arc<Self> {
        let state = State::of(&dispatch);
        let (worker, resource) =
            (state.worker(&dispatch).map(Into::into), Target::origin_of(&dispatch).resource);
        let mut status = dispatch.status.unwrap_or_default();
        Arc::new(Self {
            namespace: dispatch.metadata.namespace.unwrap_or_default(),
            origin: dispatch.spec.origin,
            resource,
            state,
            reason: status.reason,
            message: status.message,
            worker,
            pods: status.pod_totals,
            created: dispatch.metadata.creation_timestamp,
            pool: status.attempts.pop().and_then(|last| last.pool),
        })
    }

    pub(crate) fn id(&self) -> JobId {
        JobId::of(&self.namespace, &self.origin)
    }
}

/// A scope's jobs, and what their Dispatches do not tell.
pub(crate) struct Listing {
    pub rows: Latest<Vec<Arc<Row>>>,
    pub teams: Latest<Arc<TeamList>>,
    standings: Arc<ByUid<Standing>>,
    /// By the origins' kind.
    labels: HashMap<ApiResource, Receiver<Latest<ByUid<Labels>>>>,
}

impl Listing {
    pub(crate) fn standing(&self, row: &Row) -> Option<&Standing> {
        self.standings.get(&row.origin.uid)
    }

    /// Positions are asked for and states are watched, so a position may outlive the wait.
    pub(crate) fn position(&self, row: &Row) -> Option<usize> {
        self.standing(row)?.position.filter(|_| row.state == State::Waiting)
    }

    pub(crate) fn team(&self, row: &Row) -> Option<&str> {
        let members = &self.teams.value.as_ref().filter(|teams| !teams.members.is_empty())?.members;
        let teams = match self.standing(row).map(|it| &it.pool).or(row.pool.as_ref()) {
            Some(pool) => members.get(pool),
            None => self.with_labels(row, |labels| {
                members.get(labels.get(keys::POOL).map_or(keys::DEFAULT_POOL, |it| it))
            })?,
        };
        teams?.get(&row.namespace).map(String::as_str)
    }

    pub(crate) fn with_labels<T>(&self, row: &Row, read: impl FnOnce(&Labels) -> T) -> Option<T> {
        self.labels.get(&row.resource)?.borrow().value.as_ref()?.get(&row.origin.uid).map(read)
    }

    /// If some kind's labels are not known: why, unless they are only loading.
    pub(crate) fn missing_labels(&self) -> Option<Option<Trouble>> {
        let mut feeds = self.labels.values().map(Receiver::borrow);
        feeds.find(|it| it.value.is_none()).map(|it| it.trouble.clone())
    }
}

impl Manager {
    pub(crate) async fn listing(&self, scope: &Scope) -> Listing {
        // One watch then serves every namespace.
        let watched = if self.may_see_all_namespaces().await { &None } else { scope };
        let (mut rows, standings, teams) =
            tokio::join!(self.rows(watched), self.standings(scope), self.teams(scope));
        if let (Some(rows), Some(namespace)) = (&mut rows.value, scope) {
            rows.retain(|row| row.namespace == *namespace);
        }
        let mut resources = Vec::new();
        for row in rows.value.iter().flatten() {
            if !resources.contains(&&row.resource) {
                resources.push(&row.resource);
            }
        }
        let labels =
            resources.into_iter().map(|it| (it.clone(), self.labels(it, watched))).collect();
        // Old positions would be wrong ones.
        let standings = standings.value.filter(|_| standings.trouble.is_none()).unwrap_or_default();
        Listing { rows, teams, standings, labels }
    }

    async fn rows(&self, scope: &Scope) -> Latest<Vec<Arc<Row>>> {
        let api: Api<Dispatch> =
            scope.as_ref().map_or_else(|| self.cluster.all(), |it| self.cluster.within(it));
        let may_watch =
            self.may("watch", &ApiResource::erase::<Dispatch>(&()), scope.as_deref()).await;
        let feed = self.feeds.watch(
            api,
            String::new(),
            if may_watch { KEPT_FOR } else { SELDOM },
            Row::of,
        );
        let (feed, overdue) = tokio::join!(feed.ready(), self.overdue(scope));
        let Latest { value, trouble } = &*feed.borrow();
        let mut rows: Option<Vec<_>> = value.as_ref().map(|rows| rows.values().cloned().collect());
        if let (Some(rows), Some(overdue)) = (&mut rows, overdue) {
            let known: HashSet<_> =
                value.iter().flat_map(ByUid::values).map(|row| &row.origin.uid).collect();
            rows.extend(overdue.iter().filter(|row| !known.contains(&row.origin.uid)).cloned());
        }
        Latest { value: rows, trouble: trouble.clone() }
    }

    /// While no controller is known to run, the jobs that may have no Dispatch.
    async fn overdue(&self, scope: &Scope) -> Option<Arc<Vec<Arc<Row>>>> {
        let (cluster, scope) = (self.with_liveness().await, scope.clone());
        if cluster.liveness == Liveness::Running {
            return None;
        }
        let key = format!("{scope:?} {:?}", cluster.liveness.complaint());
        let found = self.feeds.poll(key, Duration::from_secs(2), move || {
            let (cluster, scope) = (cluster.clone(), scope.clone());
            async move {
                let mut jobs =
                    undispatched::find(&cluster, scope.as_deref(), &ListParams::default()).await;
                jobs.retain(|job| undispatched::is_overdue(&cluster, job));
                Ok(jobs.into_iter().map(Row::of).collect())
            }
        });
        found.await.value
    }

    /// Labels are on the jobs, and not on their Dispatches.
    fn labels(&self, resource: &ApiResource, scope: &Scope) -> Receiver<Latest<ByUid<Labels>>> {
        let client = tolerating(self.cluster.client.clone());
        let api: Api<PartialObjectMeta<Object>> = match scope {
            Some(namespace) => Api::namespaced_with(client, namespace, resource),
            None => Api::all_with(client, resource),
        };
        let fields =
            resource.group.is_empty().then(|| format!("spec.schedulerName={}", keys::SCHEDULER));
        self.feeds
            .watch(api, fields.unwrap_or_default(), KEPT_FOR, |job| job.labels().clone())
            .receiver
    }
}
