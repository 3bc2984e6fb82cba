//! A job as it is named on the command line.

use std::{
    str::FromStr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use jobferry_api::{Dispatch, OriginRef};
use kube::{ResourceExt, api::ListParams};

use super::undispatched::{self, TAKEN_UP_WITHIN};
use crate::{
    cluster::{Cluster, object_name},
    failure::Exit,
};

pub(super) const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(200);

const SHORT_NAMES: [(&str, &str); 4] =
    [("aw", "appwrapper"), ("js", "jobset"), ("lws", "leaderworkerset"), ("po", "pod")];

#[derive(Clone)]
pub(super) struct JobRef {
    kind: Option<String>,
    name: String,
}

impl FromStr for JobRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) =
            text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind), name));
        Ok(Self { kind: kind.map(str::to_lowercase), name: object_name(name)? })
    }
}

impl JobRef {
    /// A job that has just been created may have no Dispatch yet, which is then waited for.
    pub(super) async fn find(&self, manager: &Cluster) -> Result<Dispatch> {
        let (namespace, name) = (&manager.namespace, &self.name);
        let mut found = self.dispatches(manager).await?;
        if found.iter().all(|dispatch| dispatch.metadata.deletion_timestamp.is_some()) {
            let named = ListParams::default().fields(&format!("metadata.name={name}"));
            let mut awaited = undispatched::find(manager, Some(namespace), &named).await;
            awaited.retain(|dispatch| self.is_of_kind(&dispatch.spec.origin));
            let deadline = Instant::now() + TAKEN_UP_WITHIN;
            loop {
                awaited
                    .retain(|job| found.iter().all(|d| d.spec.origin.uid != job.spec.origin.uid));
                if awaited.is_empty()
                    || manager.liveness.complaint().is_some()
                    || Instant::now() > deadline
                {
                    break;
                }
                tokio::time::sleep(LOOK_AGAIN_AFTER).await;
                found = self.dispatches(manager).await?;
            }
            found.extend(awaited);
        }
        // The Dispatch of a deleted job may linger beside its namesake's.
        found.sort_by_key(|d| (d.metadata.deletion_timestamp.is_none(), d.creation_timestamp()));

        let newest = found.pop().ok_or_else(|| {
            let kind = self.kind.as_deref().unwrap_or("job");
            Exit::NotFound.because(format!(
                "jobferry has no {kind} {name} in the namespace {namespace}. `jobferry get jobs` lists \
                 those that have opted in, as a Job does by spec.managedBy. Where a template has \
                 schedulerName: jobferry, each pod is a job by itself"
            ))
        })?;
        let kind = &newest.spec.origin.kind;
        match found.iter().map(|other| &other.spec.origin.kind).find(|other| *other != kind) {
            Some(other) => Err(Exit::Usage
                .because(format!("say whether you mean {kind}/{name} or {other}/{name}"))),
            None => Ok(newest),
        }
    }

    async fn dispatches(&self, manager: &Cluster) -> Result<Vec<Dispatch>> {
        let named = ListParams::default().fields(&format!("spec.origin.name={}", self.name));
        let found = manager.within::<Dispatch>(&manager.namespace).list(&named).await;
        let found = found.context("cannot look for the job")?.into_iter();
        Ok(found.filter(|dispatch| self.is_of_kind(&dispatch.spec.origin)).collect())
    }

    /// Takes `job`, `jobs` and `job.batch` alike.
    fn is_of_kind(&self, origin: &OriginRef) -> bool {
        let Some(wanted) = &self.kind else { return true };
        let (wanted, group) = wanted.split_once('.').unwrap_or((wanted, ""));
        let wanted =
            SHORT_NAMES.iter().find(|(short, _)| *short == wanted).map_or(wanted, |(_, long)| long);
        (origin.kind.eq_ignore_ascii_case(wanted) || origin.resource == wanted)
            && origin.api_version.starts_with(group)
    }
}

/// The job's path in the aggregated API.
pub(crate) fn run_path(dispatch: &Dispatch) -> String {
    format!(
        "namespaces/{}/jobruns/{}",
        dispatch.namespace().unwrap_or_default(),
        dispatch.spec.origin.uid
    )
}
