//! `get jobs`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, future::OptionFuture};
use jiff::Timestamp;
use jobferry_api::{Dispatch, view::List, view::Standing};
use jobferry_core::{Object, Target};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, ResourceExt, api::ListParams};
use kube_runtime::{WatchStreamExt, watcher, watcher::Event};
use serde_json::json;
use tokio::time::timeout;

use super::{job_ref::JobRef, standing, state::State, undispatched};
use crate::{
    cluster::{Access, Cluster, PATIENCE},
    failure::{self, Exit},
    liveness::Liveness,
    output::{self, Cell, Format, Output, Table},
};

const PATIENCE_FOR_STANDINGS: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this job, as KIND/NAME or NAME
    #[arg(conflicts_with_all = ["all_namespaces", "selector"])]
    job: Option<JobRef>,
    /// List the jobs of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the jobs with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Go on to print a job whenever it changes
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let api: Api<Dispatch> =
        if args.all_namespaces { manager.all() } else { manager.within(&manager.namespace) };
    let (mut dispatches, fields) = match &args.job {
        Some(job) => {
            let dispatch = job.find(&manager).await?;
            let fields = format!("metadata.name={}", dispatch.name_any());
            (vec![dispatch], fields)
        }
        None => (list(&manager, &api, args.all_namespaces).await?, String::new()),
    };
    let seen = dispatches.iter().map(|d| (d.spec.origin.uid.clone(), gist(d, &args))).collect();
    keep_selected(&manager, &args, &mut dispatches).await?;
    dispatches.iter_mut().for_each(|dispatch| dispatch.metadata.managed_fields = None);
    dispatches.sort_by_cached_key(|d| (d.namespace(), d.spec.origin.name.clone()));

    let mut table = Table::default();
    let standings = standings(&manager, &args, &dispatches).await;
    let mut list = json!({ "apiVersion": "v1", "kind": "List", "items": dispatches });
    let is_shared = standings.values().any(|standing| standing.team.is_some());
    if is_shared {
        list["standings"] = json!(Vec::from_iter(standings.values()));
    }
    args.output.show(&list, |wide| {
        let shown = (is_shared || (wide && !standings.is_empty())).then_some(&standings);
        table.render(dispatches.iter().map(|d| {
            let mut cells = row(d, args.all_namespaces, wide, Timestamp::now());
            let before_message = cells.len() - usize::from(wide);
            let more = shown.map(|all| standing::cells(all.get(&d.spec.origin.uid)));
            cells.splice(before_message..before_message, more.into_iter().flatten());
            cells
        }))
    })?;
    if args.watch {
        let shown = dispatches.iter().map(|d| d.spec.origin.uid.clone()).collect();
        return print_changes(&manager, &args, api, &fields, Listed { seen, shown, table }).await;
    }
    if dispatches.is_empty() {
        output::progress(match args.all_namespaces {
            true => "No jobs found.".into(),
            false => format!("No jobs found in the namespace {}.", manager.namespace),
        });
    }
    Ok(())
}

async fn list(
    manager: &Cluster,
    api: &Api<Dispatch>,
    is_everywhere: bool,
) -> Result<Vec<Dispatch>> {
    let all = ListParams::default();
    let mut dispatches = api.list(&all).await.context("cannot list the jobs")?.items;
    if manager.liveness != Liveness::Running {
        let known: HashSet<_> = dispatches.iter().map(|d| d.spec.origin.uid.clone()).collect();
        let namespace = (!is_everywhere).then_some(&*manager.namespace);
        let mut overdue = undispatched::find(manager, namespace, &all).await;
        overdue.retain(|job| {
            !known.contains(&job.spec.origin.uid) && undispatched::is_overdue(manager, job)
        });
        dispatches.extend(overdue);
    }
    Ok(dispatches)
}

/// By the origin's UID. The list does without them if the controller's API does not answer. So does a
/// watch, which would hear nothing when a position changes.
async fn standings(
    manager: &Cluster,
    args: &Args,
    listed: &[Dispatch],
) -> BTreeMap<String, Standing> {
    let is_worth_asking = !args.watch && listed.iter().any(|it| !State::of(it).is_final());
    let asked = is_worth_asking
        .then(|| timeout(PATIENCE_FOR_STANDINGS, manager.views("standings", args.all_namespaces)));
    let Some(Ok(Ok(List::<Standing> { items }))) = OptionFuture::from(asked).await else {
        return BTreeMap::new();
    };
    let listed: HashSet<_> = listed.iter().map(|it| &it.spec.origin.uid).collect();
    items
        .into_iter()
        .filter(|it| listed.contains(&it.origin_uid))
        .map(|it| (it.origin_uid.clone(), it))
        .collect()
}

/// Where a watch goes on from. Jobs are known by their UIDs.
struct Listed {
    /// The gist of each, selected or not.
    seen: HashMap<String, String>,
    shown: HashSet<String>,
    table: Table,
}

