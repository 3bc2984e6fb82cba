//! A sentence for each cause: what holds, and what to do about it.

use jobferry_api::keys::{
    self, CLUSTER_SELECTOR, FAILOVER, GROUP, GROUP_SIZE, IGNORE_PREDECESSOR, POOL, PORTABLE,
};
use jobferry_api::{Ground, Outcome, Reason, Requirement};

use self::Cause::*;
use super::verdicts;
use crate::model::{Cause, Ceiling, Excess, Failover, Headcount, Limit};
use crate::util::{json, quantity};

pub(super) fn sentence(cause: &Cause) -> String {
    match cause {
        Starting { worker, caveats } => {
            format!("Starting on {worker}.{}", verdicts::caveats(worker, caveats))
        }
        Running { worker, caveats } => {
            format!("Running on {worker}.{}", verdicts::caveats(worker, caveats))
        }
        Succeeded { kind } => format!("The {kind} has succeeded."),
        Failed { kind, message: Some(why) } => format!("The {kind} has failed: {why}"),
        Failed { kind, message: None } => format!("The {kind} has failed."),
        Suspended => "The job is suspended. It runs once it is resumed.".into(),
        Withdrawing { worker, outcome } => {
            format!("Stopping the job's pods on {worker}, because {}.", why_stopped(*outcome))
        }
        Preempted { worker, ground } => {
            format!("Preempted on {worker}, because {}.", why_preempted(*ground))
        }
        AfterPreemption { worker, ground, now } => format!(
            "{} {}",
            sentence(&Preempted { worker: worker.clone(), ground: *ground }),
            sentence(now)
        ),
        Preempting { worker, jobs } => format!(
            "Preempting {jobs} {} on {worker}. The room is held for this job.",
            if *jobs == 1 { "job" } else { "jobs" }
        ),
        OverLimit(excess) => over_limit(excess),
        AwaitingCleanup { worker, .. } => {
            format!("Waiting for the last copy and its pods to be gone from {worker}.")
        }

        NotOptedIn { managed_by } => {
            let set = |path| format!("Set {} to {}", json::dotted(path), keys::CONTROLLER);
            let remedy = managed_by.as_deref().map_or(format!("Give it the label {POOL}"), set);
            format!("The job has not opted in, so jobferry would not run it. {remedy}.")
        }
        SchedulerNotNamed => format!(
            "The pod has not opted in, so jobferry would not run it. Set spec.schedulerName to {}, and \
             no spec.nodeName.",
            keys::SCHEDULER
        ),
        Unsupported(Requirement { path, value, not, because }) => {
            match (json::dotted(path), value, not) {
                (field, _, Some(not)) => {
                    format!("Set {field} to another value than {not}: {because}.")
                }
                (field, Some(value), _) => format!("Set {field} to {value}: {because}."),
                (field, ..) => format!("Remove {field}: {because}."),
            }
        }
        Unreadable => "The job's spec has a value that is nested too deeply or cannot be read, \
            perhaps in a template's managedFields. Remove it."
            .into(),
        TooLarge { limit, size, most } => {
            let what = match limit {
                Limit::SpecBytes => "bytes of spec",
                Limit::PodTemplates => "pod templates",
                Limit::References => "references to other objects",
            };
            format!(
                "The job has {size} {what}, and the limit is {most}. Make it smaller, or split it."
            )
        }
        InvalidSelector { error } => format!("Correct the annotation {CLUSTER_SELECTOR}: {error}."),
        InvalidFailoverMode { value } => {
            format!("Set the annotation {FAILOVER} to Never, Fenced or Timeout, not {value:?}.")
        }
        InvalidGroupSize { value, most } => {
            format!("Set the annotation {GROUP_SIZE} to a number from 1 to {most}, not {value:?}.")
        }
        GroupNotNamed => {
            format!("The job has the annotation {GROUP_SIZE}, so give it the label {GROUP}.")
        }
        AwaitingGroup(Headcount { group, size, ready }) => format!(
            "Waiting for {} more of the group {group}: {ready} of {size} are ready to start together.",
            size - ready
        ),
        NodeUnusable { error } => {
            format!("The pod cannot be bound to the Node {}: {error}.", keys::NODE)
        }
        LeftToFinish { worker } => format!(
            "{worker} is draining. No controller would replace the pod, so it is left to finish, or to be \
             deleted."
        ),
        Evicting { worker } => format!(
            "{worker} is draining and another worker has room, so the pod is being evicted."
        ),
        Terminating { worker } => {
            format!("The pod is being deleted. Waiting for its containers on {worker} to stop.")
        }
        StartedLocally { kind, operator } => format!(
            "{operator} writes this {kind}'s status, so it runs in the manager. Remove that \
             operator from the manager, keep its CRD, and create the {kind} again."
        ),
        ClaimedByMultiKueue => {
            "MultiKueue runs this job. To use jobferry, submit it to a queue without MultiKueue."
                .into()
        }
        AwaitingWorkload { kind } => {
            format!("Waiting for Kueue to make a Workload. It needs its {kind} integration.")
        }
        AwaitingAdmission { of_all_groups: true } => {
            "Waiting for Kueue to admit all of its Workloads.".into()
        }
        AwaitingAdmission { .. } => "Waiting for Kueue to admit the job's Workload.".into(),
        EditsLost { worker } => format!(
            "{worker} runs this job as it was resumed or edited later, so the manager may have \
             been restored. Make those changes again, let it finish, or stop it by annotating the \
             job {IGNORE_PREDECESSOR}=true."
        ),
        AdoptedElsewhere { worker } => format!(
            "Another manager has adopted this job's copy on {worker}, and has its status now. \
             Deleting the job here does not stop it."
        ),
        PredecessorFound { worker } => format!(
            "{worker} has this job already, for another origin or manager, so the manager may \
             have been restored. An administrator takes it over with `jobferry adopt`. To run the \
             job again, delete that copy, or annotate the job {IGNORE_PREDECESSOR}=true."
        ),

        NamespaceReserved { namespace } => format!(
            "The namespace {namespace} is reserved, and no pool serves it. Create the job in \
             another namespace."
        ),
        PoolNotFound { pool } => format!(
            "There is no ClusterPool {pool:?}. Create it, or name another in the label {POOL}."
        ),
        InvalidPool { pool, error } => {
            format!("The ClusterPool {pool} is not valid: {error}. Correct it.")
        }
        NamespaceNotInPool { pool, namespace } => format!(
            "The namespaceSelector of the ClusterPool {pool} leaves out the namespace {namespace}. \
             Use another pool, or ask an administrator to label the namespace."
        ),
        WorkerNotInPool { pool, worker } => {
            format!("The ClusterPool {pool} does not have {worker}.")
        }
        NamespaceClosed { worker, namespace } => {
            format!("{worker} is no longer open to the namespace {namespace}.")
        }
        Restricted { worker, is_running: true, by } => format!(
            "The job runs on {worker} without its last edit, and can only shrink or stop. {}",
            sentence(by)
        ),
        Restricted { worker, by, .. } => {
            format!("The job stays stopped on {worker}. {}", sentence(by))
        }

        NoWorkers { pool } => format!(
            "The ClusterPool {pool} has no workers. Add a WorkerCluster that its clusterSelector \
             matches."
        ),
        NotPlaced { verdicts } => {
            let each =
                verdicts.iter().map(|(name, it)| format!("{name}: {}", verdicts::phrase(name, it)));
            let remedy = "Change the job or the worker's policy; it is tried again. ";
            let remedy = if cause.reason() == Reason::CopyRefused { remedy } else { "" };
            format!("{remedy}{}", Vec::from_iter(each).join("; "))
        }
        Draining { worker, namespace, others } => {
            let closed = |name| format!("no longer open to the namespace {name}");
            let state = namespace.as_ref().map_or("draining".into(), closed);
            let until = |others| format!("until another worker can take it. {}", sentence(others));
            let why = others
                .as_deref()
                .map_or(format!("with its data: {}.", verdicts::unpinning()), until);
            format!("{worker} is {state}, and the job stays there {why}")
        }

        QueuedOnWorker { worker, queue, message } => {
            let why = message.as_ref().map_or(".".into(), |why| format!(": {why}"));
            format!("Waiting in the Kueue queue {queue} on {worker}{why}")
        }
        SuspendedOnWorker { worker } => {
            format!("The copy has been suspended on {worker}. Resume it there.")
        }
        PodStuck { worker, pod, .. } => {
            let why: Vec<_> = pod.reason.iter().chain(&pod.message).cloned().collect();
            let name = pod.name.as_deref().unwrap_or_default();
            format!("The pod {name} cannot run on {worker}: {}", why.join(": "))
        }
        PodRefused { worker, message } => format!("{worker} refuses to create a pod: {message}"),
        WriteFailed { site, write } => {
            format!("Could not {} on {site}: {}", write.purpose.verb(), write.failure.message)
        }

        WorkerNotReady { worker, readiness, failover } => format!(
            "Waiting for {worker}, where the job may still be running. It is not Ready: \
             {readiness}. {}",
            outlook(*failover)
        ),
        WorkerRemoved { worker } => format!(
            "The job may still be running on {worker}, but no WorkerCluster leads there any more. \
             Create it again."
        ),
        NamespaceNotWatched { worker, namespace } => format!(
            "The job may still be running on {worker}, which is no longer open to {namespace}. \
             Restore its role there, and its place in spec.namespaces."
        ),
        KindNotWatchable { worker, error } => {
            format!("Waiting for {worker}, where the controller {error}")
        }
        KindNotServed { worker, kind, api_version } => format!(
            "The job may still be running on {worker}, which no longer serves {kind} in \
             {api_version}. Serve it again, or mark the worker abandoned if the job is gone."
        ),
        RecordLost { unseen_worker } => format!(
            "The job's status shows that it has run, and its Dispatch was deleted. Waiting for \
             {unseen_worker}, where it may still be running. {ABANDON}"
        ),
        DataLocationLost => format!(
            "The job has run with a PersistentVolumeClaim, and its Dispatch, which said where, was \
             deleted. Choose that worker with the annotation {CLUSTER_SELECTOR}, and annotate the \
             job {PORTABLE}=true."
        ),
    }
}

