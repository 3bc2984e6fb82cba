//! A job as it is named on the command line.

use std::str::FromStr;

use anyhow::{Context, Result};
use jobferry_api::{Dispatch, OriginRef};
use kube::{ResourceExt, api::ListParams};

use crate::{
    cluster::{Cluster, object_name},
    failure::Exit,
};

const SHORT_NAMES: [(&str, &str); 2] = [("js", "jobset"), ("lws", "leaderworkerset")];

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
    pub(super) async fn find(&self, manager: &Cluster) -> Result<Dispatch> {
        let (namespace, name) = (&manager.namespace, &self.name);
        let named = ListParams::default().fields(&format!("spec.origin.name={name}"));
        let found = manager.within::<Dispatch>(namespace).list(&named).await;
        let mut found = found.context("cannot look for the job")?.items;
        found.retain(|dispatch| self.is_of_kind(&dispatch.spec.origin));
        // The Dispatch of a deleted job may linger beside its namesake's.
        found.sort_by_key(|d| (d.metadata.deletion_timestamp.is_none(), d.creation_timestamp()));

        let newest = found.pop().ok_or_else(|| {
            let kind = self.kind.as_deref().unwrap_or("job");
            Exit::NotFound.because(format!(
                "jobferry has no {kind} {name} in the namespace {namespace}. `jobferry get jobs` lists \
                 those that have opted in, as a Job does by spec.managedBy"
            ))
        })?;
        let kind = &newest.spec.origin.kind;
        match found.iter().map(|other| &other.spec.origin.kind).find(|other| *other != kind) {
            Some(other) => Err(Exit::Usage
                .because(format!("say whether you mean {kind}/{name} or {other}/{name}"))),
            None => Ok(newest),
        }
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
pub(super) fn run_path(dispatch: &Dispatch) -> String {
    format!(
        "namespaces/{}/jobruns/{}",
        dispatch.namespace().unwrap_or_default(),
        dispatch.spec.origin.uid
    )
}