async fn print_changes(
    manager: &Cluster,
    args: &Args,
    api: Api<Dispatch>,
    fields: &str,
    Listed { mut seen, mut shown, mut table }: Listed,
) -> Result<()> {
    let config =
        watcher::Config::default().fields(fields).timeout((PATIENCE / 2).as_secs().try_into()?);
    let mut changes = watcher(api, config).default_backoff().boxed();
    let mut trouble = output::Ticker::default();
    while let Some(change) = changes.next().await {
        let mut dispatch = match change.context("cannot watch the jobs") {
            Ok(Event::Apply(dispatch) | Event::InitApply(dispatch)) => dispatch,
            Ok(Event::Delete(mut dispatch)) => {
                dispatch.metadata.deletion_timestamp.get_or_insert(Time(Timestamp::now()));
                dispatch
            }
            Ok(Event::Init | Event::InitDone) => continue,
            Err(error) if Exit::of(&error) == Exit::Denied => return Err(error),
            Err(error) => {
                trouble.say(format!("Reconnecting: {}", failure::describe(&error)));
                continue;
            }
        };
        dispatch.metadata.managed_fields = None;
        let (uid, gist) = (dispatch.spec.origin.uid.clone(), gist(&dispatch, args));
        if seen.insert(uid.clone(), gist.clone()) == Some(gist) {
            continue;
        }
        let mut changed = vec![dispatch];
        // A job that is gone has no labels to be selected by.
        if !shown.contains(&uid) {
            keep_selected(manager, args, &mut changed).await?;
        }
        for dispatch in &changed {
            shown.insert(uid.clone());
            args.output.show(dispatch, |wide| {
                table.render([row(dispatch, args.all_namespaces, wide, Timestamp::now())])
            })?;
        }
    }
    Ok(())
}

/// Differs whenever what is printed would, the age aside.
fn gist(dispatch: &Dispatch, args: &Args) -> String {
    match args.output.format {
        Some(Format::Json | Format::Yaml) => dispatch.resource_version().unwrap_or_default(),
        format => Table::of([row(dispatch, false, format.is_some(), Timestamp::MIN)]),
    }
}

/// The labels are on the jobs and not on their Dispatches, so each kind is asked for its matches.
async fn keep_selected(
    manager: &Cluster,
    args: &Args,
    dispatches: &mut Vec<Dispatch>,
) -> Result<()> {
    let Some(selector) = &args.selector else { return Ok(()) };
    let mut params = ListParams::default().labels(selector);
    if let [only] = &dispatches[..] {
        params = params.fields(&format!("metadata.name={}", only.spec.origin.name));
    }
    let resources: HashSet<_> =
        dispatches.iter().map(|dispatch| Target::origin_of(dispatch).resource).collect();
    let mut selected = BTreeSet::new();
    for resource in resources {
        let client = jobferry_controller::tolerating(manager.client.clone());
        let api: Api<Object> = match args.all_namespaces {
            true => Api::all_with(client, &resource),
            false => Api::namespaced_with(client, &manager.namespace, &resource),
        };
        let jobs =
            api.list_metadata(&params).await.context("cannot select jobs by their labels")?;
        selected.extend(jobs.into_iter().filter_map(|job| job.metadata.uid));
    }
    dispatches.retain(|dispatch| selected.contains(&dispatch.spec.origin.uid));
    Ok(())
}

fn row(dispatch: &Dispatch, with_namespace: bool, wide: bool, now: Timestamp) -> Vec<Cell> {
    let (origin, status) = (&dispatch.spec.origin, dispatch.status.clone().unwrap_or_default());
    let (state, pods) = (State::of(dispatch), status.pod_totals.as_ref());
    let mut row =
        Vec::from_iter(with_namespace.then(|| Cell::maybe("NAMESPACE", dispatch.namespace())));
    row.extend([
        Cell::new("KIND", &origin.kind),
        Cell::new("NAME", &origin.name),
        Cell::maybe("WORKER", state.worker(dispatch)),
        Cell::new("STATE", state.name()).styled(state.style()),
        Cell::maybe(
            "PODS",
            pods.map(|pods| format!("{}/{}", pods.ready + pods.succeeded, pods.total)),
        ),
        Cell::new("REPLACEMENTS", pods.map_or(0, |pods| pods.replacements)),
        Cell::new("AGE", output::age(dispatch.metadata.creation_timestamp.as_ref(), now)),
        Cell::new("REASON", &status.reason),
    ]);
    if wide {
        row.push(Cell::new("ATTEMPTS", status.attempts.last().map_or(0, |last| last.number)));
        row.push(Cell::new("MESSAGE", &status.message));
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_are_as_in_the_golden_files() {
        let (dispatches, now) = crate::tenant::sample_dispatches();
        for (file, is_whole) in [("get-jobs.txt", false), ("get-jobs-wide.txt", true)] {
            output::assert_golden(
                file,
                &Table::of(dispatches.iter().map(|d| row(d, is_whole, is_whole, now))),
            );
        }
    }
}
