//! Labels only find candidates, since anyone on a worker can copy them. A copy is ours by its
//! address, and a pod by the chain of its owners' UIDs.

use std::{collections::HashMap, sync::Arc};

use jobferry_api::Outcome;
use kube::{
    ResourceExt,
    core::{ApiResource, GroupVersion},
};

use crate::{Object, Pod, Presence, Snapshot, Target, Worker};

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

/// An object in the namespace of the one that it controls.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
}

impl Owner {
    pub(crate) fn of(object: &Object) -> Option<Self> {
        let owner =
            object.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        let [api_version, kind, name, uid] =
            [&owner.api_version, &owner.kind, &owner.name, &owner.uid].map(|s| s.as_str().into());
        Some(Self { api_version, kind, name, uid })
    }

    /// `None` unless the shipped role may read it. A tenant wrote these words, and they go into a URL.
    fn target(&self, namespace: &str) -> Option<Target> {
        let kind = self.api_version.parse::<GroupVersion>().ok()?.with_kind(&self.kind);
        let is_segment = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        let is_readable = INTERMEDIATES.contains(&(&kind.group, &kind.kind));
        (is_readable && is_segment(&kind.version) && is_segment(&self.name)).then(|| Target {
            resource: ApiResource::from_gvk(&kind),
            namespace: Some(namespace.into()),
            name: self.name.to_string(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Descent {
    Ours,
    Theirs,
    /// An owner is being looked up.
    Pending,
    /// It is of something that has no owner, and is no job of the origin's kind.
    Unowned,
}

impl Snapshot {
    /// Leaves out the copies and pods that only have the origin's labels.
    pub fn drop_lookalikes(&mut self) {
        let Some(target) = self.origin_target() else { return self.pods.clear() };
        let is_at_target = |found: Target| {
            (&found.resource.kind, &found.namespace, &found.name)
                == (&target.resource.kind, &target.namespace, &target.name)
        };
        self.copies.retain(|copy| is_at_target(copy.target()));

        let pods = std::mem::take(&mut self.pods);
        (self.pods, self.has_unproved_pods) = self.sift(&target, pods);
    }

    /// For pods that have left the caches.
    pub(crate) fn own_among(&self, pods: Vec<Arc<Pod>>) -> Vec<Arc<Pod>> {
        let target = (!pods.is_empty()).then(|| self.origin_target()).flatten();
        target.map(|target| self.sift(&target, pods).0).unwrap_or_default()
    }

    /// The pods that are or may be the origin's, and whether any has yet to be proved.
    fn sift(&self, target: &Target, mut pods: Vec<Arc<Pod>>) -> (Vec<Arc<Pod>>, bool) {
        let mut by_owner = HashMap::<Box<str>, _>::new();
        pods.retain(|pod| target.namespace.as_deref() == Some(&pod.namespace));
        pods.retain(|pod| {
            let descent = match &pod.owner {
                None => Descent::Unowned,
                Some(owner) if let Some(known) = by_owner.get(&owner.uid) => *known,
                Some(owner) => {
                    let worker = self.worker_named(&pod.worker);
                    let descent = worker.map_or(Descent::Ours, |w| self.descent(w, target, owner));
                    *by_owner.entry(owner.uid.clone()).or_insert(descent)
                }
            };
            match descent {
                Descent::Ours | Descent::Pending => true,
                Descent::Theirs => false,
                Descent::Unowned => self.may_have_orphans(pod.attempt_number()),
            }
        });
        (pods, by_owner.values().any(|descent| *descent == Descent::Pending))
    }

    /// Whether `owner`, which is beside `target` on `worker`, is one of the origin's copies or
    /// descends from one.
    pub(crate) fn descent(&self, worker: &Worker, target: &Target, owner: &Owner) -> Descent {
        let is_builtin = self.origin.as_ref().is_none_or(|origin| origin.kind.is_builtin);
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let mut owner = owner.clone();
        for _ in 0..LONGEST_CHAIN {
            if self.attempts().iter().any(|attempt| *attempt.copy_uid == *owner.uid)
                || self.copies.iter().any(|copy| *copy.uid() == *owner.uid)
            {
                return Descent::Ours;
            }
            let is_same_kind = *owner.kind == *target.resource.kind;
            if is_same_kind && *owner.name != *target.name {
                return Descent::Theirs;
            }
            let found = owner.target(namespace).and_then(|at| {
                self.ask(worker, |inventory, uid| inventory.find_owner(&at, &owner.uid, uid))
            });
            owner = match found.unwrap_or(Presence::Unknown) {
                Presence::Present(object) => match Owner::of(&object) {
                    Some(next) => next,
                    None if is_same_kind => return Descent::Theirs,
                    None => return Descent::Unowned,
                },
                Presence::Pending | Presence::Late => return Descent::Pending,
                // The garbage collector is about to delete what it owned, so waiting is safe.
                Presence::Absent => return Descent::Ours,
                // Nothing can be proved, and a pod that is wrongly ignored could run beside the next.
                _ if is_same_kind || !is_builtin => return Descent::Ours,
                _ => return Descent::Theirs,
            };
        }
        Descent::Theirs
    }

    /// Someone who deletes a copy can leave its pods behind, with nothing but their labels.
    fn may_have_orphans(&self, attempt: Option<u32>) -> bool {
        let attempt = self.attempts().iter().find(|known| Some(known.number) == attempt);
        attempt.is_some_and(|attempt| match attempt.ended_at {
            None => self.copy_of(attempt).is_none_or(|copy| copy.is_deleting()),
            Some(_) => attempt.ended_as(Outcome::CopyDeleted),
        })
    }
}
