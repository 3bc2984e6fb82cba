//! Which pods are a job's own. Labels only find candidates, since anyone on a worker can copy them.
//! The proof is the chain of a pod's owners' UIDs.

use std::sync::Arc;

use foldhash::HashMap;
use jobferry_api::Outcome;
use kube::core::{ApiResource, GroupVersion};

use crate::action::Target;
use crate::model::{Copy, Fleet, Owner, Pod, Presence, Record, Worker};

/// A LeaderWorkerSet's worker pod is four owners away from it.
const LONGEST_CHAIN: usize = 6;

/// What the built-in kinds' operators put between a job and its pods, by group and kind.
const INTERMEDIATES: [(&str, &str); 5] = [
    ("", "Pod"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
    ("jobset.x-k8s.io", "JobSet"),
    ("ray.io", "RayCluster"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Descent {
    Ours,
    Theirs,
    /// An owner is being looked up.
    Pending,
    /// It is of something that has no owner, and is no job of the origin's kind.
    Unowned,
}

/// What it takes to follow a pod's owners to one of an origin's copies.
pub(crate) struct Owners<'a> {
    pub origin_uid: &'a str,
    /// Where the origin's copies are.
    pub target: Arc<Target>,
    pub has_readable_owners: bool,
    pub record: Record<'a>,
    pub fleet: Fleet<'a>,
}

impl Owners<'_> {
    /// The pods that are or may be the origin's, and whether any has yet to be proved.
    pub(crate) fn keep_own(&self, mut pods: Vec<Arc<Pod>>) -> (Vec<Arc<Pod>>, bool) {
        let mut by_owner = HashMap::<Box<str>, _>::default();
        pods.retain(|pod| self.target.namespace.as_deref() == Some(pod.namespace()));
        pods.retain(|pod| {
            let descent = pod.owner.as_ref().map_or(Descent::Unowned, |owner| {
                by_owner.get(&owner.uid).copied().unwrap_or_else(|| {
                    let worker = self.fleet.worker_named(&pod.worker);
                    let descent = worker.map_or(Descent::Ours, |it| self.descent(it, owner));
                    *by_owner.entry(owner.uid.clone()).or_insert(descent)
                })
            });
            match descent {
                Descent::Ours | Descent::Pending => true,
                Descent::Theirs => false,
                Descent::Unowned => self.may_have_orphans(pod.attempt_number()),
            }
        });
        (pods, by_owner.values().any(|descent| *descent == Descent::Pending))
    }

    /// Whether `owner` is one of the origin's copies, or descends from one.
    pub(super) fn descent(&self, worker: &Worker, owner: &Owner) -> Descent {
        let namespace = self.target.namespace.as_deref().unwrap_or_default();
        let mut owner = owner.clone();
        for _ in 0..LONGEST_CHAIN {
            if self.record.attempts().iter().any(|attempt| *attempt.copy_uid == *owner.uid)
                || self.fleet.copies.iter().any(|copy| *copy.uid() == *owner.uid)
            {
                return Descent::Ours;
            }
            let is_same_kind = *owner.kind == *self.target.resource.kind;
            if is_same_kind && *owner.name != *self.target.name {
                return Descent::Theirs;
            }
            let find = |at| worker.inventory().find_owner(&at, &owner.uid, self.origin_uid);
            owner = match readable_target(&owner, namespace).map_or(Presence::Unknown, find) {
                Presence::Present(object) => match Owner::of(&object) {
                    Some(next) => next,
                    None if is_same_kind => return Descent::Theirs,
                    None => return Descent::Unowned,
                },
                Presence::Pending | Presence::Late => return Descent::Pending,
                // The garbage collector is about to delete what it owned, so waiting is safe.
                Presence::Absent => return Descent::Ours,
                // Nothing can be proved, and a pod that is wrongly ignored could run beside the next.
                _ if is_same_kind || !self.has_readable_owners => return Descent::Ours,
                _ => return Descent::Theirs,
            };
        }
        Descent::Theirs
    }

    /// Someone who deletes a copy can leave its pods behind, with nothing but their labels.
    fn may_have_orphans(&self, attempt: Option<u32>) -> bool {
        let attempt = self.record.attempts().iter().find(|known| Some(known.number) == attempt);
        attempt.is_some_and(|attempt| match attempt.ended_at {
            None => self.fleet.copy_of(attempt).is_none_or(Copy::is_deleting),
            Some(_) => attempt.ended_as(Outcome::CopyDeleted),
        })
    }
}

/// `None` unless the shipped role may read it. A tenant wrote these words, and they go into a URL.
fn readable_target(owner: &Owner, namespace: &str) -> Option<Target> {
    let kind = owner.api_version.parse::<GroupVersion>().ok()?.with_kind(&owner.kind);
    let (resource, name) = (ApiResource::from_gvk(&kind), owner.name.to_string());
    let target = Target { resource, namespace: Some(namespace.into()), name };
    (INTERMEDIATES.contains(&(&kind.group, &kind.kind)) && target.is_safe_in_url())
        .then_some(target)
}
