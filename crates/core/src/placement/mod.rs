//! Why this worker: the filters, then the room, in the order in which the jobs wait.

mod filter;
mod queue;
mod review;
mod scheduler;
#[cfg(test)]
mod tests;
mod verdict;
mod worker_state;

use std::{cmp::Reverse, sync::Arc, time::Duration};

use filter::Filter;
use jiff::Timestamp;
use jobferry_api::{ClusterPool, Outcome, Strategy};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::core::SelectorExt;
use queue::{Rank, Request, WorkerOption};
pub use review::review;
use scheduler::Answer;
pub use scheduler::Scheduler;
use verdict::Objection;
use worker_state::Rejection;

use crate::{
    DryRun, Origin, OriginState, Presence, Snapshot, Target, Worker, access,
    attempt::pin,
    fit::{
        Demand,
        admission::{self, Question},
    },
    json,
    propagate::Dependencies,
    report::Report,
    time::after,
};

pub(crate) enum Placement<'a> {
    On(&'a Worker),
    Nowhere { report: Option<Report>, retry_at: Option<Timestamp> },
}

/// Asks for a worker. Only those that `is_wanted` are considered.
pub(crate) fn choose<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    memory: &OriginState,
    scheduler: &mut Scheduler,
    is_wanted: impl Fn(&Worker) -> bool,
) -> Placement<'a> {
    let access =
        snapshot.namespace_labels.as_ref().map(|labels| access::check(snapshot, origin, labels));
    let (grant, priority) = match (access, priority(snapshot, origin)) {
        (Some(Ok(grant)), Some(priority)) => (grant, priority),
        (access, _) => {
            scheduler.cancel(origin.uid());
            return Placement::Nowhere { report: access.and_then(Result::err), retry_at: None };
        }
    };
    let (mut willing, mut objections) = screen(snapshot, origin, &grant, memory, is_wanted);
    if objections.iter().any(|(_, objection)| objection.holds_up)
        && scheduler.grant(origin.uid()).is_none()
    {
        scheduler.cancel(origin.uid());
        return Placement::Nowhere {
            report: None,
            retry_at: Some(after(snapshot.now, Duration::from_secs(1))),
        };
    }
    // A copy from before a restart is used, so that the job is not created twice.
    let has_copy = |worker: &&Worker| snapshot.copies.iter().any(|copy| copy.worker == worker.name);
    if willing.iter().any(has_copy) {
        willing.retain(has_copy);
    }

    let created = created(snapshot, origin);
    let starves_at =
        after(waiting_since(snapshot, origin), grant.pool.spec.overtake_limit.length());
    let version = json::version(&origin.object).parse().unwrap_or(0);
    let rank =
        Rank { priority: Reverse(priority), created, version, origin_uid: origin.uid().into() };
    let request = request(snapshot, origin, &willing, grant.pool);
    match scheduler.ask(request, rank, starves_at <= snapshot.now) {
        Answer::Granted(name)
            if let Some(worker) = willing.iter().find(|worker| worker.name == name) =>
        {
            Placement::On(worker)
        }
        Answer::Waiting(rejections) => {
            objections.extend(explain_misses(snapshot, origin, rejections));
            let retries = objections.iter().filter_map(|(_, objection)| objection.retry_at);
            let retry_at =
                retries.chain([starves_at].into_iter().filter(|at| *at > snapshot.now)).min();
            Placement::Nowhere {
                report: Some(verdict::explain(origin.pool(), &mut objections)),
                retry_at,
            }
        }
        Answer::Granted(_) | Answer::NotYetOpen => {
            Placement::Nowhere { report: None, retry_at: None }
        }
    }
}

/// The pool's workers that pass the filters, and what rules out each of the others.
fn screen<'a>(
    snapshot: &'a Snapshot,
    origin: &Origin,
    grant: &access::Grant,
    memory: &OriginState,
    is_wanted: impl Fn(&Worker) -> bool,
) -> (Vec<&'a Worker>, Vec<(String, Objection)>) {
    let dependencies = Dependencies::for_origin(snapshot, origin, &grant.pool.spec.propagate);
    let filter =
        Filter { snapshot, origin, grant, dependencies, memory, home: pin::home(snapshot, origin) };
    let (mut willing, mut objections) = (Vec::new(), Vec::new());
    for worker in
        snapshot.workers.iter().filter(|w| grant.pool_workers.matches(&w.labels) && is_wanted(w))
    {
        match filter.objection(worker) {
            Some(objection) => objections.push((worker.name.clone(), objection)),
            None => willing.push(worker),
        }
    }
    (willing, objections)
}

