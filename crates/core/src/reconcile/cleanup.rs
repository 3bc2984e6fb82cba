//! The one rule: a copy that is not the recorded attempt of a living origin is deleted, unless a
//! restore may have lost that origin.

use std::collections::HashSet;

use jiff::Timestamp;
use jobferry_api::{Attempt, Outcome};

use super::{snapshot::Snapshot, state::OriginState};
use crate::action::{Confirm, Purpose, Request, Step};
use crate::copy::edits;
use crate::model::{Copy, Job, Manager, Pod, Record};
use crate::pods::kept;
use crate::restore::lost_origin::Evidence;
use crate::rules::volumes;
use crate::util::time;

#[derive(Default)]
pub(super) struct Cleanup {
    pub steps: Vec<Step>,
    /// When the time will be up for something that stays for its logs.
    pub wake_at: Option<Timestamp>,
    /// Whether one stays past its time, with the claims that it owns.
    pub keeps_copy: bool,
    /// Since when a copy has waited for its ended pods to be kept.
    pub keeping_since: Option<Timestamp>,
}

/// The caches cannot tell what a restore has lost, so only the decision on a live read spares a copy.
pub(super) fn without_origin(snapshot: &Snapshot, state: &OriginState) -> Vec<Step> {
    let evidence = Evidence {
        installation: &snapshot.installation,
        is_deletion_seen: state.was_dispatch_deleted || snapshot.shows_deletion(),
        successor: snapshot.successor.as_ref().map(|(origin, it)| (origin, Record(it.as_deref()))),
        checkpoints: snapshot.checkpoints.as_ref(),
    };
    let is_spared =
        |copy: &Copy| evidence.spares(copy, snapshot.fleet().worker_named(&copy.worker));
    let copies = snapshot.copies.iter().filter(|it| !it.is_deleting() && !is_spared(it));
    copies.map(delete).chain(kept::delete(snapshot.kept_pods.iter().map(|pod| &**pod))).collect()
}

/// `chosen` is the worker on which the next attempt is being prepared.
pub(super) fn for_origin(
    job: &Job,
    manager: &Manager,
    chosen: Option<&str>,
    state: &OriginState,
) -> Cleanup {
    let mut cleanup = Cleanup::default();
    for copy in
        job.fleet.copies.iter().filter(|it| !it.is_deleting() && !is_needed(job, it, chosen))
    {
        match finished_attempt(job.record, copy).and_then(|it| logs_last_until(job, manager, it)) {
            Some(expiry) => cleanup.wake_at = Some(expiry),
            None => match holds_results(job, copy) {
                Some(false) => {
                    let since =
                        cleanup.keeping_since.insert(state.keeping_since.unwrap_or(job.now));
                    let keeping = keep_pods(job, manager, copy, *since);
                    let is_done = keeping.iter().all(|step| state.backoff.has_tried(step));
                    cleanup.steps.extend(keeping.into_iter().chain(is_done.then(|| delete(copy))));
                }
                holds => cleanup.keeps_copy |= holds.is_some(),
            },
        }
    }

    let mut staying = HashSet::new();
    for attempt in job.record.attempts().iter().filter(|_| !job.fleet.kept_pods.is_empty()) {
        if let Some(expiry) = logs_last_until(job, manager, attempt) {
            staying.extend(job.fleet.kept_pods_of(attempt).map(Pod::uid));
            cleanup.wake_at = cleanup.wake_at.into_iter().chain([expiry]).min();
        }
    }
    let expired = job.fleet.kept_pods.iter().filter(|pod| !staying.contains(pod.uid()));
    cleanup.steps.extend(kept::delete(expired.map(|pod| &**pod)));
    cleanup
}

/// The next writes that keep the ended pods of a copy that is about to be deleted.
fn keep_pods(job: &Job, manager: &Manager, copy: &Copy, since: Timestamp) -> Vec<Step> {
    let attempt = job.record.attempts().iter().find(|attempt| attempt.copy_uid == copy.uid());
    let is_wanted = manager.mirror_pods() > 0
        && attempt.and_then(|it| logs_last_until(job, manager, it)).is_some();
    if is_wanted { kept::detach(job, manager.installation, copy, since) } else { Vec::new() }
}

fn is_needed(job: &Job, copy: &Copy, chosen: Option<&str>) -> bool {
    let is_recorded = match job.record.open() {
        _ if !job.origin.has_ended() && job.record.lacks(copy) => true,
        Some(attempt) => attempt.copy_uid == copy.uid(),
        None => chosen == Some(&copy.worker) && edits::is_usable(job.origin, job.record, copy),
    };
    is_recorded || job.awaits_success_of(copy)
}

/// As in one cluster, a finished job's claims last as long as the job. `None` until that is known.
fn holds_results(job: &Job, copy: &Copy) -> Option<bool> {
    let is_last_word = copy.ending().is_some() || finished_attempt(job.record, copy).is_some();
    match job.origin.has_ended() && is_last_word {
        true => volumes::owns_claims(job.origin, job.fleet.worker_named(&copy.worker)?, copy),
        false => Some(false),
    }
}

