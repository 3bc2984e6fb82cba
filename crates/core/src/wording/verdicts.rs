//! A phrase for each verdict, to follow its worker's name.

use std::collections::BTreeMap;

use jobferry_api::keys;

use self::Verdict::*;
use crate::action::FailureClass;
use crate::capacity::{Mismatch, NodeCounts};
use crate::model::{Dependency, NotSent, OnWorker, Verdict};

pub(crate) fn phrase(worker: &str, verdict: &Verdict) -> String {
    match verdict {
        Fits { caveats } if caveats.is_empty() => "fits".into(),
        Fits { caveats: all } => format!("fits.{}", caveats(worker, all)),
        HasJob => "has the job".into(),
        Awaited | Unknown => "being looked at".into(),
        NotSelected => "not selected by the job".into(),
        NamespaceClosed { namespace } => format!("not open to the namespace {namespace}"),
        DataElsewhere { worker } => format!("the job's data is on {worker} ({})", unpinning()),
        Closed { state } => (*state).into(),
        NotReady { readiness } => format!("not Ready ({readiness})"),
        KindNotServed { kind, api_version } => format!("serves no {kind} in {api_version}"),
        KindNotWatchable { error } => error.clone(),
        CapacityNotWatchable { error } => {
            format!("{error} (allow it, or set capacityCheck to false)")
        }
        EarlierCopy => "an earlier copy is still there".into(),
        Lacks { dependencies: all } => {
            Vec::from_iter(all.iter().map(|it| dependency(worker, it))).join(", ")
        }
        DropsFields(dropped) => format!(
            "could not keep {} (its Kubernetes or its CRD is older, or has the feature off)",
            dropped.fields.join(", ")
        ),
        CreateFailed { kind, name, write } if write.failure.class == FailureClass::NameTaken => {
            format!("another {kind} named {name} is there (remove it, or use another name)")
        }
        CreateFailed { write, .. } => {
            format!("could not {}: {}", write.purpose.verb(), write.failure.message)
        }
        Refused => "has refused the copy".into(),
        AtMaxJobs => "runs its maxJobs (busy)".into(),
        KeptForOlderJob => "its room is kept for an older job (busy)".into(),
        KeptForPreemptor => "its room is kept for a job that has preempted others (busy)".into(),
        GroupElsewhere { worker } => format!("the job's group is on {worker}"),
        NotForWholeGroup => "not for every job of the group".into(),
        Busy(counts) => nodes(counts) + " (busy)",
        NeverFits(counts) => nodes(counts) + " (can never fit)",
    }
}

/// Each as a sentence, after a space.
pub(super) fn caveats(worker: &str, all: &[Dependency]) -> String {
    all.iter().map(|caveat| format!(" It {}.", dependency(worker, caveat))).collect()
}

pub(super) fn unpinning() -> String {
    format!("annotate the job {}=true to let it move", keys::PORTABLE)
}

fn dependency(worker: &str, dependency: &Dependency) -> String {
    let Dependency { api_version, kind, name, on_worker, not_sent } = dependency;
    let why = match not_sent {
        None | Some(NotSent::NeverTravels) => "",
        Some(NotSent::NotInManager) if *on_worker == OnWorker::Own => " (the manager has none)",
        Some(NotSent::NotInManager) => " (nor has the manager)",
        Some(NotSent::PoolForbids) => &format!(" (the pool sends no {kind}s)"),
        Some(NotSent::Unreadable) => " (the controller's role does not let it read the manager's)",
        Some(NotSent::ServiceAccountToken) => " (a ServiceAccount's token is never sent)",
        Some(NotSent::NotHeadless) => " (only a headless one is sent)",
    };
    match on_worker {
        OnWorker::Missing if kind == "Namespace" => {
            format!("no namespace {name} (the pool creates none)")
        }
        OnWorker::Missing => format!("no {kind} {name}{why}"),
        OnWorker::NotServed => format!("serves no {kind} in {api_version}"),
        OnWorker::Forbidden => {
            format!("cannot be sent the {kind} {name} (its role does not allow it)")
        }
        OnWorker::MissingButOptional => format!("runs without the {kind} {name}{why}"),
        OnWorker::Own => format!("uses {worker}'s own {kind} {name}{why}"),
        OnWorker::Different => {
            format!("uses {worker}'s own {kind} {name}, which differs from the manager's")
        }
    }
}

/// Such as "0/4 nodes fit: 1 insufficient cpu, 3 untolerated taint".
fn nodes(counts: &NodeCounts) -> String {
    let NodeCounts { nodes, addable, fitting, pods_placed, pods_wanted, .. } = *counts;
    let added = if addable > 0 { &format!(" (of which {addable} could be added)") } else { "" };
    let room = format!(", with room for {pods_placed} of {pods_wanted} pods");
    let words =
        format!("{fitting}/{nodes} nodes{added} fit{}", if pods_placed > 0 { &room } else { "" });
    let mismatch = |mismatch: &_| match mismatch {
        Mismatch::Unschedulable => "unschedulable",
        Mismatch::NotReady => "not ready",
        Mismatch::Taint => "untolerated taint",
        Mismatch::Affinity => "node selector or affinity mismatch",
    };
    let lack =
        |name| if name == "pods" { "too many pods".into() } else { format!("insufficient {name}") };
    let mut causes =
        BTreeMap::from_iter(counts.insufficient.iter().map(|(it, n)| (lack(&**it), n)));
    causes.extend(counts.mismatched.iter().map(|(it, n)| (mismatch(it).into(), n)));
    let causes: Vec<_> = causes.iter().map(|(cause, nodes)| format!("{nodes} {cause}")).collect();
    if causes.is_empty() { words } else { format!("{words}: {}", causes.join(", ")) }
}