const ABANDON: &str = "Mark the worker abandoned if nothing runs there any more.";

fn why_stopped(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Suspended => "it was suspended",
        Outcome::StartTimeout => "it has not started in time",
        Outcome::Drained => "the worker is draining",
        Outcome::Preempted => "it is preempted",
        Outcome::LeaseLapsed => "its lease was not renewed in time",
        Outcome::Contested => "something else runs it",
        Outcome::Superseded => "an earlier copy has succeeded",
        _ => "it was edited",
    }
}

fn why_preempted(ground: Ground) -> &'static str {
    match ground {
        Ground::Priority => "a job of its team has a higher priority",
        _ => "its team has more than its share of the pool",
    }
}

fn over_limit(Excess { of, resource, wanted, taken, most, is_too_large }: &Excess) -> String {
    let [wanted, taken, most] =
        [wanted, taken, most].map(|amount| quantity::spell(resource, *amount));
    let (bound, what) = match of {
        Ceiling::TeamLimit { team } => (format!("The team {team} has a limit of"), resource),
        Ceiling::ResourceQuota { name, key } => (format!("The ResourceQuota {name} allows"), key),
    };
    match is_too_large {
        true => format!(
            "{bound} {most} {what}, and the job alone asks for {wanted}. Ask for less, or have that raised."
        ),
        false => format!(
            "{bound} {most} {what}. The job asks for {wanted}, and other jobs have {taken}."
        ),
    }
}

fn outlook(failover: Failover) -> String {
    let why_not = match failover {
        Failover::IfItLasts => return "It fails over if that lasts.".into(),
        Failover::WhenAnotherHasRoom => {
            return "It fails over as soon as another worker can take it.".into();
        }
        Failover::ModeIsNever => "Its failover mode is Never",
        Failover::WorkerAnswers => "Only a worker that is unreachable is failed over",
        Failover::PinnedByData => "It is pinned there by its data",
        Failover::MassOutage => {
            "Most of the pool is unreachable, so the fault may be the manager's and nothing fails over"
        }
        Failover::NotFenced => {
            "Fenced acts as Never, since it holds only for a batch Job that was seen to start and \
             that no Kueue can restart"
        }
    };
    format!("{why_not}. {ABANDON}")
}