fn finished_attempt<'a>(record: Record<'a>, copy: &Copy) -> Option<&'a Attempt> {
    let is_finished = matches!(record.last_outcome(), Some(Outcome::Succeeded | Outcome::Failed));
    record.last().filter(|last| is_finished && last.copy_uid == copy.uid())
}

/// An ended attempt's logs stay a while, unless they are about to be out of reach. `None` once they
/// are due to go.
fn logs_last_until(job: &Job, manager: &Manager, attempt: &Attempt) -> Option<Timestamp> {
    let worker = job.fleet.worker_of(attempt)?;
    let is_in_reach = !worker.is_leaving && worker.serves_namespace(job.origin.namespace());
    let keep = manager.pool_setting(|pool| pool.keep_finished.length());
    Some(time::after(attempt.ended_at.as_ref()?.0, keep)).filter(|at| is_in_reach && *at > job.now)
}

fn delete(copy: &Copy) -> Step {
    let foreground = copy.was_released() && copy.ending().is_none() && !copy.kind.is_pod();
    let request = Request::Delete { uid: copy.uid().into(), foreground };
    copy.step(Purpose::DeleteCopy, request).confirmed(Confirm::Manager)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Purpose::*, testing::*, *};

    #[test]
    fn only_the_recorded_copy_of_a_living_origin_stays() {
        let inert = || World::job().taking(&[CreateCopy]);
        let finished = || {
            let done = json!({ "status": { "conditions": conditions(&["Complete"]) } });
            World::job().running().copy(done).taking(&[WriteStatus, WriteDispatch])
        };
        for (why, mut world, is_deleted) in [
            ("recorded", World::job().running(), false),
            ("about to be recorded", inert(), false),
            ("finished a while ago", finished().at(86_409), false),
            ("finished a day ago", finished().at(86_410), true),
            ("finished, origin gone", finished().without_origin(), true),
            ("running, origin gone", World::job().running().without_origin(), true),
            (
                "another UID",
                World::job().running().copy(json!({ "metadata": { "uid": "x" } })),
                true,
            ),
            ("no longer wanted", inert().suspended(), true),
            ("outdated", inert().origin(json!({ "spec": { "template": { "x": 1 } } })), true),
        ] {
            let confirm = world.step(DeleteCopy).map(|step| step.confirm);
            assert_eq!(confirm, is_deleted.then_some(Confirm::Manager), "{why}");
        }
        assert_eq!(finished().decide().wake_at, Some(at(86_410)));
    }

    /// A Job that has been suspended after one of its pods had succeeded.
    fn withdrawn(has_node: bool) -> World {
        let mut world =
            World::job().running().suspended().pod(json!({ "status": { "phase": "Succeeded" } }));
        world.snapshot.has_node = has_node;
        world.taking(&[StopCopy, WriteDispatch])
    }

    #[test]
    fn a_withdrawn_copy_goes_once_its_ended_pods_are_kept_or_that_is_refused_or_takes_too_long() {
        assert!(
            withdrawn(false).step(KeepPod).is_none() && withdrawn(false).step(DeleteCopy).is_some()
        );

        assert!(withdrawn(true).pool(json!({ "mirrorPods": 0 })).step(KeepPod).is_none());

        let mut slow = withdrawn(true);
        assert!(slow.step(DeleteCopy).is_none());
        slow = slow.at(20);
        // The second decision is the one on the live read.
        assert!(slow.step(DeleteCopy).is_some() && slow.step(DeleteCopy).is_some());

        let mut world = withdrawn(true);
        let keep = world.step(KeepPod).unwrap();
        let refusal = Failure { class: FailureClass::Permanent, message: "forbidden".into() };
        world.state.step_ended(&keep, Err(refusal), at(10));
        assert!(world.step(DeleteCopy).is_some());
        assert_eq!(world.settled_record()["reason"], "Suspended");
    }

    #[test]
    fn a_kept_pod_goes_when_its_time_is_up_or_with_its_origin_and_its_clone_is_left_alone() {
        let kept = |uid: &str| {
            let labels = json!({ "jobferry.dev/kept": "pod", "jobferry.dev/attempt": "1" });
            let metadata = json!({ "uid": uid, "labels": labels, "ownerReferences": null });
            let mut world = withdrawn(true).without_copy();
            world.snapshot.pods =
                vec![pod(json!({ "metadata": metadata, "status": { "phase": "Failed" } })).into()];
            world.snapshot.drop_lookalikes();
            world
        };
        for (mut world, is_listed, is_deleted) in [
            (kept("pod").at(86_409), true, false),
            (kept("pod").at(86_410), true, true),
            (kept("pod").without_origin(), false, true),
            (kept("clone").at(86_410), false, false),
        ] {
            assert_eq!(job_run(&world.snapshot).pods.len() == 1, is_listed);
            assert_eq!(world.step(DeleteKeptPod).is_some(), is_deleted);
        }
    }
}
