//! Promise 13: what must hold of a shared pool, and how its histories begin.

use std::collections::BTreeSet;
use std::sync::Arc;

use jobferry_core::{Inventory, Presence, Target};
use serde_json::{Value, json};

use crate::controller::parse;
use crate::job::Job;
use crate::validation::is_finished;
use crate::world::World;

/// The CPUs that the team `b` may have.
const LIMIT: u64 = 3;

pub(crate) fn terms() -> Value {
    json!({ "preempt": true, "minRuntime": "2s", "teams": [{ "name": "b", "limit": { "cpu": LIMIT } }] })
}

/// A manager in which each number names a PriorityClass of that value. No worker has them.
#[derive(Debug)]
pub(crate) struct PriorityClasses;

impl Inventory for PriorityClasses {
    fn find(&self, target: &Target, _: &str) -> Presence {
        let value =
            target.name.parse::<i32>().ok().filter(|_| target.resource.kind == "PriorityClass");
        value.map_or(Presence::Absent, |value| {
            Presence::Present(Arc::new(parse(json!({ "metadata": {}, "value": value }))))
        })
    }
}

impl Job {
    fn open_attempt(&self) -> Option<&Value> {
        let last = self.dispatch.current["status"]["attempts"].as_array()?.last()?;
        last["endedAt"].is_null().then_some(last)
    }

    /// Those of its pods that run, and have not been told to stop.
    fn cpus(&self) -> u64 {
        self.live_pods().filter(|pod| pod.deleted_at.is_none()).count() as u64
    }

    fn waits_for_room(&self) -> bool {
        self.open_attempt().is_none()
            && self.dispatch.current["status"]["reason"] == "NoCapacity"
            && !is_finished(&self.origin.current["status"])
    }

    /// The copies that it has ever recorded as its victims.
    fn victims(&self) -> BTreeSet<&str> {
        let records = self
            .dispatch
            .history
            .iter()
            .flatten()
            .filter_map(|it| it.status.as_ref()?.preempting.as_ref());
        records.flat_map(|it| &it.copy_uids).map(String::as_str).collect()
    }
}

impl World {
    /// After each write, whatever the faults: a job is preempted only for one that had put it on
    /// record, and within a team only for a higher priority.
    pub(crate) fn check_preemptions(&self) {
        for victim in &self.jobs {
            let Some(attempt) = victim.open_attempt().filter(|it| it["preemptedFor"].is_string())
            else {
                continue;
            };
            let mut causes = self.jobs.iter().filter(|it| {
                attempt["copyUID"].as_str().is_some_and(|uid| it.victims().contains(uid))
            });
            assert!(
                causes.any(|it| it.namespace != victim.namespace || it.priority > victim.priority),
                "promise 13: {} was preempted for no one who may",
                victim.uid
            );
        }
    }

    /// For a history with no faults, in which nothing ends or comes any more, once it is at rest.
    pub(crate) fn check_shares(&self) {
        let cpus =
            |team| self.jobs.iter().filter(|it| it.namespace == team).map(Job::cpus).sum::<u64>();
        assert!(cpus("b") <= LIMIT, "a team is past its limit");
        for job in &self.jobs {
            // A Pod that was evicted in its turn has no Dispatch any more.
            let has_started = job.dispatch.current["status"]["attempts"].is_array()
                || job.workers.iter().any(|worker| worker.pods_started > 0);
            assert!(
                job.victims().is_empty() || has_started,
                "promise 13: a victim, and {} has not started",
                job.uid
            );
            assert!(
                job.dispatch.current["status"]["preempting"].is_null(),
                "room is held for ever"
            );
        }
        for job in self.jobs.iter().filter(|job| job.waits_for_room()) {
            let wanted = if job.kind.is_pod() { 1 } else { 2 };
            for other in self.jobs.iter().filter(|it| it.cpus() >= wanted) {
                let is_owed = match other.namespace == job.namespace {
                    true => other.priority < job.priority,
                    false => cpus(other.namespace) - other.cpus() >= cpus(job.namespace) + wanted,
                };
                assert!(
                    !is_owed,
                    "promise 13: {} waits, though it has a claim to {}'s room",
                    job.uid, other.uid
                );
            }
        }
    }
}