/// A miss is not sure while the worker is being asked what its admission makes of the pods.
fn explain_misses(
    snapshot: &Snapshot,
    origin: &Origin,
    rejections: Vec<(String, Rejection)>,
) -> impl Iterator<Item = (String, Objection)> {
    rejections.into_iter().map(|(name, rejection)| {
        let is_asked = matches!(&rejection, Rejection::Short(short)
            if snapshot.worker_named(&name).is_some_and(|w| admission::ask(snapshot, origin, w, short)));
        (name, if is_asked { Objection::unsure() } else { rejection.into() })
    })
}

pub(crate) fn has_timed_out_on(snapshot: &Snapshot, worker: &Worker) -> bool {
    let timeouts =
        snapshot.attempts().iter().filter(|attempt| attempt.ended_as(Outcome::StartTimeout));
    timeouts.map(|attempt| &attempt.cluster_uid).any(|uid| Some(uid) == worker.cluster_uid.as_ref())
}

fn request(
    snapshot: &Snapshot,
    origin: &Origin,
    willing: &[&Worker],
    pool: &ClusterPool,
) -> Request {
    let packs = pool.spec.strategy == Strategy::Pack;
    let demand_on = |worker| {
        let demand = Demand::of(snapshot, origin, worker, None);
        (json::fingerprint(&demand), Arc::new(demand))
    };
    let (mut plain, mut key) = (None, json::fingerprint(&packs));
    let sets = origin.kind.pod_sets(&origin.object.data);
    let questions: Vec<_> = sets.iter().map(|set| Question::of(origin, set.template)).collect();
    let dependencies = Dependencies::for_origin(snapshot, origin, &pool.spec.propagate);
    let mut options = Vec::new();
    for worker in willing {
        let is_unasked = questions.iter().all(|q| q.answer(snapshot, worker) == DryRun::Unasked);
        let (fingerprint, demand) = match is_unasked && Demand::is_plain(origin, worker) {
            true => plain.get_or_insert_with(|| demand_on(worker)).clone(),
            false => demand_on(worker),
        };
        let is_last_resort = has_timed_out_on(snapshot, worker);
        let mismatches = dependencies.caveats_on(worker).map_or(0, |caveats| caveats.mismatches);
        key = json::fingerprint(&(key, &worker.name, fingerprint, is_last_resort, mismatches));
        options.push(WorkerOption {
            worker: worker.name.clone(),
            demand,
            is_last_resort,
            mismatches,
        });
    }
    Request { options, packs, key }
}

/// The highest of the pods' priorities, by the manager's PriorityClasses. `None` until they are read.
fn priority(snapshot: &Snapshot, origin: &Origin) -> Option<i32> {
    let sets = origin.kind.pod_sets(&origin.object.data);
    let priorities = sets.iter().map(|set| {
        let Some(name) = set.template["spec"]["priorityClassName"].as_str() else { return Some(0) };
        match snapshot.find_in_manager(&Target::typed::<PriorityClass>(None, name)) {
            Presence::Present(class) => {
                Some(class.data["value"].as_i64().and_then(|n| n.try_into().ok()).unwrap_or(0))
            }
            Presence::Pending | Presence::Late => None,
            _ => Some(0),
        }
    });
    Some(priorities.collect::<Option<Vec<_>>>()?.into_iter().max().unwrap_or(0))
}

fn created(snapshot: &Snapshot, origin: &Origin) -> Timestamp {
    origin.object.metadata.creation_timestamp.as_ref().map_or(snapshot.now, |time| time.0)
}

/// Time spent suspended or running is not time spent being overtaken.
pub(crate) fn waiting_since(snapshot: &Snapshot, origin: &Origin) -> Timestamp {
    let last = snapshot
        .attempts()
        .last()
        .map(|attempt| attempt.ended_at.as_ref().unwrap_or(&attempt.placed_at).0);
    [origin.resumed_at(), last]
        .into_iter()
        .flatten()
        .fold(created(snapshot, origin), Timestamp::max)
}
